"""Draws for a MAP fit: Laplace draws, corrected by a short Hamiltonian chain on the gradient that is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import Frame, place

WARMUP = 20
MOST_LEAPS = 24


class Chain(NamedTuple):
    points: np.ndarray  # [draw, parameter]
    stats: dict[str, np.ndarray]  # [draw], under ArviZ's names
    by_subject: np.ndarray  # [draw, subject] log likelihoods


class _Spot(NamedTuple):
    z: np.ndarray
    value: float
    slope: np.ndarray
    point: np.ndarray
    by_subject: np.ndarray


@jax.jit
def _slope_in(frame: Frame, z: Any, slope: Any) -> Any:
    return jax.vjp(frame.place, z)[1]((slope, 1.0))[0]


def visit(density: Density, frame: Frame, z: np.ndarray) -> _Spot:
    point, log_jacobian = jax.device_get(place(frame, z))
    there = density(point)
    return _Spot(
        z, there.value + log_jacobian, np.asarray(_slope_in(frame, z, there.gradient)), point, there.by_subject
    )


def laplace_draws(
    density: Density, frame: Frame, rng: np.random.Generator, draws: int, tick: Callable[[], Any]
) -> Chain:
    """For flat priors, whose posterior may be improper: the large-sample spread of the estimate."""
    spots = []
    for z in rng.normal(size=(draws, len(frame.centre))):
        spots.append(visit(density, frame, z))
        tick()
    return _chain(spots, {})


def short_chain(density: Density, frame: Frame, rng: np.random.Generator, draws: int, tick: Callable[[], Any]) -> Chain:
    """A quarter turn in these coordinates gives a nearly independent draw."""
    size = len(frame.centre)
    here = visit(density, frame, np.zeros(size))
    log_step = np.log(1.2 * size**-0.25)
    spots, stats = [], []
    for turn in range(WARMUP + draws):
        length = rng.uniform(1.3, 2.1)
        leaps = min(int(np.ceil(length / np.exp(log_step))), MOST_LEAPS)
        step = min(length / leaps, np.exp(log_step))
        momentum = rng.normal(size=size)
        energy = momentum @ momentum / 2 - here.value
        there, gain = here, 0.0
        for _ in range(leaps):
            momentum = momentum + step / 2 * there.slope
            there = visit(density, frame, there.z + step * momentum)
            momentum = momentum + step / 2 * there.slope
            with np.errstate(over="ignore", invalid="ignore"):
                gain = np.nan_to_num(energy - momentum @ momentum / 2 + there.value, nan=-np.inf)
            if gain < -1000:
                break
        acceptance = np.exp(min(gain, 0.0))
        here = there if rng.random() < acceptance else here
        # The adaptation fades but never stops: the warm-up is too short to meet every tight corner.
        log_step += (acceptance - 0.8) * 2 / (turn + 4)
        if turn >= WARMUP:
            spots.append(here)
            stats.append((acceptance, leaps, step))
            tick()
    return _chain(spots, dict(zip(("acceptance_rate", "n_steps", "step_size"), np.array(stats).T, strict=True)))


def _chain(spots: list[_Spot], stats: dict[str, np.ndarray]) -> Chain:
    stats = {"lp": np.array([spot.value for spot in spots]), **stats}
    return Chain(np.array([spot.point for spot in spots]), stats, np.array([spot.by_subject for spot in spots]))
