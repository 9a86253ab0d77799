"""Files to frames. No type is guessed here, so that one set of rules reads every cell and `007` survives."""

import csv
import io
import os
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from ppl_cf.errors import InputError
from ppl_cf.limits import LIMITS, require_within

DELIMITERS = ",;\t|"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".lz4": "lz4", ".zst": "zstd"}
HEADER_SEARCH_ROWS = 50
BLOCK = 1 << 20  # characters read at a time
TOO_MANY_ROWS = "Keep only the subjects and events that the study needs."


class Loaded(NamedTuple):
    frame: pd.DataFrame  # indexed by the row number that an editor or spreadsheet shows
    typed: bool  # whether the format tells numbers from text
    delimiter: str | None = None


class Header(NamedTuple):
    score: tuple[int, int]
    position: int
    cells: list[str]


def fold(name: object) -> str:
    """A name without its letter case, its stray spaces and the differences that Unicode hides."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).replace("\ufeff", "").split()).casefold()


def load(path: Path, wanted: Collection[str], encoding: str) -> Loaded:
    """Read a file. `wanted` holds folded column names, by which the header is found under any title rows."""
    if not os.path.exists(path):  # Path.exists raises on a table's text given as its path
        raise InputError(f"There is no file {str(path)[:300]}. Check the path; relative ones start from {Path.cwd()}.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read. Save the table as .xlsx, .csv or .parquet.")
    try:
        if suffix in (".parquet", ".pq") or path.is_dir():
            return _load_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return _load_workbook(path, wanted)
        return _load_delimited(path, wanted, encoding)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding: "
            "encoding='cp1252' or encoding='utf-16', say."
        ) from error
    except (pa.ArrowException, OSError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} could not be read as a {suffix or 'text'} file: {error}") from error


def _load_parquet(path: Path) -> Loaded:
    """One file, or a folder of shards as MEDS keeps them."""
    folder = path / "data" if (path / "data").is_dir() else path
    shards = sorted(folder.rglob("*.parquet")) if path.is_dir() else [path]
    if not shards:
        raise InputError(f"{path} is a folder with no Parquet files. Give the path of the table itself.")
    require_within("events", sum(parquet.read_metadata(shard).num_rows for shard in shards), TOO_MANY_ROWS)
    frame = pd.concat(map(_read_shard, shards))
    frame = frame.reset_index(drop=not any(frame.index.names))
    return Loaded(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), typed=True)


def _read_shard(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:  # by Python, as in _open_text
        return pd.read_parquet(file)


def _find_header(rows: Iterable[list[str]], wanted: Collection[str]) -> Header:
    """The first row that holds the most wanted names or, failing any, the most words."""
    best = Header((0, 0), 0, [])
    for position, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS)):
        names = {fold(cell) for cell in cells}
        score = (sum(name in wanted for name in names), sum(bool(re.match(r"[^\W\d]", name)) for name in names))
        if score > best.score:
            best = Header(score, position, cells)
    return best


def _load_workbook(path: Path, wanted: Collection[str]) -> Loaded:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    headers = {
        name: _find_header(sheet.head(HEADER_SEARCH_ROWS).astype(str).to_numpy().tolist(), wanted)
        for name, sheet in sheets.items()
    }
    most = max(header.score[0] for header in headers.values())
    fitting = [name for name, header in headers.items() if header.cells and header.score[0] == most]
    if not fitting:
        raise InputError(f"{path} has no row of column names. Add one above the data.")
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the table could be on any of the sheets {fitting}. Save the right one as a file of its own, "
            "or pass pandas.read_excel(path, sheet_name=...)."
        )
    header = headers[fitting[0]]
    body = sheets[fitting[0]].iloc[header.position + 1 :]
    return Loaded(_name_columns(body.set_axis(body.index + 1), header.cells), typed=False)


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Python opens the file, and not Arrow, so that a stored sweep sees that it was read."""
    with path.open("rb") as file:
        stream = pa.input_stream(file, COMPRESSIONS.get(path.suffix.lower()))
        yield io.TextIOWrapper(stream, encoding=encoding, newline=None)


