"""The parts of a report that belong to a Gaussian process fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.traces import TraceWhatIf
from ppl_cf.data.ids import Among
from ppl_cf.digits import number
from ppl_cf.report import cards, wording
from ppl_cf.report.blocks import Block, Bullets, Card, Fold, Part, Picture, Text, own_table, picture
from ppl_cf.report.family import Question
from ppl_cf.report.results import TraceFitResult
from ppl_cf.report.wording import unit_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def trace_whatif_card(whatif: TraceWhatIf, among: Among = "all", name: str | None = None) -> Card:
    row = wording.quietly(whatif.summary, str(among)).loc["value"]
    text = "The mean value would have been {} instead of {}".format(*wording.figures(row, "counterfactual", "observed"))
    whom = f"Means over {row['subjects']:,.0f} subjects ({among}), of whom the change touched {row['touched']:,.0f}."
    blocks: list[Block] = [Bullets([f"{text}, {wording.change(row)}"]), Text(" ".join([whom, *whatif.notes]), "aside")]
    if whatif.doubts:
        blocks = [*(Text(doubt, "fail") for doubt in whatif.doubts), cards.unsupported(blocks)]
    return Card(cards.whatif_title(whatif.description, name), blocks, "fail" if whatif.doubts else "")


class TraceFamily:
    whatif_type: type = TraceWhatIf

    def __init__(self, fit: TraceFitResult) -> None:
        self.fit, self.traces = fit, fit.problem.data

    def size(self) -> str:
        return f"{self.traces.n_subjects:,} subjects and {len(self.traces.time):,} measurements"

    def record_pictures(self) -> list[Picture]:
        return []

    def methods(self) -> list[Block]:
        return []

    def assumptions(self) -> list[str]:
        scale = "multiplies" if self.traces.transform == "log" else "adds to"
        return [
            "Nothing is missing from why subjects were treated and measured. If clinicians acted on something beyond "
            "the recorded values and doses that also foretells the value, the answers are biased, and no check can "
            "rule that out.",
            "Similar subjects were treated both ways. Where nobody was, the answer is an extrapolation.",
            "A treatment is the same thing each time it is given: its dose is not modelled. One subject's treatment "
            "does not affect another.",
            f"The model has the right form. The response to a dose {scale} the value that there would have been.",
            "Death and drop-out are ignored: the answers are for subjects who live and stay in care.",
        ]

    def data(self) -> list[Block]:
        data = self.traces
        low, median, high = map(number, np.quantile(data.to_original(data.value), [0, 0.5, 1]))
        text = f"{self.size()}, with a median of {median} (from {low} to {high})."
        doses = data.doses.groupby("event")["subject"].agg(doses="size", subjects="nunique").rename_axis("treatment")
        return [Text(text), own_table(doses), Bullets(data.notes)]

    def model_parts(self) -> list[Part]:
        return [self._classes()]

    def _classes(self) -> Part:
        if self.fit.problem.components == 1:
            return Part("The classes", [Text("The model has one class, so all subjects share one typical course.")])
        shares = self.fit.classes(draws=0).filter(like="class_").to_numpy()
        sizes = pd.DataFrame({"subjects": shares.sum(0), "share (%)": 100 * shares.mean(0)}).rename_axis("class")
        text = (
            "Each subject belongs to one hidden class throughout. Classes are patterns in the records, not diagnoses."
        )
        return Part("The classes", [Text(text), own_table(sizes)])

    def _timed(self, effects: pd.DataFrame) -> pd.DataFrame:
        """With a column `when`, in words: a box's `after` is how long it lasts, and a curve's is a moment."""
        boxes = {self.traces.treatments[kind] for kind in self.fit.problem.structure.treatments("box")}
        unit, rows = unit_of(self.traces), effects.itertuples()
        return effects.assign(when=[wording.after_dose(row.after, unit, is_box=row.treatment in boxes) for row in rows])

    def effect_cards(self, effects: pd.DataFrame) -> list[Card]:
        found = []
        for name, own in self._timed(effects).groupby("treatment", sort=False):
            verdict = self.fit.treatment_verdicts[name]
            sentences = [("", wording.response(row)) for _, row in own.iterrows()]
            cautions = [
                Text(f"{one.check}: {one.figure}.", "warn") for one in verdict.findings if one.verdict == "warn"
            ]
            found.append(cards.judged(f"What does {name} do?", verdict, sentences, cautions))
        return found

    def effect_figure(self, effects: pd.DataFrame) -> Figure:
        from ppl_cf.report.effect_plot import plot_trace_effects

        unanswerable = [name for name, verdict in self.fit.treatment_verdicts.items() if not verdict.answerable]
        return plot_trace_effects(self._timed(effects), unanswerable, self.fit.doubts())

    def effect_details(self, effects: pd.DataFrame) -> list[Block]:
        return [Fold("Every effect in figures", [own_table(effects, "The response to one dose, with 90% intervals.")])]

    def whatif_card(self, question: Question[TraceWhatIf]) -> Card:
        return trace_whatif_card(question.whatif, question.among, question.name)

    def whatif_details(self, question: Question[TraceWhatIf]) -> Card:
        from ppl_cf.report.trace_plot import plot_trace

        name, whatif, among = question
        blocks: list[Block] = [
            own_table(wording.quietly(whatif.summary, str(among)), "Lower and upper bound the difference (90%).")
        ]
        if whatif.touched.any():
            touched = np.flatnonzero(whatif.touched)
            typical = touched[np.argsort(np.bincount(whatif.data.subject)[touched], kind="stable")[len(touched) // 2]]
            band = whatif.values[whatif.data.subject == typical]
            figure = plot_trace(whatif.data.take(np.array([typical])), {"what if": band})
            figure.axes[0].set_title("One subject", loc="left")
            blocks.append(picture(figure, "One subject's values, as measured and as replayed"))
        shown = [cards.unsupported(blocks)] if whatif.doubts else blocks
        return Card(cards.whatif_title(whatif.description, name), shown, "plain")

    def whatif_settings(self, question: Question[TraceWhatIf]) -> str:
        return f"draws={len(question.whatif.change)}"
