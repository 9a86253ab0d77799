"""Baseline columns of the subjects table, as numbers."""

import re
from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, TRUTH, as_text, is_missing, read_numbers
from ppl_cf.data.files import fold
from ppl_cf.data.names import Names, as_names
from ppl_cf.data.records import EventData
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError

MOST_LEVELS = 30
LEAST_TO_TELL = 10  # subjects; with fewer, a column could match an outcome by chance
LEAVE_OUT = "or leave the column out of covariates=[...]."


def is_all(covariates: Names | None) -> bool:
    """A column that is itself called "all" is named in a list."""
    return isinstance(covariates, str) and covariates == "all"


def choose_covariates(
    table: Table, covariates: Names | None, parts: Collection[str], taken: Collection[Hashable], group: str | None
) -> Sequence[str]:
    """The columns to use. Those that play `parts`, or are `taken` as events or arms, or are the group, cannot be."""
    roles = {fold(label): "holds a treatment or an event" for label in taken}
    if group is not None:
        roles[fold(group)] = "is the group"
    spare = [label for label in table.others(parts) if fold(label) not in roles]
    if covariates is None and spare:
        raise InputError(
            f"{table.source} has the further columns {listing(spare, 50)}. Say which are covariates: "
            "covariates=[...] names them, covariates='all' takes them all, and covariates=[] none. Use only what is "
            "known at the start: a column that tells the outcome, such as who died, hides a treatment's effect."
        )
    if is_all(covariates):
        _require_plausible(table, spare)
        return spare
    for name in as_names(covariates):
        if fold(name) in roles:
            raise InputError(
                f"{name!r} {roles[fold(name)]}, so it cannot be a covariate too. Remove it from covariates=."
            )
    return as_names(covariates)


def read_covariates(table: Table, chosen: Sequence[str]) -> dict[str, np.ndarray]:
    """Each covariate by name, in the table's row order."""
    covariates: dict[str, np.ndarray] = {}
    for name in chosen:
        covariates |= _encode(table, table.own_column(name, "covariates"))
    return covariates


def require_no_hindsight(data: EventData, source: str) -> None:
    """Refuse a covariate, taken unnamed, that says who had an event or when a terminal event came."""
    had = data.counts() > 0
    ended = had[:, data.is_any(data.terminal)].sum(axis=1) > 0
    events = {repr(name): had[:, data.types.index(name)] for name in data.outcomes + data.terminal}
    for name, values in zip(data.covariate_names, data.covariates.T, strict=True):
        told = [
            f"who had {event}"
            for event, who in (events | {"a terminal event": ended}).items()
            if _separates(values, who)
        ]
        if any(_repeats(values[ended], time[ended]) for time in (data.end, data.end - data.start)):
            told.append("when each record ended")
        if told:
            raise InputError(
                f"{source}: {name!r} says {told[0]}, so as a covariate it would hide a treatment's effect. "
                "List the columns that are known at the start in covariates=[...]."
            )


def _separates(values: np.ndarray, who: np.ndarray) -> bool:
    """Whether a threshold on the values separates these subjects from the rest without a miss."""
    these, rest = values[who], values[~who]
    return min(len(these), len(rest)) >= LEAST_TO_TELL and (these.min() > rest.max() or these.max() < rest.min())


def _repeats(values: np.ndarray, time: np.ndarray) -> bool:
    """Whether the values are these times, but for their unit and rounding."""
    return len(np.unique(time)) >= LEAST_TO_TELL and np.ptp(values) > 0 and abs(np.corrcoef(values, time)[0, 1]) > 0.99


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
    if (missing := is_missing(text)).any():
        return _with_missing(table, column, missing)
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


def _with_missing(table: Table, column: pd.Series, missing: np.ndarray) -> dict[str, np.ndarray]:
    """The missing-indicator method: those who lack it have the mean, and a covariate that says so."""
    name = str(column.name).strip()
    table.refuse(missing & missing.all(), column, f"No subject has this covariate. Fill it in, {LEAVE_OUT}")
    table.reader.warn(missing.sum(), f"{{}} subjects have no {name!r}. They are marked by {missing_of(name)!r}.")
    filled = {}
    for label, known in _encode(table, column[~missing]).items():
        filled[label] = np.full(len(column), known.mean())
        filled[label][~missing] = known
    return filled | {missing_of(name): missing.astype(float)}


def missing_of(name: str) -> str:
    return f"{name} missing"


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
