"""What the settings mean for one data set: the static shape of the model, and the data's own scales."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_cf.data.traces import TraceData
from ppl_cf.errors import InputError, require_known
from ppl_cf.gp.settings import POLYNOMIAL, Box, GPSettings, ShortLong, Splines
from ppl_cf.gp.timing import dose_timing

# For each member of an axis: its treatment (or -1), and whether each class has its own parameter.
Members = tuple[tuple[int, bool], ...]
AXES = ("covariance", "box", "curve", "measuring", "at_measurement", "between_measurements")

VALUES_PER_SPLINE, MOST_SPLINES = 150, 12


class Structure(NamedTuple):
    """Hashable, and free of units, so that one compiled program serves all data of a shape."""

    classes: int
    splines: int  # 0: centred on the first value
    matern: bool
    integrated_ou: bool
    powers: tuple[int, ...]  # of time, in the random polynomial
    covariance: Members
    box: Members
    curve: Members
    measuring: Members
    at_measurement: Members
    between_measurements: Members

    def treatments(self, axis: str) -> np.ndarray:
        return np.array([kind for kind, _ in getattr(self, axis)], int)

    def slots(self, axis: str) -> np.ndarray:
        """Where each [member, class] finds its parameter along one of `AXES`."""
        separate = np.array([by_class for _, by_class in getattr(self, axis)], int)
        sizes = 1 + separate * (self.classes - 1)
        return (np.cumsum(sizes) - sizes)[:, None] + separate[:, None] * np.arange(self.classes)


class Scales(NamedTuple):
    level: float  # the mean value
    spread: float  # the standard deviation of the values
    change: float  # the same, or for centred traces the root mean square of the change from the first value
    length: float  # of a typical trace
    start: float  # the times that the model was fitted on; for centred traces, from the first measurement
    end: float


def first_and_last(data: TraceData) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each subject's first and last measurements."""
    edges = np.searchsorted(data.subject, np.arange(data.n_subjects + 1))
    return edges[:-1], edges[1:] - 1


def measure_scales(settings: GPSettings, data: TraceData) -> Scales:
    first, last = first_and_last(data)
    lengths = data.time[last] - data.time[first]
    if not lengths.any():
        raise InputError("No subject has two measurements, so nothing can be learned about change over time.")
    changes = data.value - data.value[first][data.subject]
    if not changes.any():
        raise InputError("No subject's value ever changes, so there is nothing to model. Check the value column.")
    spread = change = data.value.std()
    if settings.splines is None:
        change, (start, end) = np.sqrt((changes**2).sum() / (last - first).sum()), (0.0, lengths.max())
    else:
        start, end = settings.splines.span or (data.time.min(), data.time.max())
        if data.time.min() < start or data.time.max() > end:
            raise InputError(
                f"Measurements run from {data.time.min():g} to {data.time.max():g}, outside the splines' span "
                f"({start:g}, {end:g}). Widen it, or leave it out."
            )
        if not all(start < knot < end for knot in settings.splines.knots or ()):
            raise InputError(f"The splines' `knots` must lie inside their span ({start:g}, {end:g}).")
    return Scales(*map(float, (data.value.mean(), spread, change, np.median(lengths[lengths > 0]), start, end)))


def with_default_mean(settings: GPSettings, data: TraceData) -> GPSettings:
    """More values get more knots, where they lie: what a mean is too stiff to follow is charged to the treatments."""
    if settings.mean != "splines":
        return settings
    plain, times = Splines(), np.unique(data.time)
    count = min(len(data.time) // (VALUES_PER_SPLINE * settings.classes), MOST_SPLINES, len(times))
    if count <= plain.count:
        return settings
    knots = np.unique(np.quantile(data.time, np.linspace(0, 1, count - plain.degree + 1)))[1:-1]
    if len(knots) + plain.degree + 1 <= plain.count:  # most values share a time
        return settings
    return replace(settings, mean=Splines(len(knots) + plain.degree + 1, knots=tuple(knots.tolist())))


def responses_of(settings: GPSettings, treatments: tuple[str, ...]) -> list[Box | ShortLong | None]:
    if settings.response is None:
        return [ShortLong()] * len(treatments)
    for name in settings.response:
        require_known(name, treatments, "treatment in `response`")
    if missing := [name for name in treatments if name not in settings.response]:
        raise InputError(f"`response` says nothing of {missing}. Give each a response, or None to assume no effect.")
    return [settings.response[name] for name in treatments]


def choose_structure(settings: GPSettings, data: TraceData) -> Structure:
    responses, actions = responses_of(settings, data.treatments), settings.actions
    several = settings.classes > 1

    def responding(shape: type) -> Members:
        return tuple((kind, r.by_class and several) for kind, r in enumerate(responses) if r and isinstance(r, shape))

    def dosing(counts: np.ndarray) -> Members:
        return tuple((int(kind), actions.by_class and several) for kind in np.flatnonzero(counts)) if actions else ()

    at_measurement, between = dose_timing(data)
    return Structure(
        classes=int(settings.classes),
        splines=settings.splines.count if settings.splines else 0,
        matern="matern" in settings.covariances,
        integrated_ou="integrated_ou" in settings.covariances,
        powers=tuple(power for power, name in enumerate(POLYNOMIAL) if name in settings.covariances),
        covariance=((-1, settings.separate_covariances and several),),
        box=responding(Box),
        curve=responding(ShortLong),
        measuring=((-1, actions.measurements_by_class and several),) if actions else (),
        at_measurement=dosing(at_measurement.sum(0)),
        between_measurements=dosing(between.sum(0)),
    )
