"""The event types that a user declares, matched to the names in their table."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from pandas.api.types import is_list_like

from ppl_cf.data.cells import Labels, read_labels
from ppl_cf.data.files import fold
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError, require_known
from ppl_cf.limits import require_within

Names: TypeAlias = str | Sequence[str]

NEAR_SPELLING = 0.75


def as_names(names: Names | None) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, set | frozenset):
        names = sorted(names)
    return tuple(str(name) for name in (names if is_list_like(names) else [names]))


@dataclass(frozen=True)
class Declared:
    outcomes: tuple[str, ...]
    terminal: tuple[str, ...]
    treatments: tuple[str, ...]
    infusions: dict[str, str]
    rename: dict[str, str]  # a folded name in the table -> a declared name

    @classmethod
    def check(
        cls,
        outcomes: Names,
        terminal: Names,
        treatments: Names,
        infusions: Names | Mapping[str, str],
        rename: Mapping[Any, str] | None,
    ) -> Declared:
        if not isinstance(infusions, Mapping):
            infusions = {name: f"{name} stop" for name in as_names(infusions)}
        if not isinstance(rename, Mapping | None):
            raise InputError("rename= maps the table's event names to declared ones, as in rename={'MAP<65': 'low'}.")
        renamed = {fold(theirs): ours for theirs, ours in (rename or {}).items()}
        declared = cls(as_names(outcomes), as_names(terminal), as_names(treatments), dict(infusions), renamed)
        require_within("event types", len(declared.types), "Merge related events with rename=.")
        for name, times in Counter(declared.types).items():
            if times > 1:
                raise InputError(f"{name!r} is declared {times} times. Give each event one role.")
        for name in declared.infusions:
            if name not in declared.treatments:
                raise InputError(f"The infusion {name!r} is not among the treatments. List it in treatments= too.")
        for name in renamed.values():
            require_known(name, declared.types, "event in rename=")
        return declared

    @property
    def types(self) -> tuple[str, ...]:
        return self.outcomes + self.terminal + self.treatments + tuple(self.infusions.values())

    def kinds_of(self, names: Sequence[str] | Mapping[str, str]) -> list[int]:
        return [self.types.index(name) for name in names]

    def match(self, labels: Labels) -> np.ndarray:
        """The kind of each row, or -1. Case and spacing matter only between declared names that differ in them."""
        exact = {name: kind for kind, name in enumerate(self.types)}
        folded = Counter(map(fold, self.types))
        loose = {fold(name): kind for name, kind in exact.items() if folded[fold(name)] == 1}
        renamed = {theirs: exact[ours] for theirs, ours in self.rename.items()}
        names = map(str, labels.values.tolist())
        kinds = [renamed.get(fold(name), exact.get(name, loose.get(fold(name), -1))) for name in names]
        return np.array(kinds, dtype=int)[labels.codes]

    def select(self, table: Table, what: str) -> tuple[Table, np.ndarray]:
        """The rows whose event is declared, and their kinds. The others are counted as `what` left out."""
        labels = read_labels(table, table.column("event"))
        kind = self.match(labels)
        if (kind < 0).any():
            self._require_no_misspelling(table, labels, kind)
            spare = tally(undeclared(labels, kind))
            table.reader.warn((kind < 0).sum(), f"Left out {{}} {what} whose event was not declared: {spare}.")
        return table.rows(kind >= 0), kind[kind >= 0]

    def _require_no_misspelling(self, table: Table, labels: Labels, kind: np.ndarray) -> None:
        """Refuse a declared name that never occurs while a near spelling of it does."""
        spare = {fold(name): name for name in undeclared(labels, kind)}
        for absent in np.flatnonzero(np.bincount(kind + 1, minlength=len(self.types) + 1)[1:] == 0):
            name = fold(self.types[absent])
            near = difflib.get_close_matches(name, spare, n=1, cutoff=NEAR_SPELLING)
            near += [other for other in spare if sorted(other) == sorted(name)]
            if near:
                raise InputError(
                    f"{table.source} has no event {self.types[absent]!r}. Did you mean {spare[near[0]]!r}? "
                    "If that is a different event, declare it too or remove its rows."
                )


def undeclared(labels: Labels, kind: np.ndarray) -> dict[str, int]:
    """The rows under each name that matched nothing, most first."""
    counts = np.bincount(labels.codes[kind < 0], minlength=len(labels.values))
    found = zip(map(str, labels.values[counts > 0]), counts[counts > 0].tolist(), strict=True)
    return dict(sorted(found, key=lambda item: (-item[1], item[0])))


def tally(counts: Mapping[str, int], most: int = 8) -> str:
    shown = [f"{name!r} ({count:,})" for name, count in counts.items() if count]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
