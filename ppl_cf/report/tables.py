"""Tables as files that are safe to open in a spreadsheet."""

import csv

import pandas as pd

from ppl_cf.storage.atomic import FilePath, write_atomically

FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # with their full-width forms


def with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """An unnamed index of whole numbers only counts rows, and is dropped."""
    if table.index.names == [None] and pd.api.types.is_integer_dtype(table.index):
        return table
    return table.reset_index(names=[name or "" for name in table.index.names], allow_duplicates=True)


def write_csv(table: pd.DataFrame, path: FilePath) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers are written in full."""
    safe = with_index_as_columns(table).astype(object).map(_inert).rename(columns=_inert)
    # All text is quoted, so that a spreadsheet which splits on semicolons cannot start a new cell inside a label.
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    # Excel reads UTF-8 only after a byte order mark.
    write_atomically(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and (cell.lstrip().startswith(FORMULA_STARTS) or cell.startswith(("\t", "\r", "\n")))
    return f"'{cell}" if risky else cell
