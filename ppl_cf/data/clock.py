"""Columns to times, and date-times to each subject's own clock."""

from __future__ import annotations

import datetime
import zoneinfo
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, as_text, is_missing, read_numbers
from ppl_cf.data.tables import Reader, Table
from ppl_cf.errors import InputError, require_known

Moment: TypeAlias = float | str | datetime.date | datetime.timedelta | np.datetime64

SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800, "years": 31_557_600}
DEFAULT_UNIT = "hours"
YEAR_LAST = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4})\b"
ZONE_AFTER_TIME = r"(?i)\d:\d\d.*(?:Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)$"


def read_times(table: Table, column: pd.Series, *, optional: bool = False, endless: bool = False) -> pd.Series:
    """A column as floats, durations or date-times. `optional` allows blanks, and `endless` infinities."""
    times = _parse(table, column)
    if not optional:
        table.refuse(times.isna(), column, "Fill in the time, or remove the row.")
    if times.dtype.kind == "f" and not endless:
        table.refuse(np.isinf(times.to_numpy()), column, "A time must be finite.")
    if times.dtype.kind == "M" and times.dt.tz is None and table.reader.timezone is not None:
        return _localise(table, times)
    return times


def read_moment(reader: Reader, value: Moment, setting: str) -> pd.Series:
    """One time given as a setting, as a column of one row."""
    if np.ndim(value) or isinstance(value, bool):
        raise InputError(f"{setting}= is one number or date-time. Times that differ by subject go in subjects=.")
    column = pd.Series([value], index=[1], name=setting)
    return read_times(Table(column.to_frame(), f"{setting}=", reader), column)


def is_dated(times: pd.Series) -> bool:
    return times.dtype.kind == "M"


