"""Under flat priors: profile likelihoods, for the parameters that the normal approximation cannot describe.

The signed root r = +-sqrt(2 (l_max - l_profile)) is about a standard normal, so a 90% interval ends where r is 1.645.
Where the likelihood never falls that far, that end is open.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri

from ppl_cf.compute import in_parallel, one_blas_thread
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.hamiltonian import Chain, visit
from ppl_cf.fitting.laplace import Frame

LIMIT = float(ndtri(0.95))
DEEPEST = 3.3  # in r, where a walk ends
LEAST_RISE, MOST_RISE = 0.4, 1.0  # in r, from one stop to the next
LEVEL = 0.15  # an r that is no more than the error of the search
FAR = 15.0  # this far past a typical value, mostly on the log scale, is as good as infinite
MOST_TRIALS = 60


class Walk(NamedTuple):
    """One side of a profile, from the mode outwards."""

    reach: float  # the largest |r| that was met
    path: Callable[[float], np.ndarray]  # from |r| to every parameter's move from the mode

    def at(self, root: float) -> np.ndarray:
        return self.path(min(root, self.reach))


class Profile(NamedTuple):
    place: int  # the parameter's, in a point
    below: Walk
    above: Walk
    dispersion: float  # the robust variance over the model's, which divides the log likelihood

    def side(self, z: float) -> tuple[Walk, float]:
        """The walk that a standard normal `z` leads along, and the r that it stands for."""
        walk, opposite = (self.above, self.below) if z > 0 else (self.below, self.above)
        # From an estimate at its bound r is not normal. The exact limit for a count of 0 is where the chance of that
        # count has fallen to the tail's.
        root = np.sqrt(-2 * log_ndtr(-abs(z))) if opposite.reach < LEVEL else abs(z)
        return walk, float(root * np.sqrt(self.dispersion))

    def limits(self) -> np.ndarray:
        """The estimate and the ends of its 90% interval, as moves from the mode. NaN is no estimate at all."""
        ends = []
        for sign in (-1, 1):
            walk, root = self.side(sign * LIMIT)
            ends.append(walk.at(root)[self.place] if root <= walk.reach else sign * np.inf)
        level = [end for end, walk in zip(ends, (self.below, self.above), strict=True) if walk.reach < LEVEL]
        return np.array([sum(map(float, level)), *ends])


def profiles(density: Density, frame: Frame, dispersion: float) -> list[Profile]:
    """One for each parameter that the frame holds still."""
    held = ~frame.factor.any(1)
    typical = np.nan_to_num(density.point(density.problem.start(np.random.default_rng(0), 0)), posinf=0, neginf=0)
    ends = np.minimum(typical - FAR, frame.centre - 2), np.maximum(typical + FAR, frame.centre + 2)
    peak, deepest = density(frame.centre).value, DEEPEST * np.sqrt(dispersion)

    def profile(index: int) -> Profile:
        axes = frame.factor + np.diag(held & (np.arange(len(held)) != index))
        below, above = (_walk(density, frame.centre, peak, axes, index, end[index], deepest) for end in ends)
        return Profile(index, below, above, dispersion)

    with one_blas_thread:
        return in_parallel(profile, np.flatnonzero(held).tolist())


def _walk(
    density: Density, mode: np.ndarray, peak: float, axes: np.ndarray, index: int, end: float, deepest: float
) -> Walk:
    """Move one parameter towards `end`, in strides that keep r rising evenly. The others follow along `axes`."""
    points, roots, unit = [mode], [0.0], np.eye(len(mode))[index]
    stride, trend = 0.5 * np.sign(end - mode[index]), unit
    for _ in range(MOST_TRIALS):
        if roots[-1] > deepest or np.isclose(points[-1][index], end):
            break
        stride = min(stride, end - points[-1][index], key=abs)
        point, value = _maximise(density, [points[-1] + stride * way for way in (unit, trend)], axes, peak)
        rise = np.sqrt(2 * max(peak - value, 0)) - roots[-1]
        if rise > MOST_RISE * deepest / DEEPEST:
            stride /= 3
            continue
        trend = (point - points[-1]) / stride
        points.append(point)
        roots.append(roots[-1] + max(rise, 1e-6))
        if rise < LEAST_RISE:
            stride *= 2
    if len(points) == 1:
        return Walk(0.0, lambda _: 0 * mode)  # the likelihood cannot be computed there, so it sets no limit
    return Walk(roots[-1], PchipInterpolator(roots, np.array(points) - mode))


def _maximise(density: Density, guesses: list[np.ndarray], axes: np.ndarray, peak: float) -> tuple[np.ndarray, float]:
    start = max(guesses, key=lambda guess: density(guess).value)

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        there = density(start + axes @ move)
        return min(peak - there.value, 1e10), -there.gradient @ axes

    options = {"gtol": 0.005, "ftol": 0.0, "maxfun": 40}
    found = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return start + axes @ found.x, peak - found.fun


def likelihood_draws(density: Density, frame: Frame, rng: np.random.Generator, *, profiled: list[Profile]) -> Chain:
    """The large-sample spread of the estimate, since the posterior may be improper: normal, or along a profile."""
    regular = np.asarray(frame.factor).any(1)
    while True:
        z = rng.normal(size=len(regular))
        centre = np.asarray(frame.centre) + sum(_along(density, profiled, z, regular))
        yield visit(density, frame._replace(centre=centre), z), {}


def _along(density: Density, profiled: list[Profile], z: np.ndarray, regular: np.ndarray) -> Iterator[np.ndarray]:
    """Each profiled parameter's move, with that of the regular ones which make up for it."""
    for profile in profiled:
        walk, root = profile.side(z[profile.place])
        # A rate or a ratio without an upper limit has no draws there, only a doubt: they would be arbitrary.
        if walk is profile.above and walk.reach < profile.side(LIMIT)[1] and not density.on_simplex[profile.place]:
            continue
        yield walk.at(root) * (regular | (np.arange(len(z)) == profile.place))
