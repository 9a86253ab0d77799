"""A negative control: a dose cannot cause the outcomes that came before it, so the model must account for them."""

from functools import cached_property, partial

import numpy as np

from ppl_cf.counterfactual.simulate import replicate
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.finding import Finding, finding, not_possible
from ppl_cf.diagnostics.residuals import FAR, MOST_SUBJECTS, REPLICATES
from ppl_cf.errors import RunawayError
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.problem import HawkesProblem

LEAST_EXCESS = 0.05
# The check has power where so many outcomes are due before doses, and it would see twice as many.
LEAST_DUE, MUST_SEE = 5, np.log(2)


class NegativeControl:
    def __init__(self, fit: Fit[HawkesProblem]) -> None:
        self.fit, self.problem = fit, fit.problem.on(fit.data.sample(MOST_SUBJECTS, 0))
        scale = TimeScale.of(fit.data)
        self.windows = np.array([scale.gap, scale.between, scale.window])

    @cached_property
    def _simulated(self) -> np.ndarray:
        """[study, treatment, outcome, window] the log excess in studies simulated at the point estimate."""
        measure = partial(outcomes_before_doses, windows=self.windows)
        try:
            runs = replicate(self.problem, [self.fit.centre] * REPLICATES, 0, measure)
        except RunawayError:
            runs = []
        return np.array([_log_excess(*run) for run in runs if run is not None])

    def finding(self, treatment: str) -> Finding:
        data, check = self.problem.data, f"{treatment}: negative control"
        column = data.treatments.index(treatment)
        seen, due = (part[column] for part in outcomes_before_doses(data, self.windows))
        no_power = not_possible(check, "too few outcomes can come before a dose", "Rely on the design.")
        if not (due >= LEAST_DUE).any():
            return no_power
        if len(self._simulated) < REPLICATES / 2:
            return not_possible(check, "simulations ran away", "See the stability check.")
        excess = _log_excess(seen, due) - self._simulated[:, column].mean(0)
        spread = self._simulated[:, column].std(0, ddof=1) + 1e-9
        z = np.where(due >= LEAST_DUE, excess / spread, 0)
        far = (np.abs(z) > FAR) & (np.abs(excess) > LEAST_EXCESS)
        if not far.any() and not ((due >= LEAST_DUE) & (FAR * spread < MUST_SEE)).any():
            return no_power
        worst = np.unravel_index(np.argmax(np.abs(z) + 1e12 * far), z.shape)
        figure = (
            f"{data.outcomes[worst[0]]} in the {self.windows[worst[1]]:.3g} {data.unit or 'time units'} before a "
            f"dose is {np.exp(excess[worst]):.2f} times what the model expects (z = {z[worst]:.1f})"
        )
        return finding(check, figure, "Add states or covariates that explain who is treated.", fail=far.any())


def _log_excess(seen: np.ndarray, due: np.ndarray) -> np.ndarray:
    return np.log((seen + 1) / (due + 1))


def outcomes_before_doses(data: EventData, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[treatment, outcome, window]: the outcomes just before doses, and how many were due at their overall rate."""
    keys = data.subject + 1j * data.time
    seen, due = np.zeros((2, len(data.treatments), len(data.outcomes), len(windows)))
    for target in range(len(data.outcomes)):
        events = keys[(data.kind == target) & data.scored]
        rate = len(events) / (data.end - data.start).sum()
        for column, name in enumerate(data.treatments):
            doses = (data.kind == data.types.index(name)) & data.scored
            span = np.minimum(windows[:, None], (data.time - data.start[data.subject])[doses])
            opens = keys[doses] - 1j * span * (1 + 1e-9)
            seen[column, target] = (np.searchsorted(events, keys[doses]) - np.searchsorted(events, opens)).sum(1)
            due[column, target] = rate * span.sum(1)
    return seen, due
