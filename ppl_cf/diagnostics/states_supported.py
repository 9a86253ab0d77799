"""The default number of states: a second only where the records clearly call for it."""

import numpy as np
from scipy import stats

from ppl_cf.data.records import EventData
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.terms.amounts import Amounts

SIGNIFICANCE = 0.001
LEAST_EVENTS_EACH = 1.5  # below this, states cannot be told from a trend


def gain_by_chance(extra_parameters: int) -> float:
    """The gain in log likelihood that a likelihood ratio test allows."""
    return float(stats.chi2.isf(SIGNIFICANCE, extra_parameters) / 2)


def can_show_states(data: EventData, once: tuple[int, ...]) -> bool:
    """Whether events recur: a state is seen by what else happens to a subject in it."""
    recurs = ~data.is_any(data.terminal)
    recurs[list(once)] = False
    counts = data.counts()[:, recurs].sum(1)
    return bool(counts.sum() >= LEAST_EVENTS_EACH * max(int(np.count_nonzero(counts)), 1))


def shows_two_states(two: Fit[HawkesProblem], one: Fit[HawkesProblem]) -> bool:
    """By the events and values alone. Two states would fit any amounts better whose logarithm is not quite normal."""
    blind = two.problem.carried_over(one.problem, one.estimate.values)
    return gains_clearly(
        two, one, two.estimate.values | {name: blind[name] for name in blind.keys() & Amounts.parameters}
    )


def gains_clearly(richer: Fit[HawkesProblem], plain: Fit[HawkesProblem], values: Values | None = None) -> bool:
    """By a likelihood ratio test, with the richer model at its mode or at `values`."""
    gain = _log_likelihood(richer, values) - _log_likelihood(plain)
    return gain > gain_by_chance(max(len(richer.density.site) - len(plain.density.site), 1))


def akaike(fit: Fit[HawkesProblem]) -> float:
    """The log likelihood less the number of parameters, so that higher is better."""
    return _log_likelihood(fit) - len(fit.density.site)


def _log_likelihood(fit: Fit[HawkesProblem], values: Values | None = None) -> float:
    return float(fit.density(fit.density.point(values or fit.estimate.values)).by_subject.sum())
