"""How often the verdict refuses a what-if, on wards of 200 patients that can and cannot answer it."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from tests.support.ward import CLEAN, CONFOUNDED, NO_OVERLAP

WARDS = {"clean": CLEAN, "no overlap": NO_OVERLAP, "confounded": CONFOUNDED}


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for name, ward in WARDS.items():
        # The verdict reads only the point estimate, so few draws are made.
        fit = cf.Hawkes().fit(cf.read_events(ward.table(200, seed), **ward.reading(200, seed)), starts=1, draws=1)
        verdict = fit.counterfactual(cf.Withhold("drug"), draws=1).verdict
        failed = verdict.table()["verdict"] == "fail"
        checks = {check: failed[f"drug: {check}"] for check in ("overlap", "negative control", "one more state")}
        rows.append({"ward": name, "refused": not verdict.answerable, **checks})
    return rows


if __name__ == "__main__":
    results = repeat(study, "verdicts", 20).drop(columns="seed").groupby("ward")
    print(results.sum().assign(wards=results.size()))
