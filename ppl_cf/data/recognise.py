"""Whatever layout the records came in, as the four tables of the long one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_cf.data import layouts
from ppl_cf.data.cells import holds_lists, read_labels
from ppl_cf.data.clock import Moment, read_times
from ppl_cf.data.files import fold
from ppl_cf.data.follow_up import require_length
from ppl_cf.data.names import Declared, Names, families
from ppl_cf.data.pharmacometric import from_pharmacometric, is_pharmacometric
from ppl_cf.data.start_stop import from_start_stop, is_start_stop, subject_column
from ppl_cf.data.subjects import Roster
from ppl_cf.data.survival import as_start_stop, is_survival_table
from ppl_cf.data.tables import Table, listing
from ppl_cf.data.wide import Columns, from_wide
from ppl_cf.errors import InputError

FIRST_ROW = "first row"


class Tables(NamedTuple):
    events: Table
    subjects: Table | None
    gaps: Sequence[Table]
    values: Table | None
    start: Moment | None  # for all subjects


class Hints(NamedTuple):
    """The keywords of `read_events` that bear on the layout."""

    covariates: Names | None
    group: str | None
    has_end: bool
    has_variables: bool
    times: Columns | None
    flags: Columns | None
    period: float | None
    start_at: str | None


def in_long_form(given: Tables, declared: Declared, hints: Hints) -> Tables:
    table, covariates, group = given.events, hints.covariates, hints.group
    if hints.times is not None or hints.flags is not None:
        _refuse(given, "has a column for each event, beside each subject's own", subjects=given.subjects)
        _refuse(given, "has a column for each event", period=hints.period, start_at=hints.start_at)
        wide = from_wide(table, declared, hints.times or {}, hints.flags or {}, covariates, group)
        gaps = [*given.gaps, *([wide.gaps] if wide.gaps else [])]
        return Tables(wide.events, wide.subjects, gaps, _values_beside(given, hints, "measured_at"), given.start)
    if given.values is None and is_pharmacometric(table):
        _refuse(given, "is a pharmacometric table", period=hints.period, start_at=hints.start_at)
        events, own, values = from_pharmacometric(table, declared, covariates, group, has_end=hints.has_end)
        return given._replace(events=events, subjects=own if given.subjects is None else given.subjects, values=values)
    if table.has("time") and holds_lists(table.column("time")):
        table, implied, _ = layouts.from_sequences(table)
        given = given._replace(subjects=implied if given.subjects is None else given.subjects)
    is_survival = given.subjects is None and not hints.has_end and is_survival_table(table, declared)
    if hints.period is not None:
        table = _as_periods(table, hints.period)
    elif is_survival:
        table, given = as_start_stop(table, given.start), given._replace(start=None)
    elif not is_start_stop(table, declared):
        given = _cohort_only(given._replace(events=layouts.complete_long_table(table, declared, given.subjects)))
        return given if hints.start_at is None else _started_at(given, hints.start_at)
    _refuse(
        given, "has start-stop rows, which give each subject's window", subjects=given.subjects, start_at=hints.start_at
    )
    events, subjects, holes = from_start_stop(table, declared, covariates, group)
    beside = _values_beside(given._replace(events=table), hints, "start")
    return given._replace(
        events=events, subjects=subjects, gaps=[*given.gaps, *([holes] if holes else [])], values=beside
    )


def _refuse(given: Tables, why: str, **keywords: object) -> None:
    """Keywords that mean nothing in this layout."""
    for keyword, value in keywords.items():
        if value is not None:
            raise InputError(f"{given.events.source} {why}. Remove {keyword}=.")


def _values_beside(given: Tables, hints: Hints, time: str) -> Table | None:
    """With `variables` and no table of their own, they are columns of this one, measured at the part `time`."""
    table = given.events
    if given.values is not None or not hints.has_variables:
        return given.values
    subject, moment = subject_column(table), table.column(time)
    frame = table.frame.drop(columns=[label for label in table.frame if fold(label) in layouts.OUR_COLUMNS])
    return replace(table, frame=frame.assign(subject=subject, time=moment), supplied=layouts.OUR_COLUMNS)


def _as_periods(table: Table, period: float) -> Table:
    """A row holds the values and the treatment from its time on, and what had happened one period later."""
    require_length(period, "period")
    time = read_times(table, table.column("time"))
    table.refuse(np.full(len(time), time.dtype.kind != "f"), time, "With period=, times are plain numbers.")
    frame = table.frame.drop(columns=time.name).assign(start=time, stop=time + period)
    return replace(table, frame=frame, supplied=("start", "stop", "time"))


def _cohort_only(given: Tables) -> Tables:
    if given.subjects is None or not given.subjects.has("subject"):
        return given
    roster = Roster.listed_in(given.subjects)
    values = None if given.values is None else roster.own_rows(given.values)
    return given._replace(events=roster.own_rows(given.events), gaps=[*map(roster.own_rows, given.gaps)], values=values)


def _started_at(given: Tables, name: str) -> Tables:
    """Each record starts at its subject's first such event. Whoever has none is left out."""
    table, subjects = given.events, given.subjects
    if given.start is not None or (subjects is not None and subjects.has("start")):
        raise InputError("start_at= gives each subject's start. Remove start=, or the subjects table's column start.")
    codes, names = read_labels(table, table.column("event"))
    is_named = np.array([fold(name) in map(fold, families(str(code))) for code in names], bool)[codes]
    if name != FIRST_ROW and not is_named.any():
        raise InputError(f"{table.source} has no {name!r} to start at. It has {listing(names, 20)}.")
    marks = table.rows(is_named) if name != FIRST_ROW else table
    time = read_times(marks, marks.column("time"), optional=True)
    roster = Roster.seen_in(table) if subjects is None else Roster.listed_in(subjects)
    start = time.groupby(roster.locate(marks)).min().reindex(range(len(roster)))
    table.reader.warn(start.isna().sum(), f"Left out {{}} subjects who have no {name!r} to start at.")
    frame = roster.table.frame.assign(start=start.array)
    if subjects is None:
        frame = frame.reset_index(drop=True).assign(subject=roster.ids)
    supplied = ("start", "subject") if subjects is None else ("start",)
    subjects = replace(roster.table, frame=frame[start.notna().to_numpy()], supplied=supplied)
    return _cohort_only(given._replace(subjects=subjects))
