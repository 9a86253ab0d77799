"""The posterior's shape at its mode: coordinates in which it is nearly a standard normal."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.fitting.density import Density

REGULAR = 0.5  # a likelihood with a larger standard deviation, mostly on the log scale, may be far from normal
LEAST_CURVATURE = 1e-2
BEND = 1 / np.log(2)


class Coordinates(Protocol):
    def place(self, z: Any) -> tuple[Any, Any]:
        """The point, and the log Jacobian up to a constant."""


class Frame(NamedTuple):
    """point = centre + factor @ z, except that rates grow as a square, not exponentially, far above the mode.

    A weakly supported rate has a long tail below its mode on the log scale and a wall above it. Straightening
    the wall keeps Laplace draws from inflating weak excitation, and lets a chain take long steps.
    """

    centre: Any
    factor: Any
    bent: Any

    def place(self, z: Any) -> tuple[Any, Any]:
        move = self.factor @ z
        scaled = jnp.where(self.bent, move / BEND, 0)
        log_root = jnp.log(jax.nn.softplus(scaled) * BEND)
        point = self.centre + jnp.where(self.bent, 2 * log_root, move)
        return point, (jax.nn.log_sigmoid(scaled) - log_root).sum()


def bend(move: np.ndarray) -> np.ndarray:
    """What a `Frame` makes of a move in a rate's logarithm."""
    return np.asarray(2 * np.log(np.logaddexp(0, np.maximum(move / BEND, -100)) * BEND))


def curvature(density: Density, mode: np.ndarray, information: np.ndarray | None = None) -> Frame:
    """Under proper priors the frame guides a chain, which corrects it.

    Under flat priors nothing corrects it, so it holds still each parameter that has little or no curvature, to be
    profiled instead.
    """
    if information is None:
        information = density.differences(mode).information
    information = (information + information.T) / 2
    if not density.problem.flat:
        return Frame(mode, _inverse_root(information, either_sign=True), density.on_log_scale)
    regular = np.linalg.norm(_inverse_root(information), axis=1) < REGULAR
    factor = np.zeros_like(information)
    factor[np.ix_(regular, regular)] = _inverse_root(information[np.ix_(regular, regular)])
    return Frame(mode, factor, density.on_log_scale)


def _inverse_root(information: np.ndarray, *, either_sign: bool = False) -> np.ndarray:
    strength, axes = np.linalg.eigh(information)
    strength = np.maximum(np.abs(strength) if either_sign else strength, LEAST_CURVATURE)
    # The symmetric root, unlike the axes themselves, does not flip with rounding.
    return np.asarray(axes / np.sqrt(strength) @ axes.T)
