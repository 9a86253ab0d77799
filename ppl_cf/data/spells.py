"""Spells of time: infusions and episodes that run, and gaps in the recording."""

import numpy as np

from ppl_cf.data.names import Declared
from ppl_cf.data.records import Gaps
from ppl_cf.data.rows import Rows
from ppl_cf.data.tables import Reader

ROUND_OFF = 1e-14  # spells touch if their times agree to the 15 digits that R and spreadsheets write


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Which rows differ from the row before in any of the columns."""
    new = np.ones(len(columns[0]), bool)
    new[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return new


def varies_within(value: np.ndarray, subject: np.ndarray) -> bool:
    """Whether any subject's rows, in any order, hold more than one value."""
    some = np.zeros(subject.max(initial=0) + 1, value.dtype)
    some[subject] = value
    return bool((some[subject] != value).any())


def new_instants(key: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Which of these sorted rows are the first of their key and instant."""
    return np.asarray(run_starts(key) | ~np.isclose(time, np.roll(time, 1), rtol=ROUND_OFF, atol=0))


def _net_steps(key: np.ndarray, time: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Starts (+1) and stops (-1) summed at each instant of each key, sorted, without those that cancel."""
    key, time, is_start, _ = Rows(key, time, (step > 0).astype(int)).sorted()
    new = new_instants(key, time)
    net = np.bincount(np.cumsum(new) - 1, weights=2 * is_start - 1).astype(int)
    return key[new][net != 0], time[new][net != 0], net[net != 0]


def merge_gaps(gaps: Gaps, n_types: int) -> Gaps:
    """Sort the gaps, join those that touch or overlap, and drop those of no length."""
    key = np.tile(gaps.subject * n_types + gaps.kind, 2)
    key, time, net = _net_steps(key, np.append(gaps.start, gaps.stop), np.repeat([1, -1], len(gaps.start)))
    depth = np.cumsum(net)
    opens = depth == net
    return Gaps(key[opens] // n_types, key[opens] % n_types, time[opens], time[depth == 0])


def inside_gaps(rows: Rows, gaps: Gaps, n_types: int) -> np.ndarray:
    """Which events lie in a gap of their own type. The gaps must be merged."""
    inside = np.zeros(len(rows.time), bool)
    asked = np.flatnonzero(np.isin(rows.kind, gaps.kind))
    subject, time, kind, _ = rows.where(asked)
    key, gap_key = subject * n_types + kind, gaps.subject * n_types + gaps.kind
    # Complex numbers sort by their real part and then their imaginary part: here, by key and then by time.
    opened = gap_key.astype(complex)
    opened.imag = gaps.start
    latest = np.searchsorted(opened, key + 1j * time) - 1
    inside[asked] = (latest >= 0) & (gap_key[latest] == key) & (time <= gaps.stop[latest])
    return inside


def alternate(rows: Rows, stop: np.ndarray | None, declared: Declared, reader: Reader) -> Rows:
    """Make the starts and stops of each infusion and episode alternate. `stop` is that column, NaN where blank."""
    n_types, what = len(declared.types), "infusion or episode" if declared.episodes else "infusion"
    starts, stops = declared.kinds_of(declared.spells), declared.kinds_of(list(declared.spells.values()))
    start_of, stop_of = np.arange(n_types), np.arange(n_types)
    start_of[stops], stop_of[starts] = starts, stops

    infused = np.isin(rows.kind, starts + stops)
    marks = rows.where(infused)
    key, is_start = marks.subject * n_types + start_of[marks.kind], np.isin(marks.kind, starts)
    titrated = key[~np.isnan(marks.amounts)]
    if stop is not None:
        stop = stop[infused]
        titrated = np.setdiff1d(titrated, key[~np.isnan(stop)])
        endless = is_start & np.isnan(stop) & ~np.isin(key, key[~is_start])
        reader.warn(endless.sum(), f"{{}} {what}s have a blank stop, and were taken to run to the end of the record.")
        stop = np.where(endless, np.inf, stop)
        marks = marks.joined(Rows(marks.subject, stop, stop_of[marks.kind]).where(is_start & ~np.isnan(stop)))

    step = np.where(np.isin(marks.kind, starts), 1, -1)
    key, time, net = _net_steps(marks.subject * n_types + start_of[marks.kind], marks.time, step)
    first = run_starts(key)
    running = _is_running(first, net, np.isin(key, titrated))
    switched = running != (np.roll(running, 1) & ~first)
    unstarted = -net[first & (net < 0)].sum()
    reader.warn(
        unstarted,
        f"Left out {{}} {what} stops that come before any start. "
        f"If the {what} was already running, add a start at or before the start of the record.",
    )
    # A start with a rate, while the infusion runs, is no repeat: see `with_rates`.
    has_rate = np.isin(start_of[marks.kind], marks.kind[~np.isnan(marks.amounts)])
    merged = (~has_rate).sum() - (switched & ~np.isin(key % n_types, marks.kind[has_rate])).sum() - unstarted
    reader.warn(
        max(merged, 0),
        f"Merged away {{}} {what} starts and stops: they were repeated, or their spells touched, overlapped "
        "or had no length.",
    )
    subject, kind = np.divmod(key, n_types)
    alternating = Rows(subject, time, np.where(running, kind, stop_of[kind])).where(switched & np.isfinite(time))
    return rows.where(~infused).joined(alternating)


def _is_running(first: np.ndarray, net: np.ndarray, titrated: np.ndarray) -> np.ndarray:
    """Whether an infusion runs after each step.

    Where a subject's starts and stops pair up, they are spells that may overlap, and it runs while any does.
    Where they do not, some are the same state charted again, and the latest one holds. So it does where each row
    sets a rate.
    """
    series = np.cumsum(first) - 1
    total = np.cumsum(net)
    depth = total - (total - net)[first][series]
    last = np.roll(first, -1)
    left_open = last & (depth != 0) & (depth != net)
    paired = np.bincount(series, weights=(depth < 0) | left_open) == 0
    return np.where(paired[series] & ~titrated, depth > 0, net > 0)
