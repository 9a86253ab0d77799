"""The records' own time scale. Default priors and the grid are drawn from it, so that units do not matter."""

from typing import NamedTuple

import numpy as np

from ppl_cf.data.records import EventData


class TimeScale(NamedTuple):
    window: float  # the length of the record in which a typical moment lies
    gap: float  # the mean time between a subject's events, at most a tenth of that
    tick: float = 0.0  # to which times were rounded; nothing finer can be learned

    @classmethod
    def of(cls, data: EventData, tick: float = 0.0) -> TimeScale:
        lengths = data.end - data.start
        window = float(lengths @ lengths / lengths.sum())
        gap = min(float(lengths.sum() / max(data.scored.sum(), 1)), window / 10)
        return cls(window, max(gap, tick), tick)

    @property
    def step(self) -> float:
        """The bias from holding the state fixed within a cell is in proportion to the step."""
        return min(self.gap / 2, self.window / 64)

    @property
    def between(self) -> float:
        return float(np.sqrt(self.gap * self.window))

    def in_whole_ticks(self, length: float) -> float:
        return max(round(length / self.tick), 1) * self.tick if self.tick else length
