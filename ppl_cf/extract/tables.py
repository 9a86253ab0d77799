"""A database's CSV tables, found as they are distributed and streamed through DuckDB."""

import contextlib
import csv
import glob
import gzip
import sys
import zlib
from pathlib import Path

import duckdb
import pandas as pd

from ppl_cf.errors import InputError

SUBFOLDERS = ("hosp", "icu")
ENGINE: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "1GB",
    "temp_directory": "",
}


class Tables:
    """The tables in one folder. Names of files and columns match in either letter case."""

    def __init__(self, folder: str | Path, threads: int) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.threads = threads
        if not self.folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the database's CSV files.")
        places = [self.folder, *(p for p in self.folder.iterdir() if p.is_dir() and p.name.lower() in SUBFOLDERS)]
        self.files = {path.name.lower(): path for place in places for path in sorted(place.iterdir()) if path.is_file()}

    def __contains__(self, table: str) -> bool:
        return f"{table}.csv" in self.files or f"{table}.csv.gz" in self.files

    def path(self, table: str) -> Path:
        if table not in self:
            raise InputError(
                f"{self.folder} has no {table}.csv or {table}.csv.gz, nor have its hosp and icu folders. "
                "Check the folder and the name of the database."
            )
        return self.files.get(f"{table}.csv") or self.files[f"{table}.csv.gz"]

    def header(self, table: str) -> list[str]:
        path = self.path(table)
        try:
            with (gzip.open if _is_gzip(path) else open)(path, "rt", encoding="utf-8-sig", newline="") as lines:
                return [name.strip().lower() for name in next(csv.reader(lines), [])]
        except (OSError, EOFError, UnicodeError, csv.Error, zlib.error) as error:
            raise InputError(f"Cannot read {path}: {error}. Download it again.") from error

    def query(self, table: str, columns: str, sql: str, **frames: pd.DataFrame) -> pd.DataFrame:
        """Run `sql`, in which `source` holds the table's space-separated `columns` as text, beside the `frames`.

        Put `source` on the left of a join: the right side is held in memory, and the left is streamed.
        """
        path, header = self.path(table), self.header(table)
        if missing := [name for name in columns.split() if name not in header]:
            raise InputError(f"{path} lacks the column {', '.join(missing)}. Use the table as it is distributed.")
        # Columns go by position and the path as a parameter, so no text from the disk becomes SQL.
        types = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(header)))
        chosen = ", ".join(f'c{header.index(name)} AS "{name}"' for name in columns.split())
        source = f"""
            SELECT {chosen} FROM read_csv(
                ?, columns = {{{types}}}, header = true, auto_detect = false, hive_partitioning = false,
                delim = ',', quote = '"', escape = '"', compression = '{"gzip" if _is_gzip(path) else "none"}')"""
        with duckdb.connect(config={**ENGINE, "threads": self.threads}) as engine:
            # The size of a CSV file is unknown to the planner, which could choose to hold it in memory.
            engine.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            with contextlib.suppress(duckdb.InvalidInputException):  # in Jupyter without ipywidgets there is no bar
                engine.execute(f"SET enable_progress_bar = {sys.stdout.isatty()}")
            for name, frame in frames.items():
                engine.register(name, frame)
            try:
                return engine.execute(f"WITH source AS ({source}) {sql}", [glob.escape(str(path))]).df()
            except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException) as error:
                cause = " ".join(str(error).splitlines()[:3])
                raise InputError(f"Cannot read {path}: {cause} Use the table as it is distributed.") from error
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # how DuckDB passes on Ctrl-C
                    raise KeyboardInterrupt from None
                raise


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
