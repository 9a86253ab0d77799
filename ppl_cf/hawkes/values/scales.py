"""The scales on which values are modelled. Parameters are in standard deviations, so that units do not matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import skew

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_known

SKEWED = 1.0
KNOTS = (0.2, 0.8)  # the quantiles beyond which a link may bend
RESPONSES = 4  # half-lives, whose exponentials add up to the response to one event


class Scales(NamedTuple):
    """A standard value is (g(value) - centre) / spread, where g is the identity, or log(value + offset).

    Each field is [variable], but for the last two.
    """

    logged: np.ndarray
    offset: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    rounding: np.ndarray  # the variance that rounding adds; it keeps tied values from seeming free of noise
    low_knot: np.ndarray
    high_knot: np.ndarray
    lowest: np.ndarray  # links are flat beyond these
    highest: np.ndarray
    response_decay: np.ndarray  # [half-life] the rates at which the parts of a response fade
    gap: float  # the typical time between two visits

    @classmethod
    def of(cls, data: EventData, log_scale: Sequence[str], window: float) -> Scales:
        if not data.variables:
            return NO_SCALES
        for name in log_scale:
            require_known(name, data.variables, "variable in `log_scale`")
        columns = [_scale_of(_values_of(data, name), name, name in log_scale) for name in data.variables]
        subject, time = data.measurements[:2]
        gaps = np.diff(time)[(np.diff(subject) == 0) & (np.diff(time) > 0)]
        gap = float(np.median(gaps)) if len(gaps) else window / 4
        half_lives = np.geomspace(gap / 2, max(window / 2, 4 * gap), RESPONSES)
        return cls._make([*map(np.array, zip(*columns, strict=True)), np.log(2) / half_lives, gap])

    def standard(self, value: np.ndarray, variable: np.ndarray) -> np.ndarray:
        """A value too low to have a logarithm is far below all that the model has seen."""
        shifted = np.maximum(value + self.offset[variable], np.exp(self._transformed(self.lowest[variable], variable)))
        transformed = np.where(self.logged[variable], np.log(shifted), value)
        return np.asarray((transformed - self.centre[variable]) / self.spread[variable])

    def natural(self, standard: np.ndarray, variable: np.ndarray) -> np.ndarray:
        unlogged = np.exp(self._transformed(standard, variable)) - self.offset[variable]
        linear = self.centre[variable] + self.spread[variable] * standard
        return np.where(self.logged[variable], np.maximum(unlogged, 0), linear)

    def slope(self, standard: np.ndarray, variable: np.ndarray) -> np.ndarray:
        """Standard deviations for one of the user's units, at these standard values."""
        return np.asarray(np.exp(-self._transformed(standard, variable)) / self.spread[variable])

    def _transformed(self, standard: np.ndarray, variable: np.ndarray) -> np.ndarray:
        """log(value + offset), or 0 for a variable that is not on the log scale."""
        return np.where(self.logged[variable], self.centre[variable] + self.spread[variable] * standard, 0)


NO_SCALES = Scales._make([np.zeros(0, bool), *np.zeros((9, 0)), 1.0])


def find_skewed(data: EventData) -> tuple[str, ...]:
    """The variables that are never negative, have a long upper tail, and are more symmetric on the log scale."""
    found = []
    for name in data.variables:
        value = _values_of(data, name)
        if len(np.unique(value)) >= 10 and value.min() >= 0:
            value = np.clip(value, *np.quantile(value, [0.002, 0.998]))
            if np.ptp(value) and skew(value) > max(SKEWED, 2 * abs(skew(np.log(value + _offset(value))))):
                found.append(name)
    return tuple(found)


def _values_of(data: EventData, name: str) -> np.ndarray:
    return np.asarray(data.measurements.value[data.measurements.variable == data.variables.index(name)])


def _offset(value: np.ndarray) -> float:
    return 0.0 if value.min() > 0 else float(np.quantile(value[value > 0], 0.05))


def _scale_of(value: np.ndarray, name: str, logged: bool) -> tuple[float, ...]:
    if len(np.unique(value)) < 2:
        raise InputError(f"{name!r} has fewer than two different values, so leave it out of variables=.")
    if logged and value.min() < 0:
        raise InputError(f"{name!r} has negative values, so leave it out of `log_scale`.")
    offset = _offset(value) if logged else 0.0
    transformed = np.log(value + offset) if logged else value
    centre, spread = transformed.mean(), transformed.std()
    standard = (transformed - centre) / spread
    distinct, count = np.unique(standard, return_counts=True)
    # The step to the next possible value, from a typical one.
    resolution = np.quantile(np.diff(distinct), 0.5, weights=count[:-1] + count[1:], method="inverted_cdf")
    least, low_knot, high_knot, most = np.quantile(standard, [0.0, *KNOTS, 1.0])
    return logged, offset, centre, spread, resolution**2 / 12, low_knot, high_knot, least - 1, most + 1
