"""Each subject's record cut into rows, within which nothing jumps."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import block_diag

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Structure
from ppl_cf.hawkes.values.visits import Visits
from ppl_cf.limits import require_within

NO_EVENT = -1
STAY, STEP, FRESH = 0, 1, 2  # what the state does as a row begins: nothing, a step of the chain, or a new draw
SNAP = 1e-5  # in steps: an event this near a cell's edge is on it


class Steps(Protocol):
    """Features that are known beforehand, and constant over steps of time. See `TimeTerm`."""

    @property
    def basis(self) -> np.ndarray: ...

    def changes(self, data: EventData, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def step_at(self, data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray: ...


def joint_basis(timed: Sequence[Steps]) -> np.ndarray:
    """The bases as the blocks of one matrix, each followed by a row of zeros."""
    blocks = [np.vstack([one.basis, np.zeros(one.basis.shape[1])]) for one in timed]
    return block_diag(*blocks) if blocks else np.zeros((0, 0))


def steps_at(timed: Sequence[Steps], data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
    """[time, term] rows of `joint_basis`."""
    steps, first = np.zeros((len(time), len(timed)), np.int16), 0
    for column, one in enumerate(timed):
        steps[:, column] = first + one.step_at(data, subject, time)
        first += len(one.basis) + 1
    return steps


class Timeline(NamedTuple):
    """Rows (previous time, time], sorted by subject and time. Tied events follow the first in rows of no width.

    A visit is a row of no width too, and the last of its instant.
    """

    subject: np.ndarray
    time: np.ndarray
    width: np.ndarray
    kind: np.ndarray  # the event at the row's end, or NO_EVENT
    switch: np.ndarray
    inside: np.ndarray  # after the subject's start
    factual: np.ndarray  # not after the subject's end
    recorded: np.ndarray  # [row, type]
    first: np.ndarray  # [subject + 1] each subject's first row
    steps: np.ndarray  # [row, time term] see `steps_at`
    is_visit: np.ndarray
    renews: np.ndarray  # whether levels are worked out afresh as it begins, even if no event came before it


def build_timeline(
    data: EventData,
    structure: Structure,
    step: float,
    timed: Sequence[Steps] = (),
    *,
    grid: bool = True,
    cuts: int = 0,
    pieces: int = 1,
    tick: float = 0.0,
    until: np.ndarray | None = None,
    visits: Visits | None = None,
) -> Timeline:
    """Rows end at events, cell edges, and the edges of gaps and of the time terms' steps.

    `cuts` adds rows at step/2, step/4, ... after each change of exposure, where the quadrature is hardest.
    With a `tick` it adds them after 1, 2, 4, ... ticks. `pieces` splits every cell for the same purpose.
    `until` carries the grid on past the records' ends.
    """
    until = data.end if until is None else until
    everyone = np.arange(data.n_subjects)
    marks: list[tuple[np.ndarray, np.ndarray]] = [(everyone, data.start), (everyone, data.end), (everyone, until)]
    marks += [_within(data.start, until, data.gaps.subject, edge) for edge in (data.gaps.start, data.gaps.stop)]
    marks += [_within(data.start, until, *one.changes(data, until)) for one in timed]
    exposing = [structure.sources[source] for source in structure.exposures]
    changes = np.isin(data.kind, exposing + [later for _, later in structure.spells + structure.changes])
    lags = step / 2 ** (np.arange(1, cuts * pieces + 1) / pieces)
    if tick:
        lags = np.append(lags, tick * 2 ** np.arange(np.ceil(np.log2(step / tick) - SNAP)))
    marks += [_within(data.start, data.end, data.subject[changes], data.time[changes] + lag) for lag in lags]
    visited = (np.zeros(0, np.int32), np.zeros(0)) if visits is None else (visits.subject.astype(np.int32), visits.time)
    marks.append(visited)
    subject = np.concatenate([data.subject, *(owner for owner, _ in marks)]).astype(np.int32)
    time = np.concatenate([data.time, *(moment for _, moment in marks)])
    if grid:
        owner, edge = _cell_edges(data.start, until, step / pieces, subject, time)
        subject, time = np.concatenate([subject, owner]), np.concatenate([time, edge])
    first_visit = len(time)
    subject, time = np.concatenate([subject, visited[0]]), np.concatenate([time, visited[1]])
    kind = np.full(len(time), NO_EVENT, np.int8)
    kind[: len(data.kind)] = data.kind

    order = np.argsort(_keys(subject, time), kind="stable")
    subject, time, kind, is_visit = subject[order], time[order], kind[order], order >= first_visit
    opens = np.diff(subject, prepend=-1) != 0
    width = np.where(opens, 0.0, np.diff(time, prepend=0.0))
    needed = opens | (width > 0) | (kind != NO_EVENT) | is_visit
    subject, time, width, kind, is_visit = (column[needed] for column in (subject, time, width, kind, is_visit))

    inside = time > data.start[subject]
    switch = np.full(len(time), STAY, np.int8)
    opens_cell = np.zeros(len(time), bool)
    if structure.has_chain or visits is not None:
        cell = np.maximum(np.ceil((time - data.start[subject]) / step - SNAP), 1)
        opens_cell = inside & (np.diff(cell, prepend=0) > 0)
    if structure.has_chain:
        switch[opens_cell] = STEP
    elif structure.switching == "event":
        switch[inside & follows_event(kind, width, is_visit)] = FRESH
    switch[inside & ~np.roll(inside, 1)] = FRESH
    first = np.searchsorted(subject, np.arange(data.n_subjects + 1))
    factual, recorded = time <= data.end[subject], _recorded(data, subject, time)
    steps = steps_at(timed, data, subject, time - SNAP * step)  # an event on an edge belongs to the step before
    renews = np.zeros(len(time), bool)
    if visits is not None:
        opens_step = (steps != np.roll(steps, 1, axis=0)).any(1)
        renews = inside & (opens_cell | opens_step | np.roll(is_visit, 1) | ~np.roll(inside, 1))
    return Timeline(subject, time, width, kind, switch, inside, factual, recorded, first, steps, is_visit, renews)


def follows_event(kind: np.ndarray, width: np.ndarray, is_visit: np.ndarray) -> np.ndarray:
    """The rows in which time moves on from an instant that had an event."""
    had_event = kind != NO_EVENT
    had_event |= is_visit & np.roll(had_event, 1)
    return np.asarray((width > 0) & np.roll(had_event, 1))


def choices_made(timeline: Timeline, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """[row] which events were chosen at a visit; and [row, choice] what each visit chose."""
    chosen = np.zeros((len(timeline.time), len(structure.choices)), bool)
    if not structure.choices:
        return np.zeros(len(timeline.time), bool), chosen
    keys = _keys(timeline.subject, timeline.time)
    last = np.searchsorted(keys, keys, side="right") - 1  # of the row's instant
    by_choice = np.isin(timeline.kind, structure.choices) & timeline.is_visit[last] & timeline.inside
    chosen[last[by_choice], np.searchsorted(structure.choices, timeline.kind[by_choice])] = True
    return by_choice, chosen


def _keys(subject: np.ndarray, time: np.ndarray) -> np.ndarray:
    """NumPy orders complex numbers by real part and then imaginary: one exact key for (subject, time)."""
    return subject + 1j * time


def _within(start: np.ndarray, end: np.ndarray, subject: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keep = (time > start[subject]) & (time < end[subject])
    return subject[keep], time[keep]


def _cell_edges(
    start: np.ndarray, until: np.ndarray, step: float, subject: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The grid's inner edges, less those on which a mark already lies."""
    inner = np.maximum(np.ceil((until - start) / step - SNAP) - 1, 0)
    require_within("grid cells", inner.sum(), "Choose a longer `step`.")
    inner = inner.astype(int)
    owner = np.repeat(np.arange(len(start), dtype=np.int32), inner)
    before = np.cumsum(inner) - inner
    position = (time - start[subject]) / step
    nearest = np.rint(position).astype(int)
    on_edge = (np.abs(position - nearest) <= SNAP) & (nearest >= 1) & (nearest <= inner[subject])
    free = np.ones(len(owner), bool)
    free[before[subject[on_edge]] + nearest[on_edge] - 1] = False
    return owner[free], (start[owner] + (np.arange(len(owner)) - before[owner] + 1) * step)[free]


