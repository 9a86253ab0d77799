"""Read irregular measurements, and the doses given between them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppl_cf.data.clock import Clock, Moment, instants, is_dated, read_times
from ppl_cf.data.files import fold
from ppl_cf.data.follow_up import looks_like_unix_time
from ppl_cf.data.measurements import NOT_MEASURED, Readings, average_repeats, read_values, until_end
from ppl_cf.data.names import as_names
from ppl_cf.data.records import rows_of
from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import run_starts
from ppl_cf.data.subjects import SUBJECT_PARTS, Roster
from ppl_cf.data.tables import Reader, Source, Table, listing
from ppl_cf.data.trace_doses import DOSE_PARTS, MEASUREMENT_PARTS, DoseSources, doses_by_name, doses_in_table
from ppl_cf.errors import InputError, require_known

OTHER_CLOCK = 100  # doses that all lie this many spans of the measurements away from them are on another clock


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
    treatments: Source | Sequence[str] | None = None,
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

    Parameters
    ----------
    measurements
        A DataFrame or file with the columns subject, time and value.
    treatments
        A DataFrame or file with the columns subject, time and event. Every event in it is a treatment. Or a list of
        names, each an event among the measurements, a column of doses beside them, or a trial's arm.
    transform
        "log" models the logarithm of the values, which must then be positive.
    subjects
        A table with the column subject, and optionally start, end, an arm and the column that `group` names.
    start
        One start for all. Date-times count from the start or, with none, from each subject's first measurement. Numeric
        times are kept as they are.
    group, columns, unit, timezone, dayfirst, date_format, decimal, encoding
        As in `read_events`.

    Examples
    --------
    >>> simulated = cf.simulate_traces(100)
    >>> traces = cf.read_traces(simulated.measurements, simulated.treatments)
    """
    if transform is not None:
        require_known(str(transform), ["log"], "transform")
    reader = Reader({} if columns is None else columns, encoding, decimal, dayfirst, date_format, timezone)
    reader.require_keys([*MEASUREMENT_PARTS, "start", "end", "stop", "status", "amount", "treatment"])
    table = reader.open(measurements, "measurements", ["subject", "time", "value"])
    names: tuple[str, ...] = ()
    given = None
    if isinstance(treatments, list | tuple):
        names = as_names(treatments)
    elif treatments is not None:
        given = reader.open(treatments, "treatments", ["subject", "time", "event"])
    listed = None if subjects is None else reader.open(subjects, "subjects", SUBJECT_PARTS)
    reader.require_mapped_columns()
    roster = Roster.seen_in(table) if listed is None else Roster.listed_in(listed)
    sources = DoseSources() if given is None else doses_in_table(given)
    if names:
        sources, table = doses_by_name(table, names, roster)

    table, value = _read_transformed(table, transform)
    subject = roster.locate(table)
    times = read_times(table, table.column("time"))
    clock, starts, ends = _windows(roster, start, unit, times, subject)
    time, kept = until_end(subject, clock.read(times, subject, table.source), starts, ends, reader, "measurements")
    if not kept.any():
        raise InputError(f"{table.source}: every value comes after its subject's end. Put the two on one clock.")
    readings = average_repeats(Readings(subject[kept], time[kept], value[kept]), reader)

    measured = np.unique(readings.subject)
    unmeasured = np.setdiff1d(np.arange(len(roster)), measured)
    reader.warn(len(unmeasured), f"Left out {{}} subjects with no measured value: {listing(roster.index[unmeasured])}.")
    doses = sources.read(roster, measured, clock, starts)
    _check_clocks(readings, doses, table)
    time, kept = until_end(doses.subject, doses.time, starts, ends, reader, "doses")
    doses = doses._replace(time=time).where(kept).sorted()
    reader.note((~run_starts(*doses[:3])).sum(), "{} doses repeat another exactly, and were kept.")

    _note_unused(table, MEASUREMENT_PARTS, [*sources.columns, *NOT_MEASURED])
    _note_unused(roster.table, SUBJECT_PARTS, [*sources.columns, *as_names(group)])
    if given is not None:
        _note_unused(given, DOSE_PARTS, ["given"])
    groups = roster.groups(group)
    everyone = TraceData(
        roster.ids, groups, *readings, *doses[:3], sources.names, transform, clock.unit, clock.origin, reader.finish()
    )
    return everyone.take(measured) if len(unmeasured) else everyone


def _read_transformed(table: Table, transform: str | None) -> tuple[Table, np.ndarray]:
    table, value = read_values(table)
    if not len(value):
        raise InputError(f"{table.source} has no measurement with a value.")
    if transform == "log":
        mend = "transform='log' needs positive values. For one under a detection limit, give half the limit, say."
        table.refuse(value <= 0, table.column("value"), mend)
        value = np.log(value)
    return table, value


def _windows(
    roster: Roster, start: Moment | None, unit: str | None, times: pd.Series, subject: np.ndarray
) -> tuple[Clock, np.ndarray, np.ndarray]:
    """As for events, but date-times with no start count from each subject's first measurement."""
    reader = roster.table.reader
    if start is None and not roster.table.has("start") and is_dated(times):
        reader.note(1, "Times count from each subject's first measurement.")
        first = pd.Series(instants(times)).groupby(subject).min().reindex(range(len(roster)))
        clock = replace(Clock.starting_at(times, unit), origin=first.to_numpy())
        return clock, np.zeros(len(roster)), roster.ends_on(clock, None)
    clock, starts, ends = roster.windows(start, None, unit)
    reader.note(starts.any(), "Numeric times were kept as they are, and do not count from the start.")
    return clock, starts, ends


def _check_clocks(readings: Readings, doses: Rows, table: Table) -> None:
    """Refuse times that cannot be compared between subjects, or between values and doses."""
    earliest, latest = readings.time.min(), readings.time.max()
    if looks_like_unix_time(earliest, latest):
        raise InputError(
            f"{table.source}: the times begin at {earliest:,.10g}, like Unix times, but must count from each subject's "
            "start. Subtract it, or turn them into date-times with pandas.to_datetime(times, unit='s')."
        )
    if not len(doses.time):
        return
    distance = np.maximum(doses.time - latest, earliest - doses.time).min()
    if 0 < OTHER_CLOCK * (latest - earliest) < distance:
        raise InputError(
            f"The doses lie from {doses.time.min():g} to {doses.time.max():g}, far from the values at {earliest:g} to "
            f"{latest:g}. Put the two on one clock."
        )
    last = readings.time[np.searchsorted(readings.subject, doses.subject, side="right") - 1]
    table.reader.note((doses.time >= last).all(), "No value follows any dose, so these traces show no dose's effect.")


def _note_unused(table: Table, parts: Collection[str], used: Collection[Hashable]) -> None:
    unused = [label for label in table.others(parts) if fold(label) not in map(fold, used)]
    table.reader.note(len(unused), f"{table.source}: the columns {listing(unused, 20)} are not modelled.")
