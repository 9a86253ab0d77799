"""Visits laid out for the filter."""

from collections.abc import Sequence

import numpy as np

from ppl_cf.compute import bucket, padded
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.blocks import block_starts
from ppl_cf.hawkes.response_features import response_features
from ppl_cf.hawkes.structure import Structure, VisitLanes
from ppl_cf.hawkes.timeline import SNAP, Steps, steps_at
from ppl_cf.hawkes.values.scales import Scales
from ppl_cf.hawkes.values.visits import Visits

MOST_LANES = 512  # more would leave the cache


def lay_out(
    visits: Visits,
    data: EventData,
    structure: Structure,
    scales: Scales,
    amounts: AmountScales,
    timed: Sequence[Steps],
    step: float,
    subjects: int,
) -> VisitLanes:
    """With room for so many `subjects`."""
    subject, time, count = visits.subject, visits.time, len(visits.time)
    steps = _roomy(max(np.diff(visits.first).max(), count / MOST_LANES, 1))
    starts = block_starts(visits.first, steps)
    lanes, lane = _roomy(len(starts)), np.searchsorted(starts, np.arange(count), side="right") - 1
    slot = (np.arange(count) - starts[lane]) * lanes + lane

    def in_slots(column: np.ndarray, fill: int = 0) -> np.ndarray:
        out = np.full((steps * lanes, *column.shape[1:]), fill, column.dtype)
        out[slot] = column
        return np.ascontiguousarray(out.T)

    begins, seen = np.diff(subject, prepend=-1) != 0, ~np.isnan(visits.standard)
    gap = np.maximum(time - np.where(begins, data.start[subject], np.roll(time, 1)), 0)
    value = np.where(seen, visits.standard, 0)
    return VisitLanes(
        gap=in_slots(gap).reshape(steps, lanes),
        begins=in_slots(begins, True).reshape(steps, lanes),
        subject=in_slots(subject.astype(np.int32)),
        inside=in_slots(time > data.start[subject]),
        seen=in_slots(seen),
        value=in_slots(value),
        log_jacobian=in_slots((np.log(scales.slope(value, np.arange(structure.variables))) * seen).sum(1)),
        steps=in_slots(steps_at(timed, data, subject, time - SNAP * step)),
        responses=in_slots(response_features(data, structure, amounts, scales.response_decay, subject, time, time)),
        first=padded(np.append(slot, 0)[visits.first[:-1]].astype(np.int32), subjects),
    )


def _roomy(size: float) -> int:
    """One of few sizes, so that data of about one size compile once."""
    grain = max(bucket(int(size)) // 8, 1)
    return int(np.ceil(size / grain)) * grain
