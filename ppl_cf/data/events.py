"""Read a table of who had which event when."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_cf.data import layouts
from ppl_cf.data.amounts import read_amounts, treatments_with_amounts, with_rates
from ppl_cf.data.cells import read_labels
from ppl_cf.data.clock import Clock, Moment, slack
from ppl_cf.data.covariates import choose_covariates, is_all, read_covariates, require_no_hindsight
from ppl_cf.data.doses import dose_at_start, find_arm, heed_amounts
from ppl_cf.data.follow_up import drop_late, end_at_terminal_events, require_clock_from_zero, require_length, snap
from ppl_cf.data.names import Declared, Names, as_names, count_labels, tally
from ppl_cf.data.pharmacometric import is_pharmacometric
from ppl_cf.data.plausible import Limits
from ppl_cf.data.recognise import Hints, Tables, in_long_form
from ppl_cf.data.records import EventData, Gaps
from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import alternate, inside_gaps, merge_gaps, run_starts
from ppl_cf.data.subjects import SUBJECT_PARTS, Roster
from ppl_cf.data.survival import require_no_censoring_rows
from ppl_cf.data.tables import Reader, Source, Table, listing
from ppl_cf.data.values import VALUE_PARTS, with_measurements
from ppl_cf.errors import InputError


def read_events(
    table_or_path: Source | Sequence[Any] | np.ndarray,
    *,
    treatments: Names = (),
    outcomes: Names = (),
    terminal: Names = (),
    horizon: float | None = None,
    subjects: Source | None = None,
    end: Moment | Sequence[float] | None = None,
    start: Moment | None = None,
    start_at: str | None = None,
    times: Mapping[str, Names] | None = None,
    flags: Mapping[str, Names] | None = None,
    period: float | None = None,
    infusions: Names | Mapping[str, str] = (),
    episodes: Names | Mapping[str, str] = (),
    gaps: Source | None = None,
    measurements: Source | None = None,
    variables: Names | None = None,
    limits: Limits | None = None,
    covariates: Names | None = None,
    group: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    rename: Mapping[Any, str] | None = None,
    nodes: Names = (),
    unit: str | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> EventData:
    """Read and check event records. Whatever is left out is counted in a `DataWarning` and in `notes`.

    Parameters
    ----------
    table_or_path
        A pandas, Polars or Arrow table, or a CSV, TSV, Parquet or Excel file, with the columns subject, time and event,
        and perhaps amount: that of a dose, or an infusion's rate. Survival tables, start-stop rows, MEDS,
        pharmacometric tables, a row for each sequence, and tick's arrays are recognised too.
    treatments, outcomes, terminal
        The events in each role. A terminal event ends its subject's record.
    horizon
        The length of follow-up from each start, at which records are censored. Terminal events need one.
    subjects
        A table with the columns subject, end, optionally start, covariates, and a trial's arm. Others are left out.
    end, start
        One end, or start, for all. Numeric times start at 0 by default.
    start_at
        An event of the table, or "first row", at which each subject's record starts.
    times, flags
        For a table with a row for each subject or visit: each event's column of times, or a list of them; and the 0/1
        columns that say whether it happened, as in times={"relapse": "t_rel"}, flags={"relapse": "d_rel"}.
    period
        For a person-period table, the length of a period.
    infusions
        The treatments that run until a stop: the event "<name> stop", the event that a dict gives for the name, or the
        time in a `stop` column.
    episodes
        The outcomes that last until a stop, such as ventilation. They are spelt as infusions are.
    gaps
        A table with the columns subject, event, start and stop: spells (start, stop] when a type went unrecorded.
    measurements
        A table of measured values, with the columns subject, time, name and value; or with a column for each name.
    variables
        Which of those names to read. By default all. Without `measurements`, columns of a table of visits or periods.
    limits
        The least and greatest possible value of some variables, as in {"map": (20, 200)}. Others are left out.
    covariates
        Which further columns of `subjects` are covariates: their names, "all", or [] for none.
    group
        A column of `subjects` that ties subjects together, such as the patient behind several stays.
    columns
        Our column names mapped to yours, as in {"subject": "id", "time": "day"}.
    rename
        Event names or codes in the table mapped to declared names. Several may map to one.
    nodes
        For lists of arrays, the event that each array holds.
    unit
        What date-times are counted in, from each start (hours by default). For numeric times, only a label.
    timezone
        Where date-times without an offset were recorded, so that clock changes are allowed for.
    dayfirst, date_format, decimal, encoding
        Settle what a file leaves open. An error says when one is needed.

    Examples
    --------
    >>> events = cf.simulate_ward(60)
    >>> data = cf.read_events(events, outcomes=["crisis"], treatments=["low", "high", "inert"], end=72.0)
    """
    reader = Reader({} if columns is None else columns, encoding, decimal, dayfirst, date_format, timezone)
    reader.require_keys(layouts.OUR_COLUMNS)
    declared = Declared.check(outcomes, terminal, treatments, infusions, rename, episodes)
    _require_horizon(horizon, declared)

    subject_table = None if subjects is None else reader.open(subjects, "subjects", SUBJECT_PARTS)
    gap_tables = [] if gaps is None else [reader.open(gaps, "gaps", ["subject", "event", "start", "stop"])]
    value_table = None if measurements is None else reader.open(measurements, "measurements", VALUE_PARTS)
    if isinstance(table_or_path, list | tuple | np.ndarray):
        table, implied, _ = layouts.from_arrays(table_or_path, as_names(nodes), declared, end, reader)
        if subject_table is None and implied is not None:
            subject_table, end = implied, None if implied.has("end") else end
    else:
        table = reader.open(table_or_path, "events", ["subject", "time", "event", "stop", "status"])  # type: ignore[arg-type]
    reader.require_mapped_columns()
    if not declared.endings and value_table is None and variables is None and not is_pharmacometric(table):
        raise InputError(f"Name at least one event in outcomes= or terminal=.{_other_events(table, declared)}")
    hints = Hints(covariates, group, end is not None, variables is not None, times, flags, period, start_at)
    given = Tables(table, subject_table, gap_tables, value_table, start)
    table, subject_table, all_gaps, value_table, start = in_long_form(given, declared, hints)
    if value_table is None and (variables is not None or limits is not None):
        raise InputError("variables= and limits= describe a table of measured values. Give one with measurements=.")

    roster = Roster.seen_in(table) if subject_table is None else Roster.listed_in(subject_table)
    _require_end(roster, end)
    if subject_table is None and not is_all(covariates) and as_names(covariates):
        raise InputError("covariates= names columns of the subjects table. Give one with subjects=.")
    clock, starts, ends = roster.windows(start, end, unit)  # type: ignore[arg-type]
    rows, stop = _read_rows(table, declared, roster, clock)
    some_undeclared = len(rows.time) < len(table)
    if start is None and not roster.table.has("start"):
        require_clock_from_zero(rows.time, ends, table.source)
    arms, arm_columns = _read_arms(table, rows, starts, declared, roster)
    if len(arms.time):
        rows, stop = rows.joined(arms), None if stop is None else np.append(stop, np.full(len(arms.time), np.inf))
    chosen = choose_covariates(roster.table, covariates, SUBJECT_PARTS, arm_columns, group)
    baseline = read_covariates(roster.table, chosen)

    limit = starts + (np.inf if horizon is None else horizon)
    reader.note((ends > limit + slack(ends - starts, ends)).sum(), "{} records run past the horizon and are cut there.")
    stated_ends = np.minimum(ends, limit)  # before terminal events cut them
    with_amounts = treatments_with_amounts(rows, declared)
    rows, ends = _follow(rows, stop, starts, stated_ends, limit, declared, roster, table.source)
    if some_undeclared:
        require_no_censoring_rows(table, rows, starts, ends, declared, roster, clock)

    data = EventData(
        outcomes=declared.outcomes,
        terminal=declared.terminal,
        treatments=declared.treatments,
        infusions=declared.infusions,
        ids=roster.ids,
        start=starts,
        end=ends,
        subject=rows.subject,
        time=rows.time,
        kind=rows.kind,
        amount=rows.amounts if with_amounts else None,
        with_amounts=with_amounts,
        episodes=declared.episodes,
        group=roster.groups(group),
        covariates=np.column_stack([np.empty((len(roster), 0)), *baseline.values()]),
        covariate_names=tuple(baseline),
        horizon=None if horizon is None else float(horizon),
        unit=clock.unit,
        origin=clock.origin,
        timezone=clock.timezone and (timezone or clock.timezone),
    )
    if data.terminal:
        data = _with_planned_ends(data, stated_ends, reader)
    if all_gaps:
        data = replace(data, gaps=_read_gaps(all_gaps, data, declared, roster, clock))
    if value_table is not None:
        data = with_measurements(data, value_table, variables, limits, roster, clock)
    if is_all(covariates):
        require_no_hindsight(data, roster.table.source)
        reader.note(len(chosen), f"Further columns taken as baseline covariates: {listing(chosen, 20)}.")
    _note_oddities(data, reader)
    return replace(data, notes=reader.finish())


def _require_horizon(horizon: float | None, declared: Declared) -> None:
    if horizon is not None:
        require_length(horizon, "horizon")
    elif declared.terminal:
        raise InputError(
            f"Terminal events ({listing(declared.terminal)}) need horizon=: how long after the start everyone would "
            "have been followed, had nothing ended their record. Choose it from the question (28 days, say). "
            "The table cannot give it, because a record that ended in death shows only when the subject died."
        )


def _other_events(table: Table, declared: Declared) -> str:
    """A sentence that lists the table's undeclared events, to help choose among them."""
    if not table.has("event"):
        return ""
    labels = read_labels(table, table.column("event"))
    return f" {table.source} has {tally(count_labels(labels, declared.match(labels) < 0), 20) or 'no other events'}."


