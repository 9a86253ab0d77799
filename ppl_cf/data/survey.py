"""What each column of an unknown table is like: a flag, a number, fixed for each subject, or only ever rising."""

import re
from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NO, YES, read_numbers, read_words
from ppl_cf.data.files import fold
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError


def is_like(name: object, pattern: str) -> bool:
    return re.search(pattern, fold(name)) is not None


def like(names: Iterable[Hashable], pattern: str) -> list[Hashable]:
    return [name for name in names if is_like(name, pattern)]


class Survey:
    """The rows are put in order of subject, and then of the column `time`."""

    def __init__(self, table: Table, subject: Hashable, time: Hashable | None = None) -> None:
        self.table = table
        codes = read_words(table.frame[subject]).codes
        moments = None if time is None else self.numbers(time)
        order = np.lexsort((codes,) if moments is None else (moments, codes))
        self.table, self.subject = table.rows(order), codes[order]
        self.labels: list[Hashable] = [label for label in table.others([]) if label != subject]

    @cached_property
    def is_first(self) -> np.ndarray:
        return np.diff(self.subject, prepend=-1) != 0

    @cached_property
    def is_last(self) -> np.ndarray:
        return np.roll(self.is_first, -1)

    def words(self, label: Hashable) -> np.ndarray:
        return read_words(self.table.frame[label]).cells

    def levels(self, label: Hashable) -> list[str]:
        return sorted(set(read_words(self.table.frame[label]).values) - {""})

    def numbers(self, label: Hashable) -> np.ndarray | None:
        """None unless the column holds numbers."""
        try:
            numbers = read_numbers(self.table, self.table.frame[label])
        except InputError:
            return None
        return numbers if np.isfinite(numbers).any() else None

    def ones(self, label: Hashable) -> np.ndarray:
        return read_words(self.table.frame[label]).among(YES)

    def is_flag(self, label: Hashable) -> bool:
        return bool(self.ones(label).any() and read_words(self.table.frame[label]).among((*YES, *NO, "")).all())

    def is_fixed(self, label: Hashable) -> bool:
        words = self.words(label)
        return bool((self.is_first | (words == np.roll(words, 1))).all())

    def steps(self, label: Hashable) -> np.ndarray:
        """From each row to the subject's next. Empty unless the column holds numbers."""
        numbers = self.numbers(label)
        return np.zeros(0) if numbers is None else np.diff(numbers)[~self.is_first[1:]]

    def only_rises(self, label: Hashable) -> bool:
        """As a clock or a counter does."""
        steps = self.steps(label)
        return bool(len(steps) and (steps >= 0).all() and steps.any())

    def subjects_in(self, rows: np.ndarray) -> set[int]:
        return set(pd.unique(self.subject[rows]).tolist())