def _recorded(data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
    gaps = data.gaps
    if not len(gaps.subject):
        return np.ones((len(time), len(data.types)), bool)
    keys = _keys(subject, time)
    depth = np.zeros((len(time) + 1, len(data.types)), np.int8)
    for edge, change in ((gaps.start, 1), (gaps.stop, -1)):
        np.add.at(depth, (np.searchsorted(keys, _keys(gaps.subject, edge), side="right"), gaps.kind), change)
    return np.cumsum(depth, axis=0, dtype=np.int8)[:-1] == 0


def arrivals(timeline: Timeline, structure: Structure) -> np.ndarray:
    """[row, exciter]: the events of one instant act together, from the row in which time next moves on."""
    size = len(timeline.time)
    exciters, place = np.unique(np.array(structure.sources)[structure.exciters], return_inverse=True)
    column = np.full(structure.types + 1, -1, np.int8)
    column[exciters] = np.arange(len(exciters))
    events = np.flatnonzero(column[timeline.kind] >= 0)
    joins = np.minimum.accumulate(np.where(timeline.width > 0, np.arange(size), size)[::-1])[::-1]
    joins = np.append(joins[1:], size)[events]
    followed = joins < timeline.first[1:][timeline.subject[events]]
    counts = np.zeros((size, len(exciters)), np.min_scalar_type((joins - events)[followed].max(initial=0)))
    np.add.at(counts.ravel(), (joins * len(exciters) + column[timeline.kind[events]])[followed], counts.dtype.type(1))
    return counts[:, place]


def latest_before(timeline: Timeline, kind: int, *, or_tied: bool = False) -> np.ndarray:
    """For each row, when its subject last had this event at an instant before the row's end; -inf if never."""
    rows = np.arange(len(timeline.time))
    opens = timeline.width > 0
    opens[timeline.first[:-1]] = True
    instant = np.maximum.accumulate(np.where(opens, rows, 0))
    if or_tied:
        instant = np.searchsorted(instant, instant, side="right")
    latest = np.concatenate([[-1], np.maximum.accumulate(np.where(timeline.kind == kind, rows, -1))])[instant]
    return np.where(latest >= timeline.first[timeline.subject], timeline.time[latest], -np.inf)


def _running(timeline: Timeline, start: int, stop: int) -> np.ndarray:
    return latest_before(timeline, start) > latest_before(timeline, stop)


def last_full(timeline: Timeline, structure: Structure, source: int) -> np.ndarray:
    """When exposure was last full, as each row ends: the latest dose; for an infusion, its stop or the present."""
    kind = structure.sources[source]
    if not structure.is_held(source):
        return latest_before(timeline, kind)
    stop = dict(structure.spells)[kind]
    return np.where(_running(timeline, kind, stop), timeline.time, latest_before(timeline, stop))


def exposure_and_risk(timeline: Timeline, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Time since each resetting exposure was last full, as each row ends; and who is at risk, [row, type].

    The time is 0 while an infusion runs, and infinite before the first dose.
    """
    at_risk = timeline.recorded & (timeline.inside & timeline.factual)[:, None]
    at_risk[:, np.setdiff1d(np.arange(structure.types), structure.modelled)] = False
    for start, stop in structure.spells:
        running = _running(timeline, start, stop)
        at_risk[:, start] &= ~running
        at_risk[:, [stop, dict(structure.changes).get(start, stop)]] &= running[:, None]
    for kind in structure.once:
        at_risk[:, kind] &= np.isinf(latest_before(timeline, kind))
    since = np.empty((len(timeline.time), len(structure.resetting)))
    for column, source in enumerate(structure.resetting):
        since[:, column] = timeline.time - last_full(timeline, structure, source)
    return since, at_risk