def _require_end(roster: Roster, end: object) -> None:
    if end is not None or roster.table.has("end"):
        return
    if roster.table.others(["subject"]):
        raise roster.table.lacks("end", "Name it with columns={'end': ...}, or give one end= for all.")
    raise InputError(
        "Say when each subject's record ends: give subjects= (a table of subject and end), or one end= for all. "
        "A rate is events over time watched, and the events alone show neither the quiet time after the last one "
        "nor the subjects who had none."
    )


def _read_rows(table: Table, declared: Declared, roster: Roster, clock: Clock) -> tuple[Rows, np.ndarray | None]:
    """The declared events of a long table, and its stop column if infusions need it."""
    everything = table
    table, kind = declared.select(table, "rows")
    if len(everything) and not len(table):
        raise InputError(
            f"None of the events {listing(declared.types, 20)} occurs.{_other_events(everything, declared)}"
        )
    table, kind = heed_amounts(table, kind, declared)
    subject = roster.locate(table)
    rows = Rows(subject, clock.column(table, "time", subject), kind, read_amounts(table, kind, declared))
    return rows, read_stops(table, rows, declared, clock)


def _require_no_flags(table: Table, absent: Sequence[str], declared: Declared) -> None:
    """Refuse an event that has no rows but does have a column, which would otherwise be read as never happening."""
    for name, label in declared.columns_among(table.others(["subject", "time", "event", "start", "end"])).items():
        if name in absent:
            mend = "Add a row with its time to the events, each time that it happened."
            if name in declared.treatments:
                mend += " If it is a trial's arm, move the column to the subjects table."
            raise InputError(f"{table.source} has a column {label!r}, but no event is called {name!r}. {mend}")


