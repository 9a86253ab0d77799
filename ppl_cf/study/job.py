"""What every kind of study file becomes once it has been checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ppl_cf.study.steps import Steps

Writer = Callable[[Path], None]  # makes one result, and writes it at this path


class Outcome(NamedTuple):
    text: str  # the short result
    complete: bool = True  # whether every step succeeded
    files: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return self.text


class Results(NamedTuple):
    """What a job found. The summary and each file are made apart, so that one which fails costs no other."""

    summary: Callable[[], str]
    files: Mapping[str, Writer]  # by name, in the order of writing


class Job(NamedTuple):
    description: str  # of the data and the model
    run: Callable[[Steps], Results]
    tables: tuple[str, ...] = ()  # the names of the CSV files that it may write, without the suffix
    inputs: tuple[Path, ...] = ()  # the study file and the tables that it names
