"""Read the measurements that go with event records: many variables, each at its own times, long or wide."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_cf.data.cells import read_labels, read_numbers, read_words
from ppl_cf.data.clock import Clock
from ppl_cf.data.files import fold
from ppl_cf.data.measurements import Readings, average_repeats, until_end
from ppl_cf.data.names import Names, as_names
from ppl_cf.data.plausible import Limits, is_plausible, require_limits
from ppl_cf.data.records import EventData, Measurements
from ppl_cf.data.spells import varies_within
from ppl_cf.data.subjects import Roster
from ppl_cf.data.tables import Reader, Table, listing, suggest
from ppl_cf.errors import InputError
from ppl_cf.limits import require_within

VALUE_PARTS = ("subject", "time", "measured_at", "name", "value", "unit")

type Variable = tuple[np.ndarray, np.ndarray]  # its rows in the table, and their values


def with_measurements(
    data: EventData, table: Table, variables: Names | None, limits: Limits | None, roster: Roster, clock: Clock
) -> EventData:
    found = variables_in(table, None if variables is None else as_names(variables))
    if not found or not len(table):
        raise InputError(f"{table.source} has no values. It needs the columns name and value, or one for each name.")
    if clash := [name for name in found if name in data.types]:
        raise InputError(f"{table.source}: {listing(clash)} is the name of both an event and a variable. Rename one.")
    limits = require_limits(limits, list(found))
    subject, is_used = roster.locate(table), np.zeros(len(table), bool)
    is_used[np.concatenate([rows for rows, _ in found.values()])] = True
    time = np.full(len(table), -np.inf)  # other rows, such as the static ones of MEDS, need none
    time[is_used] = clock.column(table.rows(is_used), time_column(table), subject[is_used])
    time, in_time = until_end(subject, time, data.start, data.end, table.reader, "rows of measurements")
    possible = {}
    for position, (name, (rows, value)) in enumerate(found.items()):
        keep = is_plausible(value, name, limits.get(name), table)
        table.reader.note(not (keep & in_time[rows]).any(), f"No measurement of {name!r} is left.")
        possible[position] = rows[keep], value[keep]
    return replace(data, variables=tuple(found), measurements=gathered(possible, subject, time, in_time, table.reader))


def time_column(table: Table) -> str:
    return "measured_at" if table.has("measured_at") else "time"


def variables_in(table: Table, wanted: tuple[str, ...] | None, known: tuple[str, ...] = ()) -> dict[str, Variable]:
    """The `wanted` ones; or else those of the `known` ones that it has, and at least one; or else all."""
    is_long = table.has("name") or table.has("value")
    if known:
        present = read_labels(table, table.column("name")).values if is_long else table.frame.columns
        wanted = tuple(name for name in known if fold(name) in map(fold, present)) or known
    return _long(table, wanted) if is_long else _wide(table, wanted)


def gathered(
    found: Mapping[int, Variable], subject: np.ndarray, time: np.ndarray, keep: np.ndarray, reader: Reader
) -> Measurements:
    """From each variable by its position. The other arrays are by the table's row."""
    parts = []
    for position, (rows, value) in found.items():
        rows, value = rows[keep[rows]], value[keep[rows]]
        readings = average_repeats(Readings(subject[rows], time[rows], value), reader)
        parts.append((readings.subject, readings.time, np.full(len(readings.time), position), readings.value))
    return Measurements(*map(np.concatenate, zip(*parts, strict=True))).sorted()


def _long(table: Table, wanted: tuple[str, ...] | None) -> dict[str, Variable]:
    """Names that differ only in case or spacing are one variable."""
    codes, labels = read_labels(table, table.column("name"))
    spellings: Mapping[str, str] = {fold(label): label for label in sorted(map(str, labels), reverse=True)}
    folded, found = np.array([fold(label) for label in labels], object), {}
    for name in wanted or ():
        if fold(name) not in spellings:
            present = list(spellings.values())
            raise InputError(f"{table.source} has no {name!r}.{suggest(name, present)} It has {listing(present, 20)}.")
    names = sorted(spellings.values(), key=fold) if wanted is None else wanted
    require_within("variables", len(names), "Choose some with variables=[...].")
    for name in names:
        rows = np.flatnonzero((folded == fold(name))[codes])
        own = table.rows(rows)
        _require_one_unit(own, name)
        value = _finite_numbers(own, own.column("value"))
        table.reader.warn(np.isnan(value).sum(), f"Left out {{}} measurements of {name!r} with no value.")
        found[name] = rows[~np.isnan(value)], value[~np.isnan(value)]
    others = [label for key, label in spellings.items() if key not in map(fold, names)]
    table.reader.note(len(others), f"Measured, but not in variables=: {listing(sorted(others), 20)}.")
    return found


def _wide(table: Table, wanted: tuple[str, ...] | None) -> dict[str, Variable]:
    """A blank cell says only that the variable was not measured then."""
    columns: Mapping[str, pd.Series]
    if wanted is None:
        columns = {str(label).strip(): table.frame[label] for label in sorted(_changing_columns(table), key=fold)}
    else:
        columns = {name: table.own_column(name, "variables") for name in wanted}
    require_within("variables", len(columns), "Choose some with variables=[...].")
    values = {name: _finite_numbers(table, column) for name, column in columns.items()}
    return {name: (np.flatnonzero(~np.isnan(value)), value[~np.isnan(value)]) for name, value in values.items()}


def _changing_columns(table: Table) -> list[Hashable]:
    """A column that is the same in all of a subject's rows may be their outcome, which no model should see."""
    labels, subject = table.others(["subject", "time", "measured_at"]), read_words(table.column("subject")).codes
    if len(np.unique(subject)) < len(subject):
        fixed = [label for label in labels if not varies_within(read_words(table.frame[label]).codes, subject)]
        if fixed:
            raise InputError(
                f"{table.source}: {listing(fixed, 10)} never changes within a subject, as a covariate or an outcome "
                "would not. Name the measured columns with variables=[...]."
            )
    return labels


def _finite_numbers(table: Table, column: pd.Series) -> np.ndarray:
    value = read_numbers(table, column)
    table.refuse(np.isinf(value), column, "A value must be finite. Correct it, or leave it blank.")
    return value


def _require_one_unit(table: Table, name: str) -> None:
    if not table.has("unit"):
        return
    units = {"".join(unit.lower().split()): unit for unit in read_words(table.column("unit")).values if unit}
    if len(units) > 1:
        raise InputError(
            f"{table.source} gives {name!r} in several units: {listing(list(units.values()))}. Convert them to one or, "
            "if they are spellings of one unit, set columns={'unit': ''}."
        )
