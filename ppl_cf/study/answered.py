"""Finished answers, for studies of either kind: what-ifs in a form that can be kept, and what is said beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import pandas as pd

from ppl_cf.api.base import UserFit
from ppl_cf.diagnostics.finding import NOT_POSSIBLE
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.value import Value
from ppl_cf.report.blocks import Card, Text
from ppl_cf.report.family import Family, Question
from ppl_cf.report.page import Section, Shown, build_page
from ppl_cf.storage.atomic import write_atomically


@dataclass(frozen=True, eq=False)
class Answered:
    """A what-if or a contrast as its tables, words and pictures: all that the results need of it."""

    name: str
    tables: Mapping[str, pd.DataFrame]  # its rows of each file, by the file's name without the suffix
    text: str  # for the summary
    card: Card  # the report's short answer
    settings: str  # for the report's list of seeds
    notes: Sequence[str] = ()
    answerable: bool = True
    details: Card | None = None  # the report's tables and pictures
    plots: Mapping[str, bytes] = field(default_factory=dict)  # PNG files, by the end of their names


def cautions_of(fit: UserFit[Any]) -> list[str]:
    """What stands against every number of a study."""
    failed = [one for one in fit.findings if one.verdict == "fail"]
    return [*fit.doubts(), *(f"A check failed. {one.check}: {one.figure}." for one in failed)]


def warnings_of(fit: UserFit[Any]) -> str:
    blocks = []
    for title, verdict in (("Checks that warn", "warn"), ("Not possible", NOT_POSSIBLE)):
        if found := [f"{one.check}: {one.figure}." for one in fit.findings if one.verdict == verdict]:
            blocks.append("\n  ".join([title, *found]))
    return "\n\n".join(blocks)


class _AnsweredFamily:
    """A report's `Family` for what-ifs whose cards are made already."""

    whatif_type = Answered

    def __init__(self, family: Family) -> None:
        self._family = family

    def __getattr__(self, name: str) -> Any:
        return getattr(self._family, name)

    def whatif_card(self, question: Question) -> Card:
        return question.whatif.card

    def whatif_details(self, question: Question) -> Card:
        missing = [Text("Its details could not be made. See the steps that failed.", "warn")]
        return question.whatif.details or Card(question.whatif.card.title, missing, "plain")

    def whatif_settings(self, question: Question) -> str:
        return question.whatif.settings


def write_report(
    fit: UserFit[Any],
    whatifs: Sequence[Answered],
    sections: Sequence[Section],
    failures: Sequence[str],
    path: Path,
    *,
    title: str,
    effects: pd.DataFrame | None,
    policy: TunedRules | None = None,
    value: Value | None = None,
    contrasts: Sequence[Answered] = (),
) -> None:
    """`fit.report`, for answers that are made already."""
    if failures:
        sections = [Section("Steps that failed", list(failures)), *sections]
    questions = [Question(one.name, one) for one in whatifs]
    shown = [Shown(one.card, one.details, one.settings) for one in contrasts if one.details]
    family = cast("Family[Answered]", _AnsweredFamily(fit.family))
    page = build_page(fit, family, title, questions, policy, value, effects, list(sections), shown)
    write_atomically(path, page.encode())
