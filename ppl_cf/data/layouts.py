"""Other layouts, rewritten as a long table of events with a table of subjects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.cells import TRUTH, as_text, is_missing, read_labels
from ppl_cf.data.clock import instants, read_times
from ppl_cf.data.files import fold
from ppl_cf.data.names import Declared
from ppl_cf.data.spells import run_starts
from ppl_cf.data.tables import Reader, Table, listing
from ppl_cf.errors import InputError

OUR_COLUMNS = ("subject", "time", "event", "start", "end", "stop", "status", "treatment")
CENSORED = ("0", "0.0", "false", "no", "censor", "censored")
HAPPENED = ("1", "1.0", "true", "yes")


class Layout(NamedTuple):
    events: Table
    subjects: Table | None = None
    gaps: Table | None = None


def complete_long_table(table: Table, declared: Declared, subjects: Table | None) -> Table:
    """Supply the subject of a lone sequence, and the event of a table with one type."""
    table.column("time")
    fillers: dict[str, Any] = {}
    if not table.has("subject") and (subjects is None or len(subjects) == 1):
        fillers["subject"] = 0 if subjects is None else subjects.column("subject").iloc[0]
    if not table.has("event") and len(declared.types) == 1:
        fillers["event"] = declared.types[0]
    for ours in fillers:
        # A spare column of labels may be the missing one under another name, and pooling its rows would be wrong.
        spare = [name for name in table.others(["subject", "time", "event", "stop"]) if _holds_labels(table, name)]
        if spare and table.reader.spellings(ours):
            mend = f"Name it, as in columns={{{ours!r}: {spare[0]!r}}}; if all rows share one, map it to ''."
            raise table.lacks(ours, mend)
    if not fillers:
        return table
    frame = table.frame.drop(columns=[table.named(ours) for ours in fillers if table.named(ours) is not None])
    return replace(table, frame=frame.assign(**fillers), supplied=tuple(fillers))


def _holds_labels(table: Table, name: Any) -> bool:
    text = as_text(table.frame[name].head(1000))
    return not text.str.match(r"\d{4}-\d\d-\d\d|-?\d+[.,]\d*[1-9]\d*$").any() and bool((text != "").any())


def from_arrays(arrays: Any, nodes: tuple[str, ...], declared: Declared, end: Any, reader: Reader) -> Layout:
    """tick's layout: an array of times for each type, or a list of such lists, one for each subject."""
    if not len(arrays):
        raise InputError("The list of arrays is empty. Give one array of times for each event type.")
    if np.isscalar(arrays[0]):
        arrays = [arrays]
    if not len(arrays[0]) or np.isscalar(next(iter(arrays[0]))):
        arrays = [arrays]
    if not nodes and declared.types != declared.outcomes:
        raise InputError("Arrays carry no names. Say which event each one holds, in order, with nodes=[...].")
    nodes = nodes or declared.outcomes
    for subject, record in enumerate(arrays):
        if len(record) != len(nodes):
            raise InputError(
                f"Subject {subject} has {len(record)} arrays for the events {listing(nodes)}. Give one each."
            )
    try:
        times = [np.asarray(node, dtype=float) for record in arrays for node in record]
        owner = np.repeat(np.arange(len(times)), [len(node) for node in times])
        events = pd.DataFrame({"subject": owner // len(nodes), "time": np.concatenate(times)})
    except (TypeError, ValueError) as error:
        raise InputError("A list must hold arrays of numeric times. Pass rows of a table as a DataFrame.") from error
    events["event"] = pd.Categorical(nodes)[owner % len(nodes)]
    subjects = pd.DataFrame({"subject": np.arange(len(arrays))})
    if np.ndim(end):
        if len(end) != len(arrays):
            raise InputError(f"end= has {len(end)} times for {len(arrays)} subjects. Give one each, or one for all.")
        subjects["end"] = np.asarray(end)
    return Layout(*(Table(frame, "The arrays", reader, supplied=OUR_COLUMNS) for frame in (events, subjects)))


def is_start_stop(table: Table) -> bool:
    if not (table.has("start") and table.has("stop")) or table.find("time") not in (None, table.find("stop")):
        return False
    # Named spells have the same columns as start-stop rows, but none that ends without an event.
    return table.has("status") or (table.has("event") and _holds_status(table.column("event")))


def _holds_status(column: pd.Series) -> bool:
    values = {fold(value) for value in column.unique()}
    return bool(values & set(CENSORED)) or values <= set(HAPPENED)


def from_start_stop(table: Table, declared: Declared, baseline: Sequence[str]) -> Layout:
    """R's counting-process rows: a subject is watched over (start, stop], and the status says what came at stop."""
    reader = table.reader
    if not len(table):
        raise InputError(f"{table.source} has no rows, so there are no subjects.")
    who = (
        table.own_column("id", "columns") if not table.has("subject") and table.named("id") else table.column("subject")
    )
    codes = read_labels(table, who).codes
    start, stop = (read_times(table, table.column(ours)) for ours in ("start", "stop"))
    if start.dtype.kind != stop.dtype.kind:
        raise InputError(f"{table.source}: {start.name} and {stop.name} must both be numbers, or both date-times.")
    table.refuse(instants(stop) <= instants(start), stop, "A row must stop after it starts.")
    order = np.lexsort((instants(start), codes))
    table, who, start, stop = table.rows(order), who.iloc[order], start.iloc[order], stop.iloc[order]
    first = run_starts(codes[order])
    since, until = instants(start), np.roll(instants(stop), 1)
    table.refuse(
        ~first & (since < until), start, "The subject's row before has not stopped by then. Correct the overlap."
    )

    def part(keep: np.ndarray, **columns: Any) -> pd.DataFrame:
        arrays = {name: getattr(column, "array", column) for name, column in columns.items()}
        return pd.DataFrame({"subject": who.array, **arrays}, index=who.index)[keep]

    happened, names = _read_status(table, declared)
    events = [part(happened, time=stop, event=names)]
    for name in declared.treatments:
        on = _is_treated(table, name)
        changes = ~first & (on != np.roll(on, 1))
        if name not in declared.infusions:
            problem = f"{name!r} changes during that subject's record. List it in infusions= to read it as on and off."
            table.refuse(changes, who, problem)
        events.append(part(on & (first | changes), time=start, event=name))
        if name in declared.infusions:
            events.append(part(~on & changes, time=stop.shift(1), event=declared.infusions[name]))

    subjects = part(first, start=start).assign(end=stop.array[np.roll(first, -1)])
    for name in baseline:
        column = table.own_column(name, "covariates= or group")
        text = as_text(column).str.lower().to_numpy()
        table.refuse(~first & run_starts(text), column, "It changes within a subject, so it is not a baseline value.")
        subjects[column.name] = column.array[first]

    holes = ~first & (since > until)
    reader.note(holes.sum(), "{} holes between a subject's rows were read as gaps in the recording of outcomes.")
    gaps = [part(holes, event=name, start=stop.shift(1), stop=start) for name in declared.outcomes + declared.terminal]
    frames = (pd.concat(events), subjects, pd.concat(gaps))
    return Layout(*(replace(table, frame=frame, supplied=OUR_COLUMNS) for frame in frames))


def _read_status(table: Table, declared: Declared) -> tuple[np.ndarray, np.ndarray]:
    """Which rows end in an event, and the event's name."""
    column = table.column("event" if table.has("event") and not table.has("status") else "status")
    labels = read_labels(table, column)
    values = np.array([fold(value) for value in labels.values])[labels.codes]
    kind = declared.match(labels)
    endings = declared.outcomes + declared.terminal
    if (kind < 0).all():
        kind = np.where(np.isin(values, HAPPENED) & (len(endings) == 1), 0, -1)
        unexplained = (kind < 0) & ~np.isin(values, CENSORED)
        table.refuse(unexplained, column, "Say which event each status means, as in rename={1: 'relapse', 2: 'death'}.")
    happened = (kind >= 0) | ~np.isin(values, CENSORED)
    return happened, np.where(kind >= 0, np.array(declared.types)[kind], values)


def _is_treated(table: Table, name: str) -> np.ndarray:
    """A treatment is a column of 0 and 1 under its own name, or one value of a column of arms."""
    if table.named(name) is not None:
        column = table.own_column(name, "treatments")
        text = as_text(column).str.lower()
        problem = "A treatment's column holds 0 and 1. If it holds arms, put the treated arm's name in treatments=."
        table.refuse(~text.isin([*TRUTH, "0", "1", "0.0", "1.0"]), column, problem)
        return text.isin(HAPPENED).to_numpy()
    candidates = [table.find("treatment")] if table.has("treatment") else table.others(["subject", "start", "stop"])
    holders = [label for label in candidates if fold(name) in map(fold, table.frame[label].unique())]
    if len(holders) != 1:
        raise InputError(
            f"{table.source}: {name!r} must name a column of 0 and 1, or be a value in just one column; "
            f"it is in {listing(holders) or 'none'}. Check its spelling, or set columns={{'treatment': ...}}."
        )
    column = table.frame[holders[0]]
    table.refuse(is_missing(as_text(column)), column, "A missing arm would pass as untreated. Fill it in.")
    codes, arms = read_labels(table, column)
    treated = np.array([fold(arm) == fold(name) for arm in arms])
    table.reader.note((~treated).sum(), f"Read as not given {name!r}: {listing(arms[~treated].sort_values())}.")
    return treated[codes]
