"""Default answers by sex and by thirds of age, where a drug's effect differs between patients and where it does not."""

from typing import Any

import ppl_cf as cf
from inference.running import repeat
from ppl_cf.data.subgroups import subgroups
from tests.support.subgroups import WORKS, differing

FIRST_SEED = 100  # the tests use earlier ones


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for index, kind in enumerate(WORKS):
        events, reading, outcome, truth = differing(kind, FIRST_SEED + len(WORKS) * seed + index)
        fit = cf.Hawkes().fit(cf.read_events(events, **reading))
        whatif, modifiers = fit.counterfactual(cf.Withhold("drug")), fit.summary().filter(like="modifier", axis=0)
        shared = {
            "drug": kind,
            "answered": whatif.verdict.answers(outcome),
            "shows a difference": ((modifiers["lower"] > 0) | (modifiers["upper"] < 0)).any(),
        }
        for by in ("sex", "age"):
            table = whatif.summary(by=by).xs(outcome, level="event")
            for place, (label, members) in enumerate(subgroups(fit.data, by).items()):
                row, own = table.loc[label], truth[members].mean()
                found = {"covers": row["lower"] <= own <= row["upper"], "truth": own, "error": row["difference"] - own}
                rows.append(shared | {"subgroup": f"{by} {place + 1}"} | found)
    return rows


if __name__ == "__main__":
    results = repeat(study, "subgroup_wards", 20).groupby(["drug", "subgroup"], sort=False)
    counts = dict.fromkeys(["answered", "shows a difference", "covers"], "sum")
    print(results.agg(counts | {"truth": "mean", "error": ["mean", "sem"]}).round(2))