def _read_arms(
    table: Table, rows: Rows, start: np.ndarray, declared: Declared, roster: Roster
) -> tuple[Rows, list[Hashable]]:
    """Doses at the start for the treatments that only the subjects table gives, and the columns that gave them."""
    found, doses, columns = declared.occurring(rows.kind), rows.where(np.zeros(0, int)), []
    spare = roster.table.others(SUBJECT_PARTS)
    for kind, name in zip(declared.kinds_of(declared.treatments), declared.treatments, strict=True):
        if name not in found and (arm := find_arm(roster.table, name, declared, spare)):
            doses = doses.joined(dose_at_start(roster.table, arm, np.arange(len(roster)), start, kind))
            columns.append(arm.column)
            found.append(name)
    for flagged in (table, roster.table):
        _require_no_flags(flagged, [name for name in declared.types if name not in found], declared)
    return doses, columns


def read_stops(table: Table, rows: Rows, declared: Declared, clock: Clock) -> np.ndarray | None:
    if not table.has("stop") or not (declared.treatments or declared.episodes):
        return None
    stop = clock.column(table, "stop", rows.subject, optional=True, endless=True)
    infused = np.isin(rows.kind, declared.kinds_of(declared.spells))
    what = "infusion or episode" if declared.episodes else "infusion"
    table.refuse(infused & (stop < rows.time), table.column("stop"), f"That is before the {what} starts. Correct it.")
    table.reader.warn(
        (np.isin(rows.kind, declared.kinds_of(declared.treatments)) & ~infused & (stop > rows.time)).sum(),
        "Ignored the stop of {} doses, whose treatment is not listed in infusions=.",
    )
    return stop if infused.any() else None


