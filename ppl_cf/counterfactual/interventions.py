"""Interventions: values that edit a course of treatment, and know nothing of any model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np

from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import run_starts
from ppl_cf.errors import InputError, require_known, require_number

NO_AMOUNTS = (
    "The model has no amounts of {!r}, so it cannot say what another amount would do. That takes an event model, and "
    "records whose column `amount` varies."
)


@dataclass(frozen=True)
class Course:
    """Everyone's doses, sorted by subject and time, and which types the edits so far have taken over."""

    doses: Rows
    types: tuple[str, ...]  # what `doses.kind` indexes
    treatments: tuple[str, ...]
    start: np.ndarray  # [subject]
    until: np.ndarray
    stops: dict[int, int] = field(default_factory=dict)  # an infusion's start -> its stop
    held: frozenset[int] = frozenset()  # given only as listed, for as long as the real record lasts
    # What the edits make of a dose that the model draws beyond the real record: another type, or None for no dose.
    given_as: dict[int, int | None] = field(default_factory=dict)
    scheduled: frozenset[int] = frozenset()  # infusions whose listed runs have their own stops
    at_edge: int = 0  # doses that a shift pushed against the edge of their window
    changes: dict[int, int] = field(default_factory=dict)  # an infusion's start -> its change of rate
    typical: dict[int, float] = field(default_factory=dict)  # the median amount of each treatment whose amounts count
    frequency: dict[int, float] = field(default_factory=dict)  # factors on how often a treatment is given,
    strength: dict[int, float] = field(default_factory=dict)  # and on how much
    stated: tuple[tuple[int, float], ...] = ()  # the treatments and amounts that schedules give

    def kinds_of(self, treatment: str) -> list[int]:
        """The treatment's type, and if it is an infusion its stop's and its change's."""
        require_known(treatment, self.treatments, "treatment")
        kind = self.types.index(treatment)
        return [kind, *(later[kind] for later in (self.stops, self.changes) if kind in later)]

    def require_amounts(self, treatment: str) -> None:
        if self.kinds_of(treatment)[0] not in self.typical:
            raise InputError(NO_AMOUNTS.format(treatment))

    def replacing(self, changes: Mapping[int, int | None]) -> dict[int, int | None]:
        """`given_as`, with these changes made after it."""
        return {**changes} | {old: new if new is None else changes.get(new, new) for old, new in self.given_as.items()}

    def given(self, doses: Rows, **changes: Any) -> Course:
        return replace(self, doses=_merge_infusions(doses, self.stops), **changes)


def _merge_infusions(doses: Rows, stops: dict[int, int]) -> Rows:
    """Sort the doses. Spells of one infusion that now touch or overlap become one."""
    doses = doses.sorted()
    keep = np.ones(len(doses.time), bool)
    for start, stop in stops.items():
        rows = np.flatnonzero(np.isin(doses.kind, (start, stop)))
        change = np.where(doses.kind[rows] == start, 1, -1)
        total, opens = np.cumsum(change), run_starts(doses.subject[rows])
        running = total - (total - change)[opens][np.cumsum(opens) - 1]
        keep[rows] = running == (change > 0)
    return doses.where(keep)


def parts_of[Part](intervention: Part | Sequence[Part]) -> tuple[Part, ...]:
    """One change or rule, or a list of them."""
    return tuple(intervention) if isinstance(intervention, list | tuple) else (cast("Part", intervention),)


class Edit:
    """An intervention that is fixed before the replay begins."""

    uses_hindsight: ClassVar[bool] = False
    extends: ClassVar[bool] = False  # whether it may treat where nobody was treated

    def apply(self, course: Course) -> Course:
        raise NotImplementedError


@dataclass(frozen=True)
class AsObserved(Edit):
    """Change nothing.

    Examples
    --------
    >>> same = fit.counterfactual(cf.AsObserved())
    """

    def apply(self, course: Course) -> Course:
        return course

    def __str__(self) -> str:
        return "treat as observed"


@dataclass(frozen=True)
class Withhold(Edit):
    """Remove every dose of a treatment, those before the start too.

    Examples
    --------
    >>> whatif = fit.counterfactual(cf.Withhold("high"))
    """

    treatment: str

    def apply(self, course: Course) -> Course:
        kinds = course.kinds_of(self.treatment)
        doses = course.doses.where(~np.isin(course.doses.kind, kinds))
        return course.given(doses, held=course.held.union(kinds), given_as=course.replacing(dict.fromkeys(kinds)))

    def __str__(self) -> str:
        return f"withhold {self.treatment}"


