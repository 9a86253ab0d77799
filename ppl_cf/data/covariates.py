"""Baseline columns of the subjects table, as numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, TRUTH, as_text, is_missing, read_numbers
from ppl_cf.data.files import fold
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError

MOST_LEVELS = 30
LEAVE_OUT = "or leave the column out by listing the others in covariates=[...]."


def read_covariates(table: Table, chosen: Sequence[str] | None, group: str | None) -> dict[str, np.ndarray]:
    """Each covariate by name, in the table's row order. With none chosen, every spare column is one."""
    if chosen is None:
        chosen = [
            name for name in table.others(["subject", "start", "end"]) if group is None or fold(name) != fold(group)
        ]
        _require_plausible(table, chosen)
        table.reader.note(len(chosen), f"Further columns taken as baseline covariates: {listing(chosen, 20)}.")
    elif group is not None and fold(group) in map(fold, chosen):
        raise InputError(f"{group!r} is the group, so it cannot be a covariate too. Remove it from covariates=.")
    covariates: dict[str, np.ndarray] = {}
    for name in chosen:
        covariates |= _encode(table, table.own_column(name, "covariates"))
    return covariates


def _require_plausible(table: Table, names: Sequence[str]) -> None:
    """Refuse columns that would become covariates only because their part was not named."""
    for name in names:
        if "start" in fold(name) and not table.has("start"):
            mend = f"If it is when each record starts, say so with columns={{'start': {name!r}}}"
        elif re.search(r"(^|[\W_])id$", fold(name)):
            mend = f"If it ties subjects together, say so with group={name!r}"
        else:
            continue
        raise InputError(
            f"{table.source}: {name!r} would become a covariate. {mend}; else list the covariates in covariates=[...]."
        )


def _encode(table: Table, column: pd.Series) -> dict[str, np.ndarray]:
    name, text = str(column.name).strip(), as_text(column)
    table.refuse(is_missing(text), column, f"A covariate cannot be missing. Fill it in, {LEAVE_OUT}")
    dates = text.str.match(r"\d{1,4}[/-]\d\d?[/-]\d|\d\d?\.\d\d?\.\d{4}") | (column.dtype.kind in "mM")
    table.refuse(dates, column, f"A date cannot be a covariate. Turn it into a number, {LEAVE_OUT}")
    if text.str.lower().isin(TRUTH).all():
        return {name: text.str.lower().map(TRUTH).to_numpy(float)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _indicators(table, name, text, [str(level).strip() for level in column.cat.categories])
    numeric = text.str.fullmatch(NUMBER_IN_ANY_STYLE)
    if not numeric.any():
        return _indicators(table, name, text, sorted(text.unique(), key=lambda level: (fold(level), level)))
    table.refuse(~numeric, column, f"Other rows hold numbers. Make it all numbers or all words, {LEAVE_OUT}")
    numbers = read_numbers(table, column)
    table.refuse(~np.isfinite(numbers), column, f"A covariate must be finite. Correct it, {LEAVE_OUT}")
    return {name: numbers}


def _indicators(table: Table, name: str, text: pd.Series, levels: list[str]) -> dict[str, np.ndarray]:
    """One 0/1 column for each level but the first, which is the reference."""
    codes, spellings = pd.factorize(text)
    folded = np.array([fold(spelling) for spelling in spellings])
    present = set(folded)
    shown: dict[str, str] = {}
    for level in levels:
        if fold(level) in present:
            shown.setdefault(fold(level), level)
    if len(shown) > min(MOST_LEVELS, max(4, len(text) // 2)):
        raise InputError(
            f"{table.source}: {name!r} has {len(shown):,} different values for {len(text):,} subjects, like an id. "
            f"Pass it as group=, {LEAVE_OUT}"
        )
    table.reader.note(1, f"The levels of {name!r}, the reference first: {listing(list(shown.values()), 10)}.")
    return {f"{name}={shown[level]}": (folded == level)[codes].astype(float) for level in list(shown)[1:]}
