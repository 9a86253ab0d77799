"""Coordinates that follow the posterior along each half-life that the data leave open.

Where a source does little, its half-life is unknown, and both the place and the width of its effects change with
it. That makes a funnel, often with a long shelf at its wide end, which no linear map can undo.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize

from ppl_cf.compute import in_parallel, one_blas_thread
from ppl_cf.fitting.density import NUDGE, Density
from ppl_cf.fitting.laplace import Frame
from ppl_cf.fitting.quantile_map import DEPTH, KNOTS, quantiles, spline

OPEN = 0.25  # a log half-life with a smaller standard deviation is as good as normal
MOST_STRIDES = 14


class Resolution(NamedTuple):
    """How closely a half-life's funnel is followed. It changes a sampler's speed, and not what it draws from."""

    stride: float  # the longest, on the log scale
    probes: int  # gradients by which the widths are measured at each stop
    depth: float  # the fall in log density at which a walk ends


FINE, COARSE = Resolution(0.6, 4, DEPTH), Resolution(1.0, 2, DEPTH / 2)


class Funnels(NamedTuple):
    """Each half-life is a smooth function of a standard normal, and carries the other parameters with it."""

    given: Any  # of the others, with the half-lives at the mode
    index: Any  # [half-life] its place in a point
    mix: Any  # the root of their correlations
    path: Any  # [half-life, knot, parameter] from the mode
    log_width: Any  # the same shape

    def place(self, z: Any) -> tuple[Any, Any]:
        weights, slopes = spline(self.mix @ z[self.index])
        log_width = jnp.einsum("hk,hkp->p", weights, self.log_width)
        point, log_jacobian = self.given.place(z * jnp.exp(log_width))
        derivative = (slopes * self.path[jnp.arange(len(self.index)), :, self.index]).sum(1)
        log_jacobian += log_width.sum() + jnp.log(derivative).sum()
        return point + jnp.einsum("hk,hkp->p", weights, self.path), log_jacobian


class _Stop(NamedTuple):
    point: np.ndarray
    log_width: np.ndarray
    log_mass: float  # Laplace's approximation to the marginal, up to a constant


def straighten_funnels(density: Density, frame: Frame, resolution: Resolution = FINE) -> Funnels:
    """The Laplace `frame`, reshaped along the half-lives."""
    governed = density.governed()
    index = np.array(list(governed), int)
    covariance = frame.factor @ frame.factor.T
    spread = np.sqrt(np.diag(covariance)[index])
    # The least well known first; rounding keeps the order of ties. But log ratios go last: what one would carry along
    # shrinks with its half-life, while what carries it stays the same.
    ratio = np.isin(np.arange(len(covariance)), np.concatenate([index, *governed.values()])) & ~frame.bent
    order = np.lexsort((-np.log(np.diag(covariance)).round(2), ratio))
    rest = order[~np.isin(order, index)]
    # A Cholesky factor with the half-lives first, by a route that no conditioning can break.
    root = np.linalg.qr(frame.factor[[*index, *rest]].T).R.T
    root *= np.sign(np.diag(root))
    top = root[: len(index), : len(index)]
    lean = np.linalg.solve(top.T, np.linalg.solve(top, covariance[index]))
    lean[:, index] = np.eye(len(index))
    factor = np.zeros_like(covariance)
    factor[np.ix_(rest, rest)] = root[len(index) :, len(index) :]
    given = Frame(frame.centre, factor, frame.bent & np.isin(np.arange(len(factor)), rest))
    peak = _Stop(frame.centre, np.zeros(len(factor)), density(frame.centre).value)

    def tabulate(which: int) -> tuple[np.ndarray, np.ndarray]:
        own, stride = index[which], lean[which] * min(spread[which], resolution.stride)
        sides = stride * [[-1], [1]] if spread[which] > OPEN else []
        walks = [list(_walk(density, factor, governed[own], peak, side, resolution)) for side in sides]
        if not walks or not all(walks):
            return np.outer(KNOTS, lean[which] * spread[which]), np.zeros((len(KNOTS), len(factor)))
        points, log_widths, log_mass = map(np.array, zip(*walks[0][::-1], peak, *walks[1], strict=True))
        at = quantiles(points[:, own], log_mass)
        path, log_width = (make_interp_spline(points[:, own], y, k=1)(at) for y in (points - peak.point, log_widths))
        return path, log_width

    with one_blas_thread:
        tables = np.reshape(in_parallel(tabulate, range(len(index))), (len(index), 2, len(KNOTS), len(factor)))
    return Funnels(given, index, top / spread[:, None], tables[:, 0], tables[:, 1])


def _walk(
    density: Density, factor: Any, children: np.ndarray, here: _Stop, stride: np.ndarray, resolution: Resolution
) -> Iterator[_Stop]:
    """Move one half-life by even strides. At each, find the others' mode and the widths of what it governs."""
    best = here.log_mass
    for _ in range(MOST_STRIDES):
        guess, axes = here.point + stride, factor * np.exp(here.log_width)

        def loss(move: np.ndarray, guess: Any = guess, axes: Any = axes) -> tuple[float, np.ndarray]:
            there = density(guess + axes @ move)
            return min(-there.value, 1e300), -there.gradient @ axes

        options = {"gtol": 0.1, "ftol": 0.0, "maxfun": 25}
        found = minimize(loss, np.zeros(len(guess)), jac=True, method="L-BFGS-B", options=options)
        log_width = here.log_width.copy()
        for group in np.array_split(children, resolution.probes):
            if len(group):
                nudged = loss(found.x + NUDGE * np.isin(np.arange(len(guess)), group))[1]
                log_width[group] -= np.log(np.clip((nudged - found.jac)[group] / NUDGE, 0.25, 4)) / 2
        there = _Stop(guess + axes @ found.x, log_width, log_width.sum() - found.fun)
        if there.log_mass < best - 10 * DEPTH:
            return
        stride, here, best = there.point - here.point, there, max(best, there.log_mass)
        yield here
        if here.log_mass < best - resolution.depth:
            return
