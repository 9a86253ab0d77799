"""Default contrasts on simulated trials, beside the truth and the Kaplan-Meier and Aalen-Johansen estimates.

Times to death and to discharge are Weibull and log-normal, the drug slows death, and follow-up is staggered.
Each study draws its parameters with a seed of its own. With one seed for all, they would share their Monte Carlo error.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import ppl_cf as cf
from inference.running import repeat

SUBJECTS, HORIZON = 400, 30.0
FIRST_SEED = 200  # the intervals were mended after a look at the earlier ones
ENDS = ["death", "discharge"]


def ends(rng: np.random.Generator, treated: np.ndarray) -> pd.DataFrame:
    death = np.where(treated, 100.0, 50.0) * rng.weibull(0.8, len(treated))
    discharge = rng.lognormal(3.4, 0.9, len(treated))
    return pd.DataFrame({"time": np.minimum(death, discharge), "status": np.where(death < discharge, 1, 2)})


def aalen_johansen(arm: pd.DataFrame) -> np.ndarray:
    """Each end's risk by the horizon, and the area under the Kaplan-Meier curve."""
    arm = arm.sort_values("time")
    curve = stats.ecdf(stats.CensoredData.right_censored(arm["time"], arm["status"] == 0)).sf
    before, at_risk = curve.evaluate(np.nextafter(arm["time"], 0)), np.arange(len(arm), 0, -1)
    risks = [(before / at_risk) @ ((arm["status"] == code) & (arm["time"] <= HORIZON)) for code in (1, 2)]
    return np.array([*risks, HORIZON * curve.evaluate(np.linspace(0, HORIZON, 3000)).mean()])


@cache
def truth() -> np.ndarray:
    arms = [ends(np.random.default_rng(0), np.full(1_000_000, treated)) for treated in (True, False)]
    return aalen_johansen(arms[0]) - aalen_johansen(arms[1])


def study(seed: int) -> list[dict[str, Any]]:
    rng, treated = np.random.default_rng([FIRST_SEED + seed, 1]), np.arange(SUBJECTS) % 2 == 1
    trial, lost = ends(rng, treated), np.minimum(rng.uniform(10, 60, SUBJECTS), HORIZON)
    trial = trial.assign(status=trial["status"].where(trial["time"] < lost, 0), time=np.minimum(trial["time"], lost))
    reading = {"terminal": ENDS, "treatments": ["drug"], "rename": dict(enumerate(ENDS, start=1)), "horizon": HORIZON}
    data = cf.read_events(trial.assign(id=range(SUBJECTS), drug=treated.astype(int)), **reading)
    fit = cf.Hawkes().fit(data, seed=seed)
    both = fit.contrast(cf.Schedule("drug", [0.0]), cf.Withhold("drug"), seed=seed)
    ours = pd.concat([both.risks(prob=0.95).loc[ENDS], both.summary(prob=0.95).tail(1)])
    plain = aalen_johansen(trial[treated]) - aalen_johansen(trial[~treated])
    return [
        {
            "measure": name,
            "answered": both.verdict.answers(name),
            "covers": row["lower"] <= true <= row["upper"],
            "truth": true,
            "error": row["difference"] - true,
            "nonparametric error": theirs - true,
            "width": row["upper"] - row["lower"],
        }
        for (name, row), true, theirs in zip(ours.iterrows(), truth(), plain, strict=True)
    ]


if __name__ == "__main__":
    results = repeat(study, "trials", 200).drop(columns="seed").groupby("measure")
    print(results.mean().assign(trials=results.size()))
    print(results[["error", "nonparametric error"]].std().add_prefix("sd of "))
