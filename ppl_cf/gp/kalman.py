"""The Kalman filter over lanes of traces, and the gradient of its log density by one backward pass.

Vectors are [state, class, lane] and matrices [state, state, class, lane]. Where the classes share a covariance, its
class axis has length 1, and the costly half of the filter runs once for all of them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax

from ppl_cf.arrays import Array
from ppl_cf.gp.covariances import Dynamics

type Moments = tuple[Array, Array]  # a vector and a matrix


class Filtered(NamedTuple):
    """Each has the step as its first axis."""

    expected: Array  # the residual that the earlier rows predict
    variance: Array  # of that prediction, noise included
    surprise: Array  # the residual, seen or drawn, less `expected`
    gain: Array
    state_before: Array  # the mean after the row before
    carried: Array  # the transition times the covariance after the row before


def _total(terms: Sequence[Array]) -> Array:
    """Over the first axis. Written out, so that it fuses with its neighbours as a reduction would not."""
    return sum(terms[1:], terms[0])


def _transposed(matrix: Array) -> Array:
    return matrix.swapaxes(0, 1)


def _apply(matrix: Array, vector: Array) -> Array:
    return _total([matrix[:, index] * vector[index] for index in range(len(vector))])


def _times(left: Array, right: Array) -> Array:
    return _total([left[:, index, None] * right[index] for index in range(len(right))])


def _dot(one: Array, other: Array) -> Array:
    return _total([one[index] * other[index] for index in range(len(one))])


def _outer(one: Array, other: Array) -> Array:
    return one[:, None] * other


def run_filter(
    dynamics: Dynamics, loadings: Array, residual: Array, seen: Array, drawn: tuple[Array, Array] | None = None
) -> Filtered:
    """Filter residuals [step, class, lane] on the rows that are `seen` [step, lane].

    `drawn` is a pair [step, lane]: where to draw a value and then condition on it, and standard normals to draw with.
    """

    def step(carry: Moments, row: Any) -> tuple[Moments, Filtered]:
        (before, covariance), (transition, disturbance, loading, residual, seen, drawn) = carry, row
        state, carried = _apply(transition, before), _times(transition, covariance)
        covariance = _times(carried, _transposed(transition)) + disturbance
        with_value = _apply(covariance, loading)
        expected, variance = _dot(loading, state), _dot(loading, with_value) + dynamics.noise
        surprise = residual - expected
        if drawn is not None:
            surprise, seen = jnp.where(drawn[0], jnp.sqrt(variance) * drawn[1], surprise), seen | drawn[0]
        gain = with_value * (seen / variance)
        after = state + gain * surprise, covariance - _outer(gain, with_value)
        return after, Filtered(expected, variance, surprise, gain, before, carried)

    inputs = dynamics.transition, dynamics.disturbance, loadings, residual, seen, drawn
    return lax.scan(step, _nothing(dynamics, residual), inputs)[1]


def _nothing(dynamics: Dynamics, residual: Array) -> Moments:
    matrix = dynamics.transition.shape[1:]
    return jnp.zeros((matrix[0], *residual.shape[1:])), jnp.zeros(matrix)


def log_density(filtered: Filtered, seen: Array) -> Array:
    """Each row's share, [step, class, lane]."""
    variance = filtered.variance
    return jnp.where(seen[:, None], -(jnp.log(2 * jnp.pi * variance) + filtered.surprise**2 / variance) / 2, 0)


def gradient(
    dynamics: Dynamics, loadings: Array, seen: Array, filtered: Filtered, weight: Array
) -> tuple[Dynamics, Array]:
    """The gradient of sum(weight * log_density) in the dynamics and the residuals, by the disturbance smoother.

    `weight` [step, class, lane] must be constant along each trace. Going back, `pull` is the gradient in the state's
    mean and `stiffness` is minus the Hessian, so that the gradient in its covariance is (pull pull' - stiffness) / 2.
    """

    def step(carry: Moments, row: tuple[Array, ...]) -> tuple[Moments, tuple[Array, ...]]:
        (pull, stiffness), (transition, loading, precision, surprise, gain) = carry, row
        pushed = _apply(stiffness, gain)
        value_pull, value_stiffness = precision * surprise - _dot(gain, pull), precision + _dot(gain, pushed)
        pull = pull + loading * value_pull
        stiffness = stiffness + _outer(loading, value_stiffness * loading - pushed) - _outer(pushed, loading)
        back = _transposed(transition)
        earlier = _apply(back, pull), _times(back, _times(stiffness, transition))
        return earlier, (pull, stiffness, value_pull, value_stiffness)

    inputs = dynamics.transition, loadings, seen[:, None] / filtered.variance, filtered.surprise, filtered.gain
    pull, stiffness, value_pull, value_stiffness = lax.scan(step, _nothing(dynamics, weight), inputs, reverse=True)[1]

    def pooled(slope: Array) -> Array:
        shared = len(dynamics.noise) == 1
        return _total([slope[..., index, None, :] for index in range(slope.shape[-2])]) if shared else slope

    wide = weight[:, None, None]
    twice = pooled(wide * (pull[:, :, None] * pull[:, None] - stiffness))
    through_covariance = _total([twice[:, :, i, None] * filtered.carried[:, None, i] for i in range(pull.shape[1])])
    transition = pooled(wide * pull[:, :, None] * filtered.state_before[:, None]) + through_covariance
    noise = pooled(weight * (value_pull**2 - value_stiffness)).sum((0, 2))[:, None] / 2
    return Dynamics(transition, twice / 2, noise), -weight * value_pull
