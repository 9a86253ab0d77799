"""Run a function over a grid of settings, keeping each result as it comes."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_cf.errors import FitWarning, InputError, require_count
from ppl_cf.progress import progress_bar
from ppl_cf.study.files_used import content_of, noting_files, state_of_folder
from ppl_cf.study.fingerprint import UNPICKLABLE, fingerprint
from ppl_cf.study.workers import as_they_finish, is_cluster

Setting = dict[str, Any]
Record = dict[str, Any]  # rows, error, warning, the files that were read and written, and from which folder
Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]]


def sweep(
    function: Callable[..., Any],
    grid: Grid,
    workers: Any = 2,
    store: str | os.PathLike[str] | None = None,
    *,
    depends_on: Any = (),
    progress: bool | None = None,
) -> pd.DataFrame:
    """Call `function(**setting)` for each setting. The table has the setting, the result, `error` and `warning`.

    Parameters
    ----------
    function
        Returns a number, a dict or a Series for one row; or a DataFrame for several.
    grid
        A dict of lists, for every combination; or a list of dicts.
    workers
        How many local processes, 1 for this one; or a Dask `Client`.
    store
        A folder. A stored result is used again only while the function, the values and helpers that it uses, the files
        that it names or opens, and this library are all unchanged. Failures are tried again.
    depends_on
        Further values, files or folders that the results depend on, such as the version of a database.

    Examples
    --------
    >>> table = cf.sweep(lambda seed: len(cf.simulate_ward(20, seed=seed)), {"seed": [0, 1, 2]}, workers=1)
    """
    settings = settings_of(grid)
    if not callable(function):
        raise InputError(f"A sweep needs a function, not {function!r}.")
    if not is_cluster(workers):
        require_count(workers, "workers")
    shelf = _Store(store)
    try:
        folders = [state_of_folder(text, shelf.folder) for text in sorted(fingerprint(depends_on).texts)]
        identity = fingerprint((function, depends_on, fingerprint(folders).digest))
        prints = [fingerprint((identity.digest, sorted(setting.items()))) for setting in settings]
    except UNPICKLABLE as error:
        raise InputError(f"The function or grid holds what cannot be pickled ({error}). Make that inside it.") from None
    keys = [one.digest for one in prints]
    records = {key: record for key, texts in prints if (record := shelf.get(key, texts | identity.texts))}
    tasks: dict[str, Callable[[], Any]] = {
        key: partial(_attempt, function, setting, identity.digest)
        for key, setting in zip(keys, settings, strict=True)
        if key not in records
    }
    reused = len(records)
    # In this process the function shows bars of its own, and a notebook cannot nest them.
    with progress_bar("Sweeping", len(tasks), bool(progress) if workers == 1 else progress) as bar:
        for key, outcome in as_they_finish(tasks, workers):
            records[key] = _failure(outcome) if isinstance(outcome, BaseException) else outcome
            shelf.put(key, records[key])
            bar.update()
    table = _tidy(settings, [records[key] for key in keys])
    table.attrs["reused"] = reused
    if failures := [records[key]["error"] for key in keys if records[key]["error"]]:
        message = f"{len(failures)} of {len(keys)} settings failed; see the column `error`. The first: {failures[0]}"
        warnings.warn(message, FitWarning, stacklevel=2)
    return table


def settings_of(grid: Grid) -> list[Setting]:
    if isinstance(grid, Mapping):
        for name, values in grid.items():
            if not pd.api.types.is_list_like(values, allow_sets=False) or isinstance(values, Mapping):
                raise InputError(f"In a sweep each name has a list of values, but {name!r} has {values!r}.")
        settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    elif isinstance(grid, list | tuple) and all(isinstance(setting, Mapping) for setting in grid):
        settings = [dict(setting) for setting in grid]
    else:
        raise InputError("The grid is a dict of lists, such as {'states': [1, 2]}, or a list of dicts.")
    if not any(settings):
        raise InputError("The sweep has no settings.")
    if {"error", "warning"} & set().union(*settings):
        raise InputError("`error` and `warning` are columns of the result. Give the setting another name.")
    return settings


class _Store:
    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()
        self._content_of = cache(content_of)
        self._named: dict[str, dict[str, str]] = {}
        try:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None

    def get(self, key: str, texts: set[str]) -> Record | None:
        """The stored record, if no file that it read, or that one of `texts` names, has changed."""
        if self.folder is None:
            return None
        paths = map(os.path.expanduser, texts)
        named = {os.path.abspath(path): digest for path in paths if (digest := self._content_of(path))}
        self._named[key] = named
        try:
            record = json.loads((self.folder / f"{key}.json").read_text(encoding="utf-8"))
        except OSError, ValueError:  # absent, or cut short by a kill
            return None
        unchanged = all(self._content_of(path) == digest for path, digest in record["read"].items())
        known = named.keys() <= {*record["read"], *record["written"]}
        same_place = record["working_folder"] in (None, os.getcwd())
        return record if unchanged and known and same_place and not record["error"] else None

    def put(self, key: str, record: Record) -> None:
        if self.folder:
            named = {path: digest for path, digest in self._named[key].items() if path not in record["written"]}
            text = json.dumps(record | {"read": record["read"] | named})
            (self.folder / f"{key}.json").write_text(text, encoding="utf-8")


def _attempt(function: Callable[..., Any], setting: Setting, identity: str) -> Record:
    with noting_files(identity) as files, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            record = {"rows": _rows_of(function(**setting), setting), "error": ""}
        except Exception as error:
            record = _failure(error)
    said = dict.fromkeys(str(one.message) for one in caught if issubclass(one.category, UserWarning))
    used = {"read": dict(files.read), "written": sorted(files.written), "working_folder": files.working_folder}
    return record | {"warning": " ".join(said)} | used


def _failure(error: BaseException) -> Record:
    reason = " ".join(f"{type(error).__name__}: {error}".split())
    return {"rows": [{}], "error": reason, "warning": "", "read": {}, "written": [], "working_folder": None}


def _rows_of(result: Any, setting: Setting) -> list[dict[str, Any]]:
    if isinstance(result, pd.DataFrame):
        numbered = isinstance(result.index, pd.RangeIndex) or pd.api.types.is_integer_dtype(result.index)
        rows = result.reset_index(drop=numbered and result.index.name is None).to_dict("records") or [{}]
    else:
        rows = [dict(result) if isinstance(result, Mapping | pd.Series) else {"value": result}]
    # Through JSON at once, so that a fresh row and a stored one are the same.
    rows, own = json.loads(json.dumps([rows, {name: _shown(value) for name, value in setting.items()}], default=_plain))
    for name in {*own, "error"}.intersection(rows[0]):
        if any(row[name] != own.get(name) for row in rows):
            raise InputError(f"The result has a column {name!r}, as the sweep's table does. Rename it.")
    return rows


def _plain(value: Any) -> Any:
    if value is pd.NA:
        return None
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise InputError(f"A result holds numbers and text, and cannot hold a {type(value).__name__}.")


def _shown(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | np.generic):
        return value
    if hasattr(value, "log_prob"):
        from ppl_cf.priors import describe_prior

        return describe_prior(value)
    return getattr(value, "__name__", None) or str(value)


def _tidy(settings: list[Setting], records: list[Record]) -> pd.DataFrame:
    rows = []
    for setting, record in zip(settings, records, strict=True):
        shown = {name: _shown(value) for name, value in setting.items()}
        for row in record["rows"]:
            said = " ".join(dict.fromkeys(filter(None, (row.get("warning"), record["warning"]))))
            rows.append(shown | row | {"error": record["error"], "warning": said})
    table = pd.DataFrame(rows)
    return table[[*table.columns.drop(["error", "warning"]), "error", "warning"]]
