"""Coverage of robust 90% intervals with few groups, or few subjects, that differ in ways which the model lacks.

Subject i of group g has crises at the rate  RATE * frailty_i * level_g * (ratio_g if treated).  All three factors are
log-normal. The drug is given at the start, to half of each group or to every subject of half of the groups.
"""

from typing import Any

import numpy as np
import pandas as pd

import ppl_cf as cf
from inference.running import repeat

HOURS, RATE, RATIO = 100.0, 0.1, 0.6
FRAILTY_SD, LEVEL_SD, RATIO_SD = 0.7, 0.4, 0.3  # of their logarithms
SUBJECTS = 160
# (treatment is given by, groups, subjects); 0 groups means that none are named
DESIGNS = [("subject", groups, SUBJECTS) for groups in (1, 2, 4, 10, 40)]
DESIGNS += [("group", groups, SUBJECTS) for groups in (2, 4, 10, 40)]
DESIGNS += [("subject", 0, subjects) for subjects in (2, 4, 10, 40)]
MODEL = cf.Hawkes(states=1, excitation=False, trend=False)
EFFECT, BASELINE = "log_rate_ratio[0, drug -> crisis]", "baseline[0, crisis]"


def factors(rng: np.random.Generator, sd: float, count: int) -> np.ndarray:
    """With a mean of 1, so that the population's rate and ratio are RATE and RATIO."""
    return rng.lognormal(-(sd**2) / 2, sd, count)


def simulate(rng: np.random.Generator, by: str, groups: int, subjects: int) -> tuple[cf.EventData, float, float]:
    """The records, and the population's baseline and rate ratio. A lone group is its own population."""
    level, ratio = factors(rng, LEVEL_SD, groups), RATIO * factors(rng, RATIO_SD, groups)
    if not groups:
        level, ratio = np.ones(1), np.full(1, RATIO)
    group = np.arange(subjects) * len(level) // subjects
    treated = (group if by == "group" else np.arange(subjects)) % 2 == 1
    rate = RATE * factors(rng, FRAILTY_SD, subjects) * level[group] * np.where(treated, ratio[group], 1)
    owner = np.repeat(np.arange(subjects), rng.poisson(rate * HOURS))
    crises = pd.DataFrame({"subject": owner, "time": rng.uniform(0, HOURS, len(owner)), "event": "crisis"})
    doses = pd.DataFrame({"subject": np.flatnonzero(treated), "time": 0.0, "event": "drug"})
    data = cf.read_events(
        pd.concat([crises, doses]),
        subjects=pd.DataFrame({"subject": range(subjects), "end": HOURS, "site": group}),
        outcomes=["crisis"],
        treatments=["drug"],
        covariates=[],
        group="site" if groups else None,
    )
    return (data, RATE * level[0], ratio[0]) if groups == 1 else (data, RATE, RATIO)


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for index, (by, groups, subjects) in enumerate(DESIGNS):
        data, rate, ratio = simulate(np.random.default_rng([seed, index]), by, groups, subjects)
        table = MODEL.fit(data, seed=seed).summary()
        row = {"by": by, "groups": groups, "subjects": subjects}
        for name, label, truth in (("ratio", EFFECT, np.log(ratio)), ("baseline", BASELINE, rate)):
            lower, upper = table.loc[label, ["lower", "upper"]]
            row[f"{name} answered"] = not np.isnan(lower)
            row[f"{name} covered"] = np.nan if np.isnan(lower) else float(lower < truth < upper)
        rows.append(row | {"width of log ratio": table.loc[EFFECT, "upper"] - table.loc[EFFECT, "lower"]})
    return rows


if __name__ == "__main__":
    studies = repeat(study, "few_groups", 100)
    print(studies.drop(columns="seed").groupby(["by", "groups", "subjects"], sort=False).mean())
