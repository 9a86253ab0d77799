"""Checked event records, held as sorted arrays."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.censoring import Censoring
from ppl_cf.data.names import change_of
from ppl_cf.data.rows import Rows
from ppl_cf.errors import InputError, require_known


class Gaps(NamedTuple):
    """Spells (start, stop] in which a type was not recorded. Sorted, and disjoint within a subject and type."""

    subject: np.ndarray
    kind: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def none(cls) -> Gaps:
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0))


class Measurements(NamedTuple):
    """Sorted by (subject, time, variable), with one value for each. NaN marks one that a replay is to draw."""

    subject: np.ndarray
    time: np.ndarray
    variable: np.ndarray
    value: np.ndarray

    @classmethod
    def none(cls) -> Measurements:
        return cls(np.zeros(0, int), np.zeros(0), np.zeros(0, int), np.zeros(0))

    def where(self, keep: np.ndarray) -> Measurements:
        return Measurements(*(column[keep] for column in self))

    def joined(self, other: Measurements) -> Measurements:
        return Measurements(*map(np.concatenate, zip(self, other, strict=True))).sorted()

    def sorted(self) -> Measurements:
        return self.where(np.lexsort((self.variable, self.time, self.subject)))

    def latest(self, subject: np.ndarray, time: np.ndarray, field: str, none: float) -> np.ndarray:
        """A field of the last measurement by each of these times; `none` before a subject's first."""
        row = np.searchsorted(self.subject + 1j * self.time, subject + 1j * time, side="right")
        return np.where(np.append(-1, self.subject)[row] == subject, np.append(none, getattr(self, field))[row], none)

    def table(self, ids: np.ndarray, variables: tuple[str, ...]) -> pd.DataFrame:
        """Columns subject, time, name, value."""
        names = pd.array(variables, dtype="str").take(self.variable)
        return pd.DataFrame({"subject": ids[self.subject], "time": self.time, "name": names, "value": self.value})


