"""The default number of states: a second only where the records clearly call for it."""

import numpy as np
from scipy import stats

from ppl_cf.data.records import EventData
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem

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


def gains_clearly(richer: Fit[HawkesProblem], plain: Fit[HawkesProblem]) -> bool:
    gain = _log_likelihood(richer) - _log_likelihood(plain)
    return gain > gain_by_chance(max(len(richer.density.site) - len(plain.density.site), 1))


def akaike(fit: Fit[HawkesProblem]) -> float:
    """The log likelihood less the number of parameters, so that higher is better."""
    return _log_likelihood(fit) - len(fit.density.site)


def _log_likelihood(fit: Fit[HawkesProblem]) -> float:
    return float(fit.density(fit.density.point(fit.estimate.values)).by_subject.sum())
