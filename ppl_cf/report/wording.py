"""Results in plain sentences, shared by the terminal, notebooks and the report."""

from __future__ import annotations

import warnings
from typing import Any

import pandas as pd

from ppl_cf.errors import FitWarning


def as_text(table: pd.DataFrame, *, index: bool = True) -> str:
    return table.drop(columns="warning", errors="ignore").to_string(index=index, float_format="{:.3g}".format)


def quietly(table_of: Any, among: Any) -> pd.DataFrame:
    """A what-if's table, for a reader who is shown the verdict anyway."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        return table_of(among)


def whom(whatif: Any, among: Any = "all") -> str:
    facts, unit = quietly(whatif.summary, among).attrs, whatif.data.unit or "time units"
    group = "all" if facts["among"] == "all" else "the"
    kind = "" if facts["among"] == "all" else f" {facts['among']}"
    return (
        f"Means over {group} {facts['subjects']:,}{kind} subjects, of whom the change touched {facts['touched']:,}. "
        f"Time at risk was {facts['time_at_risk']:.3g} {unit} each, and would have been "
        f"{facts['counterfactual_time_at_risk']:.3g}."
    )


def answers(whatif: Any, among: Any = "all") -> list[str]:
    """One sentence for each outcome that the records can speak to."""
    verdict, data, sentences = whatif.verdict, whatif.data, []
    if not verdict.answerable:
        return []
    for name, row in quietly(whatif.summary, among).loc[list(data.outcomes)].iterrows():
        text = f"{name}: {row['counterfactual']:.3g} per subject instead of {row['observed']:.3g}, a change of {_range(row)}."
        sentences += [text] * (name not in verdict.thin)
    for name, row in quietly(whatif.risks, among).iterrows() if data.terminal else ():
        points = _range(row[["difference", "lower", "upper"]] * 100, " points")
        text = f"{name}: a risk of {row['counterfactual']:.1%} instead of {row['observed']:.1%}, a change of {points}."
        sentences += [text] * (name not in verdict.thin)
    return sentences


def _range(row: Any, unit: str = "") -> str:
    return f"{row['difference']:+.3g}{unit} (90% interval {row['lower']:+.3g} to {row['upper']:+.3g})"


def describe_whatif(whatif: Any, among: Any = "all", name: str | None = None) -> str:
    verdict = whatif.verdict
    lines = [verdict.headline, *answers(whatif, among)]
    lines += [f"{one.check}: {one.figure}." for one in verdict.findings if one.verdict != "ok"]
    lines += [whom(whatif, among), *whatif.notes] if verdict.answerable else whatif.fit.doubts()
    return "\n  ".join([f"What if: {name or whatif.plan.label}", *lines])
