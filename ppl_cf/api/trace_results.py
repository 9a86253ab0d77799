"""A Gaussian process's what-if as a user meets it: with its verdict."""

from dataclasses import dataclass

import pandas as pd

from ppl_cf.counterfactual.traces import TraceWhatIf
from ppl_cf.diagnostics.verdict import Verdict, marked


@dataclass(frozen=True, eq=False, repr=False)
class TraceCounterfactual(TraceWhatIf):
    """`values` has a row for each measurement: subject, time, observed, and the replay's mean, bounds and median."""

    verdict: Verdict

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return marked(table, self.verdict.headline, objects=self.verdict.objects)

    def __repr__(self) -> str:
        lines = [f"What if we {self.description}?", self.verdict.headline]
        return "\n".join([*lines, self.summary().to_string(), *self.notes] if self.verdict.answerable else lines)
