"""A simulated ward whose truth is known.

A hidden stage drives crises and dosing. "low" works in the mild stage, "high" in the severe one, and "inert" never.
"""

import pandas as pd

from ppl_cf.api.hawkes import Hawkes
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.data.records import EventData

HOURS = 72.0
DRUGS = ("low", "high", "inert")
PARAMETERS = {
    "baseline": {"crisis": [0.15, 1.1], "low": [0.08, 0.12], "high": [0.03, 0.22], "inert": [0.02, 0.3]},
    "branching": {("crisis", "crisis"): 0.2, ("crisis", "low"): 0.08, ("crisis", "high"): 0.08},
    "log_rate_ratio": {("low", "crisis"): [-1.0, 0.0], ("high", "crisis"): [0.0, -1.0]},
    "half_life": 1.0,
    "exposure_half_life": 3.0,
    "initial": [0.6, 0.4],
    "switch_rate": [0.04, 0.06],
}


def true_ward(data: EventData | None = None) -> HawkesFit:
    """The ward's own parameters as a fit: to replay `data` under, and so to learn what an estimate should be.

    Examples
    --------
    >>> truth = cf.true_ward(data).counterfactual(cf.Withhold("high"))
    """
    model = Hawkes(states=2, step=0.5)
    return model.given(PARAMETERS, data) if data else model.given(PARAMETERS, outcomes=["crisis"], treatments=DRUGS)


def simulate_ward(subjects: int = 200, *, seed: int = 0) -> pd.DataFrame:
    """Columns subject, time and event, over 72 hours: the outcome "crisis" and the drugs "low", "high" and "inert".

    Examples
    --------
    >>> events = cf.simulate_ward(60, seed=1)
    """
    return true_ward().simulate(subjects, HOURS, seed=seed)
