"""Coordinates that give each parameter the shape of its own posterior, walls and long tails included."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ppl_cf.compute import in_parallel
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import Frame
from ppl_cf.fitting.quantile_map import DEPTH, KNOTS, quantiles, spline

STOPS = np.array([1.5, 3.0, 5.0, 9.0, 15.0])  # in standard deviations


class Axes(NamedTuple):
    """Each parameter is a curve of its own coordinate, and is carried along by those that are less well known.

    Rates add up, so a rate carries the others in proportion to itself and not to its logarithm.
    """

    centre: Any
    curve: Any  # [parameter, knot]; zero for one that is held
    lean: Any  # [carried, carrier] strictly triangular, in some order
    rates: Any

    def place(self, z: Any) -> tuple[Any, Any]:
        own, derivative = ((part * self.curve).sum(1) for part in spline(z))
        carried = self.lean @ jnp.where(self.rates, jnp.expm1(own * self.rates), own)
        return self.centre + own + carried, jnp.log(jnp.where(self.curve.any(1), derivative, 1)).sum()


def shape_axes(density: Density, frame: Frame) -> Axes:
    """From a frame whose factor is triangular in some order."""
    spread, peak = np.diag(frame.factor), density(frame.centre).value
    own = np.eye(len(spread))
    lean = frame.factor / np.where(spread > 0, spread, 1) * (1 - own)

    def tabulate(index: int) -> np.ndarray:
        if not spread[index]:
            return 0 * KNOTS
        found = {0.0: peak}
        for side in (-1, 1):
            for move in side * STOPS * spread[index]:
                carried = lean[:, index] * (np.expm1(min(move, 20)) if frame.bent[index] else move)
                found[move] = max(density(frame.centre + move * own[index] + carried).value, peak - 1e3)
                if found[move] < peak - DEPTH:
                    break
        return quantiles(*np.array(sorted(found.items())).T)

    return Axes(frame.centre, np.array(in_parallel(tabulate, range(len(spread)))), lean, frame.bent)
