"""Rules on random wards where doses cost something and the best drug differs by state, scored by the true model."""

from typing import Any

import numpy as np
import pandas as pd

import ppl_cf as cf
from inference.running import repeat

HOURS = 48.0
ROLES = {"outcomes": ["crisis"], "treatments": ["low", "high"]}
RULE = cf.Rule("crisis", ["low", "high", None], (0.1, 4.0))


def random_ward(rng: np.random.Generator, *, inert: bool = False) -> dict[str, Any]:
    def helps_in(state: int) -> np.ndarray:
        return np.where(np.arange(2) == state, -rng.uniform(0.8, 1.6), rng.uniform(0.0, 0.4)) * (not inert)

    return {
        "baseline": {
            "crisis": [rng.uniform(0.2, 0.4), rng.uniform(1.0, 1.5)],
            "low": rng.uniform(0.05, 0.15, 2),
            "high": [rng.uniform(0.04, 0.1), rng.uniform(0.1, 0.25)],
        },
        "branching": {("crisis", "crisis"): rng.uniform(0.05, 0.2), ("crisis", "low"): 0.05, ("crisis", "high"): 0.05},
        "log_rate_ratio": {("low", "crisis"): helps_in(0), ("high", "crisis"): helps_in(1)},
        "switch_rate": rng.uniform(0.02, 0.06, 2),
        "half_life": 1.0,
        "exposure_half_life": rng.uniform(2.0, 4.0, 2),
    }


def records(parameters: dict[str, Any], patients: int, seed: int, hours: float = HOURS) -> Any:
    """From a chain fine enough to pass for continuous time."""
    events = cf.Hawkes(step=0.2).given(parameters, **ROLES).simulate(patients, hours, seed=seed)
    return cf.read_events(events, subjects=pd.DataFrame({"subject": range(patients), "end": hours}), **ROLES)


def study(seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    parameters, cost = random_ward(rng), rng.uniform(0.03, 0.12)
    weights = {"crisis": -1.0, "low": -cost, "high": -cost}
    reward, data = cf.EventCount(weights), records(parameters, 300, seed)
    policy = cf.Hawkes().fit(data, seed=seed).optimize(RULE, reward, seed=seed)
    claim = policy.evaluate(against=["practice"]).table().loc["practice"]

    known = cf.Hawkes(step=0.5).given(parameters, records(parameters, 2000, seed + 1000))
    search = {"steps": 100, "batch": 192, "restarts": 1, "min_support": 0}
    best, blind = (known.optimize(RULE, reward, sees=sees, **search) for sees in ("history", "nothing"))
    world = cf.Hawkes(step=0.2).given(parameters, **ROLES)

    def worth(intervention: Any) -> float:
        events = world.simulate(10_000, HOURS, seed=seed + 2000, intervention=intervention)
        return float(events["event"].value_counts().mul(pd.Series(weights)).sum() / 10_000)

    values = {name: worth(one) for name, one in {"practice": [], "ours": policy, "best": best, "blind": blind}.items()}
    # Gradient search is checked against the blind rules that can simply be listed.
    listed = [[cf.Rule("crisis", drug, 0.1), cf.Withhold(other)] for drug, other in (("low", "high"), ("high", "low"))]
    values["blind"] = max(values["blind"], *map(worth, listed))
    return [values | {"lower": claim["lower"], "claimed": claim["gain"], "upper": claim["upper"]}]


if __name__ == "__main__":
    wards = repeat(study, "rule_wards", 20)
    wards["share"] = (wards["ours"] - wards["blind"]) / (wards[["best", "ours"]].max(axis=1) - wards["blind"])
    wards["gain"] = wards["ours"] - wards["practice"]
    covered = wards["gain"].between(wards["lower"], wards["upper"])
    print(wards.to_string())
    print(f"Median share of the best rule's gain over the best blind rule: {wards['share'].median():.1%}")
    print(f"90% intervals that cover the true gain: {covered.sum()} of {len(wards)}")
