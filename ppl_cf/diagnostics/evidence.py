"""Can these records answer a question about these treatments? Evidence, overlap and signs of confounding."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ppl_cf.counterfactual.plan import AskedAmount, Plan
from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.data.records import EventData
from ppl_cf.data.totals import time_in
from ppl_cf.diagnostics.amount_support import amount_finding
from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.diagnostics.negative_control import NegativeControl
from ppl_cf.diagnostics.overlap import LEAST_OVERLAP, LEAST_SUBJECTS, Overlap, Reach
from ppl_cf.diagnostics.spare_state import SpareState
from ppl_cf.diagnostics.verdict import TOO_FEW_EVENTS, Verdict, by_reason, interval_findings
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.timeline import choices_made

LEAST_EVENTS = 20  # on each side: a rate ratio is then known to within a factor of about 1.7
MOST_FOREGONE = 0.5  # of the doses that are chosen at visits
# The checks of a fit that bear on every causal answer. The rest concern single parameters.
BEARING = (
    *("optimiser", "R-hat", "divergences", "stability", "time rescaling"),
    *("predicted counts", "predicted gaps", "predicted values", "times of visits"),
)


class Question(NamedTuple):
    """What a verdict needs to know of a change."""

    treatments: Sequence[int]  # the types that it names
    extends: bool = False  # whether it may treat where nobody was treated
    spared: Collection[tuple[int, int]] = ()  # (treatment, state) in which it gives no dose all the same
    risks_of: EventData | None = None  # the records whose risks by the horizon it asks for
    only_when: Collection[tuple[int, Past]] = ()  # (treatment, condition), where it gives none unless one is met
    amounts: Collection[AskedAmount] = ()

    @classmethod
    def of(cls, plan: Plan, risks_of: EventData | None = None) -> Question:
        return cls(plan.named, plan.extends, plan.spared, risks_of, plan.only_when, plan.asked)

    def reach_of(self, kind: int) -> Reach:
        spared = [state for treatment, state in self.spared if treatment == kind]
        return Reach(self.extends, spared, [condition for treatment, condition in self.only_when if treatment == kind])


class Evidence:
    """What one fit's records say about each treatment."""

    def __init__(self, fit: Fit[HawkesProblem]) -> None:
        self.fit, self.data, self.timeline = fit, fit.data, fit.problem.timeline
        self.outcomes = self.data.outcomes + self.data.terminal
        self._spare_state, self._negative_control = SpareState(fit), NegativeControl(fit)
        self.overlap = Overlap(fit)
        self._confounding: dict[str, tuple[Finding, Finding]] = {}

    def verdict(self, question: Question, fit_checks: Sequence[Finding]) -> Verdict:
        findings: list[Finding] = []
        reasons: list[str] = []
        refused: dict[str, str] = {}
        for kind in question.treatments:
            own = self._treatment_verdict(kind, question)
            findings += own.findings
            reasons += own.reasons
            refused |= own.refused
        fit_checks = [one for one in fit_checks if one.check in BEARING and one.verdict != "ok"]
        findings += fit_checks
        reasons += [f"the fit failed its check of {one.check}" for one in fit_checks if one.verdict == "fail"]
        # What the model misses of an outcome's course is charged to the doses that come then. None come in a trial.
        if self.data.counts()[:, list(question.treatments)].any():
            for name in {name for one in fit_checks for name in one.misfits} & set(self.outcomes):
                refused.setdefault(name, "the model does not reproduce the records")
        if question.risks_of is not None and self.data.terminal:
            findings.append(follow_up := _follow_up(question.risks_of))
            if follow_up.verdict == "fail":
                refused = dict.fromkeys(self.data.terminal, "too few were followed to the horizon") | refused
        # Whoever does not end in one way is left to end in another, so competing risks stand or fall together.
        if doubted := [name for name in self.data.terminal if name in refused]:
            refused = dict.fromkeys(self.data.terminal, f"it competes with {' and '.join(doubted)}") | refused
        for spell in self.data.episodes.items():  # an episode's length rests on both its ends
            if why := next((refused[name] for name in spell if name in refused), None):
                refused |= dict.fromkeys(spell, why)
        refused = {name: refused[name] for name in self.outcomes if name in refused}
        if refused and (reasons or len(refused) == len(self.outcomes)):
            reasons.append(by_reason(refused))
        refused |= {time_in(name): refused[name] for name in self.data.episodes if name in refused}
        return Verdict(tuple(findings), tuple(reasons), refused)

    def _treatment_verdict(self, kind: int, question: Question) -> Verdict:
        name, exposed = self.data.types[kind], self.overlap.exposed(kind)
        events = {outcome: self._events(name, outcome, exposed) for outcome in self.outcomes}
        thin = [outcome for outcome, one in events.items() if one.verdict == "fail"]
        if name not in self._confounding:
            spare_state = self._spare_state.finding(name, [one for one in self.outcomes if one not in thin])
            self._confounding[name] = self._negative_control.finding(name), spare_state
        control, spare_state = self._confounding[name]
        subjects, overlap = self._subjects(kind, exposed), self.overlap.finding(kind, question.reach_of(kind))
        reasons = {
            subjects: f"too few subjects ({name} was {subjects.figure})",
            overlap: f"time on {name} and time off it are not comparable",
            spare_state: f"the effect of {name} changes with one more hidden state, a sign of confounding",
            control: f"{name} 'predicts' outcomes that came before it, a sign of confounding that the model misses",
        }
        intervals = interval_findings(name, self.fit.refusals(name))
        reasons |= {one: one.figure for one in intervals}
        choices = [self._choices(kind)] if kind in self.fit.problem.structure.choices else []
        reasons |= dict.fromkeys(choices, f"the chart all but dictates when {name} is given")
        asked = [one for one in question.amounts if one.treatment == kind]
        amounts = [amount_finding(self.fit, kind, asked)] if asked else []
        reasons |= dict.fromkeys(amounts, f"such amounts of {name} were seldom or never given in like situations")
        return Verdict(
            (subjects, *events.values(), overlap, *choices, *amounts, control, spare_state, *intervals),
            tuple(reason for one, reason in reasons.items() if one.verdict == "fail"),
            dict.fromkeys(thin, TOO_FEW_EVENTS),
        )

    def _subjects(self, kind: int, exposed: np.ndarray) -> Finding:
        data, timeline = self.data, self.timeline
        treated = len(np.unique(data.subject[data.kind == kind]))
        untreated = len(np.unique(timeline.subject[timeline.inside & ~exposed]))
        figure = f"given to {treated:,} of {data.n_subjects:,}"
        if untreated < LEAST_SUBJECTS <= treated:
            figure += f", and {untreated} had any time off it"
        advice = f"At least {LEAST_SUBJECTS} are needed on treatment, and as many off it."
        name, fewest = data.types[kind], min(treated, untreated)
        what = f"{LEAST_SUBJECTS} subjects {'on' if treated < untreated else 'off'} {name}"
        remedy = _more_records(data, fewest, LEAST_SUBJECTS, what)
        return finding(f"{name}: subjects", figure, advice, fail=fewest < LEAST_SUBJECTS, remedy=remedy)

    def _events(self, name: str, outcome: str, exposed: np.ndarray) -> Finding:
        timeline, kind = self.timeline, self.data.types.index(outcome)
        occurs, time = (
            timeline.inside & (timeline.kind == kind),
            timeline.width * timeline.inside * timeline.recorded[:, kind],
        )
        on, off = occurs[exposed].sum(), occurs[~exposed].sum()
        time_on, time_off = time[exposed].sum() + 1e-100, time[~exposed].sum() + 1e-100
        # Events that failed to happen are evidence too, where the other side has enough to say how many were due.
        least = min(max(on, off * min(time_on / time_off, 1)), max(off, on * min(time_off / time_on, 1)))
        subjects = len(np.unique(timeline.subject[occurs & exposed]))
        figure = f"{on:,} on treatment (in {subjects:,} subjects) and {off:,} off it"
        advice = f"At least {LEAST_EVENTS} are needed on each side."
        what = f"{LEAST_EVENTS} events of {outcome} {'on' if on < off else 'off'} {name}"
        remedy = _more_records(self.data, least, LEAST_EVENTS, what)
        return finding(f"{name}: {outcome} events", figure, advice, fail=least < LEAST_EVENTS, remedy=remedy)

    def _choices(self, kind: int) -> Finding:
        """Positivity: had a dose been certain, no like visit would show what follows without one.

        The model only ranks the visits, since its priors keep a sharp threshold from looking certain.
        """
        problem, visits = self.fit.problem, self.timeline.is_visit
        reading, structure = problem.read(self.fit.centre), problem.structure
        chance = (reading.responsibility[visits] * reading.expected[visits, :, kind]).sum(1)
        given = choices_made(self.timeline, structure)[1][visits, structure.choices.index(kind)]
        doses = np.cumsum(given[np.argsort(-chance)])
        nearly_all = doses >= (1 - LEAST_OVERLAP) * np.arange(1, len(doses) + 1)
        foregone = doses[nearly_all].max(initial=0) / max(given.sum(), 1)
        figure = f"{foregone:.0%} of the doses at visits came where {1 - LEAST_OVERLAP:.0%} of like visits had one"
        advice = "The effect is extrapolated. It takes records in which like charts were treated both ways."
        return finding(f"{self.data.types[kind]}: choices", figure, advice, fail=foregone > MOST_FOREGONE)