@dataclass(frozen=True)
class Schedule(Edit):
    """Replace every dose of a treatment by doses at fixed times. Each run of an infusion lasts for `duration`.

    `amount` is that of each dose, or an infusion's rate: one number, or one for each time. By default it is the median.

    Examples
    --------
    >>> whatif = fit.counterfactual(cf.Schedule("high", [6.0, 30.0, 54.0]))
    """

    treatment: str
    times: Sequence[float]
    duration: float | None = None
    amount: float | Sequence[float] | None = None
    extends: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "times", tuple(np.atleast_1d(self.times).tolist()))
        for time in self.times:
            require_number(time, "Each time of a schedule")
        if self.duration is not None and self.duration != math.inf:
            require_number(self.duration, "`duration`", above=0)
        if self.amount is not None:
            amounts = tuple(np.atleast_1d(self.amount).tolist())
            if len(amounts) not in (1, len(self.times)):
                raise InputError(f"`amount` is one number, or one for each of the {len(self.times)} times.")
            for amount in amounts:
                require_number(amount, "Each amount of a schedule", above=0)
            object.__setattr__(self, "amount", amounts[0] if len(amounts) == 1 else amounts)

    def apply(self, course: Course) -> Course:
        kinds = course.kinds_of(self.treatment)
        if (self.duration is None) != (len(kinds) == 1):
            need = "is an infusion: give its" if self.duration is None else "is not an infusion: remove the"
            raise InputError(f"{self.treatment!r} {need} `duration`.")
        course = Withhold(self.treatment).apply(course)
        subject = np.repeat(np.arange(len(course.start)), len(self.times))
        time = np.tile(np.array(self.times, float), len(course.start))
        added, stated = Rows(subject, time, np.full(len(time), kinds[0])), course.stated
        if self.amount is not None:
            course.require_amounts(self.treatment)
        if kinds[0] in course.typical:
            amounts = np.broadcast_to(course.typical[kinds[0]] if self.amount is None else self.amount, len(self.times))
            added = added._replace(amount=np.tile(amounts.astype(float), len(course.start)))
            stated += tuple((kinds[0], amount) for amount in amounts.tolist())
        if self.duration is not None:
            self._require_one_rate_at_a_time()
            added = added.joined(Rows(subject, time + self.duration, np.full(len(time), kinds[1])))
        doses = course.doses.joined(added.where(added.time <= course.until[added.subject]))
        return course.given(doses, scheduled=course.scheduled | {kinds[0]}, stated=stated)

    def _require_one_rate_at_a_time(self) -> None:
        if (
            len(np.unique(np.array(self.amount, float))) > 1
            and (np.diff(sorted(self.times)) <= (self.duration or 0)).any()
        ):
            raise InputError("Runs at different rates must not touch or overlap. Shorten the `duration`.")

    def __str__(self) -> str:
        times = ", ".join(f"{time:g}" for time in self.times[:6]) + (", ..." if len(self.times) > 6 else "")
        amount = "" if self.amount is None else f"{', '.join(f'{one:g}' for one in np.ravel(self.amount)[:6])} of "
        when = f"only at time{'s' * (len(self.times) > 1)} {times}" if len(self.times) else "at no time"
        return f"give {amount}{self.treatment} {when}"


@dataclass(frozen=True)
class Scale(Edit):
    """Let clinicians decide as they do, but give so many times the `amount`, or give it `rate` times as often.

    They go on responding to the changed record. Of an infusion, `amount` scales the rate at which it runs, and `rate`
    how often it is started. Amounts before the start are scaled too.

    Examples
    --------
    >>> whatif = fit.counterfactual(cf.Scale("high", rate=0.5))
    """

    treatment: str
    amount: float = 1.0
    rate: float = 1.0

    def __post_init__(self) -> None:
        require_number(self.amount, "`amount`, a factor,", above=0)
        require_number(self.rate, "`rate`, a factor,", above=0)

    @property
    def extends(self) -> bool:  # type: ignore[override]
        return self.rate > 1

    def apply(self, course: Course) -> Course:
        kind = course.kinds_of(self.treatment)[0]
        if self.amount != 1:
            course.require_amounts(self.treatment)
        frequency = course.frequency | {kind: course.frequency.get(kind, 1.0) * self.rate}
        return replace(
            course, frequency=frequency, strength=course.strength | {kind: course.strength.get(kind, 1.0) * self.amount}
        )

    def __str__(self) -> str:
        amount = f"{self.amount:g} times the amount of " if self.amount != 1 or self.rate == 1 else ""
        return f"give {amount}{self.treatment}" + (f" {self.rate:g} times as often" if self.rate != 1 else "")


