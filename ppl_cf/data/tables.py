"""A user's table: its columns found under our names, and errors that point at its rows."""

import codecs
import difflib
import os
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from ppl_cf.data.files import TOO_MANY_ROWS, fold, load
from ppl_cf.errors import DataWarning, InputError, require_known
from ppl_cf.limits import require_within


@runtime_checkable
class ArrowStream(Protocol):
    """A table of Arrow, Polars or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


type Source = pd.DataFrame | ArrowStream | str | os.PathLike[str]

# What MEDS, R's survival and frailtypack, and drug charts call our columns.
ALIASES = {
    "subject": ("subject_id",),
    "event": ("code",),
    "start": ("tstart", "t.start"),
    "stop": ("tstop", "t.stop"),
    "name": ("variable", "parameter", "labname", "analyte", "code", "itemid", "dvid"),
    "value": ("numeric_value",),
    "unit": ("units", "uom", "valueuom"),
    "amount": ("dose", "amt", "rate", "value", "numeric_value"),
}


@dataclass
class Reader:
    """The settings that the tables of one call share, and the notes that reading them gave rise to."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    encoding: str = "utf-8"
    decimal: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    notes: list[str] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)
    _opened: list[Table] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping) or any(map(is_list_like, self.columns.values())):
            raise InputError("columns= maps our names to yours, as in columns={'subject': 'id', 'time': 'day'}.")
        if is_list_like(self.decimal) or self.decimal not in (None, ".", ","):
            raise InputError(f"decimal= is '.' or ',', not {self.decimal!r}.")
        if is_list_like(self.dayfirst) or self.dayfirst not in (None, True, False):
            raise InputError(f"dayfirst= is True or False, not {self.dayfirst!r}.")
        try:
            codecs.lookup(self.encoding)
        except LookupError, TypeError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None

    def require_keys(self, valid: Collection[str]) -> None:
        for ours in self.columns:
            if ours not in valid and self.columns[ours] in valid:
                raise InputError(f"columns= maps our names to yours: write {{{self.columns[ours]!r}: {ours!r}}}.")
            require_known(ours, valid, "key of columns=")

    def spellings(self, ours: str) -> list[str]:
        """What a column may be called, best first. A mapping need not hold in every table."""
        mapped = self.columns.get(ours, ours)
        return [mapped, ours, *ALIASES.get(ours, ())] if mapped else []

    def open(self, source: Source, role: str, expected: Collection[str]) -> Table:
        if isinstance(source, ArrowStream) and not isinstance(source, pd.DataFrame | pd.Series):
            source = pa.table(source).to_pandas()
        if isinstance(source, pd.DataFrame):
            require_within("events", len(source), TOO_MANY_ROWS)
            levels = list(source.index.names)
            in_index = [levels.index(name) for name in dict.fromkeys(levels) if name not in (None, *source.columns)]
            table = Table(source.reset_index(in_index) if in_index else source, f"The {role} table", self)
        elif isinstance(source, str | os.PathLike):
            wanted = {fold(name) for ours in expected for name in self.spellings(ours)}
            frame, typed, delimiter = load(Path(source).expanduser(), wanted, self.encoding)
            table = Table(frame, str(source), self, typed, delimiter)
        else:
            raise InputError(f"The {role} must be a DataFrame or a file's path, not a {type(source).__name__}.")
        self._opened.append(table)
        return table

    def require_mapped_columns(self) -> None:
        """A misspelt optional column would otherwise fall back on its default unseen."""
        present = [str(name) for table in self._opened for name in table.frame.columns]
        for ours, theirs in self.columns.items():
            if theirs and fold(theirs) not in map(fold, present):
                raise InputError(
                    f"columns= maps {ours!r} to {theirs!r}, which no table has.{suggest(theirs, present)} "
                    f"The columns are {listing(list(dict.fromkeys(present)), 20)}."
                )

    def warn(self, count: int | np.integer, message: str) -> None:
        """Note, and later warn of, something done `count` times. The count replaces the first {}."""
        if count:
            self.note(count, message)
            self._warnings.append(self.notes[-1])

    def note(self, count: int | np.integer | np.bool_, message: str) -> None:
        if count:
            self.notes.append(message.replace("{}", f"{count:,}", 1))

    def finish(self) -> tuple[str, ...]:
        """Raise the warnings at the line that called the public reader, and return all the notes."""
        for message in self._warnings:
            warnings.warn(message, DataWarning, stacklevel=3)
        return tuple(self.notes)


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    source: str
    reader: Reader
    typed: bool = True
    delimiter: str | None = None
    supplied: Collection[str] = ()  # columns that we added, to which columns= does not apply

    def __len__(self) -> int:
        return len(self.frame)

    def named(self, name: object) -> Any:
        """The label of the column with this name, whatever its case and spacing; None if there is none."""
        matches = [label for label in self.frame.columns if fold(label) == fold(name)]
        if len(matches) > 1:
            raise InputError(f"{self.source} has {len(matches)} columns called {name!r}. Rename or remove one.")
        return matches[0] if matches else None

    def find(self, ours: str) -> Any:
        """The label of the column that plays this part; None if there is none."""
        spellings = [ours] if ours in self.supplied else self.reader.spellings(ours)
        return next((label for label in map(self.named, spellings) if label is not None), None)

    def has(self, ours: str) -> bool:
        return self.find(ours) is not None

    def column(self, ours: str) -> pd.Series:
        if not self.has(ours):
            raise self.lacks(self.reader.columns.get(ours) or ours, f"Name it with columns={{{ours!r}: ...}}.")
        return self.frame[self.find(ours)]

    def own_column(self, name: str, setting: str) -> pd.Series:
        """A column that a setting names in the user's own words."""
        if self.named(name) is None:
            raise self.lacks(name, f"Correct {setting}=.")
        return self.frame[self.named(name)]

    def others(self, taken: Collection[str]) -> list[Any]:
        """The labels of the named columns that play none of these parts. A saved row index has no name."""
        used = [self.find(ours) for ours in taken]
        spare = [label for label in self.frame.columns if label not in used]
        return [label for label in spare if fold(label) and not fold(label).startswith("unnamed: ")]

    def rows(self, keep: np.ndarray) -> Table:
        return self if keep.dtype == bool and keep.all() else replace(self, frame=self.frame.iloc[keep])

    def lacks(self, name: str, mend: str) -> InputError:
        present = [str(label) for label in self.frame.columns]
        return InputError(
            f"{self.source} has no column {name!r}.{suggest(name, present)} "
            f"Its columns are {listing(present, 20)}. {mend}"
        )

    def refuse(self, bad: np.ndarray | pd.Series, column: pd.Series, problem: str) -> None:
        """If any row is bad, raise an error that shows the first one and counts the rest."""
        rows = np.flatnonzero(bad)
        if len(rows):
            cell = column.iloc[rows[0]]
            shown = "blank" if pd.isna(cell) is True or not str(cell).strip() else repr(str(cell)[:60])
            more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            raise InputError(f"{self.source}, row {column.index[rows[0]]}{more}: {column.name} is {shown}. {problem}")


def suggest(name: object, choices: Collection[str]) -> str:
    by_fold = {fold(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(fold(name), by_fold, n=1)
    return f" Did you mean {by_fold[nearest[0]]!r}?" if nearest else ""


def listing(items: Any, most: int = 5) -> str:
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items[:most]]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if len(items) > most else "")
