"""Simulation-based calibration, and the coverage of counterfactual effects, for MAP and NUTS.

Each study draws parameters from the prior, simulates 30 subjects, and replays them without the drug under their true
parameters, states and noise. Functions of the parameters that ignore the states' labels are ranked among the draws.
"""

from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from scipy import stats

import ppl_cf as cf
from inference.running import repeat

SUBJECTS, HOURS, RANKS = 30, 24.0, 19
ROLES = {"outcomes": ["crisis"], "treatments": ["drug"]}
PRIORS = {
    "baseline": dist.LogNormal(np.log([0.4, 0.15]), 0.8),
    "branching": dist.Exponential(15.0),
    "log_rate_ratio": dist.Normal(0.0, 0.6),
    "half_life": dist.LogNormal(0.0, 0.5),
    "exposure_half_life": dist.LogNormal(np.log(3.0), 0.5),
    "initial": dist.Dirichlet(np.full(2, 2.0)),
    "switch_rate": dist.LogNormal(np.log(0.06), 0.5),
    "switch_shift": dist.StudentT(4.0, 0.0, 0.2),
}
MODEL = cf.Hawkes(states=2, step=1.0, trend=False, priors=PRIORS)
METHODS = {"map": {}, "nuts": {"chains": 2, "draws": 200}}
QUANTITIES = {
    "crisis baseline": lambda values: np.log(values["baseline"][..., 0]).mean(-1),
    "rate ratio": lambda values: values["log_rate_ratio"][..., 0].mean(-1),
    "self-excitation": lambda values: values["branching"][..., 0].mean(-1),
    "exposure half-life": lambda values: values["exposure_half_life"][..., 0],
    "switching": lambda values: np.log(values["switch_rate"]).mean(-1),
}


def read(events: pd.DataFrame) -> Any:
    return cf.read_events(events, subjects=pd.DataFrame({"subject": range(SUBJECTS), "end": HOURS}), **ROLES)


def study(seed: int) -> list[dict[str, Any]]:
    priors = MODEL.priors_for(read(pd.DataFrame({"subject": 0, "time": 1.0, "event": ["crisis", "drug"]})))
    with cf.precision():
        keys = jax.random.split(jax.random.key(seed), len(priors))
        truth = {name: np.asarray(prior.sample(key)) for key, (name, prior) in zip(keys, priors.items(), strict=True)}
    world, rows = MODEL.given(truth, **ROLES), []
    try:
        data, without = (
            read(world.simulate(SUBJECTS, HOURS, seed=seed, intervention=one)) for one in ([], cf.Withhold("drug"))
        )
    except cf.RunawayError:
        return [{"method": "none: the truth ran away"}]
    effect = (without.counts() - data.counts())[:, 0].mean()
    for method, options in METHODS.items():
        fit = MODEL.fit(data, method=method, seed=seed, **options)
        # Another seed than the truth's, so that the estimate does not share its noise.
        lower, upper = np.quantile(
            fit.counterfactual(cf.Withhold("drug"), seed=seed + 10**6).differences()["crisis"], [0.05, 0.95]
        )
        row = {"method": method, "covered": lower - 1e-9 <= effect <= upper + 1e-9, "doubted": bool(fit.doubts())}
        for name, quantity in QUANTITIES.items():
            draws = quantity(fit.draws.posterior).ravel()
            row[name] = (draws[np.linspace(0, len(draws) - 1, RANKS).astype(int)] < quantity(truth)).sum()
        rows.append(row)
    return rows


if __name__ == "__main__":
    for method, rows in repeat(study, "calibration", 400).groupby("method"):
        print(f"{method}: {len(rows)} studies")
        if method in METHODS:
            print(f"  90% intervals covered {rows['covered'].mean():.1%}; {rows['doubted'].sum()} fits warned")
            for name in QUANTITIES:
                bins = np.bincount(rows[name].astype(int) // 2, minlength=10)
                print(f"  ranks of {name}: {bins}, uniform with p = {stats.chisquare(bins).pvalue:.2f}")
