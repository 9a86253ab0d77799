"""The plain form of a saved result: a JSON manifest, and groups of labelled arrays.

Its words are the format's own, or a user's keywords. No class is named, so any class or field can be renamed.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from ppl_cf.errors import InputError

type Section = dict[str, Any]  # a JSON object
type Groups = dict[str, xr.Dataset]  # as written
type Arrays = Mapping[str, np.ndarray]  # one group's variables, as read


class NewerFileError(Exception):
    """The file holds something that this release does not know."""


def require_understood(found: Collection[str], known: Collection[object], what: str) -> None:
    """Skipping something that we do not know could change the answers."""
    for name in found:
        if name not in known:
            raise NewerFileError(f"the {what} {name!r}")


def whole[T](kind: Callable[..., T], /, **values: object) -> T:
    """Built from a value for every field. A field that storage has not been taught fails each save, and is not lost."""
    if missing := [name for name in inspect.signature(kind).parameters if name not in values]:
        raise TypeError(f"Storage neither writes nor reads {missing} of {kind}.")
    return kind(**values)


def keywords_of(settings: Any) -> Section:
    """The keywords with which a user would make this dataclass again."""
    return {item.name: getattr(settings, item.name) for item in fields(settings)}


def from_keywords[T](kind: Callable[..., T], keywords: Section) -> T:
    require_understood(keywords, inspect.signature(kind).parameters, "setting")
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in keywords.items()})


def kind_and_keywords(settings: object, kinds: Mapping[str, type]) -> Section:
    """For a place that takes one of several `kinds`, each under the format's word for it."""
    for word, kind in kinds.items():
        if type(settings) is kind:
            return {"kind": word, **keywords_of(settings)}
    raise InputError(f"A file holds no code, so it cannot describe a {type(settings).__name__}.")


def from_kind_and_keywords[T](section: Section, kinds: Mapping[str, type[T]]) -> T:
    require_understood([section["kind"]], kinds, "kind")
    return from_keywords(kinds[section["kind"]], {name: value for name, value in section.items() if name != "kind"})
