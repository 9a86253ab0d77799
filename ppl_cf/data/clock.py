"""Columns to times, and date-times to each subject's own clock."""

import datetime
import zoneinfo
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, as_text, is_missing, read_numbers
from ppl_cf.data.tables import Reader, Table
from ppl_cf.errors import InputError, require_known

type Moment = float | str | datetime.date | datetime.timedelta | np.datetime64

SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800, "years": 31_557_600}
DEFAULT_UNIT = "hours"
PACKED_DATES = {"%Y%m%d": 1, "%Y%m%d%H%M": 10**4, "%Y%m%d%H%M%S": 10**6}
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
    if pd.api.types.is_list_like(value) or isinstance(value, bool):
        raise InputError(f"{setting}= is one number or date-time. Times that differ by subject go in subjects=.")
    column = pd.Series([value], index=[1], name=setting)
    return read_times(Table(column.to_frame(), f"{setting}=", reader), column)


def is_dated(times: pd.Series) -> bool:
    return times.dtype.kind == "M"


def _parse(table: Table, column: pd.Series) -> pd.Series:
    if column.dtype == object and pd.api.types.infer_dtype(column) == "timedelta":
        column = pd.to_timedelta(column)
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "mM":
        column = pd.Series(column.tolist(), column.index, name=column.name)
    if column.dtype.kind in "mM":
        return column
    if pd.api.types.is_bool_dtype(column):
        table.refuse(column.notna(), column, "That is not a time.")
    if table.reader.date_format is not None:
        dates = _parse_by_format(table, column)
        if dates is not None:
            return dates
    if not _holds_numbers(column):
        return _parse_dates(table, as_text(column))
    numbers = pd.Series(read_numbers(table, column), column.index, name=column.name, copy=False)
    if table.reader.decimal is None:
        _refuse_packed_dates(table, numbers, column)
    return numbers


def _holds_numbers(column: pd.Series) -> bool:
    """Whether most of the first cells are numbers. The rest must then be too, so a wrong guess ends in an error."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    sample = as_text(column.head(1000))
    sample = sample if not is_missing(sample).all() else as_text(column)
    sample = sample[~is_missing(sample)]
    like_number = sample.str.fullmatch(NUMBER_IN_ANY_STYLE) & ~sample.str.contains(r"^\d+\. ?\d\d?\. ?\d+")
    return bool(2 * like_number.sum() >= len(sample))


def _parse_by_format(table: Table, column: pd.Series) -> pd.Series | None:
    """The column by `date_format`; None if no cell fits it, as another column or a setting may well not."""
    layout = str(table.reader.date_format)
    cells = as_text(column).str.removesuffix(".0")
    zoned = "%z" in layout.lower()
    try:
        dates = pd.to_datetime(cells, format=layout, utc=zoned, errors="coerce")
    except ValueError as error:
        raise InputError(f"date_format={layout!r} cannot be used: {error}") from error
    if dates.isna().all():
        return None
    table.refuse(dates.isna() & ~is_missing(cells), column, f"That does not fit date_format={layout!r}.")
    return dates


def _refuse_packed_dates(table: Table, numbers: pd.Series, column: pd.Series) -> None:
    """Refuse numbers that all read as dates such as 20240304, whose differences are not lengths of time."""
    earliest, latest = numbers.min(), numbers.max()
    for layout, scale in PACKED_DATES.items():
        if 19000101 * scale <= earliest <= latest < 23000101 * scale:
            given = numbers.dropna()
            day, month = given // scale % 100, given // scale // 100 % 100
            if ((given % 1 == 0) & day.between(1, 31) & month.between(1, 12)).all():
                mend = f"For dates set date_format={layout!r}; for plain numbers, decimal='.'."
                table.refuse(numbers.notna(), column, mend)


def _parse_dates(table: Table, cells: pd.Series) -> pd.Series:
    missing = is_missing(cells)
    text = cells.mask(missing)
    zoned = text.str.contains(ZONE_AFTER_TIME).to_numpy()
    if zoned.any():
        table.refuse(~zoned & ~missing, cells, "Other rows give a time zone. Give one in every row, or in none.")
    # A lenient parser would supply a missing year, or take a lone number for one.
    whole_date = text.str.contains(r"^\d{4}[./-]\d\d?[./-]\d|^\d{8}T|\d\D.*\b\d{4}\b") | missing
    mend = "Give a number, or a date with a four-digit year, or a date_format= that fits ('%d/%m/%y %H:%M', say)."
    table.refuse(~whole_date, cells, mend)
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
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
    except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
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

    stated_unit: str | None = None
    origin: np.ndarray | None = None
    zoned: bool = False
    converted: bool = False  # whether any date-time or duration has been turned into a number
    timezone: str | None = None  # the name of the starts' zone

    def __post_init__(self) -> None:
        if not isinstance(self.stated_unit, str | None):
            raise InputError("unit= is a word, such as 'hours' or 'days'.")

    @classmethod
    def starting_at(cls, starts: pd.Series, unit: str | None) -> Clock:
        zoned = starts.dt.tz is not None
        return cls(unit, instants(starts), zoned, True, getattr(starts.dt.tz, "key", "UTC") if zoned else None)

    @property
    def unit(self) -> str | None:
        return self.stated_unit or (DEFAULT_UNIT if self.converted else None)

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
        self.converted = True
        require_known(self.unit, SECONDS_IN, "unit")
        return elapsed / np.timedelta64(SECONDS_IN[str(self.unit)], "s")

    def column(
        self, table: Table, ours: str, subject: np.ndarray, *, optional: bool = False, endless: bool = False
    ) -> np.ndarray:
        times = read_times(table, table.column(ours), optional=optional, endless=endless)
        if self.origin is not None and self.stated_unit is None and times.dtype.kind == "f" and times.notna().any():
            raise InputError(
                f"{table.source}: {times.name} holds numbers, while the start is a date-time. If they count from "
                "the start, say in what with unit='hours' or the like. A spreadsheet's dates must be saved as dates."
            )
        return self.read(times, subject, table.source)


def slack(length: np.ndarray | float, time: np.ndarray) -> np.ndarray:
    """How far apart two spellings of one time can be after rounding, in a span of this length."""
    return 1e-7 * length + 4 * np.spacing(np.abs(time))
