"""Where each record ends: at the table's end, the horizon or a terminal event, whichever comes first."""

import numbers

import numpy as np

from ppl_cf.data.clock import slack
from ppl_cf.data.names import Declared, tally
from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import run_starts
from ppl_cf.data.subjects import Roster
from ppl_cf.data.tables import Reader
from ppl_cf.errors import InputError


def require_length(value: object, setting: str, *, zero_allowed: bool = False) -> None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value < np.inf and (value or zero_allowed)):  # type: ignore[operator]
        raise InputError(f"{setting}= is a positive, finite length of time on the table's clock, not {value!r}.")


def require_clock_from_zero(time: np.ndarray, end: np.ndarray, source: str) -> None:
    """Refuse a start left at 0 where the times are Unix times, years or ages, and so 0 is long before the record.

    If watching began at 0, n times would all fall in the last share f of it with a chance of about f ** (n - 1).
    """
    earliest, latest = time.min(initial=np.inf), end.max()
    if not 0 < earliest <= latest:
        return
    share = max(1 - earliest / latest, 0.01)  # so that a few times that all but tie prove nothing
    if looks_like_unix_time(earliest, latest) or (share < 0.5 and share ** (len(np.unique(time)) - 1) < 1e-9):
        raise InputError(
            f"{source}: nothing happens before {earliest:,.10g}, and the records end by {latest:,.10g}, so they seem "
            "not to start at 0. Say when watching began, with start= or a start column of the subjects table. "
            "If it did begin at 0, set start=0."
        )


def looks_like_unix_time(earliest: float, latest: float) -> bool:
    return earliest >= max(1e8, latest / 4)


def snap(time: np.ndarray, start: np.ndarray, end: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Move onto the end any time that only rounding put after it."""
    limit = (end + slack(end - start, end))[subject]
    return np.where(time <= limit, np.minimum(time, end[subject]), time)


def end_at_terminal_events(
    rows: Rows, start: np.ndarray, end: np.ndarray, declared: Declared, roster: Roster, source: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's end once terminal events are heeded, and which rows to keep: not a second terminal event."""
    at = np.flatnonzero(np.isin(rows.kind, declared.kinds_of(declared.terminal)))
    at = at[np.lexsort((rows.time[at], rows.subject[at]))]
    subject, time, kind, _ = rows.where(at)
    early = time <= start[subject]
    if early.any():
        raise InputError(
            f"{source}: {declared.types[kind[early][0]]!r} comes at or before the start for "
            f"{roster.name(subject[early])}, leaving no time at risk. Correct the time, or leave such subjects out."
        )
    first = run_starts(subject)
    time = snap(time, start, end, subject)
    end = end.copy()
    end[subject[first]] = np.minimum(end[subject[first]], time[first])

    rival = (snap(time, start, end, subject) == end[subject]) & (kind != kind[first][np.cumsum(first) - 1])
    if rival.any():
        raise InputError(
            f"{source}: two different terminal events come at the same time for {roster.name(subject[rival])}. "
            "A record ends in one way only: keep the one that ended it (death, say, and not the discharge with it)."
        )
    roster.table.reader.warn(
        (~first).sum(), f"Left out {{}} terminal events that follow another one, for {roster.name(subject[~first])}."
    )
    keep = np.ones(len(rows.time), bool)
    keep[at[~first]] = False
    return end, keep


def drop_late(rows: Rows, end: np.ndarray, at_horizon: np.ndarray, declared: Declared, reader: Reader) -> Rows:
    """Leave out, and count by type, the events after each subject's end."""
    late = rows.time > end[rows.subject]
    subject, _, kind, _ = rows.where(late & (rows.kind < len(declared.types)))  # the rest are changes of rate
    for why, these in (("past the horizon", at_horizon[subject]), ("after their subject's end", ~at_horizon[subject])):
        counts = dict(
            zip(declared.types, np.bincount(kind[these], minlength=len(declared.types)).tolist(), strict=True)
        )
        reader.warn(these.sum(), f"Left out {{}} events {why}: {tally(counts)}.")
    return rows.where(~late) if late.any() else rows
