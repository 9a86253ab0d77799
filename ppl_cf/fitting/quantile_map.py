"""Smooth rising curves that turn a standard normal into a density that is known only at a few places."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import Akima1DInterpolator
from scipy.special import ndtr

DEPTH = 9.0  # how far down a log density is worth following
GAP = 0.25
KNOTS = np.arange(-15, 16) * GAP


def quantiles(places: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    """Where the density has the same quantiles as a standard normal has at the knots."""
    # The signed root of a normal's log density is a straight line, and that of most others nearly so.
    root = np.sqrt(log_mass.max() - log_mass) * np.sign(places - places[log_mass.argmax()])
    fine = np.linspace(places[0], places[-1], 1000)
    below = cumulative_trapezoid(np.exp(-(Akima1DInterpolator(places, root, method="makima")(fine) ** 2)), initial=0)
    at = np.interp(ndtr(KNOTS), below / below[-1], fine)
    # Where the places end too soon the quantiles bunch up, which would wall off the tail beyond them.
    apart = np.cumsum(np.maximum(np.diff(at, prepend=at[0]), np.median(np.diff(at)) / 4))
    return np.asarray(apart + (at - apart)[len(at) // 2])


def spline(places: Any) -> tuple[Any, Any]:
    """Cubic B-spline weights [place, knot], carried on in straight lines beyond the knots; and their slopes."""

    def cubic(places: Any) -> Any:
        distance = jnp.abs(places[:, None] - KNOTS) / GAP
        return (jax.nn.relu(2 - distance) ** 3 - 4 * jax.nn.relu(1 - distance) ** 3) / 6

    within = jnp.clip(places, KNOTS[1], KNOTS[-2])
    weights, slopes = jax.jvp(cubic, (within,), (jnp.ones_like(within),))
    return weights + (places - within)[:, None] * slopes, slopes