def _more_records(data: EventData, have: float, need: int, what: str) -> str:
    """Counts grow in proportion to the subjects. From under one, that proportion is unknown."""
    if have < 1:
        return f"It takes {what}, and these records have none to say how many subjects that needs."
    more = data.n_subjects * (need / have - 1)
    unit = 10.0 ** max(np.floor(np.log10(max(more, 1))) - 1, 0)
    return f"It takes {what}: about {np.ceil(more / unit) * unit:,.0f} more subjects like these."


def _follow_up(data: EventData) -> Finding:
    """A risk by the horizon needs subjects who were followed that far, or would have been."""
    censoring = data.censoring
    followed = censoring.reaches_horizon
    figure = f"about {followed * data.n_subjects:,.0f} of {data.n_subjects:,} would be followed to the horizon"
    if followed >= 0.5 or followed * data.n_subjects >= LEAST_SUBJECTS:
        return finding("follow-up", figure, "")
    times, beyond = censoring.curve
    longest = times[np.argmax((beyond < 0.5) & (beyond * data.n_subjects < LEAST_SUBJECTS))]
    figure, remedy = f"{figure}; enough reach {longest:.4g}", f"Enough were followed for a horizon under {longest:.4g}."
    return finding("follow-up", figure, "Choose a shorter `horizon`.", fail=True, remedy=remedy)