@dataclass(frozen=True)
class Shift(Edit):
    """Move the observed doses (`"all"`, or each subject's `"first"`) by a time; of an infusion, the start alone.

    A dose pushed back past its subject's start is given just after it. One pushed past the end of follow-up, or
    past its own stop, is not given.

    Examples
    --------
    >>> whatif = fit.counterfactual(cf.Shift("high", by=2.0, doses="first"))
    """

    treatment: str
    by: float
    doses: str = "all"

    def __post_init__(self) -> None:
        require_number(self.by, "`by`")
        require_known(self.doses, ("all", "first"), "doses")

    @property
    def uses_hindsight(self) -> bool:  # type: ignore[override]
        return self.by < 0

    def apply(self, course: Course) -> Course:
        kinds = course.kinds_of(self.treatment)
        subject, time, kind, _ = course.doses
        moved = np.flatnonzero(kind == kinds[0])
        if self.doses == "first":
            moved = moved[run_starts(subject[moved])]
        start, until = course.start[subject[moved]], course.until[subject[moved]]
        earliest = np.minimum(np.nextafter(start + 1e-9 * abs(self.by), np.inf), time[moved])
        wanted = time[moved] + self.by
        blocked = (time[moved] > start) & (wanted < earliest)
        shifted = time.copy()
        shifted[moved] = np.where(blocked, earliest, wanted)
        keep = np.ones(len(time), bool)
        keep[moved] = wanted <= until
        if len(kinds) > 1:
            own = np.flatnonzero(np.isin(kind, kinds[:2]))
            begun, ended = own[:-1], own[1:]
            lost = (kind[begun] == kinds[0]) & (subject[begun] == subject[ended]) & (shifted[begun] >= time[ended])
            keep[begun[lost]] = keep[ended[lost]] = False
        at_edge = course.at_edge + int(blocked.sum() + (~keep[moved]).sum())
        return course.given(
            course.doses._replace(time=shifted).where(keep), held=course.held.union(kinds), at_edge=at_edge
        )

    def __str__(self) -> str:
        which = "the first dose" if self.doses == "first" else "every dose"
        return f"give {which} of {self.treatment} {abs(self.by):g} {'earlier' if self.by < 0 else 'later'}"


@dataclass(frozen=True)
class Swap(Edit):
    """Give `new` wherever `old` was given. Amounts keep their ratio to each treatment's median.

    Examples
    --------
    >>> whatif = fit.counterfactual(cf.Swap("low", "high"))
    """

    old: str
    new: str
    extends: ClassVar[bool] = True

    def apply(self, course: Course) -> Course:
        old, new = course.kinds_of(self.old), course.kinds_of(self.new)
        if len(old) != len(new):
            what = "is an infusion" if 1 in (len(old), len(new)) else "has rates"
            raise InputError(f"Only one of {self.old!r} and {self.new!r} {what}, so they cannot be swapped.")
        renamed = np.arange(len(course.types))
        renamed[old] = new
        doses = course.doses._replace(kind=renamed[course.doses.kind])
        if doses.amount is not None and old != new:
            ratio = course.typical.get(new[0], np.nan) / course.typical.get(old[0], np.nan)
            doses = doses._replace(amount=doses.amount * np.where(np.isin(course.doses.kind, old), ratio, 1))
        given_as = course.replacing(dict(zip(old, new, strict=True)))
        scheduled = frozenset(int(renamed[kind]) for kind in course.scheduled)
        return course.given(doses, held=course.held.union(old + new), given_as=given_as, scheduled=scheduled)

    def __str__(self) -> str:
        return f"give {self.new} in place of {self.old}"
