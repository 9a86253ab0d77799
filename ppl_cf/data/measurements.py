"""A table of measured values, as sorted arrays with one value for each subject and time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppl_cf.data.cells import read_numbers
from ppl_cf.data.spells import run_starts
from ppl_cf.data.tables import Reader, Table
from ppl_cf.errors import InputError


class Readings(NamedTuple):
    subject: np.ndarray
    time: np.ndarray
    value: np.ndarray


def read_values(table: Table) -> tuple[Table, np.ndarray]:
    """The rows that have a value, and their values."""
    column = table.column("value")
    value = read_numbers(table, column)
    table.refuse(np.isinf(value), column, "A value must be finite. Correct it, or leave it blank.")
    missing = np.isnan(value)
    table.reader.warn(missing.sum(), "Left out {} measurements with no value.")
    table = table.rows(~missing)
    if table.has("event") and table.column("event").nunique() > 1:
        raise InputError(
            f"{table.source} mixes several kinds of measurement in its column {table.find('event')!r}. "
            "Keep the rows of one kind; if they are all one quantity, remove that column."
        )
    return table, value[~missing]


def average_repeats(readings: Readings, reader: Reader) -> Readings:
    """Sort, and average the values that share a subject and a time."""
    # Sorting by value too fixes the order of each sum, so that row order cannot change the last digit.
    order = np.lexsort(readings[::-1])
    subject, time, value = (column[order] for column in readings)
    new = run_starts(subject, time)
    reader.warn((~new).sum(), "Averaged {} measurements into another of the same subject and time.")
    instant = np.cumsum(new) - 1
    # Averaging the excess over the lowest keeps equal values exact, which matters at a threshold.
    excess = np.bincount(instant, weights=value - value[new][instant]) / np.bincount(instant)
    return Readings(subject[new], time[new], value[new] + excess)