@dataclass(frozen=True, eq=False, repr=False)
class EventData:
    """Who had which event when. Made by `read_events`.

    Events are sorted by (subject, time, kind); `subject` indexes `ids` and `kind` indexes `types`. A subject is
    watched over (start, end]. Events at or before the start are history, and none lies after the end. A terminal
    event is at its subject's end. The starts and stops of an infusion or an episode alternate, at distinct times, a
    start first; a change of rate lies between them. No measurement lies after its subject's end.
    """

    outcomes: tuple[str, ...]
    terminal: tuple[str, ...]
    treatments: tuple[str, ...]
    ids: np.ndarray
    start: np.ndarray
    end: np.ndarray
    subject: np.ndarray
    time: np.ndarray
    kind: np.ndarray
    group: np.ndarray  # [subject] integer; the subjects of one group stay together in every split
    covariates: np.ndarray  # [subject, covariate], finite, on the user's scale
    covariate_names: tuple[str, ...] = ()
    infusions: dict[str, str] = field(default_factory=dict)  # a treatment -> the name of its stop event
    gaps: Gaps = field(default_factory=Gaps.none)
    horizon: float | None = None  # length of follow-up from each start; set whenever there are terminal types
    unit: str | None = None  # the unit of time, where it is known
    origin: np.ndarray | None = None  # [subject] the datetime64 (UTC if zoned) of time 0, where times were dates
    notes: tuple[str, ...] = ()  # what was left out or adjusted while reading
    planned_end: np.ndarray | None = None  # [subject] see `follow_until`; None leaves them all to be drawn
    timezone: str | None = None  # of the local clock, where `origin` is in UTC
    variables: tuple[str, ...] = ()  # what `measurements.variable` indexes
    measurements: Measurements = field(default_factory=Measurements.none)
    amount: np.ndarray | None = None  # [event] of a dose, or an infusion's new rate; NaN where there is none
    with_amounts: tuple[str, ...] = ()  # the treatments that have them
    episodes: dict[str, str] = field(default_factory=dict)  # an outcome -> its stop, which is an outcome too

    @property
    def types(self) -> tuple[str, ...]:
        return self.outcomes + self.terminal + self.doses

    @property
    def doses(self) -> tuple[str, ...]:
        """The types that clinicians decide on: treatments, and the stops and changes of infusions."""
        return (*self.treatments, *self.infusions.values(), *self.changes.values())

    @property
    def changes(self) -> dict[str, str]:
        """Each infusion that has rates, and the event by which its rate changes."""
        return {name: change_of(name) for name in self.infusions if name in self.with_amounts}

    @property
    def spells(self) -> dict[str, str]:
        """All that runs until a stop, with that stop."""
        return self.episodes | self.infusions

    @property
    def rows(self) -> Rows:
        return Rows(self.subject, self.time, self.kind, self.amount)

    def with_rows(self, rows: Rows) -> EventData:
        """The same subjects with other events."""
        amount = rows.amounts if self.with_amounts else None
        return replace(self, subject=rows.subject, time=rows.time, kind=rows.kind, amount=amount)

    @property
    def n_subjects(self) -> int:
        return len(self.ids)

    @property
    def scored(self) -> np.ndarray:
        """Which events lie inside their subject's window."""
        return self.time > self.start[self.subject]

    def is_any(self, names: tuple[str, ...] | list[str]) -> np.ndarray:
        """A mask over `types`."""
        return np.array([name in names for name in self.types])

    @property
    def censoring(self) -> Censoring:
        ended = np.zeros(self.n_subjects, bool)
        ended[self.subject[self.is_any(self.terminal)[self.kind]]] = True
        return Censoring(self.end - self.start, ended, self.horizon or np.inf)

    @property
    def follow_until(self) -> np.ndarray:
        """Where a replay stops: where the record would have ended without a terminal event.

        Whoever is saved from one must be censored as everyone else is, or late risk sets would fill with the frail.
        """
        if not self.terminal:
            return self.end
        if self.planned_end is not None:
            return self.planned_end
        censoring = self.censoring
        return np.where(censoring.ended, np.maximum(self.start + censoring.drawn_ends(), self.end), self.end)

    def blank(self, count: int, end: float) -> EventData:
        """The same types and settings for `count` subjects with no events, watched over (0, end]."""
        none, everyone = np.zeros(0, int), np.arange(count)
        return replace(
            self,
            ids=everyone,
            group=everyone,
            start=np.zeros(count),
            end=np.full(count, float(end)),
            covariates=np.zeros((count, len(self.covariate_names))),
            subject=none,
            time=np.zeros(0),
            kind=none,
            amount=np.zeros(0) if self.with_amounts else None,
            gaps=Gaps.none(),
            measurements=Measurements.none(),
            horizon=float(end) if self.terminal else None,
            origin=None,
            planned_end=None,
            notes=(),
        )

    def counts(self) -> np.ndarray:
        """Events inside the window, [subject, type]."""
        cells = (self.subject * len(self.types) + self.kind)[self.scored]
        return np.bincount(cells, minlength=self.n_subjects * len(self.types)).reshape(self.n_subjects, -1)

    def take(self, positions: np.ndarray) -> EventData:
        """The records of the subjects at these positions, in this order."""
        rows, subject = rows_of(self.subject, positions)
        gap_rows, gap_subject = rows_of(self.gaps.subject, positions)
        measured_rows, measured_subject = rows_of(self.measurements.subject, positions)
        return replace(
            self,
            ids=self.ids[positions],
            start=self.start[positions],
            end=self.end[positions],
            group=self.group[positions],
            covariates=self.covariates[positions],
            origin=None if self.origin is None else self.origin[positions],
            planned_end=self.follow_until[positions] if self.terminal else None,
            subject=subject,
            time=self.time[rows],
            kind=self.kind[rows],
            amount=None if self.amount is None else self.amount[rows],
            gaps=Gaps(gap_subject, *(column[gap_rows] for column in self.gaps[1:])),
            measurements=self.measurements.where(measured_rows)._replace(subject=measured_subject),
        )

    def positions(self, subjects: Any) -> np.ndarray:
        """Where one id, or each of several, stands in `ids`."""
        wanted = np.atleast_1d(np.asarray(subjects, dtype=object)).tolist()
        known = {str(one): position for position, one in enumerate(self.ids.tolist())}
        for one in wanted:
            require_known(str(one), known, "subject")
        if not wanted:
            raise InputError("The list of subjects is empty.")
        return np.unique([known[str(one)] for one in wanted])

    def sample(self, count: int, seed: int, *, repeat: bool = False) -> EventData:
        """At most `count` of the subjects; or exactly that many, with repeats, numbered afresh."""
        if not repeat and count >= self.n_subjects:
            return self
        rest = np.random.default_rng([seed, 3]).permutation(self.n_subjects)[: count % self.n_subjects]
        rounds = np.tile(np.arange(self.n_subjects), count // self.n_subjects)
        taken = self.take(np.concatenate([rounds, np.sort(rest)]))
        return replace(taken, ids=np.arange(count), group=np.arange(count)) if repeat else taken

    @property
    def events(self) -> pd.DataFrame:
        """Columns subject, time, event; and amount, if some treatment has one."""
        names = np.array(self.types, dtype=object)
        table = pd.DataFrame({"subject": self.ids[self.subject], "time": self.time, "event": names[self.kind]})
        return table if self.amount is None else table.assign(amount=self.amount)

    @property
    def values(self) -> pd.DataFrame:
        """The measurements, with the columns subject, time, name, value."""
        return self.measurements.table(self.ids, self.variables)

    def require_variables(self) -> None:
        if not self.variables:
            raise InputError("These records have no measured values. Read them with read_events(measurements=...).")

    def value_summary(self) -> pd.DataFrame:
        """For each variable: its measurements, the subjects who had one, and its least, median and greatest value."""
        by_name = self.values.groupby("name")
        table = by_name["value"].agg(measurements="size", least="min", median="median", greatest="max")
        table.insert(1, "subjects", by_name["subject"].nunique())
        return table.reindex(pd.Index(self.variables, name="name"))

    @property
    def subjects(self) -> pd.DataFrame:
        """Columns subject, start, end, and the covariates."""
        covariates = dict(zip(self.covariate_names, self.covariates.T, strict=True))
        return pd.DataFrame({"subject": self.ids, "start": self.start, "end": self.end, **covariates})

    def summary(self) -> pd.DataFrame:
        """For each type: its role, its events inside the windows, and the subjects who had one."""
        counts = self.counts()
        of_episodes = dict.fromkeys(self.episodes, "episode") | dict.fromkeys(self.episodes.values(), "episode stop")
        roles = [of_episodes.get(name, "outcome") for name in self.outcomes] + ["terminal"] * len(self.terminal)
        roles += ["infusion" if name in self.infusions else "treatment" for name in self.treatments]
        roles += ["infusion stop"] * len(self.infusions) + ["change of rate"] * len(self.changes)
        return pd.DataFrame(
            {
                "role": roles,
                "events": counts.sum(0),
                "subjects": (counts > 0).sum(0),
                "history": np.bincount(self.kind[~self.scored], minlength=len(self.types)),
            },
            index=pd.Index(self.types, name="event"),
        )

    def __repr__(self) -> str:
        watched = f"{(self.end - self.start).sum():,.6g} {self.unit or 'time units'}"
        head = f"{self.n_subjects:,} subjects, {self.scored.sum():,} events in {watched}"
        tables = [self.summary(), self.value_summary()] if self.variables else [self.summary()]
        return "\n".join([head, *(table.to_string() for table in tables), *self.notes])


def rows_of(owner: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose sorted `owner` is each of `positions` in turn, and which of the positions each row answers."""
    first = np.searchsorted(owner, positions)
    sizes = np.searchsorted(owner, positions, side="right") - first
    answers = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes - first)[answers], answers
