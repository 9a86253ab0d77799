"""Forward-backward and path sampling for a hidden Markov chain. These know nothing of events."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax

from ppl_cf.compute import as_one_kernel


class Smoothed(NamedTuple):
    log_evidence: Any  # [row] of each row, given those before
    filtered: Any  # [state, row] given the rows so far
    responsibility: Any  # [state, row] given all rows; also the gradient by `log_emission`
    by_transition: Any  # [from, to, row] the gradient of the total log evidence by `transition`


def forward_backward(log_emission: Any, transition: Any) -> Smoothed:
    """`transition[from, to, row]` applies as a row begins, and `log_emission[state, row]` within it."""
    states = len(log_emission)
    if states == 1:
        sure = jnp.ones_like(log_emission)
        return Smoothed(log_emission[0], sure, sure, jnp.zeros_like(transition))
    top = log_emission.max(0)
    emission = jnp.exp(log_emission - top) + 1e-200
    before, filtered, scale, after = as_one_kernel(_sweep, emission.T, jnp.moveaxis(transition, -1, 0))
    before, filtered, after = before.T, filtered.T, after.T
    return Smoothed(jnp.log(scale) + top, filtered, filtered * after, before[:, None] * (emission * after / scale))


def _sweep(emission: Any, transition: Any) -> tuple[Any, ...]:
    states = emission.shape[1]

    def forward(belief: Any, row: Any) -> tuple[Any, Any]:
        likely, moves = row
        joint = sum(belief[origin] * moves[origin] for origin in range(states)) * likely
        total = sum(joint)
        return joint / total, (belief, joint / total, total)

    def backward(future: Any, row: Any) -> tuple[Any, Any]:
        likely, moves = row
        return sum(moves[:, goal] * (likely[goal] * future[goal]) for goal in range(states)), future

    _, (before, filtered, scale) = lax.scan(forward, jnp.full(states, 1 / states), (emission, transition))
    _, after = lax.scan(backward, jnp.ones(states), (emission / scale[:, None], transition), reverse=True)
    return before, filtered, scale, after


def sample_path(filtered: Any, transition: Any, uniform: Any) -> Any:
    """One path [row] from the joint posterior, drawn backwards with one uniform number for each row."""
    states = len(filtered)
    onward = jnp.concatenate([transition[..., 1:], jnp.ones((states, states, 1))], axis=-1)
    cumulative = jnp.cumsum(filtered[:, None] * onward, axis=0)
    given_next = (cumulative[:-1] < uniform * cumulative[-1]).sum(0).astype(jnp.int32)

    def trace(choices: Any) -> Any:
        return lax.scan(lambda later, choice: (choice[later],) * 2, jnp.int32(0), choices, reverse=True)[1]

    return as_one_kernel(trace, given_next.T)
