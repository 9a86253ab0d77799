"""What a learned threshold gains on new subjects from the true simulator, as a share of the best threshold's gain."""

from dataclasses import replace
from typing import Any

import numpy as np

import ppl_cf as cf
from inference.running import repeat
from tests.support.signs import ON_THE_SIGN, SignWard

RANGE = (70.0, 150.0)
NEW_SUBJECTS = 4000


def true_value(ward: SignWard, price: float, threshold: float, seed: int) -> float:
    deaths, doses, _ = ward.course(seed, NEW_SUBJECTS, lambda charted: charted > threshold)
    return -(deaths.sum() + price * doses.sum()) / NEW_SUBJECTS


def study(seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng([seed, 14])
    ward, price = replace(ON_THE_SIGN, lowers=rng.uniform(0.6, 1.2)), rng.uniform(0.01, 0.03)
    events, reading, *_ = ward.study(500 + seed)
    fit = cf.Hawkes().fit(cf.read_events(events, **reading))
    policy = fit.optimize(cf.Rule(cf.Above("sign", RANGE), "drug"), cf.EventCount({"death": -1.0, "drug": -price}))
    learned, never = policy.table()["threshold"][0], true_value(ward, price, np.inf, 900 + seed)
    gains = {one: true_value(ward, price, one, 900 + seed) - never for one in (*np.arange(RANGE[0], 130, 5), learned)}
    best = max(gains, key=gains.__getitem__)
    return [{"learned": learned, "best": best, "best gain": gains[best], "share": gains[learned] / gains[best]}]


if __name__ == "__main__":
    print(repeat(study, "threshold_wards", 20).describe().round(3))
