"""Courses of treatment for traces: the shared edits, a threshold rule, and the present from which a forecast starts."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ppl_cf.counterfactual.interventions import Course, Edit, Scale, Withhold, parts_of
from ppl_cf.data.rows import Rows
from ppl_cf.data.traces import TraceData
from ppl_cf.errors import DataWarning, InputError, require_number
from ppl_cf.gp.posterior import Triggers

CHUNK_CELLS = 2_000_000  # rows times draws held at once


@dataclass(frozen=True)
class Threshold:
    """Give a dose whenever a measured value is `above` or `below` a threshold, in the value's own units.

    The rule replaces the recorded doses of its treatment, and gives none less than `min_gap` after the last.

    Examples
    --------
    >>> whatif = gp.counterfactual(cf.Threshold("drug", below=0.0, min_gap=2.0))
    """

    treatment: str
    above: float | None = None
    below: float | None = None
    min_gap: float = 0.0

    def __post_init__(self) -> None:
        require_one_side(self.above, self.below)
        if self.min_gap != 0:
            require_number(self.min_gap, "`min_gap`", above=0)

    def __str__(self) -> str:
        side = f"above {self.above:g}" if self.below is None else f"below {self.below:g}"
        return f"give {self.treatment} when {side}"


type Plan = Edit | Threshold | Sequence[Edit | Threshold]


def require_one_side(above: float | None, below: float | None) -> None:
    if (above is None) == (below is None):
        raise InputError("Give one threshold: `above` or `below`.")
    require_number(below if above is None else above, "A threshold")


def on_model_scale(threshold: float, data: TraceData) -> float:
    if data.transform != "log":
        return float(threshold)
    require_number(threshold, "Under transform='log' a threshold is still in the value's own units, so it", above=0)
    return float(np.log(threshold))


class Planned(NamedTuple):
    course: Course
    triggers: Triggers | None
    steps: tuple[Edit | Threshold, ...]

    def __str__(self) -> str:
        return ", and ".join(map(str, self.steps)) or "treat as observed"


def apply_plan(plan: Plan, data: TraceData, doses: Rows, start: np.ndarray) -> Planned:
    """The doses after the plan's edits, in order, and the rules that act on top of them."""
    steps = parts_of(plan)
    names = data.treatments
    course = Course(doses, names, names, start, np.full(data.n_subjects, np.inf))
    triggers = Triggers(np.full(len(names), np.inf), np.full(len(names), -np.inf), np.zeros(len(names)))
    ruled: set[int] = set()
    for step in steps:
        if isinstance(step, Edit) and not isinstance(step, Scale):
            course = step.apply(course)
        elif isinstance(step, Threshold):
            (kind,) = course.kinds_of(step.treatment)
            if kind in ruled:
                raise InputError(f"Two threshold rules give {step.treatment!r}. Keep one.")
            ruled.add(kind)
            course = Withhold(step.treatment).apply(course)
            for side, threshold in ((triggers.above, step.above), (triggers.below, step.below)):
                if threshold is not None:
                    side[kind] = on_model_scale(threshold, data)
            triggers.min_gap[kind] = step.min_gap
        else:
            raise InputError(
                "For traces, a plan is cf.AsObserved, cf.Withhold, cf.Schedule, cf.Shift, cf.Swap, cf.Threshold or a "
                f"list of them, not {step!r}."
            )
    return Planned(course, triggers if ruled else None, steps)  # type: ignore[arg-type]


def with_doses(data: TraceData, doses: Rows) -> TraceData:
    return replace(data, dose_subject=doses.subject, dose_time=doses.time, dose_kind=doses.kind)


def measured_by(data: TraceData, at: float) -> TraceData:
    """The measurements up to `at`, with all doses. Subjects who have none yet are left out."""
    require_number(at, "`at`")
    known = data.time <= at
    present = np.unique(data.subject[known])
    if not len(present):
        raise InputError(f"No subject has a measurement by at={at:g}; the first is at {data.time.min():g}.")
    if absent := data.n_subjects - len(present):
        warnings.warn(f"Left out {absent} subjects with no measurement by {at:g}.", DataWarning, stacklevel=4)
    return replace(data, subject=data.subject[known], time=data.time[known], value=data.value[known]).take(present)


def chunks(subject: np.ndarray, draws: int) -> Iterator[tuple[np.ndarray, slice]]:
    """Runs of whole subjects and their rows, so that memory does not grow with rows times draws."""
    edges = np.searchsorted(subject, np.arange(subject[-1] + 2))
    first = 0
    while first < len(edges) - 1:
        end = max(int(np.searchsorted(edges, edges[first] + CHUNK_CELLS // draws, side="right")) - 1, first + 1)
        yield np.arange(first, end), slice(edges[first], edges[end])
        first = end


def draw_classes(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (probabilities.cumsum(1)[:, :-1] < rng.random((len(probabilities), 1))).sum(1)
