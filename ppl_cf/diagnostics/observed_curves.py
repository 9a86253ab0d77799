"""Nonparametric curves, which are worked out alike for the real records and for records simulated from a fit.

    mu_m(t) = sum over event times u <= t of S(u-) dN_m(u) / Y(u)

S is Kaplan-Meier's chance of no terminal event, and Y the number still followed. For a terminal event this is
Aalen-Johansen's risk, and for a recurring one Ghosh and Lin's mean count.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.strategies import EVERYONE
from ppl_cf.data.records import EventData
from ppl_cf.fitting.fit import INTERVAL

POINTS = 40
FOLLOWED = 0.95  # curves end at this quantile of the records' lengths, past which they are mostly noise


def marginal_curves(data: EventData, kinds: Sequence[int], times: np.ndarray) -> np.ndarray:
    """[kind, time], by these times since the start."""
    censoring = data.censoring
    lengths, since = np.sort(censoring.length), (data.time - data.start[data.subject])[data.scored]

    def followed(moments: np.ndarray) -> np.ndarray:
        return np.maximum(len(lengths) - np.searchsorted(lengths, moments), 1)

    ends, counts = np.unique(censoring.length[censoring.ended], return_counts=True)
    survival = np.append(1, np.cumprod(1 - counts / followed(ends)))
    jump, kind = survival[np.searchsorted(ends, since)] / followed(since), data.kind[data.scored]
    first_time = np.searchsorted(times, since)
    return np.array(
        [np.bincount(first_time[kind == one], jump[kind == one], len(times) + 1)[:-1].cumsum() for one in kinds]
    ).reshape(len(kinds), len(times))


class CurveLayout:
    """Which curves are drawn. A treatment that nobody began during follow-up is a trial's arm, and splits them."""

    def __init__(self, data: EventData) -> None:
        self.names = [name for name in data.terminal + data.outcomes if name not in data.episodes.values()]
        self.kinds = [data.types.index(name) for name in self.names]
        self.times = np.linspace(0, np.quantile(data.end - data.start, FOLLOWED), POINTS + 1)
        self.arms = {EVERYONE: np.arange(data.n_subjects)}
        for name in reversed(data.treatments):
            given = data.kind == data.types.index(name)
            treated = np.unique(data.subject[given])
            if not data.scored[given].any() and 0 < len(treated) < data.n_subjects:
                self.arms = {name: treated, f"no {name}": np.setdiff1d(np.arange(data.n_subjects), treated)}

    def curves(self, data: EventData) -> np.ndarray:
        """[arm, kind, time]"""
        return np.array([marginal_curves(data.take(arm), self.kinds, self.times) for arm in self.arms.values()])

    def table(self, data: EventData, simulated: np.ndarray) -> pd.DataFrame:
        """`simulated` has the `curves` of each simulated study."""
        lower, upper = np.quantile(simulated, INTERVAL, axis=0)
        columns = {"observed": self.curves(data), "model": simulated.mean(0), "lower": lower, "upper": upper}
        index = pd.MultiIndex.from_product([list(self.arms), self.names, self.times], names=["arm", "event", "time"])
        table = pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index).reset_index()
        table.attrs["subjects"] = data.n_subjects
        return table
