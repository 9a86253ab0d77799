"""Survival tables: one row for each subject, with a time and a status that may say "censored"."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_cf.data.cells import CENSORED, read_labels, read_words
from ppl_cf.data.clock import Clock, Moment, is_dated, read_moment, read_times, slack
from ppl_cf.data.follow_up import require_clock_from_zero
from ppl_cf.data.names import Declared
from ppl_cf.data.rows import Rows
from ppl_cf.data.start_stop import PARTS, subject_column
from ppl_cf.data.subjects import Roster
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError


def is_survival_table(table: Table, declared: Declared | None = None) -> bool:
    """Without a censored row, it could as well be a list of events that omits the subjects who had none."""
    if not table.has("time") or table.has("start") or table.has("stop") or table.named("entry") is not None:
        return False
    if not table.has("subject") and table.named("id") is None:
        return False
    labels = [table.find(ours) for ours in ("status", "event") if table.has(ours)]
    if declared is not None:
        own = declared.columns_among(table.others(PARTS))
        labels += [own[name] for name in declared.endings if name in own]
    censors = any(read_words(table.frame[label]).among(CENSORED).any() for label in labels)
    if table.has("status"):  # other codes may mean censored too, as 1 does in a status of 1 and 2
        codes = read_words(table.column("status")).values
        censors |= len(codes) > 1 and codes.str.fullmatch(r"\d+").all()
    return censors and len(read_labels(table, subject_column(table)).values) == len(table)


def as_start_stop(table: Table, start: Moment | None) -> Table:
    """Surv(time, status) is Surv(0, time, status)."""
    time = read_times(table, table.column("time"))
    if start is not None:
        entry = read_moment(table.reader, start, "start").iloc[0]
    elif is_dated(time):
        raise InputError(
            f"{table.source}: {time.name!r} holds dates, so each record needs a start. "
            "Give one start= for all, or name the columns: columns={'start': ..., 'stop': ...}."
        )
    elif time.dtype.kind == "m":
        entry = pd.Timedelta(0)
    else:
        entry = 0.0
        require_clock_from_zero(time.to_numpy(), time.to_numpy(), table.source)
    table.reader.note(1, f"Read each row as a subject who was followed from the start until its {time.name!r}.")
    reader = replace(table.reader, columns={**table.reader.columns, "stop": str(time.name)})
    return replace(table, frame=table.frame.assign(start=entry), reader=reader, supplied=("start",))


def require_no_censoring_rows(
    table: Table, rows: Rows, start: np.ndarray, end: np.ndarray, declared: Declared, roster: Roster, clock: Clock
) -> None:
    """Refuse to watch a subject past a last row that says "censored": the time after it would dilute every rate.

    `table` is the long table, and `rows` are its declared events up to each subject's `end`.
    """
    words = read_words(table.column("event"))
    marks = table.rows(words.among(CENSORED) & (declared.match(words) < 0))
    subject = roster.match(marks)
    marks, subject = marks.rows(subject >= 0), subject[subject >= 0]
    if not len(marks):
        return
    time = clock.column(marks, "time", subject, optional=True)
    last = np.full(len(roster), -np.inf)
    np.maximum.at(last, rows.subject, rows.time)
    if (time < last[subject]).any():  # events follow it, so it is no more than an event that was not declared
        return
    # A row with no time, or at the start, only lists a subject who had no events.
    marks.refuse(
        (start[subject] < time) & (time < (end - slack(end - start, end))[subject]),
        marks.column("event"),
        "That seems to end the record, before the end that was given. Give each subject's own end in subjects=. "
        "A table with one row for each subject needs neither that nor end=. If it ends nothing, remove the row.",
    )
