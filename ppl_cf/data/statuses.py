"""What happened at the stop of each start-stop row: a status, an event's name, or a 0/1 column for each event."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.cells import CENSORED, NO, YES, Labels, as_flags, read_words
from ppl_cf.data.names import Declared, count_labels, tally
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError


class Statuses(NamedTuple):
    rows: dict[str, np.ndarray]  # an event's name -> which rows end in it
    columns: list[Hashable]  # the columns that said so


def holds_status(column: pd.Series) -> bool:
    """Named spells have the same columns as start-stop rows, but none that ends without an event."""
    words = read_words(column)
    return bool(words.among(CENSORED).any() or words.among(YES).all())


def read_statuses(table: Table, declared: Declared, first: np.ndarray) -> Statuses:
    """The rows are in order, and `first` marks each subject's first."""
    own = declared.columns_among(table.others(["subject", "start", "stop"]))
    own = {name: label for name, label in own.items() if name in declared.endings}
    shared = [
        label for label in dict.fromkeys(map(table.find, ("event", "status"))) if label not in (None, *own.values())
    ]
    column, words, happened = _read_shared(table, shared, declared)
    kind = np.where(happened, declared.match(words), -1)
    rows = {declared.types[one]: kind == one for one in np.unique(kind[kind >= 0])}
    left = happened & (kind < 0)
    rows |= _read_own_columns(table, {name: own[name] for name in own if name not in rows}, declared, first)
    for name in declared.terminal:
        if name in own and name in rows and left.any() and rows[name][left].all():  # the status is this same event
            problem = f"{column.name!r} says otherwise. If the event came after the row's stop, remove this column."
            table.refuse(rows[name] & ~left, table.frame[own[name]], problem)

    # A status of 1 is the one event that nothing else accounts for. Among other codes, 1 may mean censored.
    unplaced = [name for name in declared.endings if name not in rows and name not in declared.rename.values()]
    ones = left & words.among(YES)
    if len(unplaced) == 1 and ones.any() and (ones == left).all() and not (happened.all() and (kind >= 0).any()):
        rows[unplaced[0]] = _without_composite(table, ones, _any_of(rows, declared, len(table)))
        if unplaced[0] in declared.terminal and (ones & ~np.roll(first, -1)).any():
            _require_no_likelier_column(table, unplaced[0], [*shared, *own.values()], first)
    elif left.any() and (not rows or (unplaced and words.values.str.fullmatch(r"\d*").all())):
        mend = "Say which event each status means, as in rename={1: 'relapse', 2: 'death'}."
        table.refuse(left, column, f"{mend} It holds {tally(count_labels(words, left))}.")
    else:
        spare = left & ~_any_of(rows, declared, len(table))
        declared.leave_out(table, words, spare, [*rows, *declared.treatments], f"undeclared events in {column.name!r}")
    for name, label in own.items():
        _require_same_subjects(table, table.frame[label], rows.get(name, np.zeros_like(first)), first)
    return Statuses(rows, [*shared, *own.values()])


def _read_shared(table: Table, labels: list[Hashable], declared: Declared) -> tuple[pd.Series, Labels, np.ndarray]:
    """The column that all events share, its values, and which rows end in an event."""
    if not labels:
        nothing = pd.Series("", table.frame.index)
        return nothing, read_words(nothing), np.zeros(len(table), bool)
    flagged = [label for label in labels if read_words(table.frame[label]).among((*YES, *NO, "")).all()]
    if len(labels) == 2 and len(flagged) == 1:
        named = next(label for label in labels if label not in flagged)
        return _read_names_beside_flags(table, table.frame[named], table.frame[flagged[0]])
    if len(labels) == 2:
        mapped = [table.find(ours) for ours in ("event", "status") if ours in table.reader.columns]
        if len(mapped) == 1:
            labels = mapped
        else:
            one, other = (read_words(table.frame[label]) for label in labels)
            _require_agreement(table, one.among(YES) != other.among(YES) if flagged else one.cells != other.cells)
    column = table.frame[labels[0]]
    words = read_words(column)
    if flagged or words.values.str.fullmatch(r"\d*").all():
        table.refuse(words.among([""]), column, "Fill it in: 0 for a row that ends in no event.")
    # Some tables flag censoring, and so write 0 for the event. rename= says so.
    is_ending = np.isin(declared.match(words), declared.kinds_of(declared.endings))
    return column, words, is_ending | ~words.among((*CENSORED, ""))


