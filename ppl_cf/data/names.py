"""The event types that a user declares, matched to the names in their table."""

import difflib
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ppl_cf.data.cells import Labels, read_labels
from ppl_cf.data.files import fold
from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError, require_known
from ppl_cf.limits import require_within

type Names = str | Sequence[str]

NEAR_SPELLING = 0.75
FAMILY_MARK = "//"  # between the parts of a MEDS code


def as_names(names: Names | None) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, set | frozenset):
        names = sorted(names)
    return tuple(str(name) for name in (names if is_list_like(names) else [names]))


def change_of(infusion: str) -> str:
    """The event by which a running infusion takes another rate."""
    return f"{infusion} change"


def _with_stops(names: Names | Mapping[str, str], setting: str, role: str) -> dict[str, str]:
    stops = dict(names) if isinstance(names, Mapping) else {name: f"{name} stop" for name in as_names(names)}
    if not all(isinstance(name, str) for pair in stops.items() for name in pair):
        raise InputError(f"{setting}= lists {role}, or maps each to its stop: {{'pressor': 'pressor off'}}.")
    return stops


@dataclass(frozen=True)
class Declared:
    outcomes: tuple[str, ...]  # the stops of episodes are the last of them
    terminal: tuple[str, ...]
    treatments: tuple[str, ...]
    infusions: dict[str, str]
    rename: dict[str, str]  # a folded name in the table -> a declared name
    episodes: dict[str, str]

    @classmethod
    def check(
        cls,
        outcomes: Names,
        terminal: Names,
        treatments: Names,
        infusions: Names | Mapping[str, str],
        rename: Mapping[Any, str] | None,
        episodes: Names | Mapping[str, str] = (),
    ) -> Declared:
        infusions, episodes = (
            _with_stops(infusions, "infusions", "treatments"),
            _with_stops(episodes, "episodes", "outcomes"),
        )
        for name in episodes:
            if name not in as_names(outcomes):
                raise InputError(f"The episode {name!r} is not among the outcomes. List it in outcomes= too.")
        outcomes = (*(name for name in as_names(outcomes) if name not in episodes.values()), *episodes.values())
        if not isinstance(rename, Mapping | None) or any(map(is_list_like, (rename or {}).values())):
            raise InputError("rename= maps the table's event names to declared ones, as in rename={'MAP<65': 'low'}.")
        renamed = {fold(theirs): ours for theirs, ours in (rename or {}).items()}
        declared = cls(outcomes, as_names(terminal), as_names(treatments), infusions, renamed, episodes)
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

    @property
    def spells(self) -> dict[str, str]:
        """All that runs until a stop, with that stop."""
        return self.episodes | self.infusions

    @property
    def endings(self) -> tuple[str, ...]:
        """What a start-stop row can end in."""
        return self.outcomes + self.terminal

    def kinds_of(self, names: Sequence[str] | Mapping[str, str]) -> list[int]:
        return [self.types.index(name) for name in names]

    def match(self, labels: Labels) -> np.ndarray:
        """The kind of each row, or -1. Case, spacing and a full stop matter only between declared names that differ so.

        A code such as LAB//50912//mg/dL takes the kind of its narrowest family that has one.
        """
        exact = {name: kind for kind, name in enumerate(self.types)}
        folded = Counter(map(fold, self.types))
        loose = {fold(name): kind for name, kind in exact.items() if folded[fold(name)] == 1}
        loose = {fold(change_of(name)): exact[name] for name in self.infusions} | loose
        renamed = {theirs: exact[ours] for theirs, ours in self.rename.items()}

        def kind_of(code: str) -> int:
            for name in (*families(code), code.removesuffix(".")):
                plain = fold(name)
                if (kind := renamed.get(plain, exact.get(name, loose.get(plain)))) is not None:
                    return kind
            return -1

        return np.array([kind_of(str(code)) for code in labels.values.tolist()], dtype=int)[labels.codes]

    def columns_among(self, labels: Sequence[Hashable]) -> dict[str, Hashable]:
        """The columns that are named after a declared event, or renamed to one, by that event."""
        found: dict[str, Hashable] = {}
        kinds = self.match(Labels(np.arange(len(labels)), pd.Index(list(map(str, labels)))))
        for label, kind in zip(labels, kinds, strict=True):
            if kind >= 0 and found.setdefault(self.types[kind], label) != label:
                name = self.types[kind]
                raise InputError(f"The columns {found[name]!r} and {label!r} both stand for {name!r}. Keep one.")
        return found

    def select(self, table: Table, what: str) -> tuple[Table, np.ndarray]:
        """The rows whose event is declared, and their kinds. The others are counted as `what` left out."""
        labels = read_labels(table, table.column("event"))
        kind = self.match(labels)
        if (kind < 0).any():
            self.leave_out(table, labels, kind < 0, self.occurring(kind), f"{what} whose event was not declared")
        return table.rows(kind >= 0), kind[kind >= 0]

    def occurring(self, kind: np.ndarray) -> list[str]:
        counts = np.bincount(kind + 1, minlength=len(self.types) + 1)[1:]
        return [name for name, count in zip(self.types, counts, strict=True) if count]

    def leave_out(self, table: Table, labels: Labels, rows: np.ndarray, found: Collection[str], what: str) -> None:
        """Count these rows as left out, unless one is a near spelling of a declared name that was not `found`."""
        counts = count_labels(labels, rows)
        table.reader.warn(rows.sum(), f"Left out {{}} {what}: {tally(counts)}.")
        for absent in [name for name in self.types if name not in found]:
            spare = {fold(name): name for code in counts for name in families(code)}
            name = fold(absent)
            near = difflib.get_close_matches(name, spare, n=1, cutoff=NEAR_SPELLING)
            near += [other for other in spare if sorted(other) == sorted(name)]
            if near:
                raise InputError(
                    f"{table.source} has no event {absent!r}. Did you mean {spare[near[0]]!r}? "
                    "If that is a different event, declare it too or remove its rows."
                )


def families(code: str) -> Iterator[str]:
    """A code, and then each wider family of it: A//B//C, A//B, A."""
    while code:
        yield code
        code = code.rpartition(FAMILY_MARK)[0]


def count_labels(labels: Labels, rows: np.ndarray) -> dict[str, int]:
    """How many of these rows each name has, most first."""
    counts = np.bincount(labels.codes[rows], minlength=len(labels.values))
    found = zip(map(str, labels.values[counts > 0]), counts[counts > 0].tolist(), strict=True)
    return dict(sorted(found, key=lambda item: (-item[1], item[0])))


def tally(counts: Mapping[str, int], most: int = 8) -> str:
    shown = [f"{name!r} ({count:,})" for name, count in counts.items() if count]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
