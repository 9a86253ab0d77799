"""The parts of a report that belong to a Hawkes fit."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.whatif import WhatIf
from ppl_cf.digits import number
from ppl_cf.errors import RunawayError
from ppl_cf.hawkes.terms import TERMS
from ppl_cf.hawkes.terms.term import names_of
from ppl_cf.report import cards, wording
from ppl_cf.report.blocks import Block, Card, Fold, Part, Picture, Text, own_table, picture, table
from ppl_cf.report.cohort import baseline_table
from ppl_cf.report.family import Question
from ppl_cf.report.methods import methods_paragraph
from ppl_cf.report.results import EventFitResult, WhatIfResult
from ppl_cf.report.wording import unit_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SWITCHING = {
    "time": "A subject moves between them as time passes.",
    "event": "A subject's state is drawn afresh after every event.",
    "subject": "A subject stays in one of them throughout.",
}


class EventFamily:
    whatif_type: type = WhatIf

    def __init__(self, fit: EventFitResult) -> None:
        self.fit, self.records, self.structure = fit, fit.problem.data, fit.problem.structure

    def size(self) -> str:
        data = self.records
        values = [f"{len(data.measurements.time):,} measured values"] if data.variables else []
        return wording.listed([f"{data.n_subjects:,} subjects", f"{data.scored.sum():,} events", *values])

    def assumptions(self) -> list[str]:
        data = self.records
        held = [words for term in TERMS for words in term.allows_for(self.structure, data)]
        allowed = wording.listed(held or ["nothing, as suits only a randomised trial"])
        with_amounts, cumulative = (
            names_of(one, data) for one in (self.structure.with_amounts, self.structure.cumulative)
        )
        amounts = f", but for the amount of {wording.listed(with_amounts)}" if with_amounts else ", whatever its amount"
        late = f" or, for {wording.listed(cumulative)}, as it builds up" if cumulative else ""
        found = [
            f"Nothing is missing from why subjects were treated. The model allows for {allowed}. If "
            "clinicians also acted on something else that foretells outcomes, the answers are biased, and no check "
            "can rule that out.",
            "Similar subjects were treated both ways. Where nobody was, the answer is an extrapolation.",
            f"A treatment is the same thing each time it is given{amounts}. One subject's treatment does not affect "
            "another.",
            f"The model has the right form: a treatment acts on a rate at once{late}, and may then wear off.",
            "Events were recorded when they happened, and when recording stopped says nothing more about a subject.",
        ]
        if data.variables:
            found.append("A change of treatment would not change when values are measured.")
        if self.fit.problem.settings.effects == "additive":
            found.append("Treatments can only add events. This model cannot find that one prevents anything.")
        if data.terminal:
            found.append(
                f"A record ends at {' or '.join(data.terminal)}. A shorter record has fewer events of every kind, so "
                "read counts together with risks."
            )
        return found

    def data(self) -> list[Block]:
        data = self.records
        lengths = data.end - data.start
        shortest, median, longest = map(number, np.quantile(lengths, [0, 0.5, 1]))
        text = f"{self.size()}. The median record lasts {median} {unit_of(data)}"
        text += "." if shortest == longest else f" (from {shortest} to {longest})."
        if data.horizon is not None:
            text += f" Follow-up ends {number(data.horizon)} {unit_of(data)} after each start."
        if len(data.gaps.subject):
            text += f" {len(np.unique(data.gaps.subject)):,} subjects have gaps in what could be recorded."
        baseline = table(baseline_table(data), "Shares, or means with standard deviations, by treatment at any time.")
        return [Text(text), *([Text(" ".join(data.notes), "aside")] if data.notes else []), baseline]

    def _counts(self) -> Part:
        data = self.records
        values = [own_table(data.value_summary())] if data.variables else []
        return Part("Counts", [own_table(data.summary().rename(columns={"history": "before the start"})), *values])

    def observed_figure(self, doubts: Sequence[str] = ()) -> Figure:
        from ppl_cf.report.record_plots import plot_observed_curves

        return plot_observed_curves(self.fit.observed_curves(), self.records, doubts)

    def overlap_figure(self, doubts: Sequence[str] = ()) -> Figure:
        from ppl_cf.report.record_plots import plot_overlap

        return plot_overlap(self.fit.overlap(), doubts)

    def record_pictures(self) -> list[Picture]:
        pictures = []
        if self.records.outcomes + self.records.terminal:
            with suppress(RunawayError):  # the checks say so
                pictures.append(picture(self.observed_figure()))
        if len(self.fit.overlap()):
            pictures.append(picture(self.overlap_figure()))
        return pictures

    def methods(self) -> list[Block]:
        return [] if self.fit.options.method == "given" else [Text(methods_paragraph(self.fit))]

    def model_parts(self) -> list[Part]:
        parts = [self._counts(), self._states(), self._time()]
        if notes := self.term_notes():
            curves = [picture(self.dose_figure())] if self.structure.accumulating and self.has_dose_curves else []
            parts.append(Part("Doses, and how subjects differ", [*map(Text, notes), *curves]))
        return [*parts, self._values()] if self.records.variables else parts

    def term_notes(self) -> list[str]:
        """A sentence for each term on doses, half-lives and frailty."""
        structure, data, settings, notes = self.structure, self.records, self.fit.problem.settings, []
        for kind in structure.with_amounts:
            typical = number(self.fit.problem.amount_scales.typical[kind])
            notes.append(
                f"Amounts of {data.types[kind]} count, and add up. Its effects are given for the median, {typical}."
            )
        if settings.onset:
            notes.append(f"The effect of {wording.listed(settings.onset)} starts late, and doses add up.")
        if settings.own_half_life:
            notes.append(f"These links have half-lives of their own: {'; '.join(settings.own_half_life)}.")
        if settings.inhibition:
            notes.append(f"These links may lower a rate as well as raise it: {'; '.join(settings.inhibition)}.")
        if structure.frailty:
            ratios = np.exp(self.fit.problem.parameters(self.fit.centre).frailty)
            scaled = wording.listed(f"{data.types[kind]} by {ratios[kind]:.2f}" for kind in structure.frailty)
            who = "Groups" if structure.shares_frailty else "Subjects"
            notes.append(
                f"{who} differ in a lasting frailty. One standard deviation of it multiplies the baseline of {scaled}."
            )
        return notes

    @property
    def has_dose_curves(self) -> bool:
        types, data = self.records.types, self.records
        return any(
            types[one] in data.treatments and types[other] not in data.doses for one, other in self.structure.modulate
        )

    def dose_figure(self) -> Figure:
        from ppl_cf.report.dose_plot import plot_dose_response

        by_amount, by_time = wording.quietly(self.fit.dose_response), wording.quietly(self.fit.time_course)
        builds_up = names_of(self.structure.cumulative, self.records)
        return plot_dose_response(by_amount, by_time, self.records, builds_up, self.fit.doubts())

    def value_notes(self) -> list[str]:
        settings, notes = self.fit.problem.settings, []
        if self.structure.process:
            notes.append(f"Rates may follow the level of {wording.listed(self.records.variables)}.")
        if settings.log_scale:
            notes.append(f"The model takes the logarithm of {wording.listed(settings.log_scale)}.")
        if settings.at_visits:
            notes.append(f"Each measurement is a moment to decide on {wording.listed(settings.at_visits)}.")
        return notes

    def link_figure(self, curves: pd.DataFrame) -> Figure:
        from ppl_cf.report.value_plots import plot_links

        return plot_links(curves, self.fit.doubts())

    def response_figure(self, responses: pd.DataFrame) -> Figure:
        from ppl_cf.report.value_plots import plot_responses

        refused = responses.loc[~responses["answerable"], "treatment"].unique().tolist()
        doubts = [f"The records cannot vouch for the effect of {wording.listed(refused)}."] if refused else []
        return plot_responses(responses, self.records.unit, [*self.fit.doubts(), *doubts])

    def _values(self) -> Part:
        blocks: list[Block] = [Text(note) for note in self.value_notes()]
        if self.records.treatments:
            blocks.append(picture(self.response_figure(wording.quietly(self.fit.responses))))
        if self.structure.process:
            caption = "The log of the rate ratio for one more unit. It describes the records, and is no causal effect."
            blocks.append(picture(self.link_figure(self.fit.link_curves())))
            blocks.append(Fold("Each link as one slope", [own_table(self.fit.associations(), caption)]))
        return Part("Measured values", blocks)

    def _states(self) -> Part:
        fit, states = self.fit, self.structure.states
        text = (
            f"The model sorts time into {states} hidden states, numbered from the lowest rate of outcomes to the "
            f"highest. {SWITCHING[self.structure.switching]} They are patterns in the records, not diagnoses."
        )
        if fit.options.method == "given":
            text = f"The model has {states} hidden states. {SWITCHING[self.structure.switching]}"
        blocks: list[Block] = [Text(text if states > 1 else "The model has one state, so nothing in it is hidden.")]
        caption = "What the records show in each state, as treated. Rates leave out each event's gaps."
        blocks.append(table(self._state_profile(), caption))
        if fit.state_choice is not None:
            caption = "The fewest states were chosen that predict new subjects within two standard errors of the best."
            blocks.append(Fold("How the number of states was chosen", [own_table(fit.state_choice, caption)]))
        return Part("The states", blocks)

    def time_notes(self) -> list[str]:
        """What the model makes of time, a sentence for each term."""
        problem, notes = self.fit.problem, []
        if problem.timed:
            notes.append(f"Rates may change with {wording.listed(term.words for term in problem.timed)}.")
        if problem.tick:
            notes.append(f"Times are read as rounded to {number(problem.tick)} {unit_of(self.records)}.")
        if problem.settings.once:
            notes.append(f"A subject can have {wording.listed(problem.settings.once)} only once.")
        return notes

    def time_figure(self) -> Figure:
        from ppl_cf.report.time_plot import plot_time_effects

        labels = {term.name: term.axis_label(self.records) for term in self.fit.problem.timed}
        return plot_time_effects(self.fit.time_effects(), labels, self.fit.doubts())

    def _time(self) -> Part:
        blocks: list[Block] = [Text(note) for note in self.time_notes()]
        if self.fit.problem.timed:
            blocks.append(picture(self.time_figure()))
        return Part("Time", blocks)

    def _state_profile(self) -> pd.DataFrame:
        data, timeline = self.records, self.fit.problem.timeline
        weights = self.fit.problem.read(self.fit.centre).responsibility * timeline.inside[:, None]
        time = timeline.width @ weights
        per = 10.0 ** np.ceil(np.log10((data.end - data.start).mean()))
        rows = {"share of time (%)": 100 * time / time.sum()}
        for kind, name in enumerate(data.outcomes + data.terminal + data.treatments):
            watched = (timeline.width * timeline.recorded[:, kind]) @ weights
            rate = weights[timeline.kind == kind].sum(0) / np.where(watched > 0, watched, np.nan)
            rows[f"{name} per {number(per)} {unit_of(data)}"] = per * rate
        return pd.DataFrame(rows).T.add_prefix("state ")

    def effect_cards(self, effects: pd.DataFrame) -> list[Card]:
        found = []
        for name, own in effects.groupby("treatment", sort=False):
            if "average_ratio" in own:
                rows = own.drop_duplicates("outcome").iterrows()
                sentences = [(row["outcome"], wording.average_effect(row)) for _, row in rows]
                context = [Text("As it was used here, from a subject's first dose on.", "aside")]
            else:
                states, context = self.structure.states, []
                sentences = [(row["outcome"], wording.dose_effect(row, states)) for _, row in own.iterrows()]
            found.append(cards.judged(f"What does {name} do?", self.fit.treatment_verdicts[name], sentences, context))
        return found

    def effect_figure(self, effects: pd.DataFrame) -> Figure:
        from ppl_cf.report.effect_plot import plot_event_effects

        everything = self.records.outcomes + self.records.terminal
        unanswerable = {
            name: [outcome for outcome in everything if not verdict.answers(outcome)]
            for name, verdict in self.fit.treatment_verdicts.items()
        }
        return plot_event_effects(effects, unanswerable, self.fit.doubts())

    def effect_details(self, effects: pd.DataFrame) -> list[Block]:
        caption = (
            f"The rate ratio holds just after a dose, and fades with the half life (in {unit_of(self.records)}). The "
            "average ratio is over all states. The leave state ratio is for the rate of leaving that state."
        )
        if self.structure.accumulating:
            caption += " Where doses add up, it holds at the peak of a median dose."
        if self.structure.modified:
            caption += " The rate ratio is for a subject with average covariates."
        marked = effects.assign(
            answerable=[
                "yes" if self.fit.treatment_verdicts[row.treatment].answers(row.outcome) else "no"
                for row in effects.itertuples()
            ]
        )
        evidence = [cards.verdict_table(one) for one in self.fit.treatment_verdicts.values() if one.findings]
        folds: list[Block] = [Fold("Every effect in figures", [own_table(marked, caption)])]
        return folds + [Fold("What the records hold on each treatment", evidence)] * bool(evidence)

    def whatif_card[T: WhatIfResult](self, question: Question[T]) -> Card:
        name, whatif, among = question
        return cards.unless_from(self.fit, whatif.fit, cards.whatif_card(whatif, among, name))

    def whatif_details[T: WhatIfResult](self, question: Question[T]) -> Card:
        from ppl_cf.report.whatif_plots import plot_incidence, plot_timeline, typical_subject

        name, whatif, among = question
        verdict, terminal = whatif.verdict, whatif.data.terminal
        sound, doubted = cards.whatif_tables(whatif, among)
        if terminal:
            is_sound = all(map(verdict.answers, terminal))
            (sound if is_sound else doubted).append(picture(plot_incidence(whatif, among)))
        # The page is for handing over, so it does not say who the subject is.
        timeline = picture(plot_timeline(whatif, typical_subject(whatif, among), 5, "One subject"))
        (sound if verdict.answerable else doubted).append(timeline)
        blocks: list[Block] = [Text(f"The change: {whatif.plan.label}.")] if name else []
        if verdict.findings:
            evidence = cards.verdict_table(verdict)
            blocks.append(Fold("The evidence", [evidence]) if verdict.answerable else evidence)
        blocks += [*sound, cards.unsupported(doubted)] if doubted else sound
        return Card(cards.whatif_title(whatif.plan.label, name), blocks, "plain")

    def whatif_settings[T: WhatIfResult](self, question: Question[T]) -> str:
        whatif = question.whatif
        return f"seed={whatif.seed}, draws={whatif.draws}, coupling={whatif.coupling}, others={whatif.others}"
