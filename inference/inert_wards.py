"""How often tuned rules claim a gain on wards of 60 patients where no drug does anything and doses are free."""

from typing import Any

import numpy as np

import ppl_cf as cf
from inference.rule_wards import RULE, random_ward, records
from inference.running import repeat
from ppl_cf.policy.optimise import OptimizeOptions
from ppl_cf.policy.value import cross_fit


def study(seed: int) -> list[dict[str, Any]]:
    data = records(random_ward(np.random.default_rng(seed), inert=True), 60, seed, hours=24.0)
    # This is what `policy.evaluate()` runs. It fits and tunes each half afresh, so no policy for the whole is needed.
    fit, options = cf.Hawkes(step=0.6).fit(data, seed=seed, starts=1), OptimizeOptions(seed=seed, steps=30)
    try:
        value = cross_fit(fit, [RULE], cf.EventCount({"crisis": -1.0}), options, tuned=True, against=[], draws=60)
    except cf.RunawayError:
        return [{"claims": False}]
    return [{"claims": value.beats_practice, **value.table().loc["practice"]}]


if __name__ == "__main__":
    wards = repeat(study, "inert_wards", 100)
    print(f"{wards['claims'].sum()} of {len(wards)} claim a gain; {(wards['upper'] < 0).sum()} claim a loss")
    print(f"{wards['gain'].isna().sum()} gave no value, because simulations ran away")
