"""The features by which earlier events move a value. Their half-lives are fixed, so they are data.

    after doses at s:           sum_s amount(s) * exp(-decay (t - s))
    under what is sustained:    sum_s (the change in its rate at s) * (1 - exp(-decay (t - s)))

Several of these, with either sign, make a response that is sudden, delayed or lasting.
"""

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_scales import AmountScales, Inputs
from ppl_cf.hawkes.structure import Structure


def response_features(
    data: EventData,
    structure: Structure,
    amounts: AmountScales,
    decay: np.ndarray,
    subject: np.ndarray,
    before: np.ndarray,
    at: np.ndarray,
) -> np.ndarray:
    """[time, source * half-life] at the times `at`, from the events strictly `before` some later ones."""
    features, rates = [np.zeros((len(at), 0))], np.append(0.0, decay)  # the first sum never fades
    for source in structure.responses:
        sums = decayed_sums(Inputs.of(data, structure, amounts, source), rates, subject, before, at)
        features.append(sums[:, :1] - sums[:, 1:] if source in structure.sustained else sums[:, 1:])
    return np.hstack(features)


def decayed_sums(
    inputs: Inputs, rates: np.ndarray, subject: np.ndarray, before: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """[time, rate] of the jumps."""
    # An entry for no event comes first, and is found by whoever has had none.
    owner, time, latest = np.append(-1, inputs.subject), np.append(0.0, inputs.time), inputs.latest(subject, before) + 1
    sums = _after_each(owner, time, np.append(0.0, inputs.jump), rates)
    return np.asarray(sums[latest] * np.exp(-np.maximum(at - time[latest], 0)[:, None] * rates))


def _after_each(owner: np.ndarray, time: np.ndarray, jump: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """[event, rate] just after each event, by a doubling scan."""
    continues = np.diff(owner, prepend=-2) == 0
    kept = np.exp(-(np.diff(time, prepend=0) * continues)[:, None] * rates) * continues[:, None]
    sums, reach = np.tile(jump[:, None], len(rates)), 1
    while kept.any():
        sums[reach:] += kept[reach:] * sums[:-reach]
        kept[reach:] *= kept[:-reach]
        reach *= 2
    return sums
