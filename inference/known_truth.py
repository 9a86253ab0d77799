"""The default answer on withholding the drug, beside a simulator's truth."""

from typing import Any

import pandas as pd

import ppl_cf as cf
from tests.support.timed import Study


def withheld(study: Study) -> dict[str, Any]:
    events, reading, outcome, truth = study
    whatif = cf.Hawkes().fit(cf.read_events(events, **reading)).counterfactual(cf.Withhold("drug"))
    row = whatif.summary().loc[outcome]
    return {
        "answered": whatif.verdict.answers(outcome),
        "covers": row["lower"] <= truth <= row["upper"],
        "observed": row["observed"],
        "truth": truth,
        "error": row["difference"] - truth,
        "width": row["upper"] - row["lower"],
        "states": whatif.fit.problem.components,
        "verdict": whatif.verdict.headline,
    }


def show(results: pd.DataFrame, by: list[str]) -> None:
    totals = {"answered": "sum", "covers": "sum", "observed": "mean", "truth": "mean", "width": "median"}
    print(results.groupby(by, sort=False).agg(totals | {"error": ["mean", "sem"]}).round(3))
    print(results.loc[~results["answered"], [*by, "seed", "verdict"]].to_string())
