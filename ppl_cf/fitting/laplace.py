"""The posterior's shape at its mode: coordinates in which it is nearly a standard normal, and a robust spread."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.fitting.density import Density

AT_BOUND = 0.05  # under flat priors, a rate with less information than this is held where it is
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


class Curvature(NamedTuple):
    frame: Frame
    scores: np.ndarray  # [subject, parameter]


def curvature(density: Density, mode: np.ndarray) -> Curvature:
    information, scores = density.differences(mode)
    free = ~(density.problem.flat & density.on_log_scale & (np.diag(information) < AT_BOUND))
    strength, axes = np.linalg.eigh((information + information.T)[np.ix_(free, free)] / 2)
    factor = np.zeros_like(information)
    # The symmetric root, unlike the axes themselves, does not flip with rounding.
    factor[np.ix_(free, free)] = axes / np.sqrt(np.maximum(np.abs(strength), 1e-2)) @ axes.T
    return Curvature(Frame(mode, factor, density.on_log_scale), scores)


def widen(points: np.ndarray, shape: Curvature, group: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Stretch draws [draw, parameter] to the cluster-robust (sandwich) spread wherever that is the wider.

    `counted` marks the parameters that scale a count of events. They keep their mean; the others keep their centre.
    """
    labels, member = np.unique(group, return_inverse=True)
    if len(labels) < 2:
        return points
    factor, bent = shape.frame.factor, shape.frame.bent & counted
    scores = np.zeros((len(labels), len(factor)))
    np.add.at(scores, member, shape.scores @ factor)
    variance, axes = np.linalg.eigh(np.atleast_2d(np.cov(scores.T)) * len(labels))
    extra = factor @ (axes * (np.sqrt(np.maximum(variance, 1)) - 1) @ axes.T) @ np.linalg.pinv(factor)
    wider = points + (points - points.mean(0)) @ extra.T
    # More spread on the log scale must not raise a rate's mean.
    wider[:, bent] += np.log(np.exp(points[:, bent]).mean(0) / np.exp(wider[:, bent]).mean(0))
    return wider
