"""A table of measured values, as sorted arrays with one value for each subject and time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.cells import read_numbers, read_words
from ppl_cf.data.files import fold
from ppl_cf.data.follow_up import snap
from ppl_cf.data.spells import run_starts, varies_within
from ppl_cf.data.tables import Reader, Table, listing
from ppl_cf.errors import InputError

NOT_MEASURED = ("evid", "mdv")  # in pharmacometric tables, anything but 0 marks a dose or a missing value
# Columns that say what was measured. The vague ones may instead describe the subject, as a name or a ward does.
VAGUE_KINDS = ("name", "label", "test", "type", "unit")
KINDS = ("itemid", "dvid", "labname", "parameter", "variable", "analyte", "units", "uom", "valueuom", *VAGUE_KINDS)


class Readings(NamedTuple):
    subject: np.ndarray
    time: np.ndarray
    value: np.ndarray


def read_values(table: Table) -> tuple[Table, np.ndarray]:
    """The rows that have a value, and their values."""
    for name in NOT_MEASURED:
        if (label := table.named(name)) is not None:
            other = ~read_words(table.frame[label]).among(("0", ""))
            table.reader.warn(other.sum(), f"Left out {{}} rows whose {label!r} says that they are not measurements.")
            table = table.rows(~other)
    column = table.column("value")
    value = read_numbers(table, column)
    table.refuse(np.isinf(value), column, "A value must be finite. Correct it, or leave it blank.")
    missing = np.isnan(value)
    table.reader.warn(missing.sum(), "Left out {} measurements with no value.")
    table = table.rows(~missing)
    _require_one_quantity(table)
    return table, value[~missing]


def _require_one_quantity(table: Table) -> None:
    """A blank counts as a kind, since in one long table it is what tells a measurement from a dose."""
    labels = [table.find("event")]
    if "event" not in table.reader.columns:
        labels += [label for label in table.others(["subject", "time", "value"]) if fold(label) in KINDS]
    for label in filter(lambda label: label is not None, labels):
        codes, kinds = read_words(table.frame[label])
        folded, distinct = pd.factorize(kinds.str.lower())
        if len(distinct) < 2:
            continue
        if fold(label) in VAGUE_KINDS and not varies_within(folded[codes], read_words(table.column("subject")).codes):
            continue
        raise InputError(
            f"{table.source} mixes several kinds of measurement in its column {label!r}: {listing(kinds)}. Keep the "
            "rows of one kind or, if they are all one quantity, set columns={'event': ''}. "
            "In read_traces, name any that are doses in treatments=[...]."
        )


def until_end(
    subject: np.ndarray, time: np.ndarray, start: np.ndarray, end: np.ndarray, reader: Reader, what: str
) -> tuple[np.ndarray, np.ndarray]:
    """The times, with any that rounding put past the end moved onto it, and which are not after the end."""
    if np.isfinite(end).any():
        time = snap(time, start, end, subject)
    late = time > end[subject]
    reader.warn(late.sum(), f"Left out {{}} {what} after their subject's end.")
    return time, ~late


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
