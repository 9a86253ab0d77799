"""Whether the records can answer a question, and how that reaches a table."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from ppl_cf.diagnostics.finding import NOT_POSSIBLE, Finding, as_table, finding
from ppl_cf.errors import PACKAGE, FitWarning

TOO_FEW_EVENTS = "too few events"
ASSUMES = "It still assumes that the model holds all confounding."


@dataclass(frozen=True, repr=False)
class Verdict:
    findings: tuple[Finding, ...] = ()
    reasons: tuple[str, ...] = ()  # why nothing can be answered
    refused: Mapping[str, str] = field(default_factory=dict)  # single outcomes that cannot be, and why

    @property
    def answerable(self) -> bool:
        return not self.reasons

    @property
    def objects(self) -> bool:
        """Whether any outcome is refused."""
        return bool(self.reasons or self.refused)

    @property
    def thin(self) -> tuple[str, ...]:
        """The outcomes that are refused for lack of events."""
        return tuple(name for name, why in self.refused.items() if why == TOO_FEW_EVENTS)

    def answers(self, event: str) -> bool:
        return self.answerable and event not in self.refused

    @property
    def cautions(self) -> str:
        """The checks that neither passed nor refuse anything."""
        sentences = []
        for lead, verdict in (("These checks warn", "warn"), ("These checks were not possible", NOT_POSSIBLE)):
            if checks := [one.check for one in self.findings if one.verdict == verdict]:
                sentences.append(f"{lead}: {'; '.join(checks)}.")
        return " ".join(sentences)

    @property
    def remedies(self) -> list[str]:
        """What would pass each failed check of the evidence: about how many subjects, or which narrower question."""
        return list(dict.fromkeys(one.remedy for one in self.findings if one.remedy))

    @property
    def headline(self) -> str:
        if self.reasons:
            return f"These records cannot answer this question: {'; '.join(self.reasons)}."
        if self.refused:
            return f"These records cannot answer this question {by_reason(self.refused)}. {self.cautions}".strip()
        if self.cautions:
            return f"Read this answer with care. {self.cautions} {ASSUMES}"
        return f"No check stands against this answer. {ASSUMES}"

    def table(self) -> pd.DataFrame:
        return as_table(self.findings)

    def __repr__(self) -> str:
        checks = [f"  {one.verdict:4} {one.check}: {one.figure}" for one in self.findings]
        return "\n".join([self.headline, *self.remedies, *checks])


def interval_findings(treatment: str, refusals: list[str]) -> list[Finding]:
    advice = "See the warnings in `summary()`."
    return [finding(f"{treatment}: interval", why.rstrip("."), advice, fail=True) for why in refusals]


def by_reason(refused: Mapping[str, str]) -> str:
    """Such as "for death or discharge: too few events"."""
    names = {why: [name for name in refused if refused[name] == why] for why in refused.values()}
    return "; nor ".join(f"for {' or '.join(names[why])}: {why}" for why in names)


def marked(table: pd.DataFrame, headline: str, *, objects: bool) -> pd.DataFrame:
    """The table with a verdict in its `attrs`, and a warning if that objects."""
    table.attrs["verdict"] = headline
    if objects:
        warn_user(headline)
    return table


def warn_user(headline: str) -> None:
    warnings.warn(headline, FitWarning, skip_file_prefixes=(PACKAGE,))
