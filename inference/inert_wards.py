"""How often tuned rules claim a gain on wards of 60 patients where no drug does anything and doses are free."""

from typing import Any

import numpy as np

import ppl_cf as cf
from inference.rule_wards import RULE, random_ward, records
from inference.running import repeat


def study(seed: int) -> list[dict[str, Any]]:
    data = records(random_ward(np.random.default_rng(seed), inert=True), 60, seed)
    fit = cf.Hawkes().fit(data, seed=seed, starts=1, draws=20)
    # The value comes from new fits and new tuning on each half, so the first fit and policy can be rough.
    policy = fit.optimize(RULE, cf.EventCount({"crisis": -1.0}), seed=seed, steps=1, restarts=1)
    value = policy.evaluate(against=["practice"], steps=30)
    return [{"claims": value.beats_practice, **value.table().loc["practice"]}]


if __name__ == "__main__":
    wards = repeat(study, "inert_wards", 100)
    print(f"{wards['claims'].sum()} of {len(wards)} claim a gain; {(wards['upper'] < 0).sum()} claim a loss")
