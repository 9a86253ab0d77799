"""Two strategies in sentences, in a table and on a card."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.totals import time_before_the_end
from ppl_cf.digits import number
from ppl_cf.report import cards, wording
from ppl_cf.report.blocks import Block, Card, Fold, Text, picture, table
from ppl_cf.report.results import ContrastResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RISK, COUNT, LENGTH = "risk", "count per subject", "time per subject"
DIFFERENCES = ["first", "second", "difference", "lower", "upper"]


class Comparison(NamedTuple):
    """A contrast under a name of your own. The other fields are the keywords of its `summary`."""

    name: str | None
    contrast: ContrastResult
    time: float | None = None
    by: str | None = None
    prob: float = 0.9

    @property
    def title(self) -> str:
        return self.name or "{} against {}".format(*self.contrast.labels)

    @property
    def settings(self) -> str:
        return f"seed={self.contrast.seed}, draws={self.contrast.draws}"

    def rows(self, by: str | None = None) -> pd.DataFrame:
        """Each terminal event's risk, each outcome's count, and the time before the end; whatever the verdict."""
        data, asked = self.contrast.fit.problem.data, (self.contrast.risks, self.contrast.summary)
        risks, totals = (wording.quietly(one, self.time, by=by, prob=self.prob).reset_index() for one in asked)
        totals = totals[totals["event"].isin([*wording.outcome_rows(data), time_before_the_end(data)])]
        totals = totals.assign(measure=np.where(totals["event"].isin(data.outcomes), COUNT, LENGTH))
        rows = pd.concat([risks[risks["event"].isin(data.terminal)].assign(measure=RISK), totals], ignore_index=True)
        return rows.set_index(["event", "measure"]).reset_index().drop(columns="warning", errors="ignore")

    def sentences(self) -> dict[str, str]:
        found = {}
        for _, row in self.rows().iterrows():
            shown, of_each, of_change = self._in_units(row)
            first, second = wording.figures(shown, "first", "second")
            change = wording.change(shown, of_change, self.prob)
            found[row["event"]] = f"{row['event']}: {first}{of_each} against {second}{of_each}, {change}"
        return found

    def _in_units(self, row: pd.Series) -> tuple[pd.Series, str, str]:
        """The figures to show, the unit of a strategy's, and that of their difference."""
        if row["measure"] == RISK:
            return row[DIFFERENCES] * 100, "%", " points"
        unit = f" {wording.unit_of(self.contrast.fit.problem.data)}" if row["measure"] == LENGTH else ""
        return row[DIFFERENCES], unit, unit

    def context(self) -> str:
        over = f"{number(self.time or self.contrast.horizon)} {wording.unit_of(self.contrast.fit.problem.data)}"
        return "First: {}. Second: {}. ".format(*self.contrast.labels) + (
            f"Per subject over {over}, for new subjects like these with nobody lost to follow-up."
        )

    def text(self) -> str:
        verdict = self.contrast.verdict
        answered = [text for name, text in self.sentences().items() if verdict.answers(name)]
        lines = [self.title, verdict.headline, *self.contrast.fit.doubts(), *answered, *verdict.remedies]
        return "\n  ".join([*lines, self.context()] if verdict.answerable else lines)

    def figure(self, *, doubts: bool = True) -> Figure:
        from ppl_cf.report.contrast_plot import plot_contrast

        both, fit = self.contrast, self.contrast.fit
        risks, totals = (wording.quietly(both.curves, of, prob=self.prob) for of in ("risks", "totals"))
        said = [*fit.doubts(), *([both.verdict.headline] if both.verdict.objects else [])] if doubts else []
        return plot_contrast(risks, totals, both.labels, fit.problem.data, both.verdict, self.prob, said)

    def card(self) -> Card:
        verdict = self.contrast.verdict
        context: list[Block] = [picture(self.figure(doubts=False)), Text(self.context(), "aside")]
        card = cards.judged(self.title, verdict, list(self.sentences().items()), context)
        return cards.with_doubts(card, self.contrast.fit.doubts())

    def details(self) -> Card:
        verdict = self.contrast.verdict
        rows = pd.concat([self.rows(), self.rows(self.by)], ignore_index=True) if self.by else self.rows()
        caption = f"The difference is first less second. Intervals are {100 * self.prob:g}%."
        shown, answered = self._side_by_side(rows), rows["event"].map(verdict.answers).to_numpy(bool)
        blocks: list[Block] = [table(shown[answered].reset_index(drop=True), caption)]
        if not answered.all():
            blocks.append(cards.unsupported([table(shown[~answered].reset_index(drop=True), caption)]))
        if verdict.findings:
            blocks.append(Fold("The evidence", [cards.verdict_table(verdict)]))
        return Card(self.title, blocks, "plain")

    def _side_by_side(self, rows: pd.DataFrame) -> pd.DataFrame:
        frame = pd.DataFrame([self._line(row) for _, row in rows.iterrows()])
        return frame.fillna("")

    def _line(self, row: pd.Series) -> dict[str, str]:
        shown, of_each, of_change = self._in_units(row)
        line = {"event": row["event"]}
        if self.by:
            line["subgroup"] = f"{self.by}: {row['subgroup']}" if pd.notna(row["subgroup"]) else "all"
        line["first"], line["second"] = (one + of_each for one in wording.figures(shown, "first", "second"))
        difference, lower, upper = wording.figures(shown, "difference", "lower", "upper", sign="+")
        line["difference"] = f"{difference}{of_change} ({lower} to {upper})"
        ratios = row[["ratio", "ratio_lower", "ratio_upper"]].set_axis(["ratio", "lower", "upper"])
        if ratios.notna().all():
            line["ratio"] = "{} ({} to {})".format(*wording.figures(ratios, *ratios.index))
        # The number has no bound where the difference could be 0.
        if row["measure"] == RISK and row["lower"] * row["upper"] > 0:
            line["number needed to treat"] = f"{row['number_needed_to_treat']:,.0f}"
        return line
