"""Exact summaries of mixtures of Gaussians, one mixture in each row."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

MOST_STEPS, TOLERANCE = 100, 1e-12


class Mixture(NamedTuple):
    """Each is [row, component]; a row's weights sum to 1."""

    weight: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    def cdf(self, value: np.ndarray | float) -> np.ndarray:
        return (self.weight * ndtr((np.reshape(value, (-1, 1)) - self.mean) / self.sd)).sum(1)

    def expectation(self, transform: str | None) -> np.ndarray:
        """On the original scale."""
        return (self.weight * (np.exp(self.mean + self.sd**2 / 2) if transform == "log" else self.mean)).sum(1)

    def quantile(self, share: float) -> np.ndarray:
        """Newton's method, with a bisection wherever it would leave the bracket."""
        own = self.mean + ndtri(share) * self.sd
        low, high, value = own.min(1), own.max(1), (self.weight * own).sum(1)
        rows = np.arange(len(value))
        for _ in range(MOST_STEPS):
            part = Mixture(*(column[rows] for column in self))
            excess = part.cdf(value[rows]) - share
            density = (part.weight / part.sd * np.exp(-(((value[rows, None] - part.mean) / part.sd) ** 2) / 2)).sum(1)
            unsettled = np.abs(excess) > TOLERANCE
            rows, excess, density = rows[unsettled], excess[unsettled], density[unsettled] / np.sqrt(2 * np.pi)
            if not len(rows):
                break
            low[rows], high[rows] = np.where(excess < 0, [value[rows], high[rows]], [low[rows], value[rows]])
            newton = value[rows] - excess / np.maximum(density, 1e-300)
            inside = (newton > low[rows]) & (newton < high[rows])
            value[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
        return value
