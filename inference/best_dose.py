"""How much of the best amount's gain a learned one gets, for new subjects from the true simulator."""

from functools import cache
from typing import Any

import numpy as np

import ppl_cf as cf
from inference.running import repeat
from tests.support.dosing import amounts, dosed_course

FIRST_SEED = 200
RIVALS = np.arange(0.0, 25.0, 2.0)
NEW_SUBJECTS = 20_000


@cache
def true_rewards() -> np.ndarray:
    """For each rival amount, the first being no drug at all; with the same noise."""
    return np.array(
        [-np.sum(dosed_course(0, NEW_SUBJECTS, after_each_crisis=one)[:2]) / NEW_SUBJECTS for one in RIVALS]
    )


def study(seed: int) -> list[dict[str, Any]]:
    asked = amounts(FIRST_SEED + seed)
    fit = cf.Hawkes().fit(cf.read_events(asked.events, **asked.reading))
    rule = cf.Rule("crisis", "drug", amount=(3, 23), min_gap=4.0)
    policy = fit.optimize(rule, cf.EventCount({"crisis": -1.0, "bleed": -1.0}))
    amount, gains = policy.table()["amount"].mean(), true_rewards() - true_rewards()[0]
    found = {"amount": amount, "best": RIVALS[gains.argmax()], "share": np.interp(amount, RIVALS, gains) / gains.max()}
    return [found | {"refused": bool(policy.caveats)}]


if __name__ == "__main__":
    print(repeat(study, "best_dose", 20).astype(float).describe().round(2))
