"""A trend in each type's rate with time since the subject's start: a penalised spline (Eilers and Marx's P-spline).

The spline is in u = log(1 + t / c), so that early follow-up, where risks change fastest, has the finest resolution.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.terms.term import Parameter
from ppl_cf.hawkes.terms.time_term import TimeTerm

STEPS, SPLINES = 32, 7
SLOPE_PENALTY = 0.25  # beside 1 for curvature


@dataclass(frozen=True, eq=False)
class Trend(TimeTerm):
    """`edges` are times since the start. The last step goes on for ever."""

    name, words = "trend", "time since the start"
    parameters = {
        "trend": Parameter(("event", "trend_basis"), "log ratio", "Normal(0, s), with s learned for each type")
    }

    @classmethod
    def of(cls, data: EventData, step: float, scale: TimeScale) -> Self:
        lengths = data.end - data.start
        longest = lengths.max()
        early = np.clip(_early_time(data), longest / 1000, longest / 4)
        span = np.log1p(longest / early)
        inner = early * np.expm1(np.arange(1, STEPS) * span / STEPS)
        # On the grid's edges, where those are near, steps cost no further rows.
        inner = np.where(inner > 2 * step, np.rint(inner / step) * step, [scale.in_whole_ticks(edge) for edge in inner])
        edges = np.unique([0, *inner[inner < longest], longest])
        warped = np.log1p(edges / early) / span
        watched = np.diff([np.minimum(lengths, edge).sum() for edge in edges])
        return cls(edges, _whitened_splines((warped[1:] + warped[:-1]) / 2, watched))

    def changes(self, data: EventData, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        subject, edge = np.nonzero(self.edges[1:-1] < (until - data.start)[:, None])
        return subject, data.start[subject] + self.edges[1 + edge]

    def count(self, data: EventData) -> np.ndarray:
        return np.searchsorted(self.edges, data.end - data.start)

    def step_at(self, data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], time - data.start[subject])

    def axis_label(self, data: EventData) -> str:
        return f"time since the start ({data.unit})" if data.unit else "time since the start"


def _early_time(data: EventData) -> float:
    """By which a fifth of the earliest type's events have come."""
    since, kind = (data.time - data.start[data.subject])[data.scored], data.kind[data.scored]
    common = np.flatnonzero(np.bincount(kind) >= 10)
    return min((float(np.quantile(since[kind == one], 0.2)) for one in common), default=np.inf)


def _whitened_splines(position: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Cubic B-splines on [0, 1], turned so that their difference penalty is a standard normal prior.

    They are centred by `weight`, which leaves the typical rate to the baseline.
    """
    splines = BSpline.design_matrix(position, np.arange(-3, SPLINES + 1) / (SPLINES - 3), 3).toarray()
    slope, curvature = (np.diff(np.eye(SPLINES), order, axis=0) for order in (1, 2))
    precision, axes = np.linalg.eigh(SLOPE_PENALTY * slope.T @ slope + curvature.T @ curvature)
    basis = splines @ (axes * np.sign(axes[-1]))[:, 1:] / np.sqrt(precision[1:])  # the first axis is the constant
    basis /= np.sqrt(basis.var(0).sum()) or 1
    return np.asarray(basis - np.average(basis, axis=0, weights=weight))
