"""Tables with a row for each subject, or for each of its visits, and a column of times for each event."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_cf.data.cells import as_flags, as_text, is_missing, read_labels, read_words
from ppl_cf.data.clock import read_times
from ppl_cf.data.covariates import choose_covariates
from ppl_cf.data.doses import find_arm, no_arm
from ppl_cf.data.layouts import OUR_COLUMNS, Layout
from ppl_cf.data.names import Declared, Names, as_names
from ppl_cf.data.spells import varies_within
from ppl_cf.data.start_stop import subject_column
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError, require_known

type Columns = Mapping[str, Names]  # by event


def from_wide(
    table: Table, declared: Declared, times: Columns, flags: Columns, covariates: Names | None, group: str | None
) -> Layout:
    """An event came at each of its `times` that is filled in and, if it has `flags`, flagged."""
    if not (isinstance(times, Mapping) and isinstance(flags, Mapping)):
        raise InputError("times= and flags= map each event to its column, as in times={'relapse': 't_rel'}.")
    for name in flags:
        require_known(name, times, "event of times= in flags=")
    who = subject_column(table)
    subject = read_labels(table, who).codes
    first = ~pd.Index(subject).duplicated()
    rows, taken = table.rows(first), [who.name]

    def once_each(name: str, setting: str) -> pd.Series:
        column = table.own_column(name, setting)
        if varies_within(pd.factorize(read_words(column).cells)[0], subject):
            raise InputError(f"{table.source}: {name!r} changes within a subject, so it cannot be in {setting}=.")
        taken.append(column.name)
        return column[first]

    events, ends, watched_until = [], [], {}
    for name, own in times.items():
        require_known(name, declared.types, "event in times=")
        if name in flags and len(as_names(flags[name])) != len(as_names(own)):
            raise InputError(f"Give {name!r} one column in flags= for each of its columns in times=.")
        for position, label in enumerate(as_names(own)):
            time = once_each(label, "times")
            happened = ~is_missing(as_text(time))
            if name in flags:
                happened = _flagged(rows, once_each(as_names(flags[name])[position], "flags"))
                watched_until[name] = time[~happened]
            elif happened.all() and name in declared.terminal:
                raise InputError(f"{table.source}: every subject has a {label!r}. Say who had {name!r}, with flags=.")
            ends += [time] if name in flags and name in declared.terminal else []
            events.append(pd.DataFrame({"subject": who[first], "time": time, "event": name})[happened])

    subjects = pd.DataFrame({"subject": who[first]})
    for ours in ("start", "end"):
        if theirs := table.reader.columns.get(ours) or (ours == "end" and table.find(ours)):
            subjects[ours] = once_each(str(theirs), "columns")
    if "end" not in subjects and len({time.name for time in ends}) == 1:  # it holds the time of censoring too
        subjects["end"] = ends[0]
    for name in [name for name in declared.treatments if name not in times]:
        arm = find_arm(table, name, declared, _spare(table, taken))
        if arm is None:
            raise no_arm(table.source, name)
        once_each(str(arm.column), "treatments")
        subjects[name] = arm.treated[first]
    for name in [
        *choose_covariates(table, () if covariates is None else covariates, [], taken, group),
        *as_names(group),
    ]:
        column = once_each(name, "covariates")
        subjects[column.name] = column
    frames = [pd.concat(events), subjects]
    recurring = {name: until for name, until in watched_until.items() if name not in declared.terminal}
    if recurring and "end" in subjects and len(gaps := _lost_early(rows, subjects, recurring)):
        frames.append(gaps)
    return Layout(*(replace(table, frame=frame, supplied=OUR_COLUMNS) for frame in frames))


def _lost_early(table: Table, subjects: pd.DataFrame, watched_until: Mapping[str, pd.Series]) -> pd.DataFrame:
    """A time with a flag of 0 is one of censoring, and after it that event could not be recorded."""
    end, gaps = read_times(table, subjects["end"]), []
    for name, until in watched_until.items():
        start = read_times(table, until.reindex(subjects.index), optional=True)
        if start.notna().any():
            gap = subjects[["subject"]].assign(event=name, start=start, stop=end)
            gaps.append(gap[start < end])
    return pd.concat(gaps) if gaps else subjects[:0]


def _spare(table: Table, taken: list[Hashable]) -> list[Hashable]:
    return [label for label in table.others([]) if label not in taken]


def _flagged(table: Table, column: pd.Series) -> np.ndarray:
    flags = as_flags(table, column)
    if flags is None:
        raise InputError(f"{table.source}: {column.name!r} is in flags=, so it must hold only 0 and 1, or yes and no.")
    return flags
