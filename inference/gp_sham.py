"""How often the default Gaussian process finds an effect of a trial arm that was drawn at random.

python -m inference.gp_sham    # needs pbcseq, from R's survival package, in ../shared/data
"""

from typing import Any

import numpy as np
import pandas as pd

import ppl_cf as cf
from inference.running import repeat
from tests.support.shared import DATA

FIRST_SEED = 100  # earlier ones were looked at while the default was chosen


def study(seed: int) -> list[dict[str, Any]]:
    visits = pd.read_csv(DATA / "pbcseq" / "pbcseq.csv")
    values = pd.DataFrame({"subject": visits["id"], "time": visits["day"] / 365.25, "value": visits["bili"]})
    arm = np.random.default_rng(FIRST_SEED + seed).choice(visits["id"].unique(), 158, replace=False)
    traces = cf.read_traces(values, pd.DataFrame({"subject": arm, "time": 0.0, "event": "sham"}), transform="log")
    effects = cf.CounterfactualGP().fit(traces).effects(after=[0.5, 2.0])
    return effects.assign(found=(effects["lower"] > 1) | (effects["upper"] < 1)).to_dict("records")


if __name__ == "__main__":
    print(repeat(study, "gp_sham", 20).groupby("after").agg({"found": "sum", "ratio": "mean"}))
