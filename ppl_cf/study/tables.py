"""A study's answers as tables for a spreadsheet. In each the verdict comes before any number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.api.results import Counterfactual, Policy
from ppl_cf.counterfactual.strategies import EVERYONE
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.policy.value import Value
from ppl_cf.report.comparison import Comparison
from ppl_cf.report.wording import quietly
from ppl_cf.study.answered import Answered
from ppl_cf.study.questions import Asked

NUMBERS = ["observed", "counterfactual", "difference", "lower", "upper"]
NO_OBJECTION = "no check stands against it"


def _objection(verdict: Verdict, event: str) -> str:
    return "" if verdict.answers(event) else verdict.headline


def _led(table: pd.DataFrame, objections: list[str] | str, cautions: list[str]) -> pd.DataFrame:
    """The table behind a column of verdicts, which takes in the fit's own warnings."""
    table = table.drop(columns="warning", errors="ignore")
    each = [objections] * len(table) if isinstance(objections, str) else objections
    table.insert(0, "verdict", [" ".join([objection, *cautions]).strip() or NO_OBJECTION for objection in each])
    return table


def whatif_rows(asked: Asked, whatif: Counterfactual) -> pd.DataFrame:
    """One row for each event type. Where there is an `objection`, the numbers are left empty."""
    summary, terminal = quietly(whatif.summary, asked.among), list(whatif.data.terminal)
    table = summary[NUMBERS].copy()
    if terminal:
        table.loc[terminal] = quietly(whatif.risks, asked.among)[NUMBERS]
    objections = [_objection(whatif.verdict, event) for event in table.index]
    table.loc[[bool(objection) for objection in objections], NUMBERS[1:]] = np.nan
    table = table.reset_index()
    table.insert(0, "whatif", asked.name)
    table.insert(2, "measure", np.where(table["event"].isin(terminal), "risk by the horizon", "count per subject"))
    facts = {key: summary.attrs[key] for key in ("among", "subjects", "touched")}
    table.attrs = {}
    return table.assign(**facts, note=" ".join([whatif.verdict.cautions, *whatif.notes]).strip(), objection=objections)


def contrast_rows(both: Comparison) -> pd.DataFrame:
    """As `whatif_rows`: for all subjects, and then for any subgroups."""
    verdict, parts = both.contrast.verdict, [both.rows().assign(subgroup=EVERYONE)]
    table = pd.concat([*parts, both.rows(both.by)] if both.by else parts, ignore_index=True)
    objections = [_objection(verdict, event) for event in table["event"]]
    table.loc[[bool(objection) for objection in objections], table.select_dtypes("number").columns] = np.nan
    table.insert(0, "subgroup", table.pop("subgroup"))
    table.insert(0, "contrast", both.title)
    table.attrs = {}
    facts = {"time": both.time or both.contrast.horizon, "by": both.by or "", "prob": both.prob}
    return table.assign(**facts, note=verdict.cautions, objection=objections)


def answers_table(name: str, answers: Sequence[Answered], cautions: list[str]) -> pd.DataFrame:
    """The cautions are added here and not kept with an answer, since a later step may add to them."""
    rows = pd.concat([one.tables[name] for one in answers], ignore_index=True)
    return _led(rows.drop(columns="objection"), rows["objection"].tolist(), cautions)


def policy_rows(policy: Policy, value: Value | None, cautions: list[str]) -> pd.DataFrame:
    unproven = [value.headline] if value is not None and not value.beats_practice and not policy.caveats else []
    table = policy.bare_table().assign(note=" ".join(policy.notes))
    return _led(table, " ".join([*policy.caveats, *unproven]), cautions)


def value_rows(value: Value, cautions: list[str]) -> pd.DataFrame:
    return _led(value.bare_table().reset_index().assign(note=" ".join(value.notes)), " ".join(value.caveats), cautions)


def parameter_rows(fit: HawkesFit, cautions: list[str]) -> pd.DataFrame:
    return _led(fit.summary().reset_index(), "See effects.csv before quoting an effect.", cautions)


def effect_rows(fit: HawkesFit, effects: pd.DataFrame, cautions: list[str]) -> pd.DataFrame:
    verdicts = fit.treatment_verdicts
    pairs = zip(effects["treatment"], effects["outcome"], strict=True)
    return _led(effects, [_objection(verdicts[name], outcome) for name, outcome in pairs], cautions)
