"""R's counting-process rows, rewritten as events, subjects and gaps."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_cf.data.cells import as_text, read_labels
from ppl_cf.data.clock import instants, read_times
from ppl_cf.data.covariates import choose_covariates
from ppl_cf.data.doses import find_arm, no_arm
from ppl_cf.data.layouts import OUR_COLUMNS, Layout
from ppl_cf.data.names import Declared, Names, as_names
from ppl_cf.data.spells import run_starts
from ppl_cf.data.statuses import holds_status, read_statuses
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError

PARTS = ("subject", "start", "stop", "status", "event", "time")
SINGLE_PRECISION = 2.0**-22  # of two times that a package such as Stata has kept as float32


def is_start_stop(table: Table, declared: Declared | None = None) -> bool:
    """A further column called `time`, such as each row's length, counts only if `columns` names it."""
    if not (table.has("start") and table.has("stop")):
        return False
    timed = table.find("time") not in (None, table.find("stop"))
    if timed and table.reader.columns.get("time"):
        return False
    if table.has("status") and not timed:
        return True
    if any(holds_status(table.column(ours)) for ours in ("status", "event") if table.has(ours)):
        return True
    flagged = {} if declared is None or table.has("event") else declared.columns_among(table.others(PARTS))
    return declared is not None and any(name in flagged for name in declared.endings)


def subject_column(table: Table) -> pd.Series:
    if not table.has("subject") and table.named("id") is not None:
        return table.own_column("id", "columns")
    return table.column("subject")


def from_start_stop(table: Table, declared: Declared, covariates: Names | None, group: str | None) -> Layout:
    """A subject is watched over each row's (start, stop], and the status says what came at the stop."""
    if declared.episodes:
        raise InputError(f"{table.source} has start-stop rows. For episodes=, give a row for each start and each stop.")
    table, first, start, stop = _rows_in_order(table)
    who = subject_column(table)

    def part(keep: np.ndarray, **columns: pd.Series | str) -> pd.DataFrame:
        arrays = {name: getattr(column, "array", column) for name, column in columns.items()}
        return pd.DataFrame({"subject": who.array, **arrays}, index=who.index)[keep]

    statuses = read_statuses(table, declared, first)
    if declared.endings and not statuses.columns:
        raise table.lacks(declared.endings[0], "Give it a column of 0 and 1, or a status with columns={'status': ...}.")
    events = [part(np.zeros_like(first), time=stop, event="")]
    events += [part(rows, time=stop, event=name) for name, rows in statuses.rows.items()]
    taken: list[Hashable] = [who.name, *statuses.columns]
    spare = [label for label in table.others(PARTS) if label not in taken]
    for name in declared.treatments:
        if name in statuses.rows:
            continue
        arm = find_arm(table, name, declared, spare)
        if arm is None:
            raise no_arm(table.source, name)
        taken.append(arm.column)
        changes = ~first & (arm.treated != np.roll(arm.treated, 1))
        events.append(part(arm.treated & (first | changes), time=start, event=name))
        if name in declared.infusions:
            events.append(part(~arm.treated & changes, time=stop.shift(1), event=declared.infusions[name]))
        else:
            problem = f"{name!r} changes during that subject's record. List it in infusions= to read it as on and off."
            table.refuse(changes, who, problem)

    subjects = part(first, start=start).assign(end=stop.array[np.roll(first, -1)])
    chosen = choose_covariates(table, () if covariates is None else covariates, PARTS, taken, group)
    for name in [*chosen, *as_names(group)]:
        column = table.own_column(name, "covariates= or group")
        text = as_text(column).str.lower().to_numpy()
        table.refuse(~first & run_starts(text), column, "It changes within a subject, so it is not a baseline value.")
        subjects[column.name] = column.array[first]

    holes = ~first & (instants(start) > np.roll(instants(stop), 1))
    table.reader.note(holes.sum(), "{} holes between a subject's rows were read as gaps in the recording of outcomes.")
    gaps = [part(holes, event=name, start=stop.shift(1), stop=start) for name in declared.endings]
    frames = (pd.concat(events), subjects, pd.concat(gaps))
    return Layout(*(replace(table, frame=frame, supplied=OUR_COLUMNS) for frame in frames))


def _rows_in_order(table: Table) -> tuple[Table, np.ndarray, pd.Series, pd.Series]:
    """The table by subject and time, which rows are a subject's first, and their starts and stops."""
    if not len(table):
        raise InputError(f"{table.source} has no rows, so there are no subjects.")
    codes = read_labels(table, subject_column(table)).codes
    start, stop = (read_times(table, table.column(ours)) for ours in ("start", "stop"))
    if start.dtype.kind != stop.dtype.kind:
        raise InputError(f"{table.source}: {start.name} and {stop.name} must both be numbers, or both date-times.")
    table.refuse(instants(stop) <= instants(start), stop, "A row must stop after it starts.")
    order = np.lexsort((instants(start), codes))
    table, first, start, stop = table.rows(order), run_starts(codes[order]), start.iloc[order], stop.iloc[order]
    if start.dtype.kind == "f":
        start = _without_round_off(start, stop, first)
    overlaps = ~first & (instants(start) < np.roll(instants(stop), 1))
    table.refuse(overlaps, start, "The subject's row before has not stopped by then. Correct the overlap.")
    return table, first, start, stop


def _without_round_off(start: pd.Series, stop: pd.Series, first: np.ndarray) -> pd.Series:
    """Move a start onto the stop before it, where they differ by rounding and by a tiny part of either row."""
    since, before, length = start.to_numpy(), np.roll(stop, 1), stop.to_numpy() - start.to_numpy()
    shorter = np.minimum(length, np.roll(length, 1))
    tolerance = np.minimum(SINGLE_PRECISION * (abs(since) + shorter), shorter / 100)
    return pd.Series(np.where(~first & (abs(since - before) <= tolerance), before, since), start.index, name=start.name)