def as_spells(rows: Rows, stop: np.ndarray | None, declared: Declared, reader: Reader) -> Rows:
    """The rows, with each infusion and episode as starts, changes of rate and stops."""
    if not declared.spells:
        return rows
    alternating = alternate(rows, stop, declared, reader)
    return alternating if rows.amount is None else with_rates(alternating, rows, stop, declared)


def _follow(
    rows: Rows,
    stop: np.ndarray | None,
    start: np.ndarray,
    end: np.ndarray,
    limit: np.ndarray,
    declared: Declared,
    roster: Roster,
    source: str,
) -> tuple[Rows, np.ndarray]:
    """The sorted events up to each subject's end, and those ends. `limit` is where the horizon falls."""
    reader = roster.table.reader
    end, keep = end_at_terminal_events(rows, start, end, declared, roster, source)
    if not keep.all():
        rows, stop = rows.where(keep), None if stop is None else stop[keep]
    rows = rows._replace(time=snap(rows.time, start, end, rows.subject))
    rows = as_spells(rows, None if stop is None else snap(stop, start, end, rows.subject), declared, reader)
    kept = drop_late(rows, end, end == limit, declared, reader)
    if len(rows.time) and not len(kept.time):
        raise InputError(
            f"{source}: every event comes after its subject's end (the earliest is at {rows.time.min():g}). "
            "Put the times, the end and the horizon on one clock."
        )
    return kept.sorted(), end


def _with_planned_ends(data: EventData, stated_ends: np.ndarray, reader: Reader) -> EventData:
    censoring = data.censoring
    planned = censoring.is_planned(stated_ends - data.start)
    if censoring.censored.any():
        reader.note(
            (censoring.ended & ~planned).sum(),
            "{} records with a terminal event show no planned end of follow-up. For what-ifs, each has one drawn from "
            "the follow-up of the rest.",
        )
    return replace(data, planned_end=np.where(planned, stated_ends, data.follow_until))


def _read_gaps(tables: Sequence[Table], data: EventData, declared: Declared, roster: Roster, clock: Clock) -> Gaps:
    parts = []
    for table in tables:
        table, kind = declared.select(table, "gaps")
        subject = roster.locate(table)
        start, stop = (clock.column(table, ours, subject, endless=True) for ours in ("start", "stop"))
        table.refuse(stop < start, table.column("stop"), "That is before the gap starts. Correct it.")
        parts.append((subject, kind, start, stop))
        for name, change in data.changes.items():  # where a stop would go unrecorded, so would a change
            own = kind == data.types.index(data.infusions[name])
            parts.append((subject[own], np.full(own.sum(), data.types.index(change)), start[own], stop[own]))
    given = Gaps(*map(np.concatenate, zip(*parts, strict=True)))
    gaps = merge_gaps(given, len(data.types))

    inside = np.flatnonzero(inside_gaps(data.rows, gaps, len(data.types)))
    if len(inside):
        row = inside[:1]
        raise InputError(
            f"{tables[0].source}: {data.types[data.kind[row[0]]]!r} was recorded at {data.time[row[0]]:g} for "
            f"{roster.name(data.subject[row])}, inside one of its own gaps ({len(inside):,} such events in all). "
            "A gap covers (start, stop], its stop included: shorten the gap, or remove the event."
        )
    start, stop = (
        np.maximum(gaps.start, data.start[gaps.subject]),
        np.minimum(gaps.stop, data.follow_until[gaps.subject]),
    )
    reader, within = roster.table.reader, start < stop
    reader.note(len(given.start) - len(start), "Merged away {} gaps that touched, overlapped or had no length.")
    reader.note((~within).sum(), "{} gaps lie outside their subject's window, and have no effect.")
    return Gaps(gaps.subject[within], gaps.kind[within], start[within], stop[within])


def _note_oddities(data: EventData, reader: Reader) -> None:
    repeats = ~run_starts(data.subject, data.time, data.kind)
    reader.note(repeats.sum(), "{} rows repeat another exactly, and were kept as tied events.")
    early = ~data.scored & data.is_any(data.outcomes)[data.kind]
    reader.note(early.sum(), "{} outcomes at or before their subject's start are history, and are not scored.")
    counts, changes = np.bincount(data.kind, minlength=len(data.types)), data.changes.values()
    absent = [name for name, count in zip(data.types, counts, strict=True) if not count and name not in changes]
    reader.note(len(absent), f"Declared, but with no events: {listing(absent, 20)}.")