def _read_names_beside_flags(table: Table, names: pd.Series, flags: pd.Series) -> tuple[pd.Series, Labels, np.ndarray]:
    """One column says what would end the row, and the other whether it did."""
    words, happened = read_words(names), as_flags(table, flags)
    assert happened is not None
    named = ~words.among((*CENSORED, ""))
    if not named.all():
        _require_agreement(table, named != happened)
    table.reader.warn((named & ~happened).sum(), f"Left out {{}} events in {names.name!r} whose {flags.name!r} is 0.")
    return names, words, happened


def _require_agreement(table: Table, differ: np.ndarray) -> None:
    event, status = table.find("event"), table.find("status")
    table.refuse(
        differ,
        table.frame[status],
        f"{event!r} says otherwise. Leave one out, with columns={{'status': ''}} or columns={{'event': ''}}. "
        f"If each is an event of its own, name them: rename={{{event!r}: 'relapse', {status!r}: 'death'}}, say.",
    )


def _read_own_columns(
    table: Table, own: dict[str, Hashable], declared: Declared, first: np.ndarray
) -> dict[str, np.ndarray]:
    """The events that have a 0/1 column to themselves, where it says when they came."""
    rows = {}
    for name, label in own.items():
        column = table.frame[label]
        others = ~read_words(column).among((*YES, *NO, ""))
        table.refuse(others, column, "The column is named after an event, so it must hold only 0 and 1.")
        flags = as_flags(table, column)
        assert flags is not None
        # A flag that is copied into all of a subject's rows says who, and not when.
        copied = (flags & ~first).any() and (flags == np.roll(flags, 1))[~first].all()
        if not copied or label in (table.find("event"), table.find("status")):
            rows[name] = flags
        elif name in declared.terminal:
            rows[name] = flags & np.roll(first, -1)
    return rows


def _require_same_subjects(table: Table, flags: pd.Series, rows: np.ndarray, first: np.ndarray) -> None:
    """However an event was placed, it must fall to the subjects whom its own column flags."""
    subject = np.cumsum(first) - 1
    flagged, placed = (np.bincount(subject, weights=these) > 0 for these in (read_words(flags).among(YES), rows))
    problem = "No status bears that out and says when. Make it 1 in just the rows that end in the event, or remove it."
    table.refuse((flagged != placed)[subject], flags, problem)


def _require_no_likelier_column(table: Table, name: str, taken: list[Hashable], first: np.ndarray) -> None:
    """A status that recurs is a poor reading of a terminal event where another column flags only last rows."""
    for label in table.others(["subject", "start", "stop"]):
        words = read_words(table.frame[label])
        flags = words.among(YES)
        if label not in taken and flags.any() and (flags | words.among(NO)).all() and np.roll(first, -1)[flags].all():
            raise InputError(
                f"{table.source}: {name!r} could be the first status of 1, or the column {label!r}. "
                f"Say which, with rename={{1: {name!r}}} or rename={{{label!r}: {name!r}}}."
            )


def _any_of(rows: dict[str, np.ndarray], declared: Declared, count: int) -> np.ndarray:
    """Which rows end in an outcome or a terminal event that has been placed."""
    return np.any([np.zeros(count, bool), *(rows[name] for name in declared.endings if name in rows)], axis=0)


def _without_composite(table: Table, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A status that is 1 at each of the other events too means 'any event', and those rows are accounted for."""
    if not ones[others].all():
        return ones
    table.reader.warn(
        others.sum(),
        "The status is 1 at all {} other events too, so it was read as 'any event'. "
        "If those rows end in two events, say what 1 means with rename=.",
    )
    return ones & ~others
