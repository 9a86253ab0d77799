"""Other layouts, rewritten as a long table of events with a table of subjects."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ppl_cf.data.cells import CENSORED, NO, YES, as_text, holds_lists, read_words
from ppl_cf.data.files import TOO_MANY_ROWS
from ppl_cf.data.names import Declared
from ppl_cf.data.tables import Reader, Table, listing
from ppl_cf.errors import InputError
from ppl_cf.limits import require_within

OUR_COLUMNS = (
    *("subject", "time", "event", "start", "end", "stop", "status", "treatment", "amount"),
    *("measured_at", "name", "value", "unit"),
)
NOT_ARRAYS = "A list must hold arrays of numeric times. Pass rows of a table as a DataFrame."


class Layout(NamedTuple):
    events: Table
    subjects: Table | None = None
    gaps: Table | None = None


def complete_long_table(table: Table, declared: Declared, subjects: Table | None) -> Table:
    """Supply the subject of a lone sequence, and the event of a table with one type."""
    table.column("time")
    entry = table.find("start") or table.named("entry")
    if (
        entry is not None
        and table.has("status")
        and not table.has("stop")
        and table.find("event") in (None, table.find("status"))
    ):
        raise InputError(
            f"{table.source} seems to hold start-stop rows. If so, set columns={{'start': {entry!r}, "
            f"'stop': {table.find('time')!r}}}; if each row is just an event, remove that column."
        )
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
    if table.has("event") or "event" in fillers:
        require_no_status(table)
    if not fillers:
        return table
    frame = table.frame.drop(columns=[table.named(ours) for ours in fillers if table.named(ours) is not None])
    return replace(table, frame=frame.assign(**fillers), supplied=tuple(fillers))


def require_no_status(table: Table) -> None:
    """A 0/1 status beside events may say whether each happened, or something else, such as who died."""
    if table.find("status") not in (None, table.find("event")):
        words = read_words(table.column("status"))
        if not table.has("event"):
            mend = "If that means censored, remove end= and subjects=, or set columns={'event': 'status'} and rename=."
            table.refuse(words.among(CENSORED), table.column("status"), f"{mend} If not, set columns={{'status': ''}}.")
        elif words.among((*YES, *NO, "")).all():
            mend = "If that means the event did not happen, remove such rows; if not, set columns={'status': ''}."
            table.refuse(words.among(NO), table.column("status"), mend)


def _holds_labels(table: Table, name: Any) -> bool:
    text = as_text(table.frame[name].head(1000))
    return not text.str.match(r"\d{4}-\d\d-\d\d|-?\d+[.,]\d*[1-9]\d*$").any() and bool((text != "").any())


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sized) and is_list_like(value, allow_sets=False) and not isinstance(value, Mapping)


def from_arrays(arrays: Any, nodes: tuple[str, ...], declared: Declared, end: Any, reader: Reader) -> Layout:
    """tick's layout: an array of times for each type, or a list of such lists, one for each subject."""
    if not _is_sequence(arrays) or not len(arrays):
        raise InputError("The list of arrays is empty. Give one array of times for each event type.")
    for _ in range(2):
        inner = arrays[0]
        if not _is_sequence(inner) or not len(inner) or not _is_sequence(next(iter(inner))):
            arrays = [arrays]
    if not all(_is_sequence(record) and all(map(_is_sequence, record)) for record in arrays):
        raise InputError(NOT_ARRAYS)
    if not nodes and declared.types != declared.outcomes:
        raise InputError("Arrays carry no names. Say which event each one holds, in order, with nodes=[...].")
    nodes = nodes or declared.outcomes
    for subject, record in enumerate(arrays):
        if len(record) != len(nodes):
            raise InputError(
                f"Subject {subject} has {len(record)} arrays for the events {listing(nodes)}. Give one each."
            )
    require_within("events", sum(len(node) for record in arrays for node in record), TOO_MANY_ROWS)
    try:
        times = [np.asarray(node, dtype=float) for record in arrays for node in record]
        owner = np.repeat(np.arange(len(times)), [len(node) for node in times])
        events = pd.DataFrame({"subject": owner // len(nodes), "time": np.concatenate(times)})
    except (TypeError, ValueError) as error:
        raise InputError(NOT_ARRAYS) from error
    events["event"] = pd.Categorical(nodes)[owner % len(nodes)]
    subjects = pd.DataFrame({"subject": np.arange(len(arrays))})
    if _is_sequence(end):
        if len(end) != len(arrays):
            raise InputError(f"end= has {len(end)} times for {len(arrays)} subjects. Give one each, or one for all.")
        subjects["end"] = list(end)
    return Layout(*(Table(frame, "The arrays", reader, supplied=OUR_COLUMNS) for frame in (events, subjects)))


def from_sequences(table: Table) -> Layout:
    """A row for each sequence, with its times and events as lists in two cells."""
    if not table.has("subject"):
        table = replace(table, frame=table.frame.assign(subject=np.arange(len(table))), supplied=("subject",))
    listed = [label for label in table.others([]) if holds_lists(table.frame[label])]
    used = [label for label in map(table.find, ("time", "event", "stop", "status", "amount")) if label in listed]
    sizes = {label: table.frame[label].map(lambda cell: len(cell) if is_list_like(cell) else -1) for label in used}
    size = sizes[used[0]].to_numpy(int)
    for label in used:
        uneven = (size < 0) | (sizes[label].to_numpy(int) != size)
        table.refuse(uneven, table.frame[label], "Give a list in each cell, with one entry for each time.")
    require_within("events", size.sum(), TOO_MANY_ROWS)
    rows = table.frame[size > 0].drop(columns=[label for label in listed if label not in used])
    events = rows.astype(dict.fromkeys(used, object)).explode(used).infer_objects()
    ids = table.column("subject").drop_duplicates().rename("subject").to_frame()
    return Layout(replace(table, frame=events), replace(table, frame=ids, supplied=OUR_COLUMNS))
