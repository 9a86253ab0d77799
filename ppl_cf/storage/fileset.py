"""A set of files that ppl_cf replaces as one, in a folder that may also hold the user's.

Such a folder cannot be swapped in one move. So a new set is written in full beside it, and then brought in by moves
that the next writer can finish if this one is killed. The manifest is the first file to leave and the last to arrive:
while it is there, the files that it lists are all of one set.
"""

import hashlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ppl_cf.errors import DataWarning, InputError
from ppl_cf.progress import Say, silent
from ppl_cf.storage.atomic import write_atomically

FAILURES = "failures.txt"  # a set with this file lacks some others, so the last set without it is spared
LAST_WHOLE = "last-whole-results"
DRAFT = "draft-"


@dataclass(frozen=True)
class FileSet:
    folder: Path
    manifest: str  # the name of the file that lists the set, with each file's digest
    work: str  # the name of the subfolder for drafts and locks, so that records go nowhere else and arrive by a rename
    inputs: Collection[Path] = ()  # never deleted, renamed or replaced

    @property
    def work_folder(self) -> Path:
        return self.folder.absolute() / self.work

    def exists(self) -> bool:
        return os.path.isfile(self.folder / self.manifest)

    def last_whole(self) -> Path | None:
        """Where the last whole set is, while the one in the folder has failures."""
        place = self.folder / self.work / LAST_WHOLE
        return place if (place / self.manifest).is_file() else None

    def require_usable(self, names: Iterable[str] = ()) -> None:
        """Refuse a folder that could not take files of these names. Nothing is made or changed."""
        try:
            for place in (self.folder.absolute(), self.work_folder):
                nearest = next(path for path in (place, *place.parents) if os.path.lexists(path))
                tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(f"Cannot write in the folder {self.folder}: {error.strerror}. Choose another.") from None
        _listed(self.folder / self.manifest)
        self._require_no_clash(names)

    @contextmanager
    def sole_use(self, say: Say = silent) -> Iterator[None]:
        """Writers take turns. Each first clears up after any that was killed."""
        lock = FileLock(self.work_folder / "run.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Waiting for another run in {self.folder} to end")
            lock.acquire()
        try:
            with self._moving():
                self._bring_in()
            for draft in self.work_folder.glob(f"{DRAFT}*"):
                shutil.rmtree(draft)
            yield
        finally:
            lock.release()

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a place to write. On success what is there replaces the earlier set."""
        self.work_folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=DRAFT, dir=self.work_folder))
        try:
            yield draft
            digests = {file.name: digest_of(file) for file in sorted(draft.iterdir())}
            self._require_no_clash(digests)
            write_atomically(draft / self.manifest, json.dumps(digests, indent=0).encode())
            with self._moving():
                self._bring_in()
                try:
                    draft.rename(self._incoming)
                    self._bring_in()
                except KeyboardInterrupt:
                    self._bring_in()  # it takes a moment, and half a set is of no use
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    @property
    def _incoming(self) -> Path:
        return self.work_folder / "incoming"

    @contextmanager
    def _moving(self) -> Iterator[None]:
        with FileLock(self.work_folder / "move.lock"):
            try:
                yield
            except OSError as error:
                raise InputError(
                    f"Cannot replace the files in {self.folder}: {error}. Close any program that has one open, and "
                    f"run this again. New files that have not arrived wait in {self._incoming}."
                ) from error

    def _bring_in(self) -> None:
        """Move in the set that is waiting, if there is one. This can be cut short anywhere, and called again."""
        folder, incoming = self.folder, self._incoming
        outgoing, last_whole = self.work_folder / "outgoing.json", self.work_folder / LAST_WHOLE
        if (incoming / self.manifest).is_file():
            new = _listed(incoming / self.manifest)
            waiting = sorted(path.name for path in incoming.iterdir() if path.name in new)
            self._require_no_clash(waiting)
            if self.exists():
                (folder / self.manifest).replace(outgoing)
            if outgoing.exists():
                spare = FAILURES in new and FAILURES not in _listed(outgoing)
                self._clear(folder, outgoing, into=last_whole if spare else None)
            for name in waiting:
                if not _has_digest(folder / name, new[name]):
                    _set_aside(folder / name)
                (incoming / name).replace(folder / name)
            if FAILURES not in new and self.last_whole():
                self._clear(last_whole, last_whole / self.manifest)
                with suppress(OSError):  # it stays if the user has a file in it
                    last_whole.rmdir()
            (incoming / self.manifest).replace(folder / self.manifest)
        if incoming.exists():
            shutil.rmtree(incoming)

    def _clear(self, folder: Path, manifest: Path, into: Path | None = None) -> None:
        """Delete the listed files and then the list, or move them `into` a folder. Inputs and edited files stay."""
        written = _listed(manifest)
        if into is not None:
            into.mkdir(exist_ok=True)
        for path in [path for path in folder.iterdir() if path.name in written and not self._is_input(path)]:
            if not _has_digest(path, written[path.name]):
                _set_aside(path)
            elif into is None:
                path.unlink()
            else:
                _set_aside(into / path.name)
                path.rename(into / path.name)
        if into is None:
            manifest.unlink()
        else:
            manifest.replace(into / self.manifest)

    def _is_input(self, path: Path) -> bool:
        """By the file itself, since links and letter case give one file many names."""
        return path.exists() and any(other.exists() and path.samefile(other) for other in self.inputs)

    def _require_no_clash(self, names: Iterable[str]) -> None:
        for path in (self.folder / name for name in names):
            if self._is_input(path):
                raise InputError(
                    f"The study reads {path}, and a result has that name. Rename it, or choose another folder."
                )


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _listed(manifest: Path) -> dict[str, str]:
    if not manifest.is_file():
        return {}
    try:
        return dict(json.loads(manifest.read_text(encoding="utf-8")))
    except TypeError, ValueError:
        raise InputError(f"{manifest} is damaged. Delete that file, or choose another folder.") from None


def _has_digest(path: Path, digest: str) -> bool:
    return path.is_file() and digest_of(path) == digest


def _set_aside(path: Path) -> None:
    kept = path
    while os.path.lexists(kept):
        kept = kept.with_suffix(f".kept{path.suffix}")
    if kept != path:
        path.rename(kept)
        message = f"{path} is yours, or was edited, so it is kept as {kept.name}. It is no result of this run."
        warnings.warn(message, DataWarning, stacklevel=2)
