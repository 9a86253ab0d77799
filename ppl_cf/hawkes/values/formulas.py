"""The arithmetic of measured values, written once. It runs on JAX's arrays, and on the simulator's scalars.

A variable's deviation from its mean is the subject's own level, which drifts as a random walk, plus an
Ornstein-Uhlenbeck process. `predict` and `update` are the two steps of their Kalman filter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

type Number = Any  # a float or an array; a union would make each caller say which

LINK_SHAPES = ("linear", "when low", "when high")
BEND = 0.5  # a link bends over this distance on each side of its knot
MOST_PULL = 5.0  # in standard deviations, so that variables cannot drive each other without bound


class Moments(NamedTuple):
    """The filter's means, variances and covariance."""

    own: Number
    process: Number
    own_variance: Number
    covariance: Number
    process_variance: Number


def process_mean(process: Number, pull: Number, kept: Number) -> Number:
    """The process relaxes towards the other variables' `pull`, and `kept` is exp(-decay * time)."""
    return pull + (process - pull) * kept


def predict(now: Moments, pull: Number, kept: Number, drift: Number, stationary: Number) -> Moments:
    """`drift` is the variance that the random walk gains meanwhile, and `stationary` is that of the process."""
    return Moments(
        now.own,
        process_mean(now.process, pull, kept),
        now.own_variance + drift,
        now.covariance * kept,
        stationary + (now.process_variance - stationary) * kept * kept,
    )


def deviation_variance(now: Moments) -> Number:
    return now.own_variance + 2 * now.covariance + now.process_variance


def update(now: Moments, innovation: Number, noise: Number, df: Number, robustness: Number, seen: Number) -> Moments:
    """A surprising value is given a larger `noise` variance. `seen` is 1 or 0.

    A `robustness` of 1 is one step of EM for Student's t, which takes every surprise for an outlier. At 0 this is
    Kalman's own update, and below that a surprise is taken for a real jump.
    """
    variance = deviation_variance(now)
    inflated = noise * ((df + innovation * innovation / (variance + noise)) / (df + 1)) ** robustness
    precision = seen / (variance + inflated)
    with_own, with_process = now.own_variance + now.covariance, now.covariance + now.process_variance
    return Moments(
        now.own + with_own * precision * innovation,
        now.process + with_process * precision * innovation,
        now.own_variance - with_own * with_own * precision,
        now.covariance - with_own * with_process * precision,
        now.process_variance - with_process * with_process * precision,
    )


def hinge(x: Number) -> Number:
    """max(x, 0), with the corner rounded by a parabola so that the gradient is continuous."""
    begun, ended = (x + BEND + abs(x + BEND)) / 2, (x - BEND + abs(x - BEND)) / 2
    return (begun * begun - ended * ended) / (4 * BEND)


def link_basis(level: Number, low_knot: Number, high_knot: Number) -> tuple[Number, Number, Number]:
    """As `LINK_SHAPES` names them."""
    return level, hinge(low_knot - level), hinge(level - high_knot)


SHARED: tuple[Callable[..., object], ...] = process_mean, predict, deviation_variance, update, hinge, link_basis
