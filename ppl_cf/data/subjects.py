"""Who is in the study, in a fixed order, and when each was watched."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppl_cf.data.cells import is_missing, read_labels
from ppl_cf.data.clock import Clock, Moment, is_dated, read_moment, read_times
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError

SUBJECT_PARTS = ("subject", "start", "end")


@dataclass(frozen=True, eq=False)
class Roster:
    """The subjects, sorted by id. `table` has one row for each, in that order."""

    index: pd.Index
    table: Table

    @classmethod
    def listed_in(cls, subjects: Table) -> Roster:
        """From a table with one row for each subject."""
        column = subjects.column("subject")
        codes, ids = read_labels(subjects, column)
        mend = "Keep one row for each or, if another column holds the ids, name that one 'subject'."
        subjects.refuse(pd.Index(codes).duplicated(), column, f"That subject has an earlier row. {mend}")
        order = _sort_order(subjects, ids)
        return cls(ids[order], subjects.rows(order))

    @classmethod
    def seen_in(cls, records: Table) -> Roster:
        """From the ids that occur in a table of records."""
        ids = read_labels(records, records.column("subject")).values
        ids = ids[_sort_order(records, ids)]
        return cls(ids, Table(pd.DataFrame(index=ids), records.source, records.reader))

    def __len__(self) -> int:
        return len(self.index)

    @property
    def ids(self) -> np.ndarray:
        return self.index.to_numpy(copy=True)

    def name(self, positions: np.ndarray) -> str:
        """These subjects, for a message."""
        distinct = np.unique(positions)
        return f"subject{'s' if len(distinct) > 1 else ''} {listing(self.index[distinct])}"

    def match(self, records: Table) -> np.ndarray:
        """The position of each row's subject, or -1."""
        codes, ids = read_labels(records, records.column("subject"))
        if ids.dtype == self.index.dtype:
            found = self.index.get_indexer(ids)
        else:
            found = self.index.astype("str").get_indexer(ids.astype("str"))
        if (found < 0).any():
            # One table may have been read as numbers, turning 007 into 7. Only a one-to-one match is safe.
            ours, theirs = _loosely(self.index), _loosely(ids)
            single = np.flatnonzero(~ours.duplicated(keep=False))
            loose = np.append(single, -1)[ours[single].get_indexer(theirs)]
            found = np.where((found < 0) & ~theirs.duplicated(keep=False), loose, found)
        return found[codes]

    def locate(self, records: Table) -> np.ndarray:
        """The position of each row's subject, who must be known."""
        subject = self.match(records)
        problem = (
            f"That subject is not among the subjects ({listing(self.index, 3)}). Add it there, or remove its rows."
        )
        records.refuse(subject < 0, records.column("subject"), problem)
        return subject

    def own_rows(self, records: Table) -> Table:
        """Without other subjects' rows. An id that may be ours stays, as do all if none is, and is refused later."""
        if not len(records) or not records.has("subject"):
            return records
        codes, ids = read_labels(records, records.column("subject"))
        is_ours = np.asarray(_loosely(ids).isin(_loosely(self.index)))
        if not is_ours.any():
            return records
        others = f"of {(~is_ours).sum():,} subjects who are not in the cohort: {listing(ids[~is_ours])}"
        records.reader.warn((~is_ours[codes]).sum(), f"Left out {{}} rows {others}.")
        return records.rows(is_ours[codes])

    def groups(self, group: str | None) -> np.ndarray:
        if group is None:
            return np.arange(len(self))
        if self.table.frame.columns.empty:
            raise InputError(f"group={group!r} names a column of the subjects table. Give one with subjects=.")
        return read_labels(self.table, self.table.own_column(group, "group")).codes

    def edge(self, ours: str, for_all: Moment | None) -> pd.Series | None:
        """Each subject's start or end, from the table or from one value for all."""
        if for_all is None:
            return read_times(self.table, self.table.column(ours)) if self.table.has(ours) else None
        if self.table.has(ours):
            raise InputError(
                f"{self.table.source} gives each subject's {ours}, and so does {ours}=. Keep one of them."
                + (" To cut follow-up short, use horizon=." if ours == "end" else "")
            )
        return read_moment(self.table.reader, for_all, ours).repeat(len(self))

    def ends_on(self, clock: Clock, end: Moment | None) -> np.ndarray:
        ends = self.edge("end", end)
        return np.full(len(self), np.inf) if ends is None else clock.read(ends, np.arange(len(self)), self.table.source)

    def windows(
        self, start: Moment | None, end: Moment | None, unit: str | None
    ) -> tuple[Clock, np.ndarray, np.ndarray]:
        """The clock, and each subject's start and end on it. An end that nothing gives is infinite."""
        starts = self.edge("start", start)
        clock = Clock.starting_at(starts, unit) if starts is not None and is_dated(starts) else Clock(unit)
        first = np.zeros(len(self)) if starts is None else clock.read(starts, np.arange(len(self)), self.table.source)
        last = self.ends_on(clock, end)
        empty = np.flatnonzero(last <= first)
        if len(empty):
            raise InputError(
                f"{self.table.source}: the end is not after the start for {self.name(empty)} "
                f"({last[empty[0]]:g} against {first[empty[0]]:g}). Correct the times, or leave such subjects out."
            )
        return clock, first, last


def _loosely(ids: pd.Index) -> pd.Index:
    return ids.astype("str").str.lower().str.replace(r"^0*(\d+?)(?:\.0+)?$", r"\1", regex=True)


def _sort_order(table: Table, ids: pd.Index) -> np.ndarray:
    """Whole numbers sort by value even as text, so the order does not depend on how they were read."""
    if ids.empty:
        raise InputError(f"{table.source} has no rows, so there are no subjects.")
    if ids.dtype.kind == "i":
        return ids.argsort()
    blank = is_missing(ids.to_series())
    # Among plain integers, NA is far more likely to be a missing id than someone's initials.
    report = table.reader.warn if ids[~blank].str.fullmatch(r"[1-9]\d*").all() else table.reader.note
    report(blank.sum(), f"Taken as ids, although they look like missing values: {listing(ids[blank])}.")
    loose = _loosely(ids)
    alike = ids[loose.duplicated(keep=False)]
    table.reader.warn(
        len(alike),
        f"{{}} ids differ from another only in case or zeros, and were kept apart: {listing(alike.sort_values())}.",
    )
    length = loose.str.len() if loose.str.fullmatch(r"\d+").all() else 0
    keys = pd.DataFrame({"length": length, "loose": loose, "id": ids})
    return keys.sort_values(list(keys)).index.to_numpy()
