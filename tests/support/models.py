"""Small records and models with written parameters, which need no fitting."""

import numpy as np
import pandas as pd

import ppl_cf as cf
from ppl_cf.hawkes.terms import PARAMETERS

ROLES = {"outcomes": ["crisis", "fever"], "terminal": ["death"], "treatments": ["pill", "drip"], "infusions": ["drip"]}


def awkward_records():
    """Ties, history, events on cell edges, a gap, an infusion, a death, and a subject with no events."""
    rows = [
        *[("a", -0.5, "pill"), ("a", 0, "crisis"), ("a", 0.4, "crisis"), ("a", 1, "crisis"), ("a", 1, "pill")],
        *[("a", 1, "crisis"), ("a", 1.7, "drip"), ("a", 2.2, "fever"), ("a", 3, "drip stop"), ("a", 3.6, "crisis")],
        *[("b", 0.5, "drip"), ("b", 1.3, "fever"), ("b", 2.5, "pill"), ("b", 3.4, "crisis"), ("b", 3.4, "death")],
    ]
    subjects = pd.DataFrame({"subject": list("abc"), "start": [0, 1, 0], "end": [4.5, 3.4, 3], "age": [50, 70, 65]})
    gaps = pd.DataFrame(
        [("a", "fever", 0.2, 1.5), ("c", "crisis", 1, 2.5)], columns=["subject", "event", "start", "stop"]
    )
    events = pd.DataFrame(rows, columns=["subject", "time", "event"])
    return cf.read_events(events, subjects=subjects, gaps=gaps, horizon=5.0, covariates=["age"], **ROLES)


def random_fit(model, data, seed):
    rng = np.random.default_rng(seed)
    ranges = {"baseline": (0.05, 0.6), "branching": (0, 0.15), "switch_rate": (0.1, 0.5)}
    ranges |= {"half_life": (0.3, 3), "exposure_half_life": (0.3, 3)}
    ranges |= {name: (0.2, 0.9) for name, parameter in PARAMETERS.items() if parameter.kind == "scale"}
    ranges |= {"noise_df": (3, 10), "link": (-0.25, 0.25), "charted_link": (-0.25, 0.25), "response": (-0.4, 0.4)}
    ranges |= {"onset_half_life": (0.3, 1)} | dict.fromkeys(("modifier", "curvature", "amount_effect"), (-0.3, 0.3))
    values = {name: rng.uniform(*ranges.get(name, (-1, 1)), p.shape()) for name, p in model.priors_for(data).items()}
    if "initial" in values:
        values["initial"] = rng.dirichlet(np.full(len(values["initial"]), 3))
    return model.given(values, data)


# "pill" calms crises and speeds recovery; "drip" lowers deaths; nothing reaches "fever" but the state.
CLINIC = {
    "baseline": {
        "crisis": [0.2, 0.9],
        "fever": [0.3, 0.1],
        "death": [0.005, 0.05],
        "pill": [0.1, 0.3],
        "drip": [0.03, 0.15],
        "drip stop": [0.5, 0.3],
    },
    "branching": {("crisis", "crisis"): 0.25, ("crisis", "pill"): 0.15, ("crisis", "drip"): 0.1},
    "log_rate_ratio": {("pill", "crisis"): [-0.3, -1.0], ("drip", "death"): -1.0, ("drip", "crisis"): 0.4},
    "switch_rate": [0.15, 0.15],
    "switch_shift": {"pill": [0.0, 1.2]},
    "half_life": 0.7,
    "exposure_half_life": 1.5,
}


def clinic(subjects, seed=0, parameters=CLINIC, **settings):
    """Records of 12 hours simulated from `parameters`, under the model that made them."""
    model = cf.Hawkes(**{"step": 0.5, **settings})
    if model.switching != "time":
        parameters = {name: value for name, value in parameters.items() if not name.startswith("switch")}
    events = model.given(parameters, **ROLES).simulate(subjects, 12.0, seed=seed)
    everyone = pd.DataFrame({"subject": range(subjects), "end": 12.0})
    return model.given(parameters, cf.read_events(events, subjects=everyone, horizon=12.0, **ROLES))


def on_events(rows, parameters, *, subjects=1, end=10.0, roles=None, **settings):
    """The same (time, event) rows for every subject, under written parameters."""
    events = pd.DataFrame(
        [(one, *row) for one in range(subjects) for row in rows], columns=["subject", "time", "event"]
    )
    data = cf.read_events(events, end=end, **(roles or {"outcomes": ["crisis"], "treatments": ["pill"]}))
    return cf.Hawkes(**{"states": 1, "step": 1.0, **settings}).given(parameters, data)


def mean_and_error(table, subjects, types):
    """The mean count of each type per subject (and draw), and its standard error."""
    counts = pd.crosstab(table["subject"], table["event"]).reindex(index=range(subjects), columns=types, fill_value=0)
    return counts.mean(), counts.std() / np.sqrt(subjects)


def hourly(values, rows=(), *, subjects=1, end=None, roles=None, **reading):
    """The same `values` of "map" at hours 0, 1, ..., and the same (time, event) rows, for every subject."""
    everyone, end = range(subjects), end or len(values) - 1.0
    events = pd.DataFrame([(one, *row) for one in everyone for row in rows], columns=["subject", "time", "event"])
    charts = pd.DataFrame(
        [(one, *row) for one in everyone for row in enumerate(values)], columns=["subject", "time", "map"]
    )
    people = pd.DataFrame({"subject": everyone, "end": end})
    roles = roles or {"outcomes": ["crisis"], "treatments": ["pill"]}
    return cf.read_events(events, subjects=people, measurements=charts, variables=["map"], **roles, **reading)


def with_values(data, parameters=None, **settings):
    """One state, and a value that is plain noise of 1 sd unless `parameters` say otherwise."""
    plain = {"noise_sd": 1.0, "noise_df": 1e6, "subject_sd": 1e-9, "drift_sd": 1e-9, "process_sd": 1e-9}
    plain |= {"process_half_life": 1.0, "baseline": 1e-9}
    settings = {"states": 1, "step": 0.5, "at_visits": [], "log_scale": []} | settings
    return cf.Hawkes(**settings).given(plain | (parameters or {}), data)
