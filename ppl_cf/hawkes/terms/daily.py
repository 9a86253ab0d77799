"""A daily rhythm in each type's rate: the first two harmonics of the local clock, hour by hour."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ppl_cf.data.clock import SECONDS_IN
from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.terms.term import Parameter
from ppl_cf.hawkes.terms.time_term import TimeTerm
from ppl_cf.limits import require_within

# In hours. Events that are days apart, or rounded to a shift, do not resolve the day.
LONGEST_STEP, LONGEST_TICK = 6, 3


@dataclass(frozen=True, eq=False)
class Daily(TimeTerm):
    """`edges` are the hours from 0 to 24."""

    name, words = "daily", "the time of day"
    parameters = {
        "daily": Parameter(("event", "daily_basis"), "log ratio", "Normal(0, s), with s learned for each type")
    }

    @classmethod
    def suits(cls, data: EventData, step: float, scale: TimeScale) -> bool:
        if data.origin is None or not super().suits(data, step, scale):
            return False
        return step <= LONGEST_STEP * _hour(data) and scale.tick <= LONGEST_TICK * _hour(data)

    @classmethod
    def of(cls, data: EventData, step: float, scale: TimeScale) -> Self:
        if data.origin is None:
            raise InputError("A daily rhythm needs times that are date-times. Read them so, or remove `daily=True`.")
        angle = 2 * np.pi * (np.arange(24) + 0.5) / 24
        waves = [wave(harmonic * angle) / harmonic for harmonic in (1, 2) for wave in (np.cos, np.sin)]
        return cls(np.arange(25.0), np.column_stack(waves) / np.sqrt(1.25))

    def changes(self, data: EventData, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if data.origin is None:
            return np.zeros(0, int), np.zeros(0)
        everyone = np.arange(data.n_subjects)
        first = data.start + (1 - _clock_hours(data, everyone, data.start) % 1) * _hour(data)
        counts = np.maximum(np.ceil((until - first) / _hour(data)), 0)
        require_within("grid cells", counts.sum(), "A daily rhythm takes one for each hour. Fit with `daily=False`.")
        subject = np.repeat(everyone, counts.astype(int))
        return subject, first[subject] + (np.arange(len(subject)) - (np.cumsum(counts) - counts)[subject]) * _hour(data)

    def count(self, data: EventData) -> np.ndarray:
        return np.zeros(data.n_subjects) if data.origin is None else (data.end - data.start) / _hour(data)

    def step_at(self, data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
        if data.origin is None:
            return np.full(len(time), len(self.basis))
        return _clock_hours(data, subject, time).astype(int)

    def axis_label(self, data: EventData) -> str:
        return f"hour of the day ({data.timezone})" if data.timezone else "hour of the day"


def _hour(data: EventData) -> float:
    return 3600 / SECONDS_IN[str(data.unit)]


def _clock_hours(data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
    """What the local clock shows at each time, in hours since midnight."""
    moments = pd.DatetimeIndex(
        np.asarray(data.origin)[subject] + (time / _hour(data) * 3.6e9).astype("timedelta64[us]")
    )
    if data.timezone:
        moments = moments.tz_localize("UTC").tz_convert(data.timezone).tz_localize(None)
    return np.asarray((moments - moments.normalize()) / pd.Timedelta(hours=1))
