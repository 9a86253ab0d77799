"""The scale on which amounts are modelled: over each treatment's median, so that units do not matter."""

from typing import NamedTuple

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.data.rows import Rows
from ppl_cf.hawkes.structure import Structure

FINEST = 0.02  # no log amount is taken to be known more closely than this


class AmountScales(NamedTuple):
    """Each field is [type]. A change of rate has those of its infusion."""

    typical: np.ndarray  # NaN where amounts do not count
    least: np.ndarray
    most: np.ndarray
    rounding: np.ndarray  # a variance of the log; it keeps a few round amounts from passing for hidden states

    @classmethod
    def of(cls, data: EventData, structure: Structure) -> AmountScales:
        columns, drugs = np.full((4, structure.types), np.nan), np.array(structure.drugs)
        for kind in structure.with_amounts:
            amount = data.rows.amounts[drugs[data.kind] == kind]
            distinct, count = np.unique(amount[~np.isnan(amount)], return_counts=True)
            weights = count[:-1] + count[1:]
            resolution = np.quantile(np.diff(np.log(distinct)), 0.5, weights=weights, method="inverted_cdf")
            own = np.nanmedian(amount), distinct[0], distinct[-1], max(resolution**2 / 12, FINEST**2)
            columns[:, drugs == kind] = np.array(own)[:, None]
        return cls(*columns)

    def relative(self, rows: Rows) -> np.ndarray:
        """1 where an amount is missing, or does not count."""
        return np.nan_to_num(rows.amounts / self.typical[rows.kind], nan=1.0)


def find_varied(data: EventData) -> list[str]:
    """The treatments that were given in more than one amount."""
    found = []
    for name in data.with_amounts:
        amount = data.rows.amounts[data.is_any([name, data.changes.get(name, name)])[data.kind]]
        if len(np.unique(amount[~np.isnan(amount)])) > 1:
            found.append(name)
    return found


class Inputs(NamedTuple):
    """One treatment's events, by subject and time, in typical amounts."""

    subject: np.ndarray
    time: np.ndarray
    jump: np.ndarray  # a dose's amount, or the change in an infusion's rate
    flow: np.ndarray  # that rate from then on

    @classmethod
    def of(cls, data: EventData, structure: Structure, scales: AmountScales, kind: int) -> Inputs:
        rows, stop = data.rows.where(np.array(structure.drugs)[data.kind] == kind), dict(structure.spells).get(kind)
        size = scales.relative(rows)
        if stop is None:
            return cls(rows.subject, rows.time, size, np.zeros_like(size))
        flow = np.where(rows.kind == stop, 0, size)
        return cls(rows.subject, rows.time, flow - np.roll(flow, 1) * (np.diff(rows.subject, prepend=-1) == 0), flow)

    def latest(self, subject: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The last entry strictly before each time, or -1 if the subject has had none."""
        entry = np.searchsorted(self.subject + 1j * self.time, subject + 1j * before) - 1
        return np.where(np.append(self.subject, -1)[entry] == subject, entry, -1)
