"""Which of the user's files a function opens, and what they held at the time."""

import contextlib
import os
import site
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ppl_cf.study.folder import digest_of

PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages(), str(PACKAGE))
SYSTEM = ("/proc", "/sys", "/etc", "/usr/share")
LISTING = os.sep + "*"  # after a folder's path, stands for the names in it
LISTING_EVENTS = ("os.scandir", "os.listdir")


def is_under(path: str | Path, folders: tuple[str | Path, ...]) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(os.path.realpath(folder)) for folder in folders)


def content_of(path: str) -> str | None:
    """The digest of a file or of a folder's Parquet shards, or a listing. None where the text is no such path."""
    try:
        if path.endswith(LISTING):
            return " ".join(sorted(set(os.listdir(path.removesuffix("*"))) - {"__pycache__"}))
        if os.path.isfile(path):
            return digest_of(Path(path))
        if os.path.isdir(path) and Path(path).name.strip("."):
            shards = [shard for depth in range(3) for shard in Path(path).glob("*/" * depth + "*.parquet")]
            return " ".join(map(digest_of, sorted(shards))) or None
    except OSError:
        pass
    return None


def state_of_folder(path: str, without: Path | None) -> list[tuple[str, int, int]]:
    """The name, size and time of change of each file under a folder. Empty where the text is no folder's path."""
    folder = os.path.expanduser(path)
    if not os.path.isdir(folder):
        return []
    files = [
        file for file in Path(folder).rglob("*") if file.is_file() and not (without and is_under(file, (without,)))
    ]
    return sorted((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)


@dataclass
class FilesUsed:
    read: dict[str, str | None] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    working_folder: str | None = None  # set once a relative path is read, which elsewhere names another file


class _Watcher:
    def __init__(self) -> None:
        # By function, not by call: a function may read a file once and keep it for later settings.
        self.used: dict[str, FilesUsed] = defaultdict(FilesUsed)
        self.active: list[FilesUsed] = []
        self._thread = threading.local()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.active or event not in ("open", *LISTING_EVENTS) or getattr(self._thread, "busy", False):
            return
        path = os.curdir if arguments[0] is None else arguments[0]
        if not isinstance(path, str | bytes | os.PathLike):
            return
        # Every import lists the script's own folder, where results come and go.
        if event == "os.listdir" and "importlib" in sys._getframe(1).f_globals.get("__name__", ""):
            return
        self._thread.busy = True
        try:
            self._note(os.fsdecode(path), arguments[2] if event == "open" else None)
        finally:
            self._thread.busy = False

    def _note(self, given: str, flags: int | None) -> None:
        path = os.path.abspath(given)
        if is_under(path, (*INSTALLED, *SYSTEM, os.environ.get("JAX_COMPILATION_CACHE_DIR") or PACKAGE)):
            return
        file = Path(path)
        for used in self.active:
            if flags is None:
                used.read[path + LISTING] = content_of(path + LISTING)
            elif flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
                used.written.add(path)
            elif file.parent.name == "__pycache__":
                source = str(file.parents[1] / f"{file.name.partition('.')[0]}.py")
                used.read[source] = content_of(source)
            elif path not in used.written:
                used.read[path] = content_of(path)
            if not os.path.isabs(given) and path not in used.written:
                used.working_folder = os.getcwd()


_watcher = cache(_Watcher)
_turn = threading.RLock()


@contextlib.contextmanager
def noting_files(identity: str) -> Iterator[FilesUsed]:
    """Files are noted by process, so threads take turns here."""
    with _turn:
        watcher = _watcher()
        watcher.active.append(watcher.used[identity])
        try:
            yield watcher.used[identity]
        finally:
            watcher.active.pop()
