"""Columns to numbers and labels."""

from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "\\n", ".", "-")
GROUP_SPACE = " '\u2019\xa0\u202f"
NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
NUMBER_IN_ANY_STYLE = f"[-+\u2212]?(?:[.,]?[0-9][0-9.,{GROUP_SPACE}]*(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
YES, NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
CENSORED = (*NO, "censor", "censored", "none")


class Labels(NamedTuple):
    """A column as its distinct values, and the position among them of each row."""

    codes: np.ndarray
    values: pd.Index

    @property
    def cells(self) -> np.ndarray:
        return self.values.to_numpy()[self.codes]

    def among(self, words: Collection[str]) -> np.ndarray:
        """Which rows hold one of these lower-case words."""
        return self.values.str.lower().isin(words)[self.codes]


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed text, blank where a cell is missing."""
    return column.astype("str").fillna("").str.strip()


def is_missing(text: pd.Series) -> np.ndarray:
    short = np.array(text.str.len() <= max(map(len, MISSING)))
    short[short] = text[short].str.lower().isin(MISSING)
    return short


def holds_lists(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and any(isinstance(cell, list | tuple | np.ndarray) for cell in column.head(100))


def read_words(column: pd.Series) -> Labels:
    """Any column as trimmed text, with a missing cell as "" and 1.0 as "1". Nothing is refused."""
    plain = column.dtype.kind in "biuf"
    codes, distinct = pd.factorize(column if plain else column.astype("str"), use_na_sentinel=False)
    text = as_text(pd.Series(distinct))
    merged, values = pd.factorize(text.mask(is_missing(text), "").str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True))
    return Labels(merged[codes], values)


def as_flags(table: Table, column: pd.Series) -> np.ndarray | None:
    """A column of 0 and 1, or of true and false, as booleans; None if it holds anything else."""
    words = read_words(column)
    if not words.among((*YES, *NO, "")).all():
        return None
    table.refuse(words.among([""]), column, "A blank would pass as 0. Fill it in.")
    return words.among(YES)


def read_numbers(table: Table, column: pd.Series) -> np.ndarray:
    """A fresh float array, NaN where a cell is missing."""
    if column.dtype.kind == "f" and column.dtype.itemsize == 4:
        # Widening through its digits keeps a float32 0.1 equal to 0.1, at a threshold or an end.
        return np.array(pa.array(column).cast(pa.string()).cast(pa.float64()))
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if column.dtype != object:
        return _parse_numbers(table, column)
    # Cells that are numbers already, as in a workbook, must not be read by the rules for decimal marks.
    typed = np.array([isinstance(cell, int | float | Decimal | np.number) for cell in column], dtype=bool)
    numbers = _parse_numbers(table, column.mask(typed, ""))
    numbers[typed] = column[typed].astype(float)
    return numbers


def _parse_numbers(table: Table, column: pd.Series) -> np.ndarray:
    text = as_text(column)
    text = text.mask(is_missing(text), "nan")
    if table.reader.decimal == "," or table.delimiter == ";":
        text = _plain_numbers(table, text)
    try:
        return np.array(pc.cast(pa.array(text), pa.float64()))
    except pa.ArrowInvalid:
        text = _plain_numbers(table, text)
    table.refuse(~text.str.fullmatch(f"{NUMBER}|nan"), column, "That is not a number. Correct it.")
    return np.array(pc.cast(pa.array(text), pa.float64()))


def _grouped(mark: str, decimal: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+(?:[{decimal}]\d*)?"


def _plain_numbers(table: Table, text: pd.Series) -> pd.Series:
    """Rewrite decimal commas and grouped thousands, once the column or a setting says which is which."""
    text = text.str.replace("\u2212", "-")
    decimal = table.reader.decimal or _decimal_mark(table, text)
    thousands = "." if decimal == "," else ","
    for mark in (f"[{thousands}]", f"[{GROUP_SPACE}]"):
        grouped = text.str.fullmatch(_grouped(mark, decimal))
        if grouped.any():
            text = text.mask(grouped, text.str.replace(mark, "", regex=True))
    stray = text.str.contains(thousands, regex=False) & text.str.fullmatch(NUMBER_IN_ANY_STYLE)
    table.refuse(stray, text, f"The decimal mark here is {decimal!r}. Write every number in the same way.")
    return text.str.replace(",", ".")


def _decimal_mark(table: Table, text: pd.Series) -> str:
    text = text.where(text.str.fullmatch(NUMBER_IN_ANY_STYLE), "")
    comma, point = text.str.contains(",", regex=False), text.str.contains(".", regex=False)
    if (comma & ~text.str.fullmatch(_grouped(",", "."))).any():
        return ","
    if (point & ~text.str.fullmatch(_grouped("[.]", ","))).any() or text.str.contains(",.*,").any():
        return "."
    if table.delimiter == ";" and not point.any():
        return ","
    table.refuse(comma | point, text, "Its mark could be for decimals or thousands. Set decimal=',' or decimal='.'.")
    return "."


def read_labels(table: Table, column: pd.Series) -> Labels:
    """Integers where the column holds whole numbers, else trimmed text. No cell may be blank."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, pa.ArrowNotImplementedError:
        raise InputError(
            f"{table.source}: {column.name} has cells that hold several values. Give each a row."
        ) from None
    values = pd.Index(distinct.tolist(), tupleize_cols=False) if distinct.dtype in (object, "category") else distinct
    mend = "Fill it in, or remove the row."
    table.refuse(codes < 0, column, f"{mend} If pandas took a name such as NA for missing, pass the file's path.")
    if pd.api.types.is_integer_dtype(values) and (len(values) == 0 or values.max() < 2**63):
        return Labels(codes, values.astype(np.int64))
    if pd.api.types.is_float_dtype(values) and np.isfinite(values).all() and (values == np.round(values)).all():
        inexact = np.asarray(abs(values) >= 2 ** (np.finfo(np.asarray(values).dtype).nmant + 1))
        table.refuse(inexact[codes], column, "A float this large has lost digits. Read the column as text.")
        return Labels(codes, values.astype(np.int64))
    values = values.astype("str").str.strip()
    table.refuse((values == "")[codes], column, mend)
    mangled = values.str.fullmatch(r"#[A-Z/0]+[!?]|#N/A|\d(?:[.,]\d+)?E\+\d\d")
    table.refuse(mangled[codes], column, "A spreadsheet has replaced the value. Export the column again, as text.")
    if not table.typed and values.str.fullmatch(r"(?:0|-?[1-9][0-9]{0,17})(?:\.0+)?").all():
        values = pd.Index(pa.array(values.str.replace(r"\.0+", "", regex=True)).cast(pa.int64()).to_numpy())
    merged, values = pd.factorize(values)
    codes = merged[codes]
    return Labels(codes, values)
