"""How often the verdict refuses a what-if, on wards of 200 patients that can and cannot answer it."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from tests.support.ward import CLEAN, CONFOUNDED, NO_OVERLAP

WARDS = {"clean": CLEAN, "no overlap": NO_OVERLAP, "confounded": CONFOUNDED}


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for name, ward in WARDS.items():
        fit = cf.Hawkes().fit(cf.read_events(ward.table(200, seed), **ward.reading(200, seed)))
        whatif, truth = fit.counterfactual(cf.Withhold("drug")), ward.withheld(200, seed, "drug")["crisis"]
        verdict, row = whatif.verdict, whatif.summary().loc["crisis"]
        found = {"refused": not verdict.answerable, "frailty": bool(fit.problem.settings.frailty)}
        found |= {"answered and covers": verdict.answerable and row["lower"] <= truth <= row["upper"]}
        found |= {"truth": truth, "error": row["difference"] - truth}
        failed = verdict.table()["verdict"] == "fail"
        checks = {check: failed[f"drug: {check}"] for check in ("overlap", "negative control", "one more state")}
        rows.append({"ward": name, **found, **checks})
    return rows


if __name__ == "__main__":
    results = repeat(study, "verdicts", 20).drop(columns="seed").groupby("ward")
    print(results.sum().assign(wards=results.size(), **results[["truth", "error"]].mean()))
