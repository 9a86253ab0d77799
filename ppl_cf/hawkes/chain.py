"""Forward-backward and path sampling for a hidden Markov chain. These know nothing of events."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from ppl_cf.arrays import Array
from ppl_cf.compute import once
from ppl_cf.hawkes.lanes import Recurrence, following


class Smoothed(NamedTuple):
    log_evidence: Array  # [row] of each row, given those before
    filtered: Array  # [state, row] given the rows so far
    responsibility: Array  # [state, row] given all rows; also the gradient by `log_emission`
    by_transition: Array  # [from, to, row] the gradient of the total log evidence by `transition`


def _product(first: Array, second: Array) -> Array:
    """Of matrices on the first two axes, up to scale. The floor keeps a later product from being all zeros."""
    product: Any = sum(first[:, middle, None] * second[middle] for middle in range(len(second)))
    by_goal: Any = sum(product)
    return product * (1 / sum(by_goal)) + 1e-150


def _weighed(log_emission: Array, transition: Array) -> tuple[Array, Array, Array]:
    """Each row's largest log emission, the emissions as shares of that, and the transitions times them."""
    log_emission, transition = once((log_emission, transition))
    top = log_emission.max(0)
    emission = jnp.exp(log_emission - top) + 1e-100
    return top, emission, transition * emission


def _products(steps: Array, start: Array | None, *, reverse: bool = False) -> Array:
    states = len(steps)
    start = np.full(states, 1 / states) if start is None else start
    return Recurrence(_product, np.eye(states), start.reshape(-1, states), reverse).so_far(steps)


def passage(log_emission: Array, transition: Array) -> Array:
    """[from, to] all the rows as one step, up to scale."""
    if len(log_emission) == 1:
        return np.ones((1, 1))
    steps = _weighed(log_emission, transition)[2]
    return _product(_products(steps, np.eye(len(steps)))[..., -1], steps[..., -1])


def beliefs_at_edges(passages: Array) -> tuple[Array, Array]:
    """`first` and `last` for each of a run of blocks, [block, state]."""

    def cross(belief: Array, step: Array) -> tuple[Any, Array]:
        return _product(belief, step), belief[0]

    even = jnp.full((1, passages.shape[1]), 1 / passages.shape[1])
    return lax.scan(cross, even, passages)[1], lax.scan(cross, even, passages.mT, reverse=True)[1]


def forward_backward(log_emission: Array, transition: Array, first: Array | None, last: Array | None) -> Smoothed:
    """`transition[from, to, row]` applies as a row begins, and `log_emission[state, row]` within it.

    `first` and `last` weigh the states by what comes before and after these rows; None is evenly.
    """
    states = len(log_emission)
    if states == 1:
        sure = jnp.ones_like(log_emission)
        return Smoothed(log_emission[0], sure, sure, jnp.zeros_like(transition))
    top, emission, steps = _weighed(log_emission, transition)
    before, after = _products(steps, first)[0], _products(steps.swapaxes(0, 1), last, reverse=True)[0]
    joint: Any = once(sum(before[origin] * steps[origin] for origin in range(states)))
    scale = sum(joint)
    onward = after / sum(joint * after)
    return Smoothed(jnp.log(scale) + top, joint / scale, joint * onward, before[:, None] * (emission * onward))


def sample_path(filtered: Array, transition: Array, opens: Array, uniform: Array, onward: Array) -> tuple[Array, Array]:
    """One path [row] from the joint posterior, drawn backwards. A subject's path uses only its own rows' numbers.

    `onward` is each state's chance of leading to what was drawn for the next row. The same is returned for the first.
    """
    states = len(filtered)
    transition = jnp.where(opens, 1, transition)
    cumulative = jnp.cumsum(filtered[:, None] * following(transition, onward[:, None, None]), axis=0)
    given_next = (cumulative[:-1] < uniform * cumulative[-1]).sum(0).astype(jnp.int32)

    def look_up(later: Array, choices: Array) -> Any:
        return sum(jnp.where(later == state, choices[state], 0) for state in range(states))

    choices: Recurrence[Array] = Recurrence(
        look_up, np.arange(states, dtype=np.int32), np.zeros(1, np.int32), reverse=True
    )
    path = look_up(choices.so_far(given_next), given_next)[0]
    return path, transition[:, path[0], 0]
