"""Read irregular measurements, and the doses given between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppl_cf.data.cells import read_labels
from ppl_cf.data.clock import Clock, Moment, instants, is_dated, read_times
from ppl_cf.data.files import fold
from ppl_cf.data.measurements import Readings, average_repeats, read_values
from ppl_cf.data.records import rows_of
from ppl_cf.data.spells import Rows, run_starts
from ppl_cf.data.subjects import Roster
from ppl_cf.data.tables import Reader, Source, Table, listing
from ppl_cf.errors import InputError, require_known
from ppl_cf.limits import require_within


@dataclass(frozen=True, eq=False, repr=False)
class TraceData:
    """Who measured what when. Made by `read_traces`.

    Measurements are sorted by (subject, time), at distinct times, and every subject has at least one. Doses are sorted
    by (subject, time, kind). `subject` and `dose_subject` index `ids`, and `dose_kind` indexes `treatments`.
    """

    ids: np.ndarray
    group: np.ndarray  # [subject] integer; the subjects of one group stay together in every split
    subject: np.ndarray
    time: np.ndarray
    value: np.ndarray  # finite, on the transformed scale
    dose_subject: np.ndarray
    dose_time: np.ndarray
    dose_kind: np.ndarray
    treatments: tuple[str, ...] = ()
    transform: str | None = None
    unit: str | None = None  # the unit of time, where it is known
    origin: np.ndarray | None = None  # [subject] the datetime64 (UTC if zoned) of time 0, where times were dates
    notes: tuple[str, ...] = ()  # what was left out or adjusted while reading

    @property
    def n_subjects(self) -> int:
        return len(self.ids)

    def to_original(self, value: np.ndarray) -> np.ndarray:
        """Values on the transformed scale, put back on the user's."""
        return np.exp(value) if self.transform == "log" else value

    def take(self, positions: np.ndarray) -> TraceData:
        """The traces of the subjects at these positions, in this order."""
        rows, subject = rows_of(self.subject, positions)
        dose_rows, dose_subject = rows_of(self.dose_subject, positions)
        return replace(
            self,
            ids=self.ids[positions],
            group=self.group[positions],
            origin=None if self.origin is None else self.origin[positions],
            subject=subject,
            time=self.time[rows],
            value=self.value[rows],
            dose_subject=dose_subject,
            dose_time=self.dose_time[dose_rows],
            dose_kind=self.dose_kind[dose_rows],
        )

    @property
    def measurements(self) -> pd.DataFrame:
        """Columns subject, time, value, on the original scale."""
        value = self.to_original(self.value)
        return pd.DataFrame({"subject": self.ids[self.subject], "time": self.time, "value": value})

    @property
    def doses(self) -> pd.DataFrame:
        """Columns subject, time, event."""
        names = np.array(self.treatments, dtype=object)[self.dose_kind]
        return pd.DataFrame({"subject": self.ids[self.dose_subject], "time": self.dose_time, "event": names})

    def __repr__(self) -> str:
        scale = f" on the {self.transform} scale" if self.transform else ""
        lines = [f"{self.n_subjects:,} subjects, {len(self.time):,} measurements{scale}"]
        for kind, name in enumerate(self.treatments):
            dosed = self.dose_subject[self.dose_kind == kind]
            lines.append(f"{name}: {len(dosed):,} doses to {len(np.unique(dosed)):,} subjects")
        return "\n".join([*lines, *self.notes])


