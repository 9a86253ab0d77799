"""Traces as rows, one for each instant at which something is measured, given or asked, packed into equal blocks.

Subjects lie end to end in lanes that are filtered side by side, so no trace is padded to the length of another.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.interpolate import BSpline

from ppl_cf.arrays import Array
from ppl_cf.compute import bucket
from ppl_cf.data.rows import Rows as Doses
from ppl_cf.data.traces import TraceData
from ppl_cf.gp.actions import action_rows
from ppl_cf.gp.settings import GPSettings
from ppl_cf.gp.structure import Scales, Structure, first_and_last
from ppl_cf.gp.timing import box_is_on, keys

LANES, LEAST_STEPS = 16, 128


class Rows(NamedTuple):
    """One block, with axes [step, ..., lane]; or many, with the block as a first axis. Padding is all zeros."""

    time: Array
    gap: Array  # since the subject's row before
    continues: Array  # not the subject's first row
    begun: Array  # later than the subject's first measurement
    scored: Array  # measured, and not merely conditioned on
    value: Array
    level: Array  # the first value, where traces are centred on it
    anchor: Array  # the step of the first measurement
    seat: Array  # the subject's number within the block
    basis: Array  # [spline]
    terms: Array  # [term] powers of time
    doses: Array  # [treatment] counts, which act on later rows only
    boxes: Array  # [box] whether each is on
    actions: Any  # ActionRows, or None

    def block(self, index: int | Array) -> Rows:
        return jax.tree.map(lambda column: column[index], self)


class Packing(NamedTuple):
    rows: Rows
    blocks: int  # how many are in use
    seats: int  # in each block
    place: np.ndarray  # [subject] block * seats + seat
    measured: tuple[np.ndarray, ...]  # the block, step and lane of each measurement
    asked: tuple[np.ndarray, ...]  # and of each query


def doses_of(data: TraceData) -> Doses:
    return Doses(data.dose_subject, data.dose_time, data.dose_kind)


def model_clock(structure: Structure, data: TraceData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
    return time if structure.splines else time - data.time[first_and_last(data)[0]][subject]


def spline_basis(settings: GPSettings, scales: Scales, time: np.ndarray) -> np.ndarray:
    """[row, spline]. Outside the span, the mean stays where it was at the edge."""
    if settings.splines is None:
        return np.zeros((len(time), 0))
    count, degree = settings.splines.count, settings.splines.degree
    share = np.clip((time - scales.start) / (scales.end - scales.start), 0, 1)
    knots = np.arange(-degree, count + 1.0)
    if settings.splines.knots is not None:
        inner = (np.array(settings.splines.knots) - scales.start) / (scales.end - scales.start) * (count - degree)
        knots = np.pad([0, *inner, count - degree], degree, mode="reflect", reflect_type="odd")
    return BSpline.design_matrix(share * (count - degree), knots, degree).toarray()


def boxes_on(doses: Doses, kinds: np.ndarray, durations: np.ndarray, where: np.ndarray) -> np.ndarray:
    """[row, box] at the rows whose `keys` are `where`."""
    on = np.zeros((len(where), len(kinds)), bool)
    for column, (kind, duration) in enumerate(zip(kinds, durations, strict=True)):
        given = np.append(-1, keys(doses.subject, doses.time)[doses.kind == kind])
        last = given[np.searchsorted(given, where) - 1]
        on[:, column] = (last.real == where.real) & box_is_on(where.imag - last.imag, duration)
    return on


def pack(
    settings: GPSettings,
    structure: Structure,
    scales: Scales,
    durations: np.ndarray,
    data: TraceData,
    course: Doses | None = None,
    queries: np.ndarray | None = None,
    now: np.ndarray | None = None,
) -> Packing:
    """`course` (sorted) moves the values in place of the data's doses, which alone are evidence about the class."""
    course = doses_of(data) if course is None else course
    parts = [keys(data.subject, data.time), keys(course.subject, course.time)]
    instants, row = np.unique(np.concatenate(parts if queries is None else [*parts, queries]), return_inverse=True)
    measured, dosed, asked = np.split(row, np.cumsum([len(part) for part in parts]))
    subject, time = instants.real.astype(int), instants.imag
    first = measured[first_and_last(data)[0]][subject]

    def spread(column: np.ndarray | bool, rows: np.ndarray) -> np.ndarray:
        out = np.zeros((len(time), *np.shape(column)[1:]), np.asarray(column).dtype)
        out[rows] = column
        return out

    doses = np.zeros((len(time), len(data.treatments)))
    np.add.at(doses, (dosed, course.kind), 1)
    continues, begun = np.diff(subject, prepend=-1) == 0, np.arange(len(time)) > first
    value, is_measured = spread(data.value, measured), spread(True, measured)
    elapsed = (model_clock(structure, data, subject, time) - scales.start) / scales.length
    actions = settings.actions and action_rows(data, settings.actions.window, scales.level, now)
    (block, step, lane), shape = _lay_out(subject, data.n_subjects)
    home = block[~continues]
    seat = np.arange(data.n_subjects) - np.searchsorted(home, home)
    flat = Rows(
        time=time,
        gap=np.diff(time, prepend=0) * continues,
        continues=continues,
        begun=begun,
        scored=is_measured if structure.splines else is_measured & begun,
        value=value,
        level=value[first],
        anchor=step[first],
        seat=seat[subject],
        basis=spline_basis(settings, scales, time),
        terms=elapsed[:, None] ** np.array(structure.powers),
        doses=doses,
        boxes=boxes_on(course, structure.treatments("box"), durations, instants),
        actions=jax.tree.map(lambda column: spread(column, measured), actions),
    )

    def packed(column: np.ndarray) -> np.ndarray:
        out = np.zeros((*shape[:2], *column.shape[1:], shape[2]), column.dtype)
        out[block, step, ..., lane] = column
        return out

    seats = bucket(seat.max() + 1, least=256)
    measured_at, asked_at = ((block[rows], step[rows], lane[rows]) for rows in (measured, asked))
    return Packing(jax.tree.map(packed, flat), int(block[-1]) + 1, seats, home * seats + seat, measured_at, asked_at)


def _lay_out(subject: np.ndarray, subjects: int) -> tuple[tuple[np.ndarray, ...], tuple[int, int, int]]:
    """Each row's block, step and lane, and the number of each that there is room for."""
    edges = np.searchsorted(subject, np.arange(subjects + 1))
    steps = bucket(np.diff(edges).max(), least=LEAST_STEPS)
    firsts = [0]
    while firsts[-1] < len(subject):
        firsts.append(edges[np.searchsorted(edges, firsts[-1] + steps, side="right") - 1])
    used = len(firsts) - 1
    lanes = LANES if steps == LEAST_STEPS else min(LANES, bucket(used))
    strand = np.repeat(np.arange(used), np.diff(firsts))
    block, lane = np.divmod(strand, lanes)
    # Spare blocks cost memory but no time.
    room = bucket(block[-1] + 1, least=4 if steps == LEAST_STEPS else 1)
    return (block, np.arange(len(subject)) - np.array(firsts)[strand], lane), (room, steps, lanes)
