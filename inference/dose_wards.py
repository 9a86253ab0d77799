"""Default answers on wards with amounts, frailty, episodes, and links that are fast, slow, late or inhibiting.

On the ward with amounts a dose is learned too, and scored on new subjects from the true simulator.
"""

from functools import cache
from typing import Any

import numpy as np

import ppl_cf as cf
from inference.running import repeat
from tests.support.dosing import WARDS, dosed_course

FIRST_SEED = 200  # the terms were tuned on earlier ones
REWARD = {"crisis": -1.0, "bleed": -3.0}
RIVALS = np.arange(0.0, 25.0, 2.0)  # amounts
NEW_SUBJECTS = 4000


@cache
def true_gains() -> np.ndarray:
    """Of each rival over no drug at all, with the same noise."""
    counts = [np.sum(dosed_course(0, NEW_SUBJECTS, after_each_crisis=one)[:2], axis=(1, 2)) for one in RIVALS]
    return (np.array(counts) - counts[0]) @ list(REWARD.values()) / NEW_SUBJECTS


def learned_dose(fit: cf.HawkesFit) -> dict[str, float]:
    policy = fit.optimize(cf.Rule("crisis", "drug", amount=(3, 23), min_gap=4.0), cf.EventCount(REWARD))
    amount = policy.table()["amount"].mean()
    return {"amount": amount, "share": np.interp(amount, RIVALS, true_gains()) / true_gains().max()}


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for name, ward in WARDS.items():
        events, reading, change, total, truth = ward(FIRST_SEED + seed)
        fit = cf.Hawkes().fit(cf.read_events(events, **reading))
        whatif, chosen = fit.counterfactual(change), fit.problem.settings
        row = whatif.summary().loc[total]
        found = {"answered": whatif.verdict.answers(total), "covers": row["lower"] <= truth <= row["upper"]}
        found |= {"truth": truth, "error": row["difference"] - truth, "width": row["upper"] - row["lower"]}
        found |= {term: bool(getattr(chosen, term)) for term in ("frailty", "onset", "own_half_life", "inhibition")}
        found |= learned_dose(fit) if name == "amounts" else {}
        rows.append({"ward": name, **found, "two states": chosen.states == 2, "verdict": whatif.verdict.headline})
    return rows


if __name__ == "__main__":
    results = repeat(study, "dose_wards", 20).drop(columns=["seed", "verdict"]).groupby("ward", sort=False)
    print(results.sum().drop(columns=["truth", "error", "width", "amount", "share"]))
    print(results[["amount", "share"]].get_group("amounts").describe().round(2))
    print("The best amount is", RIVALS[true_gains().argmax()])
    print(results.agg({"truth": "mean", "error": ["mean", "sem"], "width": "median"}).round(2))
