"""How often states="auto" finds the true number, in studies of 60 subjects with 1, 2 or 3 states."""

from typing import Any

import pandas as pd

import ppl_cf as cf
from inference.running import repeat

ROLES = {"outcomes": ["crisis", "fever"], "treatments": ["drug"]}
BASELINES = [[0.15, 0.1, 0.05], [1.0, 0.15, 0.2], [0.3, 0.9, 0.1]]


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for states in (1, 2, 3):
        parameters = {
            "baseline": BASELINES[:states] if states > 1 else BASELINES[1],
            "branching": {("crisis", "crisis"): 0.2, ("crisis", "drug"): 0.05},
            "log_rate_ratio": {("drug", "crisis"): -0.5},
            "half_life": 1.0,
            "exposure_half_life": 3.0,
        } | ({"switch_rate": 0.05 / (states - 1)} if states > 1 else {})
        events = cf.Hawkes(states=states, step=0.2).given(parameters, **ROLES).simulate(60, 48.0, seed=seed)
        fit = cf.Hawkes(states="auto").fit(cf.read_events(events, end=48.0, **ROLES), seed=seed)
        rows.append({"true": states, "chosen": fit.problem.components})
    return rows


if __name__ == "__main__":
    results = repeat(study, "number_of_states", 10)
    print(pd.crosstab(results["true"], results["chosen"]))