def _parse(table: Table, column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "mM":
        column = pd.Series(column.tolist(), column.index, name=column.name)
    if column.dtype.kind in "mM":
        return column
    if pd.api.types.is_bool_dtype(column):
        table.refuse(column.notna(), column, "That is not a time.")
    if pd.api.types.is_numeric_dtype(column):
        numeric = True
    else:
        sample = as_text(column.head(1000))
        sample = sample if not is_missing(sample).all() else as_text(column)
        sample = sample[~is_missing(sample)]
        like_number = sample.str.fullmatch(NUMBER_IN_ANY_STYLE) & ~sample.str.contains(r"^\d+\. ?\d\d?\. ?\d+")
        numeric = 2 * like_number.sum() >= len(sample)
    if not numeric:
        return _parse_dates(table, as_text(column))
    numbers = pd.Series(read_numbers(table, column), column.index, name=column.name, copy=False)
    if not _are_packed_dates(numbers):
        return numbers
    if table.reader.date_format is None and table.reader.decimal is None:
        table.refuse(numbers.notna(), column, "For dates set date_format='%Y%m%d'; for plain numbers, decimal='.'.")
    return numbers if table.reader.date_format is None else _parse_dates(table, as_text(numbers.astype("Int64")))


def _are_packed_dates(numbers: pd.Series) -> bool:
    """Whether every number reads as a date such as 20240304, whose differences are not lengths of time."""
    if not 19000101 <= numbers.min() <= numbers.max() <= 22001231:
        return False
    given = numbers.dropna()
    return bool(((given % 1 == 0) & (given % 100).between(1, 31) & (given // 100 % 100).between(1, 12)).all())


def _parse_dates(table: Table, cells: pd.Series) -> pd.Series:
    missing = is_missing(cells)
    text = cells.mask(missing)
    layout = table.reader.date_format
    zoned = text.str.contains(ZONE_AFTER_TIME).to_numpy()
    if zoned.any():
        table.refuse(~zoned & ~missing, cells, "Other rows give a time zone. Give one in every row, or in none.")
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if layout is not None and dates.isna().sum() > missing.sum():
        dates = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
        table.refuse(dates.isna() & ~missing, cells, f"That does not fit date_format={layout!r}.")
    elif layout is None:
        # A lenient parser would supply a missing year, or take a lone number for one.
        whole_date = text.str.contains(r"^\d{4}[./-]\d\d?[./-]\d|^\d{8}T|\d\D.*\b\d{4}\b") | missing
        mend = "Give a number, or a date with a four-digit year, or set date_format= ('%d/%m/%y %H:%M', say)."
        table.refuse(~whole_date, cells, mend)
        if dates.isna().sum() > missing.sum():
            dates = _parse_written_dates(table, text)
            table.refuse(dates.isna() & ~missing, cells, f"That could not be read as a time. {mend}")
    return dates if zoned.any() else dates.dt.tz_localize(None)


def _parse_written_dates(table: Table, text: pd.Series) -> pd.Series:
    """Dates in other styles than ISO. The order of day and month is settled once, for the whole column."""
    year_last = text.str.contains(YEAR_LAST.replace("(", "(?:"))
    if year_last.any():
        order = r"\3-\2-\1" if _day_comes_first(table, text[year_last]) else r"\3-\1-\2"
        text = text.str.replace(YEAR_LAST, order, regex=True)
    text = text.str.replace(r"(?:UTC|GMT)([+-])", r"\1", regex=True)
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    # The lenient parser swaps day and month when it must, so it gets only dates that leave it no choice.
    settled = text.str.contains(
        r"(?i)^\d{4}[./-](?:0?[1-9]|1[0-2])[./-]|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec"
    )
    rest = text.where(dates.isna() & settled)
    return dates.fillna(pd.to_datetime(rest, format="mixed", utc=True, errors="coerce"))


def _day_comes_first(table: Table, text: pd.Series) -> bool:
    if table.reader.dayfirst is not None:
        return table.reader.dayfirst
    first, second = (text.str.replace(YEAR_LAST + ".*", part, regex=True).astype(int) for part in (r"\1", r"\2"))
    if (first > 12).any():
        table.refuse(second > 12, text, "Other rows put the day first. Write every date in the same way.")
    elif not (second > 12).any():
        table.refuse(first != second, text, "The day could come first or second. Set dayfirst=True or dayfirst=False.")
    return bool((first > 12).any())


def _localise(table: Table, times: pd.Series) -> pd.Series:
    name = str(table.reader.timezone)
    try:
        zone = zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"Unknown timezone {name!r}. Use a name such as 'Europe/London' or 'UTC'.") from None
    zoned = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    problem = f"A clock change in {name} repeated or skipped that time. Give the times with their UTC offsets."
    table.refuse(zoned.isna() & times.notna(), times, problem)
    return zoned


def instants(times: pd.Series) -> np.ndarray:
    """Times as a NumPy array that sorts in time order: date-times are in UTC if they are zoned."""
    if not is_dated(times):
        return times.to_numpy()
    return (times if times.dt.tz is None else times.dt.tz_convert(None)).to_numpy().astype("datetime64[us]")


@dataclass
class Clock:
    """Turns times into floats. With an origin, they count `unit` from each subject's start."""

    unit: str | None = None
    origin: np.ndarray | None = None
    zoned: bool = False
    default_unit: str | None = DEFAULT_UNIT  # for durations, where no unit is set

    @classmethod
    def starting_at(cls, starts: pd.Series, unit: str | None) -> Clock:
        return cls(unit or DEFAULT_UNIT, instants(starts), starts.dt.tz is not None)

    def read(self, times: pd.Series, subject: np.ndarray, source: str) -> np.ndarray:
        """The times of one column, where `subject` says whose each is."""
        where = f"{source}: {times.name}"
        if times.isna().all():
            return np.full(len(times), np.nan)
        if times.dtype.kind == "f":
            return times.to_numpy(copy=True)
        elapsed = instants(times)
        if is_dated(times):
            if self.origin is None:
                raise InputError(
                    f"{where} holds date-times, so each subject needs a date-time to count from. "
                    "Give one with start=, or in a start column of the subjects table."
                )
            if (times.dt.tz is not None) != self.zoned:
                raise InputError(
                    f"{where} and the start cannot be compared: only one of them has a time zone. "
                    "Say where the other was recorded, with timezone='Europe/London' or the like."
                )
            elapsed = elapsed - self.origin[subject]
        self.unit = self.unit or self.default_unit
        require_known(self.unit, SECONDS_IN, "unit")
        return elapsed / np.timedelta64(SECONDS_IN[self.unit], "s")

    def column(
        self, table: Table, ours: str, subject: np.ndarray, *, optional: bool = False, endless: bool = False
    ) -> np.ndarray:
        times = read_times(table, table.column(ours), optional=optional, endless=endless)
        return self.read(times, subject, table.source)


def slack(length: np.ndarray | float, time: np.ndarray) -> np.ndarray:
    """How far apart two spellings of one time can be after rounding, in a span of this length."""
    return 1e-7 * length + 4 * np.spacing(np.abs(time))
