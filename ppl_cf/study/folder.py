"""A folder of results: it holds one run's files, and nothing of the user's is ever lost.

A folder that also holds the user's files cannot be swapped in one move. So a new set is written in full beside it,
and then brought in by moves that the next run can finish if this one is killed. The manifest is the first file to
leave and the last to arrive: while it is there, the files that it lists are all of one run's.
"""

import hashlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ppl_cf.errors import DataWarning, InputError
from ppl_cf.storage.atomic import write_atomically
from ppl_cf.study.job import Say

MANIFEST = ".ppl-cf.json"  # the files that the last run wrote, with their digests
EXAMPLES = ".ppl-cf-examples.json"  # the same for the demo's inputs, which are no run's results
FAILURES = "failures.txt"  # is among the results only if a step failed
WORK = "ppl-cf-work"  # not hidden, because it holds the records
DRAFT, INCOMING, OUTGOING = f"{WORK}/draft-", f"{WORK}/incoming", f"{WORK}/outgoing.json"
LAST_WHOLE = f"{WORK}/last-whole-results"


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holds_results(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST)


def require_usable(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> None:
    """Refuse a folder that could not take results of these names. Nothing is made or changed."""
    try:
        for place in (folder.absolute(), folder.absolute() / WORK):
            nearest = next(path for path in (place, *place.parents) if os.path.lexists(path))
            tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write in the folder {folder}: {error.strerror}. Choose another.") from None
    _listed(folder / MANIFEST)
    _require_no_clash(folder, names, inputs)


@contextmanager
def sole_use(folder: Path, inputs: Collection[Path], say: Say) -> Iterator[None]:
    """Runs in one folder take turns. Each first clears up after any that was killed."""
    lock = FileLock(folder / WORK / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another run in {folder} to end")
        lock.acquire()
    try:
        with _moving(folder):
            _bring_in(folder, inputs)
        for draft in folder.glob(f"{DRAFT}*"):
            shutil.rmtree(draft)
        yield
    finally:
        lock.release()


@contextmanager
def replacing_results(folder: Path, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yield a place to write. On success what is there replaces the earlier results, but never one of `inputs`."""
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=Path(DRAFT).name, dir=folder / WORK))
    try:
        yield draft
        files = sorted(draft.iterdir())
        _require_no_clash(folder, [file.name for file in files], inputs)
        _write_list(draft / MANIFEST, files)
        with _moving(folder):
            _bring_in(folder, inputs)
            draft.rename(folder / INCOMING)
            try:
                _bring_in(folder, inputs)
            except KeyboardInterrupt:
                _bring_in(folder, inputs)  # it takes a moment, and half a set is of no use
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_examples(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Files for the user to edit. They replace earlier ones only where those have not been edited."""
    written = _listed(folder / EXAMPLES)
    for name, content in contents.items():
        if not _has_digest(folder / name, written.get(name), hashlib.sha256(content).hexdigest()):
            _set_aside(folder / name)
        write_atomically(folder / name, content)
    _write_list(folder / EXAMPLES, [folder / name for name in contents])


def _moving(folder: Path) -> FileLock:
    return FileLock(folder / WORK / "move.lock")


def _bring_in(folder: Path, inputs: Collection[Path]) -> None:
    """Move in the set that is waiting, if there is one. This can be cut short anywhere, and called again."""
    incoming, outgoing, last_whole = folder / INCOMING, folder / OUTGOING, folder / LAST_WHOLE
    if holds_results(incoming):
        new = _listed(incoming / MANIFEST)
        waiting = sorted(path for path in incoming.iterdir() if path.name in new)
        _require_no_clash(folder, [path.name for path in waiting], inputs)
        if holds_results(folder):
            (folder / MANIFEST).replace(outgoing)
        if outgoing.exists():
            spare = FAILURES in new and FAILURES not in _listed(outgoing)
            _clear(folder, outgoing, inputs, into=last_whole if spare else None)
        for path in waiting:
            _set_aside(folder / path.name)
            path.rename(folder / path.name)
        if FAILURES not in new and holds_results(last_whole):
            _clear(last_whole, last_whole / MANIFEST, inputs)
            with suppress(OSError):  # it stays if the user has a file in it
                last_whole.rmdir()
        (incoming / MANIFEST).replace(folder / MANIFEST)
    if incoming.exists():
        shutil.rmtree(incoming)


def _clear(folder: Path, manifest: Path, inputs: Collection[Path], into: Path | None = None) -> None:
    """Delete the listed files and then the list, or move them `into` a folder. Inputs and edited files stay."""
    written = _listed(manifest)
    if into is not None:
        into.mkdir(exist_ok=True)
    for path in [path for path in folder.iterdir() if path.name in written and not _is_among(path, inputs)]:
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
        manifest.replace(into / MANIFEST)


def _listed(manifest: Path) -> dict[str, str]:
    if not manifest.is_file():
        return {}
    try:
        return dict(json.loads(manifest.read_text(encoding="utf-8")))
    except TypeError, ValueError:
        raise InputError(f"{manifest} is damaged. Delete that file, or choose another folder.") from None


def _write_list(manifest: Path, files: Iterable[Path]) -> None:
    write_atomically(manifest, json.dumps({file.name: digest_of(file) for file in files}, indent=0).encode())


def _has_digest(path: Path, *digests: str | None) -> bool:
    return path.is_file() and digest_of(path) in digests


def _is_among(path: Path, inputs: Collection[Path]) -> bool:
    """By the file itself, since links and letter case give one file many names."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in inputs)


def _require_no_clash(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> None:
    for name in names:
        if _is_among(folder / name, inputs):
            raise InputError(
                f"The study reads {folder / name}, and a result has that name. Rename it, or choose another folder."
            )


def _set_aside(path: Path) -> None:
    kept = path
    while os.path.lexists(kept):
        kept = kept.with_suffix(f".kept{path.suffix}")
    if kept != path:
        path.rename(kept)
        message = f"{path} is yours, or was edited, so it is kept as {kept.name}. It is no result of this run."
        warnings.warn(message, DataWarning, stacklevel=2)
