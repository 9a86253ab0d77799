"""When follow-up ends, or would have ended had a terminal event not come first. Times count from each start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

GOLDEN_RATIO = (1 + 5**0.5) / 2
LEAST_TO_JUDGE = 10  # stated ends


@dataclass(frozen=True, eq=False)
class Censoring:
    length: np.ndarray  # [subject] of the record
    ended: np.ndarray  # by a terminal event
    horizon: float

    @cached_property
    def censored(self) -> np.ndarray:
        return ~self.ended & (self.length < self.horizon * (1 - 1e-9))

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The reverse Kaplan-Meier estimate: the times of censoring, and G(t) = P(followed beyond t) at each.

        At a tie, terminal events come first.
        """
        times, counts = np.unique(self.length[self.censored], return_counts=True)
        later = len(self.length) - np.searchsorted(np.sort(self.length), times, side="right")
        return times, np.cumprod(later / (later + counts))

    @property
    def reaches_horizon(self) -> float:
        """The chance of being followed to the horizon."""
        return float(self.curve[1].min(initial=1))

    def drawn_ends(self) -> np.ndarray:
        """For each record that ended at T, a draw from G given that follow-up lasted until T. Others keep their length.

        The quantiles are a low-discrepancy sequence along T, so they need no seed and add little noise.
        """
        times, followed = self.curve
        ended = np.flatnonzero(self.ended)[np.argsort(self.length[self.ended], kind="stable")]
        so_far = np.append(1, followed)[np.searchsorted(times, self.length[ended])]
        quantile = (0.5 + GOLDEN_RATIO * np.arange(len(ended))) % 1
        drawn = self.length.copy()
        drawn[ended] = np.append(times, self.horizon)[np.searchsorted(-followed, -quantile * so_far)]
        return np.maximum(drawn, self.length)

    def is_planned(self, stated: np.ndarray) -> np.ndarray:
        """Which ends, stated as later than a terminal event, say how long follow-up was to last.

        Two kinds do not, and the survivors' follow-up shows it: the date of the paperwork, which comes soon after the
        event; and a placeholder that puts all at the horizon.
        """
        later = self.ended & (stated > self.length + 1e-6 * self.horizon)
        if later.sum() < LEAST_TO_JUDGE or self.ended.all():
            return later
        too_soon = (stated - self.length)[later].sum() < (self.drawn_ends() - self.length)[later].sum() / 2
        placeholder = (stated[later] >= self.horizon * (1 - 1e-9)).all() and self.censored.any()
        return later & (not too_soon and not placeholder)

    def dependence(self, value: np.ndarray, onset: np.ndarray) -> float:
        """Cox's score test, as a z, of whether censoring depends on x(t): 0 up to a subject's `onset`, then `value`.

        z = sum_j (x_j - mean of x at risk at t_j) / sqrt(sum_j variance of x at risk at t_j), over censored records j
        """
        value, times = np.where(onset < self.length, value, 0.0), self.length[self.censored]

        def before(moments: np.ndarray, weights: np.ndarray) -> np.ndarray:
            order = np.argsort(moments)
            return np.append(0, np.cumsum(weights[order]))[np.searchsorted(moments[order], times)]

        at_risk = len(value) - before(self.length, np.ones(len(value)))
        mean, square = ((before(onset, power) - before(self.length, power)) / at_risk for power in (value, value**2))
        variance = (square - mean**2).sum()
        return float((value[self.censored] - mean).sum() / np.sqrt(variance)) if variance > 1e-6 else 0.0
