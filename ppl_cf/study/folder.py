"""The names that a run and the demo use in their folders."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from ppl_cf.storage.atomic import write_atomically
from ppl_cf.storage.fileset import FileSet
from ppl_cf.storage.fileset import digest_of as digest_of

MANIFEST = ".ppl-cf.json"
WORK = "ppl-cf-work"  # not hidden, because it holds the records
SUMMARY = "summary.txt"


def results_in(folder: Path, inputs: Collection[Path] = ()) -> FileSet:
    return FileSet(folder, MANIFEST, WORK, inputs)


def replacing_results(folder: Path, inputs: Collection[Path] = ()) -> AbstractContextManager[Path]:
    """Yields a place to write. On success what is there replaces the earlier results, but never one of `inputs`."""
    return results_in(folder, inputs).replacing()


def write_examples(folder: Path, contents: Mapping[str, bytes]) -> None:
    """The demo's inputs. They are a set of their own, so that no run in that folder takes them for its results."""
    examples = FileSet(folder, ".ppl-cf-examples.json", ".ppl-cf-examples")
    examples.require_usable()
    with examples.sole_use(), examples.replacing() as draft:
        for name, content in contents.items():
            write_atomically(draft / name, content)
