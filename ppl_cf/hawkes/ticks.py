"""Whether times were rounded, as to the day or the hour. Such a time stands for the tick that it closes."""

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.defaults import TimeScale

LEAST_TIMES, LEAST_DISTINCT = 20, 5
ON_TICKS = 0.9  # the share of each type's times
FINEST = 1 / 20  # of the default step; a finer tick changes nothing


def find_tick(data: EventData) -> float:
    """The tick that every type's times share, or 0."""
    subject, time, kind = (column[data.scored] for column in (data.subject, data.time, data.kind))
    finest = FINEST * TimeScale.of(data).step
    # A record may start between ticks, and then only the gaps between its events are whole.
    follows = np.diff(subject) == 0
    since_start = _common_divisor(time - data.start[subject], kind, finest)
    return max(since_start, _common_divisor(np.diff(time)[follows], kind[1:][follows], finest))


def _common_divisor(lengths: np.ndarray, kind: np.ndarray, finest: float) -> float:
    every = -(-len(lengths) // 100_000) or 1
    lengths, kind = lengths[::every], kind[::every]
    gaps = np.diff(np.unique(lengths))
    gaps = gaps[gaps > 1e-4 * finest]
    if len(lengths) < LEAST_TIMES or len(gaps) < LEAST_DISTINCT - 1:
        return 0.0
    # Where few ticks hold an event, the usual gap is several of them.
    for tick in np.quantile(gaps, 0.25, method="lower") / np.arange(1, 11):
        if tick < finest:
            break
        whole = np.abs(lengths / tick - np.rint(lengths / tick)) < 1e-3
        if (np.bincount(kind, whole) >= ON_TICKS * np.bincount(kind)).all():
            return float(f"{tick:.12g}")
    return 0.0
