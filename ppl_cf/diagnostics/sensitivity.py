"""The one shape that every sensitivity study returns."""

from dataclasses import dataclass

import pandas as pd

from ppl_cf.diagnostics.finding import Finding


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    title: str
    explanation: str
    findings: tuple[Finding, ...]
    table: pd.DataFrame

    @property
    def quiet(self) -> bool:
        """Whether nothing was found against the results."""
        return all(one.verdict == "ok" for one in self.findings)

    @property
    def sentences(self) -> list[str]:
        return [f"[{one.verdict}] {one.check}: {one.figure}. {one.next_step}".strip() for one in self.findings]

    def __repr__(self) -> str:
        return "\n  ".join([self.title, *self.sentences])
