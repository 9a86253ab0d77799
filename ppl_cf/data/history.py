"""Read one subject's record so far, on the clock and with the event types of a fitted study."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppl_cf.data.amounts import read_amounts, treatments_with_amounts
from ppl_cf.data.cells import read_labels
from ppl_cf.data.clock import Clock, Moment, is_dated, read_moment
from ppl_cf.data.doses import heed_amounts
from ppl_cf.data.events import as_spells, read_stops
from ppl_cf.data.layouts import OUR_COLUMNS
from ppl_cf.data.names import Declared
from ppl_cf.data.records import EventData, Measurements
from ppl_cf.data.rows import Rows
from ppl_cf.data.tables import Reader, Source, Table, listing
from ppl_cf.data.values import VALUE_PARTS, gathered, time_column, variables_in
from ppl_cf.errors import InputError


def read_history(
    table_or_path: Source,
    like: EventData,
    *,
    start: Moment | None = None,
    rename: Mapping[Any, str] | None = None,
    **settings: Any,
) -> Rows:
    """One subject's events, sorted, with their kinds as positions in `like.types`.

    Numeric times are kept as they are. Date-times need `start`, and become `like.unit` since then. `settings` are
    those of `read_events`: columns, timezone, dayfirst, date_format, decimal and encoding.
    """
    reader = Reader(**settings)
    reader.require_keys(OUR_COLUMNS)
    table = reader.open(table_or_path, "history", ["subject", "time", "event"])
    reader.require_mapped_columns()
    if not len(table):
        return like.blank(1, 1.0).rows
    _require_one_subject(table)
    declared = Declared.check(like.outcomes, like.terminal, like.treatments, like.infusions, rename, like.episodes)
    table, kind = heed_amounts(*declared.select(table, "rows"), declared)
    clock, subject = _clock(reader, like, start), np.zeros(len(kind), int)
    rows = Rows(subject, clock.column(table, "time", subject), kind)
    if like.with_amounts and (amount := read_amounts(table, kind, declared)) is not None:
        rows = rows._replace(amount=np.where(like.is_any(like.with_amounts)[kind], amount, np.nan))
    with_amounts = treatments_with_amounts(rows, declared)
    if lacking := [name for name in like.with_amounts if name in declared.occurring(kind) and name not in with_amounts]:
        raise InputError(f"{table.source} gives no amount for {listing(lacking)}, as the study did. Add that column.")
    stop = read_stops(table, rows, declared, clock)
    _require_unit(clock)
    rows = as_spells(rows, stop, declared, reader)
    reader.finish()
    own_types = (*declared.types, *(change for name, change in like.changes.items() if name in with_amounts))
    return rows._replace(kind=np.array([like.types.index(name) for name in own_types])[rows.kind]).sorted()


def read_values_so_far(
    table_or_path: Source, one: EventData, *, start: Moment | None = None, **settings: Any
) -> Measurements:
    """The measurements of `one` subject by their end. Variables that have not been measured yet need no rows."""
    reader = Reader(**settings)
    table = reader.open(table_or_path, "measurements", VALUE_PARTS)
    if not len(table):
        return Measurements.none()
    _require_one_subject(table)
    found, clock, subject = (
        variables_in(table, None, one.variables),
        _clock(reader, one, start),
        np.zeros(len(table), int),
    )
    time = clock.column(table, time_column(table), subject)
    _require_unit(clock)
    by_position = {one.variables.index(name): variable for name, variable in found.items()}
    measurements = gathered(by_position, subject, time, time <= one.end[0], reader)
    reader.finish()
    return measurements


def _require_one_subject(table: Table) -> None:
    if table.has("subject"):
        ids = read_labels(table, table.column("subject")).values
        if len(ids) > 1:
            raise InputError(f"{table.source} has {len(ids):,} subjects ({listing(ids)}). Pass the rows of one.")


def read_instant(at: Moment, like: EventData, *, start: Moment | None = None, **settings: Any) -> float:
    """One moment, on the clock that `read_history` uses when given the same `start` and settings."""
    reader = Reader(**settings)
    clock = _clock(reader, like, start)
    time = clock.read(read_moment(reader, at, "at"), np.zeros(1, int), "at=")
    _require_unit(clock)
    return float(time[0])


def read_origin(
    like: EventData, *, start: Moment | None = None, **settings: Any
) -> tuple[np.ndarray | None, str | None]:
    """The date-time of that clock's time 0 and its zone, as `EventData` holds them."""
    clock = _clock(Reader(**settings), like, start)
    return clock.origin, clock.timezone and (settings.get("timezone") or clock.timezone)


def _clock(reader: Reader, like: EventData, start: Moment | None) -> Clock:
    starts = None if start is None else read_moment(reader, start, "start")
    return Clock.starting_at(starts, like.unit) if starts is not None and is_dated(starts) else Clock(like.unit)


def _require_unit(clock: Clock) -> None:
    if clock.converted and clock.stated_unit is None:
        raise InputError(
            "The study's times were numbers in no stated unit, so date-times cannot be put on its clock. "
            "Give numeric times, or read the study's events with unit='hours' or the like."
        )