def _require_few_rows(path: Path, encoding: str, above_body: int) -> None:
    """Count the lines in a pass that keeps none of them, and that stops at the limit."""
    if path.suffix.lower() not in COMPRESSIONS and path.stat().st_size <= LIMITS["events"]:
        return  # a row takes at least a byte
    rows = -above_body
    with _open_text(path, encoding) as text:
        while block := text.read(BLOCK):
            rows += block.count("\n")
            require_within("events", rows + (not block.endswith("\n")), f"{path} was read no further. {TOO_MANY_ROWS}")


def _load_delimited(path: Path, wanted: Collection[str], encoding: str) -> Loaded:
    with _open_text(path, encoding) as text:
        head = [line.removeprefix("\ufeff") for line in islice(text, HEADER_SEARCH_ROWS)]
        if any("\0" in line for line in head):
            raise UnicodeError
        headers = {mark: _find_header((_cells(line, mark) for line in head), wanted) for mark in DELIMITERS}
        delimiter = max(headers, key=lambda mark: headers[mark].score)
        header = headers[delimiter]
        if not header.cells:
            raise InputError(f"{path} has no row of column names. Add one above the data.")
        _require_few_rows(path, encoding, header.position + 1)
        body = bytearray("".join(head[header.position + 1 :]).encode())
        while block := text.read(BLOCK):
            body += block.encode()
    frame = _parse_body(path, body or b"\n", delimiter, len(header.cells), first_row=header.position + 2)
    return Loaded(_name_columns(frame, header.cells), typed=False, delimiter=delimiter)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _parse_body(path: Path, body: bytes | bytearray, delimiter: str, width: int, first_row: int) -> pd.DataFrame:
    ragged: dict[int, list[str]] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1 + first_row] = _cells(row.text, delimiter)
        return "skip"

    names = [str(position) for position in range(width)]
    frame = arrow_csv.read_csv(
        pa.BufferReader(body),
        # Rows are numbered only when one thread reads them.
        arrow_csv.ReadOptions(column_names=names, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).to_pandas()
    numbers = pd.RangeIndex(first_row, first_row + len(frame) + len(ragged))
    frame.index = numbers.difference(list(ragged))
    for number, cells in ragged.items():
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, row {number} has {len(cells)} cells under a header of {width}. "
                f"Put quotes round any value that holds {delimiter!r}."
            )
    if ragged:
        padded = [(cells + [""] * width)[:width] for cells in ragged.values()]
        frame = pd.concat([frame, pd.DataFrame(padded, list(ragged), names)]).sort_index()
    if b'"' in body:
        _require_closed_quotes(path, frame, delimiter)
    return frame


def _require_closed_quotes(path: Path, frame: pd.DataFrame, delimiter: str) -> None:
    """A stray quote swallows the rows below it into one cell, where nothing would count them."""
    whole_row = rf"\n(?:[^\n]*{re.escape(delimiter)}){{{frame.shape[1] - 1}}}[^\n]*(?:\n|$)"
    for _, column in frame.items():
        swallowed = column.str.contains(whole_row)
        if swallowed.any():
            raise InputError(f"{path}, row {swallowed.idxmax()} opens a quote that runs over later rows. Close it.")


def _name_columns(body: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns, and leave out blank rows and the repeated headers of files that were joined."""
    first = body.iloc[:, 0].astype(str).str.strip()
    suspects = np.flatnonzero(first.isin(["", names[0].strip()]))
    cells = body.iloc[suspects].apply(lambda column: column.astype(str).str.strip())
    filler = suspects[(cells == "").all(axis=1) | (cells == [name.strip() for name in names]).all(axis=1)]
    return (body.drop(body.index[filler]) if len(filler) else body).set_axis(names, axis=1)
