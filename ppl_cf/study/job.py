"""What every kind of study file becomes once it has been checked."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Say = Callable[[str], None]  # is told each step as it begins


def silent(_: str) -> None:
    """Report no progress."""


class Outcome(NamedTuple):
    text: str  # the short result
    complete: bool = True  # whether every step succeeded
    files: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return self.text


class Job(NamedTuple):
    description: str  # of the data and the model
    run: Callable[[Path, Say], Outcome]  # writes its files into an empty folder
