"""Measurements to the onsets of episodes past a threshold, and the spells when no onset could be seen."""

import numbers
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.clock import SECONDS_IN, Clock, read_times, slack
from ppl_cf.data.follow_up import require_length
from ppl_cf.data.measurements import Readings, average_repeats, read_values, until_end
from ppl_cf.data.records import Gaps
from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import merge_gaps, run_starts
from ppl_cf.data.subjects import SUBJECT_PARTS, Roster
from ppl_cf.data.tables import Reader, Source
from ppl_cf.errors import InputError


class Episodes(NamedTuple):
    events: pd.DataFrame  # subject, time, event
    gaps: pd.DataFrame  # subject, event, start, stop


def episodes(
    measurements: Source,
    *,
    name: str,
    below: float | None = None,
    above: float | None = None,
    valid_for: float,
    clear_for: float = 0.0,
    stops: bool = False,
    subjects: Source | None = None,
    columns: Mapping[str, str | None] | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Episodes:
    """Turn measurements into events and gaps for `read_events`.

    A subject is at risk at time t if the latest reading strictly before t is normal and at most `valid_for` old.
    An onset is an abnormal reading taken while at risk. All other time is a gap: when no reading is current, and
    during an episode, when a new one cannot begin. Risk thus depends on the past alone, and an episode first seen
    after a gap gives no onset.

    With `stops`, the events are for `read_events(episodes=[name])`, and there are no gaps. An episode then runs while
    an abnormal reading is current, so its length is the time that the chart shows past the threshold.

    Parameters
    ----------
    measurements
        A table or file with the columns subject, time and value. Date-times need `subjects`, with start and end.
    name
        What to call the onsets.
    below, above
        A value strictly below, or strictly above, is abnormal. Give either or both.
    valid_for
        How long a reading stays current.
    clear_for
        How long after its last abnormal reading an episode lasts at least, so that values which hover at the threshold
        make one episode.
    stops
        Whether to give each episode its stop, the event "<name> stop".
    subjects
        The subjects table. With it, gaps are cut to each window, and a subject with no readings is one gap. Without it,
        the first and last gaps are endless.
    columns, unit, timezone, dayfirst, date_format, decimal, encoding
        As in `read_events`.

    Examples
    --------
    >>> values = cf.simulate_traces(100).measurements
    >>> people = values[["subject"]].drop_duplicates().assign(end=24.0)
    >>> low = cf.episodes(values, name="low", below=0.0, valid_for=4.0, subjects=people)
    >>> data = cf.read_events(low.events, subjects=people, gaps=low.gaps, outcomes=["low"])
    """
    if not isinstance(name, str):
        raise InputError("name= is what to call the onsets, as in name='low pressure'.")
    low, high = _normal_range(below, above)
    require_length(valid_for, "valid_for")
    require_length(clear_for, "clear_for", zero_allowed=True)
    reader = Reader({} if columns is None else columns, encoding, decimal, dayfirst, date_format, timezone)
    reader.require_keys(["subject", "time", "value", "event", "start", "end"])
    table = reader.open(measurements, "measurements", ["subject", "time", "value"])
    listed = None if subjects is None else reader.open(subjects, "subjects", SUBJECT_PARTS)
    reader.require_mapped_columns()
    roster = Roster.seen_in(table) if listed is None else Roster.listed_in(listed)
    clock, start, end = roster.windows(None, None, unit)
    if not roster.table.has("start"):
        start = np.full(len(roster), -np.inf if listed is None else 0.0)

    table, value = read_values(table)
    subject = roster.locate(table)
    times = read_times(table, table.column("time"))
    if times.dtype.kind != "f" and (clock.origin is None or np.isinf(end).any()):
        raise InputError("episodes needs numeric times, or else subjects= with each one's start and end as date-times.")
    if times.dtype.kind == "f" and clock.origin is not None and unit is None:
        raise InputError("The times are numbers and the starts are date-times. Say what they count, with unit='hours'.")
    time = clock.read(times, subject, table.source)
    time, kept = until_end(subject, time, start, end, reader, "measurements")
    subject, time, value = average_repeats(Readings(subject[kept], time[kept], value[kept]), reader)

    abnormal = (value < low) | (value > high)
    ids, at = roster.ids, partial(_as_given, clock, is_dated=times.dtype.kind == "M")
    if stops:
        rows = _starts_and_stops(subject, time, abnormal, end, valid_for, clear_for)
        reader.finish()
        names = np.array([name, f"{name} stop"])[rows.kind]
        events = pd.DataFrame({"subject": ids[rows.subject], "time": at(rows.subject, rows.time), "event": names})
        return Episodes(events, pd.DataFrame(columns=["subject", "event", "start", "stop"]))
    since, until = _risk_after_each(subject, time, abnormal, valid_for, clear_for)
    at_risk = since < until
    follows = ~run_starts(subject)
    onset = abnormal & follows & np.roll(at_risk, 1) & (np.roll(until, 1) == time)
    reader.warn(
        (abnormal & ~(follows & np.roll(abnormal, 1)) & ~(follows & (np.roll(until, 1) == time))).sum(),
        f"{{}} episodes of {name!r} were first seen with no current reading before them, and give no onset.",
    )
    gap_subject, gap_start, gap_stop = _complement(subject[at_risk], since[at_risk], until[at_risk], start, end)
    reader.finish()
    edges = {"start": at(gap_subject, gap_start), "stop": at(gap_subject, gap_stop)}
    return Episodes(
        pd.DataFrame({"subject": ids[subject[onset]], "time": at(subject[onset], time[onset]), "event": name}),
        pd.DataFrame({"subject": ids[gap_subject], "event": name, **edges}),
    )


def _as_given(clock: Clock, subject: np.ndarray, time: np.ndarray, *, is_dated: bool) -> np.ndarray | pd.DatetimeIndex:
    if not is_dated or clock.origin is None:
        return time
    elapsed = np.rint(time * SECONDS_IN[str(clock.unit)] * 1e6).astype("timedelta64[us]")
    moments = pd.DatetimeIndex(clock.origin[subject] + elapsed)
    return moments.tz_localize("UTC").tz_convert(clock.timezone) if clock.zoned else moments


def _starts_and_stops(
    subject: np.ndarray, time: np.ndarray, abnormal: np.ndarray, end: np.ndarray, valid_for: float, clear_for: float
) -> Rows:
    """Of kinds 0 and 1. An abnormal reading holds while it is current, and at least for `clear_for`."""
    until = np.maximum(_current_until(subject, time, valid_for), time + clear_for)[abnormal]
    subject, time = subject[abnormal], time[abnormal]
    spells = merge_gaps(Gaps(subject, np.zeros_like(subject), time, until), 1)
    rows = Rows(spells.subject, spells.start, spells.kind).joined(Rows(spells.subject, spells.stop, spells.kind + 1))
    return rows.where(rows.time <= end[rows.subject]).sorted()


def _current_until(subject: np.ndarray, time: np.ndarray, valid_for: float) -> np.ndarray:
    following = np.where(np.roll(run_starts(subject), -1), np.inf, np.roll(time, -1))
    return np.where(following <= time + valid_for + slack(valid_for, time), following, time + valid_for)


def _normal_range(below: float | None, above: float | None) -> tuple[float, float]:
    given = [bound for bound in (below, above) if bound is not None]
    if not given or not all(isinstance(bound, numbers.Real) and np.isfinite(bound) for bound in given):
        raise InputError("Give the threshold as a number, with below=, above= or both.")
    low, high = -np.inf if below is None else below, np.inf if above is None else above
    if low > high:
        raise InputError(f"With below={below} and above={above} every value is abnormal. Swap them.")
    return low, high


def _risk_after_each(
    subject: np.ndarray, time: np.ndarray, abnormal: np.ndarray, valid_for: float, clear_for: float
) -> tuple[np.ndarray, np.ndarray]:
    """The spell (since, until] of risk that each reading opens. It is empty after an abnormal one."""
    until, rounding = _current_until(subject, time, valid_for), slack(valid_for, time)
    latest = np.maximum.accumulate(np.where(abnormal, np.arange(len(time)), -1))
    cleared = np.where((latest >= 0) & (subject[latest] == subject), time[latest] + clear_for, -np.inf)
    since = np.where(cleared > time + rounding, cleared, time)
    return np.where(abnormal | (cleared >= until - rounding), until, since), until


def _complement(
    subject: np.ndarray, since: np.ndarray, until: np.ndarray, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What sorted, disjoint spells leave of each subject's window."""
    everyone, endless = np.arange(len(start)), np.full(len(start), np.inf)
    owner = np.append(subject, everyone)
    opens = Rows(owner, np.append(until, -endless), np.zeros_like(owner)).sorted()
    closes = Rows(owner, np.append(since, endless), np.zeros_like(owner)).sorted()
    gap_start, gap_stop = np.maximum(opens.time, start[opens.subject]), np.minimum(closes.time, end[opens.subject])
    real = gap_start < gap_stop
    return opens.subject[real], gap_start[real], gap_stop[real]
