"""What the rates are built from, row by row: decayed counts and exposures.

Each feature depends on one decay rate alone. Its derivative is therefore worked out beside it, going
forwards, and a whole gradient comes to a few matrix products.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ppl_cf.arrays import Array
from ppl_cf.compute import once
from ppl_cf.hawkes.blocks import Rows
from ppl_cf.hawkes.lanes import Recurrence

# Three-point Gauss-Legendre on [0, 1].
NODE_GAP = np.sqrt(0.15)
NODES = 0.5 + NODE_GAP * np.array([-1, 0, 1])
WEIGHTS = np.array([5, 8, 5]) / 18


class Features(NamedTuple):
    table: Array  # [feature, row], and below them the derivatives of the last features by their decay rates
    rate: Array  # empty where those are fixed

    @classmethod
    def of(cls, constant: Array, rate: Array, values: Array, slopes: Array) -> Features:
        return cls(jnp.concatenate([constant, values, slopes]), rate[: len(slopes)])

    @property
    def last(self) -> Array:
        """The table at the block's last row, but for the constant."""
        return self.table[1:, -1]

    def weighted(self, weights: Array) -> Array:
        """weights[..., feature] @ features."""
        flat = _weighted(weights.reshape(-1, weights.shape[-1]), self.rate, self.table)
        return flat.reshape(*weights.shape[:-1], -1)


@jax.custom_jvp
def _weighted(weights: Array, rate: Array, table: Array) -> Array:
    return weights @ table[: weights.shape[1]]


@_weighted.defjvp
def _weighted_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    weights, rate, table = primals
    by_rate = weights[:, weights.shape[1] - len(rate) :] * tangents[1]
    return _weighted(*primals), jnp.concatenate([tangents[0], by_rate], axis=1) @ table


def _with_slopes(make: Callable[[Array], Sequence[Array]], rate: Array, learned: bool) -> list[tuple[Array, Array]]:
    """Each array of `make(rate)`, with its derivative by the rate: an empty one unless that is `learned`."""
    fixed = lax.stop_gradient(rate)
    if learned:
        return list(zip(*jax.jvp(make, (fixed,), (jnp.ones_like(fixed),)), strict=True))
    return [(values, values[:0]) for values in make(fixed)]


@jax.custom_jvp
def _carried(shrink: Array, added: Array) -> Array:
    """x as each row begins, where a row turns x into shrink * x + added."""

    def then(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] * second[0], first[1] * second[0] + second[1]

    unchanged: tuple[Array, Array] = np.ones(len(shrink)), np.zeros(len(shrink))
    return Recurrence(then, unchanged, unchanged).so_far((shrink, added))[1] if len(shrink) else added


@_carried.defjvp
def _carried_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    carried = _carried(*primals)
    return carried, _carried(primals[0], tangents[0] * carried + tangents[1])


def count_features(
    decay: Array, rows: Rows, learned: bool, entering: Array | None, split: Sequence[int] | np.ndarray = ()
) -> list[Features]:
    """A constant and each exciting type's decayed count: as the row ends, and integrated over it.

    Then each node's share of that integral, for the exciters at the positions `split`. What is `entering`
    the block is as in `Edge.counts`.
    """
    width, split = rows.width[None], np.array(split, int)

    def make(decay: Array) -> tuple[Array, ...]:
        elapsed = decay[:, None] * width
        shrink = jnp.where(rows.opens, 0, jnp.exp(-elapsed))
        arrivals = rows.arrivals
        if entering is not None:
            value, *slope = jnp.split(entering, 1 + learned)
            value += sum(slope) * (decay - lax.stop_gradient(decay))
            arrivals = arrivals + value[:, None] * (jnp.arange(len(rows.width)) == 0)
        counts = _carried(shrink, shrink * arrivals) + arrivals
        integral = counts * jnp.expm1(-elapsed) * (-1 / decay[:, None])
        ratio = jnp.exp(-decay[split, None] * width * NODE_GAP)
        shares = [WEIGHTS[0], WEIGHTS[1] * ratio, WEIGHTS[2] * ratio * ratio]
        unit = jnp.concatenate([integral[:0], *(integral[one, None] for one in split)]) / sum(shares)
        return counts * shrink, integral, *(unit * share for share in shares)

    constants = jnp.ones_like(width), width, *(width * weight for weight in WEIGHTS)
    rates = decay, decay, *[decay[split]] * len(NODES)
    columns = zip(constants, rates, once(_with_slopes(make, decay, learned)), strict=True)
    return [Features.of(constant, rate, *column) for constant, rate, column in columns]


def tick_shares(decay: Array, tick: Array) -> Array:
    """[node, feature]: each node's share of a feature's mean over a tick, for a value of 1 at the tick's end."""
    elapsed = jnp.minimum(decay * tick, 300)
    shares = WEIGHTS[:, None] * jnp.exp(-NODES[:, None] * elapsed)
    return jnp.column_stack([WEIGHTS, shares / shares.sum(0) * jnp.expm1(elapsed) / elapsed])


def exposure_features(fade: Array, rows: Rows, learned: bool, leads: Sequence[Array | float]) -> list[Features]:
    """A constant and each exposure as the row begins; then exposures alone, at each node and `leads` before its end."""
    leads = [rows.width, *((1 - node) * rows.width for node in NODES), *leads]

    def make(fade: Array) -> list[Array]:
        times = (rows.since - lead for lead in leads)
        return [jnp.where(rows.since >= 0, jnp.exp(-fade[:, None] * jnp.where(t > 0, t, 0)), 0) for t in times]

    ones = jnp.ones_like(rows.width[None])
    columns = zip((ones, *[ones[:0]] * (len(leads) - 1)), _with_slopes(make, fade, learned), strict=True)
    return [Features.of(constant, fade, *column) for constant, column in columns]
