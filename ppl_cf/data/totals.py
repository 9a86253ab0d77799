"""What a record adds up to: the count of each type, the time spent in each episode, and how much was given."""

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.data.rows import Rows


def time_before_the_end(data: EventData) -> str:
    """The name of the restricted mean survival time."""
    return f"time before {' or '.join(data.terminal)}"


def time_in(episode: str) -> str:
    return f"time in {episode}"


def total_names(data: EventData) -> list[str]:
    return [*data.types, *map(time_in, data.episodes), *(f"amount of {name}" for name in data.with_amounts)]


def observed_totals(data: EventData) -> np.ndarray:
    return totals_of(data.rows, data.start, data.end, data)


def totals_of(rows: Rows, start: np.ndarray, end: np.ndarray, data: EventData) -> np.ndarray:
    """[record, total] inside the windows. An infusion's amount is its rate times the time. A missing one is 0."""
    records, types, inside = len(start), len(data.types), rows.time > start[rows.subject]
    columns = [np.bincount((rows.subject * types + rows.kind)[inside], minlength=records * types).reshape(-1, types)]
    for name in (*data.episodes, *data.with_amounts):
        if name not in data.spells:
            own = rows.where((rows.kind == data.types.index(name)) & inside)
            columns.append(np.bincount(own.subject, np.nan_to_num(own.amounts), records))
            continue
        own = rows.where(data.is_any([name, data.spells[name], data.changes.get(name, name)])[rows.kind])
        until = np.where(np.diff(own.subject, append=-1) == 0, np.roll(own.time, -1), end[own.subject])
        height = own.kind == data.types.index(name) if name in data.episodes else np.nan_to_num(own.amounts)
        held = np.maximum(until - np.maximum(own.time, start[own.subject]), 0)
        columns.append(np.bincount(own.subject, held * height, records))
    return np.column_stack(columns)
