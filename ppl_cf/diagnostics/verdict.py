"""Can these records answer a question about these treatments? Evidence, overlap and signs of confounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.simulate import replicate
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.finding import Finding, as_table, finding
from ppl_cf.diagnostics.residuals import FAR, MOST_SUBJECTS, REPLICATES
from ppl_cf.diagnostics.spare_state import SpareState
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.timeline import last_full

LEAST_SUBJECTS = 10
LEAST_EVENTS = 20  # on each side: a rate ratio is then known to within a factor of about 1.7
LEAST_OVERLAP = 0.05
EXPOSED = 0.5
LEAST_EXCESS = 0.05


@dataclass(frozen=True, repr=False)
class Verdict:
    findings: tuple[Finding, ...]
    reasons: tuple[str, ...]  # why nothing can be answered
    thin: tuple[str, ...]  # outcomes with too few events

    @property
    def answerable(self) -> bool:
        return not self.reasons

    @property
    def headline(self) -> str:
        if self.reasons:
            return f"These records cannot answer this question: {'; '.join(self.reasons)}."
        if self.thin:
            return f"These records cannot answer this question for {' or '.join(self.thin)}: too few events."
        return "No check stands against this answer. It still assumes that the model holds all confounding."

    def table(self) -> pd.DataFrame:
        return as_table(self.findings)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"  {one.verdict:4} {one.check}: {one.figure}" for one in self.findings)])


class Evidence:
    """What one fit's records say about each treatment."""

    def __init__(self, fit: Fit[HawkesProblem]) -> None:
        self.fit, self.data, self.timeline = fit, fit.data, fit.problem.timeline
        self.outcomes = self.data.outcomes + self.data.terminal
        self._spare_state = SpareState(fit)

    def verdict(self, treatments: Sequence[int], *, extends: bool) -> Verdict:
        """A change that `extends` treatment needs treated time wherever it may give a dose, too."""
        findings, reasons, thin = [], [], set()
        for kind in treatments:
            name, exposed = self.data.types[kind], self._exposed(kind)
            treated = len(np.unique(self.data.subject[self.data.kind == kind]))
            figure = f"given to {treated:,} of {self.data.n_subjects:,}"
            few = treated < min(LEAST_SUBJECTS, self.data.n_subjects)
            subjects = finding(f"{name}: subjects", figure, "More treated subjects are needed.", fail=few)
            events = {outcome: self._events(name, outcome, exposed) for outcome in self.outcomes}
            overlap, control = self._overlap(name, exposed, extends), self._negative_control(kind)
            scarce = {outcome for outcome, one in events.items() if one.verdict == "fail"}
            spare = self._spare_state.finding(name, [outcome for outcome in self.outcomes if outcome not in scarce])
            findings += [subjects, *events.values(), overlap, control, spare]
            thin |= scarce
            for one, reason in (
                (subjects, f"only {treated} subjects had {name}"),
                (overlap, f"time on {name} and time off it are not comparable"),
                (
                    spare,
                    f"the effect of {name} changes with one more hidden state, a sign of confounding",
                ),
                (
                    control,
                    f"{name} 'predicts' outcomes that came before it, a sign of confounding that the model misses",
                ),
            ):
                reasons += [reason] * (one.verdict == "fail")
        if self.outcomes and len(thin) == len(self.outcomes):
            reasons.append("there are too few events on and off treatment")
        elif reasons and thin:
            reasons.append(f"there are too few events of {' and '.join(sorted(thin))}")
        return Verdict(tuple(findings), tuple(reasons), tuple(name for name in self.outcomes if name in thin))

    def _exposed(self, kind: int) -> np.ndarray:
        """Rows in which at least half of a dose's effect is left."""
        structure, parameters = self.fit.problem.structure, self.fit.problem.parameters(self.fit.centre)
        pace = (parameters.fade if kind in structure.exposures else parameters.decay)[kind]
        since = self.timeline.time - last_full(self.timeline, structure, kind)
        return np.isfinite(since) & (np.nan_to_num(since, posinf=0) * pace <= -np.log(EXPOSED))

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

    @cached_property
    def _strata(self) -> dict[str, np.ndarray]:
        """Each row's time in each state, and in the lowest and highest third of each covariate."""
        timeline, data = self.timeline, self.data
        time = timeline.width * timeline.inside
        states = self.fit.problem.read(self.fit.centre).responsibility
        strata = {f"in state {state}": time * share for state, share in enumerate(states.T)}
        for name, values in zip(data.covariate_names, data.covariates.T, strict=True):
            low, high = np.quantile(values, [1 / 3, 2 / 3])
            strata[f"at low {name}"] = time * ((values <= low) & (values < values.max()))[timeline.subject]
            strata[f"at high {name}"] = time * ((values >= high) & (values > values.min()))[timeline.subject]
        return strata

    def _overlap(self, name: str, exposed: np.ndarray, extends: bool) -> Finding:
        timeline, shares = self.timeline, {}
        watched = timeline.recorded[:, self.data.types.index(name)]
        time = timeline.width * timeline.inside * watched
        for label, weight in self._strata.items():
            on, total = weight[exposed & watched].sum(), weight[watched].sum()
            if on > 0.1 * time[exposed].sum():
                shares[f"off treatment {label}"] = 1 - on / total
            if extends and total > 0.1 * time.sum():
                shares[f"on treatment {label}"] = on / total
        worst = min(shares, key=shares.__getitem__, default=None)
        figure = "never given" if worst is None else f"at the least, {shares[worst]:.0%} of time is {worst}"
        advice = "The effect there is extrapolated. Ask about subjects who were treated both ways."
        return finding(f"{name}: overlap", figure, advice, fail=worst is None or shares[worst] < LEAST_OVERLAP)

    @cached_property
    def _before_doses(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The windows, the statistic in the records, and the statistic in studies simulated at the point estimate."""
        problem = self.fit.problem.on(self.data.sample(MOST_SUBJECTS, 0))
        scale = TimeScale.of(self.data)
        windows = np.array([scale.gap, scale.between, scale.window])
        measure = partial(outcomes_before_doses, windows=windows)
        runs = [run for run in replicate(problem, [self.fit.centre] * REPLICATES, 0, measure) if run is not None]
        return windows, measure(problem.data), np.array(runs)

    def _negative_control(self, kind: int) -> Finding:
        name = self.data.types[kind]
        check, advice = f"{name}: negative control", "Add states or covariates that explain who is treated."
        if not self.data.outcomes or not self.data.counts()[:, kind].any():
            return finding(check, "not possible: no outcome can come before a dose", "Rely on the design.", warn=True)
        windows, observed, simulated = self._before_doses
        if len(simulated) < REPLICATES / 2:
            return finding(check, "not possible: simulations ran away", "See the stability check.", fail=True)
        column = self.data.treatments.index(name)
        excess = observed[column] - simulated[:, column].mean(0)
        z = excess / (simulated[:, column].std(0, ddof=1) + 1e-9)
        far = (np.abs(z) > FAR) & (np.abs(excess) > LEAST_EXCESS)
        worst = np.unravel_index(np.argmax(np.abs(z) + 1e12 * far), z.shape)
        figure = (
            f"{self.data.outcomes[worst[0]]} in the {windows[worst[1]]:.3g} {self.data.unit or 'time units'} before a "
            f"dose is {np.exp(excess[worst]):.2f} times what the model expects (z = {z[worst]:.1f})"
        )
        return finding(check, figure, advice, fail=far.any())


def outcomes_before_doses(data: EventData, windows: np.ndarray) -> np.ndarray:
    """[treatment, outcome, window]: the log of an outcome's rate just before doses over its rate at any time."""
    keys = data.subject + 1j * data.time
    result = np.zeros((len(data.treatments), len(data.outcomes), len(windows)))
    for target in range(len(data.outcomes)):
        events = keys[(data.kind == target) & data.scored]
        rate = len(events) / (data.end - data.start).sum()
        for column, name in enumerate(data.treatments):
            doses = (data.kind == data.types.index(name)) & data.scored
            span = np.minimum(windows[:, None], (data.time - data.start[data.subject])[doses])
            opens = keys[doses] - 1j * span * (1 + 1e-9)
            count = (np.searchsorted(events, keys[doses]) - np.searchsorted(events, opens)).sum(1)
            result[column, target] = np.log((count + 1) / (rate * span.sum(1) + 1))
    return result
