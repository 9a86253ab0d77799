"""Events that a subject can have only once, such as a transplant or a first relapse."""

from collections.abc import Sequence

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_known

LEAST_REPEATS_DUE = 5  # that none came is then chance in under 1% of studies
LEAST_SUBJECTS = 20


def find_once_only(data: EventData) -> tuple[str, ...]:
    """The types that nobody had twice, though several repeats were due or, of an outcome, many had one."""
    found = []
    for name in _candidates(data):
        own = data.kind == data.types.index(name)
        subject = data.subject[own]
        left = (data.end[subject] - np.maximum(data.time[own], data.start[subject])).sum()
        rate = (own & data.scored).sum() / max((data.end - data.start).sum() - left, 1e-100)
        is_common = name in data.outcomes and len(subject) >= LEAST_SUBJECTS
        if np.diff(subject).all() and (rate * left >= LEAST_REPEATS_DUE or is_common):
            found.append(name)
    return tuple(found)


def require_once_only(names: Sequence[str], data: EventData) -> None:
    for name in names:
        require_known(name, _candidates(data), "outcome or single dose in `once`")
        subject = data.subject[data.kind == data.types.index(name)]
        if len(again := subject[1:][np.diff(subject) == 0]):
            raise InputError(
                f"The model has {name!r} happen only once, but subject {data.ids[again[0]]} has it again. "
                "Fit with `once=[]`, or a list that leaves it out."
            )


def _candidates(data: EventData) -> list[str]:
    return [name for name in data.outcomes + data.treatments if name not in (*data.spells, *data.spells.values())]
