"""A study file as tables of keywords, each checked against the Python call that it spells."""

import inspect
import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints

from ppl_cf.errors import InputError, require_known

Document = dict[str, Any]
FILE_KEYS = ("events", "subjects", "gaps", "measurements", "doses")
KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    Sequence: "a list",
    Mapping: "a table",
}


def read_document(path: Path) -> Document:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. A study file is TOML, saved as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. It needs straight quotes, plain spaces, decimal points, and forward "
            "slashes in paths. To start from a table, run `ppl-cf init TABLE`."
        ) from None


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where in the file an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_each[T](document: Document, name: str, read: Callable[[Document], T]) -> list[T]:
    """Every [[name]] table."""
    found = []
    for number, table in enumerate(document.get(name, ()), start=1):
        with within(f"[[{name}]] {number}"):
            found.append(read(table))
    return found


def hints_of(call: Callable[..., Any], without: Collection[str] = ()) -> dict[str, Any]:
    """The keywords of a function or class, with their types."""
    hints = get_type_hints(call) or get_type_hints(call.__init__)  # type: ignore[misc]
    return {name: hints.get(name, Any) for name in inspect.signature(call).parameters if name not in without}


def checked(table: Any, hints: Mapping[str, Any], required: Collection[str] = ()) -> Document:
    """A copy of the table, once its keys are known and its values are of the right kinds."""
    if not isinstance(table, dict):
        raise InputError(f"This must be a table of keys and values, not {table!r}.")
    for key, value in table.items():
        require_known(key, hints, "key")
        if not _fits(value, hints[key]):
            shown = "" if isinstance(value, dict) else f", not {value!r}"
            raise InputError(f"`{key}` must be {_wanted(hints[key])}{shown}.")
    for key in required:
        if key not in table:
            raise InputError(f"`{key}` is missing.")
    return dict(table)


def build(kind: Callable[..., Any], table: Any) -> Any:
    """`kind(**table)`, with the table checked first."""
    parameters = inspect.signature(kind).parameters
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    return kind(**checked(table, hints_of(kind), required))


def _choices(hint: Any) -> tuple[Any, ...]:
    if isinstance(hint, TypeAliasType):
        return _choices(hint.__value__)
    if get_origin(hint) is UnionType:
        return tuple(choice for part in get_args(hint) for choice in _choices(part))
    return (hint,)


def _fits(value: Any, hint: Any) -> bool:
    def fits(choice: Any) -> bool:
        kind, inner = get_origin(choice) or choice, (get_args(choice) or (Any,))[-1]
        if kind is Any:
            return True
        if kind is Sequence:
            return isinstance(value, list) and all(_fits(item, inner) for item in value)
        if kind is Mapping:
            return isinstance(value, dict) and all(_fits(item, inner) for item in value.values())
        return kind is bool if isinstance(value, bool) else isinstance(value, int | float if kind is float else kind)

    return any(map(fits, _choices(hint)))


def _wanted(hint: Any) -> str:
    def words(choice: Any) -> str:
        inner = _wanted(get_args(choice)[-1]) if get_args(choice) else ""
        outer = KINDS.get(get_origin(choice) or choice, "")
        return f"{outer} (each entry {inner})" if outer and inner else outer

    return " or ".join(dict.fromkeys(filter(None, map(words, _choices(hint)))))


def located(table: Document, home: Path) -> Document:
    """The [data] table, with its paths taken from the study file's folder."""
    paths = {key: table[key] for key in FILE_KEYS if isinstance(table.get(key), str)}
    return table | {key: str(home / Path(path).expanduser()) for key, path in paths.items()}


def files_named(value: object, home: Path, key: str = "") -> Iterator[Path]:
    """The tables that a study names anywhere: in [data], in a forecast's own data or in a sweep's lists."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from files_named(inner, home, name.rpartition(".")[2])
    elif isinstance(value, list):
        for inner in value:
            yield from files_named(inner, home, key)
    elif isinstance(value, str) and key in FILE_KEYS and os.path.exists(path := located({key: value}, home)[key]):
        yield Path(path)
