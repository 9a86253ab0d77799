"""Default answers where risks fall with time, follow the clock, or are recorded by the day."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from tests.support.timed import daily_rhythm, dates_only, falling_hazard


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for world in (falling_hazard, daily_rhythm, dates_only):
        for drug, works in (("inert", False), ("real", True)):
            events, reading, outcome, truth = world(works, 2 * seed + works)
            whatif = cf.Hawkes().fit(cf.read_events(events, **reading)).counterfactual(cf.Withhold("drug"))
            row = whatif.summary().loc[outcome]
            rows.append(
                {
                    "world": world.__name__,
                    "drug": drug,
                    "answered": whatif.verdict.answers(outcome),
                    "covers": row["lower"] <= truth <= row["upper"],
                    "truth": truth,
                    "error": row["difference"] - truth,
                    "width": row["upper"] - row["lower"],
                    "verdict": whatif.verdict.headline,
                }
            )
    return rows


if __name__ == "__main__":
    results = repeat(study, "time_worlds", 20)
    totals = {"answered": "sum", "covers": "sum", "truth": "mean", "error": "mean", "width": "median"}
    print(results.groupby(["world", "drug"], sort=False).agg(totals).round(3))
    print(results.loc[~results["answered"], ["world", "drug", "seed", "verdict"]].to_string())