def read_traces(
    measurements: Source,
    treatments: Source | None = None,
    *,
    transform: str | None = None,
    subjects: Source | None = None,
    start: Moment | None = None,
    group: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> TraceData:
    """Read and check measurements. Whatever is left out or averaged is counted in a `DataWarning` and in `notes`.

    Args:
        measurements: A DataFrame or file with the columns subject, time and value.
        treatments: A DataFrame or file with the columns subject, time and event. Every event in it is a treatment.
        transform: "log" models the logarithm of the values, which must then be positive.
        subjects: A table with the column subject, and optionally start and the column that `group` names.
        start: One start for all. Date-times count from the start or, with none, from each subject's first measurement.
            Numeric times are kept as they are.
        group, columns, unit, timezone, dayfirst, date_format, decimal, encoding: As in `read_events`.
    """
    if transform is not None:
        require_known(transform, ["log"], "transform")
    reader = Reader(columns or {}, encoding, decimal, dayfirst, date_format, timezone)
    reader.require_keys(["subject", "time", "value", "event", "start"])
    table = reader.open(measurements, "measurements", ["subject", "time", "value"])
    given = None if treatments is None else reader.open(treatments, "treatments", ["subject", "time", "event"])
    listed = None if subjects is None else reader.open(subjects, "subjects", ["subject", "start"])
    reader.require_mapped_columns()
    roster = Roster.seen_in(table) if listed is None else Roster.listed_in(listed)

    table, value = read_values(table)
    if not len(value):
        raise InputError(f"{table.source} has no measurement with a value.")
    if transform == "log":
        mend = "transform='log' needs positive values. For one under a detection limit, give half the limit, say."
        table.refuse(value <= 0, table.column("value"), mend)
        value = np.log(value)
    subject = roster.locate(table)
    times = read_times(table, table.column("time"))
    clock = _choose_clock(roster, roster.edge("start", start), times, subject, unit)
    readings = average_repeats(Readings(subject, clock.read(times, subject, table.source), value), reader)

    measured = np.unique(subject)
    unmeasured = np.setdiff1d(np.arange(len(roster)), measured)
    reader.warn(len(unmeasured), f"Left out {{}} subjects with no measured value: {listing(roster.index[unmeasured])}.")
    names, doses = _read_doses(given, roster, measured, clock)
    everyone = TraceData(
        roster.ids, roster.groups(group), *readings, *doses, names, transform, clock.unit, clock.origin, reader.finish()
    )
    return everyone.take(measured) if len(unmeasured) else everyone


def _choose_clock(
    roster: Roster, starts: pd.Series | None, times: pd.Series, subject: np.ndarray, unit: str | None
) -> Clock:
    if starts is not None and is_dated(starts):
        return Clock.starting_at(starts, unit)
    if starts is not None or not is_dated(times):
        return Clock(unit)
    roster.table.reader.note(1, "Times count from each subject's first measurement.")
    first = pd.Series(instants(times)).groupby(subject).min().reindex(range(len(roster)))
    return replace(Clock.starting_at(times, unit), origin=first.to_numpy())


def _read_doses(
    table: Table | None, roster: Roster, measured: np.ndarray, clock: Clock
) -> tuple[tuple[str, ...], Rows]:
    if table is None or not len(table):
        return (), Rows(np.zeros(0, int), np.zeros(0), np.zeros(0, int))
    labels = read_labels(table, table.column("event"))
    require_within("event types", len(labels.values), "Keep only the treatments that the study needs.")
    spellings = pd.Series(labels.values.astype("str"))
    # Of several spellings of one name, the commonest is kept.
    ranked = spellings.to_frame("name").assign(rarity=-np.bincount(labels.codes)).sort_values(["rarity", "name"])
    commonest = ranked["name"].groupby(spellings.map(fold)).first()
    kind = commonest.index.get_indexer(spellings.map(fold))[labels.codes]

    subject = roster.match(table)
    known = np.isin(subject, measured)
    strangers = listing(table.column("subject")[~known].unique())
    if not known.any():
        raise InputError(
            f"{table.source}: none of its subjects ({strangers}) has a measurement; those who do are "
            f"{listing(roster.index[measured])}. Use the same ids in both tables."
        )
    table.reader.warn((~known).sum(), f"Left out {{}} doses to subjects with no measured value: {strangers}.")
    doses = Rows(subject[known], clock.column(table.rows(known), "time", subject[known]), kind[known]).sorted()
    table.reader.note((~run_starts(*doses)).sum(), "{} doses repeat another exactly, and were kept.")
    return tuple(commonest), doses
