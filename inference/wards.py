"""Default estimates of the change in crises per patient, beside the truth, on three wards of 600 patients."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from tests.support.ward import INTENSIVE_CARE, RECOVERY, STAGED

PATIENTS = 600


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for name, ward in {"staged": STAGED, "recovery": RECOVERY, "intensive care": INTENSIVE_CARE}.items():
        data = cf.read_events(ward.table(PATIENTS, seed), **ward.reading(PATIENTS, seed))
        truths = {cf.Withhold(drug): ward.withheld(PATIENTS, seed, drug) for drug in ward.treatments}
        truths |= {cf.Shift(drug, -3.0): ward.started_earlier(PATIENTS, seed, drug, 3.0) for drug in ward.infusions}
        fits = {"default": cf.Hawkes().fit(data)}
        if ward is STAGED and seed == 0:
            fits["half the step"] = cf.Hawkes(step=fits["default"].problem.step / 2).fit(data)
            fits["one state"] = cf.Hawkes(states=1).fit(data)
        for model, fit in fits.items():
            for change, truth in truths.items():
                draws = fit.counterfactual(change).differences()["crisis"]
                row = {"observed": data.counts()[:, 0].mean(), "difference": draws.mean()}
                row |= {"lower": draws.quantile(0.05), "upper": draws.quantile(0.95)}
                rows.append({"ward": name, "model": model, "change": str(change), "truth": truth["crisis"], **row})
    return rows


if __name__ == "__main__":
    results = repeat(study, "wards", 3).set_index(["ward", "change", "model", "seed"]).sort_index()
    print(results[["observed", "truth", "difference", "lower", "upper"]].to_string())
