"""Conditions on a measured value, which trigger rules and enter rewards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ppl_cf.data.records import EventData, Measurements
from ppl_cf.data.spells import run_starts
from ppl_cf.errors import InputError, require_known, require_number


@dataclass(frozen=True)
class Past:
    """A value strictly past a threshold. `Below` and `Above` say on which side."""

    sign: ClassVar[int]
    word: ClassVar[str]

    name: str
    threshold: float | Sequence[float]
    lasting: float = 0.0

    def __post_init__(self) -> None:
        ends = tuple(self.threshold) if isinstance(self.threshold, Iterable) else (self.threshold, self.threshold)
        for number in (*ends, self.lasting):
            require_number(number, "A threshold, or how long it lasts,")
        if len(ends) != 2 or ends[0] > ends[1] or self.lasting < 0:
            raise InputError(
                f"A threshold is a number or (low, high), and `lasting` is 0 or more, not {ends}, {self.lasting}."
            )
        low, high = map(float, ends)
        object.__setattr__(self, "threshold", low if low == high else (low, high))

    @property
    def bounds(self) -> tuple[float, float]:
        return float(np.min(self.threshold)), float(np.max(self.threshold))

    @property
    def is_learned(self) -> bool:
        return self.bounds[0] < self.bounds[1]

    def variable_in(self, data: EventData) -> int:
        data.require_variables()
        require_known(self.name, data.variables, "measured variable")
        return data.variables.index(self.name)

    def readings(self, measurements: Measurements, data: EventData) -> tuple[Measurements, np.ndarray]:
        """This variable's measurements, and which meet the condition. A range is met where any of it would be."""
        own = measurements.where(measurements.variable == self.variable_in(data))
        is_past = self.sign * (own.value - self.bounds[self.sign < 0]) > 0
        opens = run_starts(own.subject, is_past)
        since = own.time[opens][np.cumsum(opens) - 1]
        return own, is_past & (own.time - since >= self.lasting * (1 - 1e-9))

    def time_since_met(self, data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Since the latest reading that met the condition, one of the same instant included; infinite if none has."""
        own, is_met = self.readings(data.measurements, data)
        return time - own.where(is_met).latest(subject, time, "time", -np.inf)

    def holds_at(self, data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Whether the latest reading met the condition."""
        own, is_met = self.readings(data.measurements, data)
        return own._replace(value=is_met).latest(subject, time, "value", 0) > 0

    def time_past(self, measurements: Measurements, data: EventData, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """[subject] inside the windows, with each value held until the next."""
        own, is_met = self.readings(measurements, data)
        until = np.where(np.diff(own.subject, append=-1) == 0, np.roll(own.time, -1), end[own.subject])
        held = np.maximum(until - np.maximum(own.time, start[own.subject]), 0)
        return np.bincount(own.subject, held * is_met, minlength=len(start))

    def __str__(self) -> str:
        low, high = self.bounds
        threshold = f"{low:g} to {high:g}" if self.is_learned else f"{low:.4g}"
        return f"{self.name} {self.word} {threshold}" + (f" for {self.lasting:g}" if self.lasting else "")


class Below(Past):
    """A measured value that is under a threshold.

    Parameters
    ----------
    name
        The variable.
    threshold
        In its own units. In a rule, (low, high) is a range within which `optimize` learns it.
    lasting
        The readings must have been under it for so long, from the first to the latest.

    Examples
    --------
    >>> rule = cf.Rule(when=cf.Below("map", 65, lasting=0.5), give="pressor")
    """

    sign, word = -1, "below"


class Above(Past):
    """A measured value that is over a threshold. The parameters are as in `Below`.

    Examples
    --------
    >>> rule = cf.Rule(when=cf.Above("glucose", (8, 14)), give="insulin")
    """

    sign, word = 1, "above"
