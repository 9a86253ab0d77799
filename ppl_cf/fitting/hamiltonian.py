"""What both samplers share: a place in their coordinates, a leapfrog step, and the tuning of its length."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import Coordinates


class ChainState(NamedTuple):
    z: Any
    value: Any
    slope: Any
    point: Any
    by_subject: Any  # log likelihoods


# Turn after turn without end: where the chain is, and its statistics under ArviZ's names.
Chain = Iterator[tuple[ChainState, dict[str, Any]]]


@jax.jit
def _place(frame: Coordinates, z: Any) -> Any:
    return frame.place(z)


@jax.jit
def _slope_in(frame: Coordinates, z: Any, slope: Any) -> Any:
    return jax.vjp(frame.place, z)[1]((slope, 1.0))[0]


def visit(density: Density, frame: Coordinates, z: np.ndarray) -> ChainState:
    point, log_jacobian = map(np.asarray, _place(frame, z))
    there = density(point)
    return ChainState(
        z, there.value + log_jacobian, np.asarray(_slope_in(frame, z, there.gradient)), point, there.by_subject
    )


def leapfrog(look: Callable[[Any], ChainState], here: ChainState, momentum: Any, step: Any) -> tuple[ChainState, Any]:
    momentum = momentum + step / 2 * here.slope
    there = look(here.z + step * momentum)
    return there, momentum + step / 2 * there.slope


def first_step(size: int) -> float:
    return float(1.2 * size**-0.25)


def next_step(step: float, excess: float, turn: int) -> float:
    """Longer if the last turn's acceptance was in `excess` of the target, and by less as the turns go on."""
    return float(step * np.exp(excess * 2 / (turn + 4) ** 0.8))
