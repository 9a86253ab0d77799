"""Default answers on wards with amounts, frailty, episodes, and links that are fast, slow, late or inhibiting."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from tests.support.dosing import WARDS

FIRST_SEED = 100  # the terms were tuned on earlier ones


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
        rows.append({"ward": name, **found, "two states": chosen.states == 2, "verdict": whatif.verdict.headline})
    return rows


if __name__ == "__main__":
    results = repeat(study, "dose_wards", 20).drop(columns=["seed", "verdict"]).groupby("ward", sort=False)
    print(results.sum().drop(columns=["truth", "error", "width"]))
    print(results.agg({"truth": "mean", "error": ["mean", "sem"], "width": "median"}).round(2))
