"""The features by which earlier events move a value. Their half-lives are fixed, so they are data.

    after doses at s:           sum_s exp(-decay (t - s))
    under what is sustained:    sum_starts (1 - exp(-decay (t - s))) - the same over the stops

Several of these, with either sign, make a response that is sudden, delayed or lasting.
"""

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Structure


def response_features(
    data: EventData, structure: Structure, decay: np.ndarray, subject: np.ndarray, before: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """[time, source * half-life] at the times `at`, from the events strictly `before` some later ones."""
    stop_of, features = dict(structure.infusions), [np.zeros((len(at), 0))]
    for source in structure.responses:
        own = np.isin(data.kind, [source, stop_of.get(source, source)])
        # An entry for no event comes first, and is found by whoever has had none.
        owner, time = np.append(-1, data.subject[own]), np.append(0.0, data.time[own])
        sign = np.append(0.0, np.where(data.kind[own] == source, 1.0, -1.0))
        rates = np.append(0.0, decay)  # the first sum never fades
        sums = _decayed_sums(owner, time, sign, rates)
        latest = np.searchsorted(owner + 1j * time, subject + 1j * before) - 1
        latest[owner[latest] != subject] = 0
        sums = sums[latest] * np.exp(-np.maximum(at - time[latest], 0)[:, None] * rates)
        features.append(sums[:, :1] - sums[:, 1:] if source in structure.sustained else sums[:, 1:])
    return np.hstack(features)


def _decayed_sums(owner: np.ndarray, time: np.ndarray, sign: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """[event, rate] just after each event, by a doubling scan."""
    continues = np.diff(owner, prepend=-2) == 0
    kept = np.exp(-(np.diff(time, prepend=0) * continues)[:, None] * rates) * continues[:, None]
    sums, reach = np.tile(sign[:, None], len(rates)), 1
    while kept.any():
        sums[reach:] += kept[reach:] * sums[:-reach]
        kept[reach:] *= kept[:-reach]
        reach *= 2
    return sums
