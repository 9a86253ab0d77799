"""What error is left with 10,000 subjects, where a noisy sign drives dosing and crises: one state, at the mode."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from tests.support.signs import WARDS

SUBJECTS, FIRST_SEED = 10_000, 3000  # earlier seeds were looked at while the defaults were chosen
KINDS = ("past the sign", "both", "not at all")


def study(seed: int) -> list[dict[str, Any]]:
    rows, model = [], cf.Hawkes(states=1)
    for index, kind in enumerate(KINDS):
        events, reading, outcome, truth = WARDS[kind].study(FIRST_SEED + len(KINDS) * seed + index, SUBJECTS)
        data = cf.read_events(events, **reading)
        whatif = model.given(model.fit(data).centre, data).counterfactual(cf.Withhold("drug"), draws=4)
        row = whatif.summary().loc[outcome]
        rows.append(
            {"drug acts": kind, "observed": row["observed"], "truth": truth, "error": row["difference"] - truth}
        )
    return rows


if __name__ == "__main__":
    results = repeat(study, "large_sign_wards", 4).groupby("drug acts", sort=False)
    print(results.agg({"observed": "mean", "truth": "mean", "error": ["mean", "sem"]}))
