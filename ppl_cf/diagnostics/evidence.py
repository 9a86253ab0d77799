"""Can these records answer a question about these treatments? Evidence, overlap and signs of confounding."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppl_cf.counterfactual.plan import AskedAmount, Plan
from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.data.records import EventData
from ppl_cf.data.totals import time_in
from ppl_cf.diagnostics.amount_support import amount_finding
from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.diagnostics.negative_control import NegativeControl
from ppl_cf.diagnostics.spare_state import SpareState
from ppl_cf.diagnostics.verdict import TOO_FEW_EVENTS, Verdict, by_reason, interval_findings
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.timeline import choices_made, last_full

LEAST_SUBJECTS = 10
LEAST_EVENTS = 20  # on each side: a rate ratio is then known to within a factor of about 1.7
LEAST_OVERLAP = 0.05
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


class Evidence:
    """What one fit's records say about each treatment."""

    def __init__(self, fit: Fit[HawkesProblem]) -> None:
        self.fit, self.data, self.timeline = fit, fit.data, fit.problem.timeline
        self.outcomes = self.data.outcomes + self.data.terminal
        self._spare_state, self._negative_control = SpareState(fit), NegativeControl(fit)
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
        name, exposed = self.data.types[kind], self._exposed(kind)
        events = {outcome: self._events(name, outcome, exposed) for outcome in self.outcomes}
        thin = [outcome for outcome, one in events.items() if one.verdict == "fail"]
        if name not in self._confounding:
            spare_state = self._spare_state.finding(name, [one for one in self.outcomes if one not in thin])
            self._confounding[name] = self._negative_control.finding(name), spare_state
        control, spare_state = self._confounding[name]
        subjects, overlap = self._subjects(kind, exposed), self._overlap(kind, exposed, question)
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
        return finding(f"{data.types[kind]}: subjects", figure, advice, fail=min(treated, untreated) < LEAST_SUBJECTS)

    def _exposed(self, kind: int) -> np.ndarray:
        """Rows in which at least half of a dose's effect is left."""
        problem = self.fit.problem
        since = self.timeline.time - last_full(self.timeline, problem.structure, kind)
        return np.asarray(np.isfinite(since) & (since <= problem.half_life_of(kind, self.fit.centre)))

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
        return finding(f"{name}: {outcome} events", figure, advice, fail=least < LEAST_EVENTS)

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

    @cached_property
    def _strata(self) -> dict[str, np.ndarray]:
        """Each row's time in each state, and in the lowest and highest third of each covariate and level."""
        timeline, data = self.timeline, self.data
        time = timeline.width * timeline.inside
        reading = self.fit.problem.read(self.fit.centre)
        strata = {f"in state {state}": time * share for state, share in enumerate(reading.responsibility.T)}
        for name, values in zip(data.covariate_names, data.covariates.T, strict=True):
            low, high = np.quantile(values, [1 / 3, 2 / 3])
            strata[f"at low {name}"] = time * ((values <= low) & (values < values.max()))[timeline.subject]
            strata[f"at high {name}"] = time * ((values >= high) & (values > values.min()))[timeline.subject]
        for name, level in zip(data.variables, reading.level.T, strict=True):
            low, high = np.quantile(level, [1 / 3, 2 / 3], weights=time, method="inverted_cdf")
            strata[f"at low {name}"], strata[f"at high {name}"] = time * (level < low), time * (level > high)
        return strata

    def _overlap(self, kind: int, exposed: np.ndarray, question: Question) -> Finding:
        """A change that extends treatment needs treated time wherever it may give a dose, too."""
        timeline, name, shares = self.timeline, self.data.types[kind], {}
        spared = [f"in state {state}" for treatment, state in question.spared if treatment == kind]
        extends = question.extends and len(spared) < self.fit.problem.components
        watched = timeline.recorded[:, kind]
        time = timeline.width * timeline.inside * watched
        conditions = [condition for treatment, condition in question.only_when if treatment == kind]
        may_give, where = watched, ""
        if conditions:
            middle = timeline.time - timeline.width / 2
            may_give = watched & np.any([one.holds_at(self.data, timeline.subject, middle) for one in conditions], 0)
            where = f", with {' or '.join(map(str, conditions))}"
            shares[f"on treatment{where}"] = time[exposed & may_give].sum() / (time[may_give].sum() + 1e-100)
        for label, weight in self._strata.items():
            on, total = weight[exposed & watched].sum(), weight[watched].sum()
            if on > 0.1 * time[exposed].sum():
                shares[f"off treatment {label}"] = 1 - on / total
            if extends and label not in spared and weight[may_give].sum() > 0.1 * time[may_give].sum():
                shares[f"on treatment {label}{where}"] = weight[exposed & may_give].sum() / weight[may_give].sum()
        worst = min(shares, key=shares.__getitem__, default=None)
        figure = "never given" if worst is None else f"at the least, {shares[worst]:.0%} of time is {worst}"
        advice = "The effect there is extrapolated. Ask about subjects who were treated both ways."
        return finding(f"{name}: overlap", figure, advice, fail=worst is None or shares[worst] < LEAST_OVERLAP)


def _follow_up(data: EventData) -> Finding:
    """A risk by the horizon needs subjects who were followed that far, or would have been."""
    censoring = data.censoring
    followed = censoring.reaches_horizon
    figure = f"about {followed * data.n_subjects:,.0f} of {data.n_subjects:,} would be followed to the horizon"
    if followed >= 0.5 or followed * data.n_subjects >= LEAST_SUBJECTS:
        return finding("follow-up", figure, "")
    times, beyond = censoring.curve
    longest = times[np.argmax((beyond < 0.5) & (beyond * data.n_subjects < LEAST_SUBJECTS))]
    return finding("follow-up", f"{figure}; enough reach {longest:.4g}", "Choose a shorter `horizon`.", fail=True)
