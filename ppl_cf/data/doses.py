"""Doses that are not plain rows: a trial's arm, and rows that record a dose not given. Both readers use these."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NO, NUMBER_IN_ANY_STYLE, Labels, as_flags, read_words
from ppl_cf.data.names import Declared
from ppl_cf.data.rows import Rows
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError

# What drug charts write of a dose that was ordered and not given
NOT_GIVEN = r"(?:not[ _-](?:given|administered|done)|held|withheld|refused|omitted|missed|cancell?ed)\b.*"
MARKUP = r"[\x00-\x1f]|</\w+>|<br|&\w+;|\*\*|\]\("  # control characters, HTML and Markdown
NO_AMOUNT = rf"{'|'.join(NO)}|f|none|{NOT_GIVEN}|(?:0+[.,]?|[.,]0)0*\s*(?:[^\W\d].*)?"  # 0, 0.0, 0 mg, false


class Arm(NamedTuple):
    """The column that says who had a treatment, and the rows that did."""

    column: Hashable
    treated: np.ndarray


def find_arm(table: Table, name: str, declared: Declared, spare: Sequence[Hashable]) -> Arm | None:
    """A treatment is a column of 0 and 1 under its own name, or one value of a column of arms among the `spare`."""
    own = declared.columns_among(spare).get(name)
    if own is not None and (flags := as_flags(table, table.frame[own])) is not None:
        return Arm(own, flags)
    if table.has("treatment"):
        spare = [table.find("treatment")]
    elif not table.reader.spellings("treatment"):
        spare = []
    columns = {label: read_words(table.frame[label]) for label in spare}
    treated = {label: _rows_naming(name, words, declared, table.has("treatment")) for label, words in columns.items()}
    holders = [label for label in columns if treated[label].any()]
    if len(holders) > 1:
        raise InputError(
            f"{table.source}: {name!r} is a value in the columns {listing(holders)}. "
            "Say which holds the arms, with columns={'treatment': ...}."
        )
    if not holders and own is not None:
        raise InputError(
            f"{table.source}: {own!r} holds {listing(read_words(table.frame[own]).values)}, where a treatment's "
            "column holds 0 and 1. If it holds arms, put the treated arm's name in treatments=."
        )
    if not holders:
        return None
    label = holders[0]
    words = columns[label]
    table.refuse(words.among([""]), table.frame[label], "A missing arm would pass as untreated. Fill it in.")
    marked_up = words.values.str.contains(MARKUP)[words.codes] & (declared.match(words) < 0)
    table.refuse(marked_up, table.frame[label], "An arm with stray marks would pass as untreated. Remove them.")
    others = words.values[np.unique(words.codes[~treated[label]])].sort_values()
    table.reader.note(len(others), f"Read as not given {name!r}: {listing(others)}.")
    return Arm(label, treated[label])


def _rows_naming(name: str, words: Labels, declared: Declared, holds_arms: bool) -> np.ndarray:
    """A number turns up in any column, so it names an arm only in the one that is said to hold the arms."""
    candidates = np.flatnonzero(holds_arms | ~words.values.str.fullmatch(NUMBER_IN_ANY_STYLE))
    kinds = declared.match(Labels(np.arange(len(candidates)), words.values[candidates]))
    return np.isin(words.codes, candidates[kinds == declared.types.index(name)])


def no_arm(source: str, name: str) -> InputError:
    return InputError(
        f"{source}: {name!r} must be an event, name a column of 0 and 1, or be a value in a column of arms; "
        "it is in none. Check its spelling, or set columns={'treatment': ...}."
    )


def dose_at_start(table: Table, arm: Arm, subject: np.ndarray, start: np.ndarray, kind: int) -> Rows:
    """One dose at the start for each subject in the arm. `subject` says whose each row of the table is."""
    treated = np.unique(subject[arm.treated])
    table.reader.note(len(treated), f"Read the column {arm.column!r} as a dose at the start for {{}} subjects.")
    return Rows(treated, start[treated], np.full(len(treated), kind))


def _is_nothing(cells: pd.Series, is_status: bool) -> np.ndarray:
    """Which cells say that nothing was given. A blank does not say so, and a status does only in words."""
    if pd.api.types.is_numeric_dtype(cells) and not is_status:
        return cells.to_numpy(float, na_value=np.nan) == 0
    words = read_words(cells)
    return np.asarray(words.values.str.lower().str.fullmatch(NOT_GIVEN if is_status else NO_AMOUNT))[words.codes]


def heed_amounts(table: Table, kind: np.ndarray, declared: Declared) -> tuple[Table, np.ndarray]:
    """A dose of nothing was not given, and an infusion at a rate of nothing has stopped."""
    given = table.named("given") if table.reader.spellings("amount") else None
    for label in dict.fromkeys((table.find("status"), given, table.find("amount"))):
        if label is not None and label not in map(table.find, ("subject", "time", "event")):
            table, kind = _heed(table, kind, declared, label)
    return table, kind


def _heed(table: Table, kind: np.ndarray, declared: Declared, label: Hashable) -> tuple[Table, np.ndarray]:
    dosed = np.isin(kind, declared.kinds_of(declared.treatments))
    nothing = np.zeros(len(kind), bool)
    part = "status" if label == table.find("status") else "amount"
    nothing[dosed] = _is_nothing(table.frame[label][dosed], part == "status")
    for never_given in np.setdiff1d(kind[nothing], kind[dosed & ~nothing]):
        raise InputError(
            f"{table.source}: {label!r} says that nothing was given in every row of {declared.types[never_given]!r}. "
            f"If that is so, remove the rows. If the column is not about doses, set columns={{{part!r}: ''}}."
        )
    if not table.has("stop") and label == table.find("amount"):
        kind = kind.copy()
        for name, stop in declared.infusions.items():
            stopped = nothing & (kind == declared.types.index(name))
            table.reader.note(stopped.sum(), f"Read {{}} rows of {name!r} as stops, because {label!r} is 0.")
            kind[stopped], nothing[stopped] = declared.types.index(stop), False
    table.reader.warn(nothing.sum(), f"Left out {{}} doses whose {label!r} says that nothing was given.")
    return table.rows(~nothing), kind[~nothing]
