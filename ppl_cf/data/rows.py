"""Events as parallel arrays."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    subject: np.ndarray
    time: np.ndarray
    kind: np.ndarray
    amount: np.ndarray | None = None  # NaN where an event has none; None where no event has

    @property
    def amounts(self) -> np.ndarray:
        return np.full(len(self.time), np.nan) if self.amount is None else self.amount

    def where(self, keep: np.ndarray | slice) -> Rows:
        amount = None if self.amount is None else self.amount[keep]
        return Rows(self.subject[keep], self.time[keep], self.kind[keep], amount)

    def joined(self, other: Rows) -> Rows:
        amount = None if self.amount is None and other.amount is None else np.append(self.amounts, other.amounts)
        subject, time, kind = map(np.concatenate, zip(self[:3], other[:3], strict=True))
        return Rows(subject, time, kind, amount)

    def sorted(self) -> Rows:
        """By subject, time, kind and amount. One packed integer sorts several times faster than three keys."""
        if not len(self.time):
            return self
        if self.amount is not None:
            return self.where(np.lexsort((self.amount, self.kind, self.time, self.subject)))
        times, rank = np.unique(self.time, return_inverse=True)
        kinds = self.kind.max() + 1
        rest, kind = np.divmod(np.sort((self.subject * len(times) + rank) * kinds + self.kind), kinds)
        subject, rank = np.divmod(rest, len(times))
        return Rows(subject, times[rank], kind)
