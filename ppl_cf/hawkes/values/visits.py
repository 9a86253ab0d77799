"""Visits: the instants at which a subject has any value measured. The model takes their times as given."""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_cf.data.records import EventData, Measurements, rows_of
from ppl_cf.data.spells import run_starts
from ppl_cf.hawkes.values.scales import Scales
from ppl_cf.limits import require_within

DONORS = 32
LONG = 0.8  # of the longest record; a shorter one's visits would have to be repeated sooner
AT_VISITS = 0.2  # the share of a treatment's doses


class Visits(NamedTuple):
    """Sorted by subject and time."""

    subject: np.ndarray
    time: np.ndarray
    measured: np.ndarray  # [visit, variable]
    value: np.ndarray  # as recorded; NaN where not measured, or still to be drawn
    standard: np.ndarray  # the same, on the model's scale
    shown: np.ndarray  # [visit] whether a forecast asks for every variable, measured or not
    first: np.ndarray  # [subject + 1]

    @classmethod
    def of(cls, data: EventData, scales: Scales, shown: tuple[np.ndarray, np.ndarray] | None = None) -> Visits:
        """`shown` holds the subjects and times of a forecast."""
        subject, time, variable, value = data.measurements
        asked = np.zeros(0) if shown is None else shown[0] + 1j * shown[1]
        instants, visit = np.unique(np.append(subject + 1j * time, asked), return_inverse=True)
        cells, shape = (visit[: len(time)], variable), (len(instants), len(data.variables))
        measured, values, standard = np.zeros(shape, bool), np.full(shape, np.nan), np.full(shape, np.nan)
        measured[cells], values[cells], standard[cells] = True, value, scales.standard(value, variable)
        owner, is_shown = instants.real.astype(int), np.isin(np.arange(len(instants)), visit[len(time) :])
        first = np.searchsorted(owner, np.arange(data.n_subjects + 1))
        return cls(owner, instants.imag.copy(), measured, values, standard, is_shown, first)


class Donors(NamedTuple):
    """The visits of the subjects who were followed longest. A record that is carried past its end borrows one's."""

    donor: np.ndarray
    since_start: np.ndarray  # in [0, length), and repeated after that
    variable: np.ndarray
    length: np.ndarray  # [donor]

    @classmethod
    def of(cls, data: EventData) -> Donors:
        measured = data.measurements
        charted, lengths = (
            np.unique(measured.subject[measured.time > data.start[measured.subject]]),
            data.end - data.start,
        )
        chosen = charted[np.argsort(-lengths[charted], kind="stable")[:DONORS]]
        chosen = chosen[lengths[chosen] >= LONG * lengths[chosen].max(initial=0)]
        rows, donor = rows_of(measured.subject, chosen)
        since = measured.time[rows] - data.start[chosen][donor]
        columns = np.column_stack([donor, since % lengths[chosen][donor], measured.variable[rows]])[since >= 0]
        donor, since, variable = np.unique(columns, axis=0).T
        return cls(donor.astype(int), since, variable.astype(int), lengths[chosen])

    def carry_on(self, data: EventData, until: np.ndarray) -> EventData:
        """The records, with measurements planned from each one's end `until` then. The id picks the donor."""
        short = np.flatnonzero(until > data.end)
        if not len(short) or not len(self.length):
            return data
        donor = np.array([zlib.crc32(str(one).encode()) for one in data.ids[short].tolist()]) % len(self.length)
        rounds = ((until - data.start)[short] // self.length[donor]).astype(int) + 1
        require_within("events", rounds @ np.bincount(self.donor)[donor], "Ask for fewer or shorter records.")
        subject, donor = np.repeat(short, rounds), np.repeat(donor, rounds)
        begins = data.start[subject] + (np.arange(len(donor)) - np.searchsorted(subject, subject)) * self.length[donor]
        rows, turn = rows_of(self.donor, donor)
        time = begins[turn] + self.since_start[rows]
        planned = Measurements(subject[turn], time, self.variable[rows], np.full(len(rows), np.nan))
        planned = planned.where((time > data.end[planned.subject]) & (time <= until[planned.subject]))
        return replace(data, measurements=data.measurements.joined(planned))


def to_be_drawn(data: EventData) -> EventData:
    """The records, with only the times of their measurements after the start."""
    measured = data.measurements
    value = np.where(measured.time > data.start[measured.subject], np.nan, measured.value)
    return replace(data, measurements=measured._replace(value=value))


def is_at_visit(data: EventData) -> np.ndarray:
    """[event] whether it shares its instant with a measurement."""
    subject, time = data.measurements[:2]
    new = run_starts(subject, time)
    return np.isin(data.subject + 1j * data.time, subject[new] + 1j * time[new])


def find_given_at_visits(data: EventData) -> tuple[str, ...]:
    """The treatments, and stops, of which a good share come at the very instant of a measurement."""
    types, scored = len(data.types), data.scored
    events = np.bincount(data.kind[scored], minlength=types)
    at_visit = np.bincount(data.kind[scored & is_at_visit(data)], minlength=types)
    is_dose = ~data.is_any(data.outcomes + data.terminal)
    return tuple(np.array(data.types)[is_dose & (at_visit > AT_VISITS * events)].tolist())
