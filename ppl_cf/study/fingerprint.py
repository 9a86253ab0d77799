"""What a stored result depends on: code and values. When in doubt, a fingerprint changes."""

import contextlib
import dis
import hashlib
import importlib.metadata
import importlib.util
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import cloudpickle

from ppl_cf.study.files_used import INSTALLED, PACKAGE, is_under
from ppl_cf.study.folder import digest_of

UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError)


class Fingerprint(NamedTuple):
    digest: str
    texts: set[str]  # any of which may be the path of a file


@cache
def _library() -> bytes:
    versions = map(importlib.metadata.version, ("arviz-stats", "jax", "numba", "numpyro", "numpy", "pandas", "scipy"))
    return hashlib.sha256(" ".join([*versions, *map(digest_of, sorted(PACKAGE.rglob("*.py")))]).encode()).digest()


def fingerprint(value: Any) -> Fingerprint:
    """Follows a user's functions into the helpers, globals and closures that they use."""
    digest = hashlib.sha256()
    pickler = _Fingerprinter(SimpleNamespace(write=digest.update))
    pickler.texts = set()
    pickler.dump((_library(), value))
    return Fingerprint(digest.hexdigest()[:32], pickler.texts)


def _is_installed(module: str | None) -> bool:
    if module == "__main__":  # the user's, even where an installed launcher such as a profiler has lent it a file
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is None:
        return module in sys.modules
    return is_under(file, INSTALLED)


def _names_in(code: CodeType, *operations: str) -> set[str]:
    own = {one.argval for one in dis.get_instructions(code) if one.opname in operations}
    return own.union(*(_names_in(inner, *operations) for inner in code.co_consts if isinstance(inner, CodeType)))


def _imported_files(code: CodeType) -> Iterator[str]:
    """Modules that are imported inside a function."""
    for name in sorted(_names_in(code, "IMPORT_NAME")):
        with contextlib.suppress(ImportError, ValueError):
            if (spec := importlib.util.find_spec(name)) and spec.origin:
                yield spec.origin


def _members(namespace: dict[str, Any], names: set[str], attributes: set[str], depth: int = 3) -> list[Any]:
    """The named entries and, of a user's modules among them, those attributes in turn."""
    found = [(name, namespace[name]) for name in sorted(names) if name in namespace]
    own = [value for _, value in found if isinstance(value, ModuleType) and not _is_installed(value.__name__)]
    return [*found, *(_members(vars(module), attributes, attributes, depth - 1) for module in own if depth)]


def _described(*parts: Any) -> None:
    """Names a description in a fingerprint. Nothing is ever unpickled."""


class _Fingerprinter(cloudpickle.Pickler):
    """Pickles to a digest, leaving out what differs between two runs of the same code."""

    texts: set[str]

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, str | Path):
            self.texts.add(str(value))
            return repr(value).encode()
        if isinstance(value, set | frozenset):
            members = [fingerprint(member) for member in value]
            self.texts.update(*(member.texts for member in members))
            return " ".join(sorted(member.digest for member in members)).encode()
        return None

    def reducer_override(self, value: Any) -> Any:
        # The parts go in as state, which is pickled after the object is noted, so that recursion ends.
        parts = self._parts(value)
        return super().reducer_override(value) if parts is None else (_described, (), parts)

    def _parts(self, value: Any) -> list[Any] | None:
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, *_imported_files(value)]
        if isinstance(value, ModuleType):
            return [value.__name__, None if value.__name__ == "__main__" else getattr(value, "__file__", None)]
        if isinstance(value, FunctionType) and not _is_installed(value.__module__):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            code = value.__code__
            names, attributes = _names_in(code, "LOAD_GLOBAL", "LOAD_NAME"), _names_in(code, "LOAD_ATTR", "LOAD_METHOD")
            used = _members(value.__globals__, names, attributes)
            return [code, value.__defaults__, value.__kwdefaults__, cells, used]
        if isinstance(value, type) and not _is_installed(value.__module__):
            own = [(name, item) for name, item in vars(value).items() if callable(item) or not name.startswith("__")]
            return [value.__qualname__, value.__bases__, [pair for pair in own if pair[0] != "_abc_impl"]]
        if callable(value) and hasattr(value, "__wrapped__") and not isinstance(value, FunctionType | type):
            return [type(value).__qualname__, value.__wrapped__]  # cached or compiled
        return None
