"""A timeline packed into equal blocks, small enough to stay in cache."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from ppl_cf.arrays import Array
from ppl_cf.compute import bucket
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_density import AmountRows, amount_rows
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.concentration import DoseRows, dose_rows
from ppl_cf.hawkes.lanes import stored_at
from ppl_cf.hawkes.response_features import response_features
from ppl_cf.hawkes.structure import Structure
from ppl_cf.hawkes.timeline import NO_EVENT, Timeline, arrivals, choices_made, exposure_and_risk, follows_event
from ppl_cf.hawkes.values.scales import Scales

BLOCK_ROWS = 2048


class ValueRows(NamedTuple):
    """What a row's levels are made from. They are those of the moment when they were last renewed."""

    is_visit: Array
    visit: Array  # how many the subject has had, this one included
    lag: Array  # from the latest visit to that moment
    responses: Array  # [feature, row] at that moment
    chosen: Array  # [choice, row]


class Rows(NamedTuple):
    """The rows of one block, on the last axis as `lanes` orders them; or of many, with the block as a first axis."""

    subject: Array
    opens: Array  # a subject's first row
    width: Array
    kind: Array  # of the event at its end, unless that was chosen at a visit
    switch: Array
    arrivals: Array  # [exciter, row] events that join the decayed count as the row begins
    since: Array  # [resetting exposure, row], as the row ends; negative before the first dose
    at_risk: Array  # [type, row]
    steps: Array  # [time term, row]
    values: ValueRows | None = None
    doses: DoseRows | None = None
    amounts: AmountRows | None = None

    def block(self, index: int | slice | Array) -> Rows:
        return jax.tree.map(lambda column: column[index], self)

    @property
    def cut_subjects(self) -> bool:
        """Whether one of these blocks begins within a subject. Spare rows all open one."""
        return not np.asarray(self.opens)[:, 0].all()


class Edge(NamedTuple):
    """What a block must know of those beside it. Nothing, if its subjects are whole."""

    counts: Array | None = None  # the decayed counts that enter it, then their slopes if the decays are learned
    before: Array | None = None  # [state] given all earlier rows; with a frailty, [node, state]
    after: Array | None = None  # [state] in proportion to the likelihood of all later rows


class Packing(NamedTuple):
    rows: Rows
    starts: np.ndarray  # the first timeline row of each block in use, and then the number of rows
    position: np.ndarray  # of each timeline row, in the blocks laid end to end

    @property
    def blocks(self) -> int:
        return len(self.starts) - 1

    def gather(self, work: Callable[[int], Sequence[Array]]) -> list[np.ndarray]:
        """The arrays [row, ...] that `work` makes of each block, the last first, joined in the timeline's order."""
        capacity = self.rows.width.shape[1]
        joined: list[np.ndarray] = []
        for block, own in reversed(list(enumerate(map(slice, self.starts, self.starts[1:], strict=False)))):
            columns = [np.asarray(column) for column in work(block)]
            joined = joined or [np.empty((len(self.position), *one.shape[1:]), one.dtype) for one in columns]
            for whole, column in zip(joined, columns, strict=True):
                whole[own] = column[self.position[own] - block * capacity]
        return joined


def block_size(structure: Structure, longest: int, rows: int, wanted: int = BLOCK_ROWS) -> int:
    """One of few sizes. It is less than the `longest` subject where cutting that costs less than leaving the cache."""
    if longest <= wanted or (longest > 2 * wanted and structure.switching != "subject"):
        return bucket(min(rows, wanted), least=256)
    grain = bucket(longest) // 4
    return -(-longest // grain) * grain


def block_starts(first: np.ndarray, capacity: int) -> np.ndarray:
    """Each block's first row, and the number of rows; from the same for subjects. They stay whole if all can."""
    if np.diff(first).max() > capacity:
        return np.append(np.arange(0, first[-1], capacity), first[-1])
    starts = [0]
    while starts[-1] < first[-1]:
        starts.append(first[np.searchsorted(first, starts[-1] + capacity, side="right") - 1])
    return np.array(starts)


def _value_rows(
    timeline: Timeline, structure: Structure, data: EventData, scales: Scales, amounts: AmountScales, chosen: np.ndarray
) -> ValueRows:
    subject, time, is_visit, rows = timeline.subject, timeline.time, timeline.is_visit, np.arange(len(timeline.time))
    renews = timeline.renews | is_visit | follows_event(timeline.kind, timeline.width, is_visit)
    renews[timeline.first[:-1]] = True
    began = np.where(timeline.width > 0, np.roll(time, 1), time)
    moment = began[np.maximum.accumulate(np.where(renews, rows, 0))]
    so_far = np.cumsum(is_visit, dtype=np.int32)
    visit = so_far - so_far[timeline.first[subject]]
    lag = np.where(visit > 0, moment - time[np.maximum.accumulate(np.where(is_visit, rows, 0))], 0)
    responses = response_features(data, structure, amounts, scales.response_decay, subject, time, moment)
    return ValueRows(is_visit, visit, lag, responses, chosen)


def pack(
    timeline: Timeline,
    structure: Structure,
    data: EventData,
    scales: Scales,
    amounts: AmountScales,
    capacity: int | None = None,
) -> Packing:
    capacity = capacity or block_size(structure, np.diff(timeline.first).max(), len(timeline.time))
    starts, stored = block_starts(timeline.first, capacity), stored_at(capacity)
    sizes = np.diff(starts)
    position = np.concatenate([block * capacity + stored[:size] for block, size in enumerate(sizes)])
    blocks = len(sizes)
    # Spare blocks cost memory but no time.
    room = bucket(blocks, least=16 if capacity == BLOCK_ROWS else 1) if blocks <= 256 else -(-blocks // 256) * 256

    def laid_out(values: Array, fill: int = 0) -> np.ndarray:
        out = np.full((room * capacity, *values.shape[1:]), fill, values.dtype)
        out[position] = values
        return np.ascontiguousarray(np.moveaxis(out.reshape(room, capacity, *values.shape[1:]), 1, -1))

    since, at_risk = exposure_and_risk(timeline, structure)
    since[np.isinf(since)] = -1.0
    by_choice, chosen = choices_made(timeline, structure)
    rows = Rows(
        subject=laid_out(timeline.subject),
        opens=laid_out(np.diff(timeline.subject, prepend=-1) != 0, True),
        width=laid_out(timeline.width),
        kind=laid_out(np.where(by_choice, NO_EVENT, timeline.kind), NO_EVENT),
        switch=laid_out(timeline.switch),
        arrivals=laid_out(arrivals(timeline, structure)),
        since=laid_out(since),
        at_risk=laid_out(at_risk),
        steps=laid_out(timeline.steps),
    )
    if data.variables:
        value_rows = _value_rows(timeline, structure, data, scales, amounts, chosen)
        rows = rows._replace(values=ValueRows(*map(laid_out, value_rows)))
    if structure.accumulating:
        rows = rows._replace(doses=DoseRows(*map(laid_out, dose_rows(timeline, data, structure, amounts))))
    if structure.titrated:
        amount_columns = amount_rows(timeline, data, structure, amounts, by_choice)
        rows = rows._replace(amounts=AmountRows(*map(laid_out, amount_columns)))
    return Packing(rows, starts, position)
