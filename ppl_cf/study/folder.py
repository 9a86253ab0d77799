"""A folder of results: it holds one run's files, and nothing of the user's is ever lost."""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ppl_cf.errors import DataWarning, InputError

MANIFEST = ".ppl-cf.json"  # the files that the last run wrote, with their digests


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holds_results(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """Clear the earlier run at once, and yield a place to write. What is written there arrives only on success."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in the folder {folder}: {error.strerror}. Choose another.") from None
    _clear(folder)
    with tempfile.TemporaryDirectory(prefix="ppl-cf-") as staging:
        yield Path(staging)
        _clear(folder)  # another run may have finished here meanwhile
        files = sorted(Path(staging).iterdir())
        for file in files:
            _set_aside(folder / file.name)
        (folder / MANIFEST).write_text(json.dumps({file.name: digest_of(file) for file in files}, indent=0))
        for file in files:
            shutil.move(file, folder / file.name)


def _clear(folder: Path) -> None:
    if not holds_results(folder):
        return
    try:
        written = dict(json.loads((folder / MANIFEST).read_text()))
    except (TypeError, ValueError):
        raise InputError(f"{folder / MANIFEST} is damaged. Empty that folder, or choose another.") from None
    for path in [path for path in folder.iterdir() if path.name in written]:
        if path.is_file() and digest_of(path) == written[path.name]:
            path.unlink()
        else:
            _set_aside(path)
    (folder / MANIFEST).unlink()


def _set_aside(path: Path) -> None:
    kept = path
    while kept.exists() or kept.is_symlink():
        kept = kept.with_suffix(f".kept{path.suffix}")
    if kept != path:
        path.rename(kept)
        message = f"{path} is yours, or was edited, so it is kept as {kept.name}. It is no result of this run."
        warnings.warn(message, DataWarning, stacklevel=2)
