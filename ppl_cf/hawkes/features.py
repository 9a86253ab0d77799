"""What the rates are built from, row by row: decayed counts and exposures.

Each feature depends on its own decay rate alone, and an exposure on its plateau too. Its derivatives are therefore
worked out beside it, going forwards, and a whole gradient comes to a few matrix products.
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
from ppl_cf.hawkes.concentration import exposures_at
from ppl_cf.hawkes.lanes import Recurrence
from ppl_cf.hawkes.structure import Parameters, Structure

# Three-point Gauss-Legendre on [0, 1].
NODE_GAP = np.sqrt(0.15)
NODES = 0.5 + NODE_GAP * np.array([-1, 0, 1])
WEIGHTS = np.array([5, 8, 5]) / 18


class Features(NamedTuple):
    table: Array  # [feature, row], and below them the derivatives of the last features by each of
    shape: Array  # [parameter, feature] decay rates, and then plateaus; those that are fixed are left out

    @classmethod
    def of(cls, constant: Array, shape: Array, values: Array, slopes: Array) -> Features:
        return cls(jnp.concatenate([constant, values, slopes]), shape)

    @property
    def last(self) -> Array:
        """The table at the block's last row, but for the constant."""
        return self.table[1:, -1]

    def weighted(self, weights: Array) -> Array:
        """weights[..., feature] @ features."""
        flat = _weighted(weights.reshape(-1, weights.shape[-1]), self.shape, self.table)
        return flat.reshape(*weights.shape[:-1], -1)


@jax.custom_jvp
def _weighted(weights: Array, shape: Array, table: Array) -> Array:
    return weights @ table[: weights.shape[1]]


@_weighted.defjvp
def _weighted_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    weights, shape, table = primals
    by_shape = [weights[:, weights.shape[1] - shape.shape[1] :] * change for change in tangents[1]]
    return _weighted(*primals), jnp.concatenate([tangents[0], *by_shape], axis=1) @ table


def _with_slopes(make: Callable[[Array], Sequence[Array]], shape: Array, learned: int) -> list[tuple[Array, Array]]:
    """Each array of `make(shape)`, with its derivatives by the first `learned` rows of `shape`, one below another."""
    fixed = lax.stop_gradient(shape)
    if not learned:
        return [(values, values[:0]) for values in make(fixed)]
    passes = [jax.jvp(make, (fixed,), (jnp.zeros_like(fixed).at[row].set(1),)) for row in range(learned)]
    slopes = map(jnp.concatenate, zip(*(slope for _, slope in passes), strict=True))
    return list(zip(passes[0][0], slopes, strict=True))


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

    def make(shape: Array) -> tuple[Array, ...]:
        decay = shape[0]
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
    columns = zip(constants, rates, once(_with_slopes(make, decay[None], learned)), strict=True)
    return [Features.of(constant, rate[None][: int(learned)], *column) for constant, rate, column in columns]


def tick_shares(decay: Array, tick: Array) -> Array:
    """[node, feature]: each node's share of a feature's mean over a tick, for a value of 1 at the tick's end."""
    elapsed = jnp.minimum(decay * tick, 300)
    shares = WEIGHTS[:, None] * jnp.exp(-NODES[:, None] * elapsed)
    return jnp.column_stack([WEIGHTS, shares / shares.sum(0) * jnp.expm1(elapsed) / elapsed])


class Exposures(NamedTuple):
    resetting: Features
    accumulating: Array | None  # [concentration, row], left to plain automatic differentiation

    def weighted(self, weights: Array) -> Array:
        if self.accumulating is None:
            return self.resetting.weighted(weights)
        first = weights.shape[-1] - len(self.accumulating)
        return weights[..., first:] @ self.accumulating + (
            self.resetting.weighted(weights[..., :first]) if first else 0
        )


def exposure_features(
    structure: Structure, parameters: Parameters, rows: Rows, latest_doses: Array | None, leads: Sequence[Array | float]
) -> list[Exposures]:
    """A constant and each exposure as the row begins; then exposures alone, at each node and `leads` before its end."""
    leads = [rows.width, *((1 - node) * rows.width for node in NODES), *leads]

    def make(shape: Array) -> Sequence[Array]:
        times = (rows.since - lead for lead in leads)
        left = [jnp.where(rows.since >= 0, jnp.exp(-shape[0, :, None] * jnp.where(t > 0, t, 0)), 0) for t in times]
        if not structure.saturating:
            return left
        return [shape[1, :, None] * one / (1 + (shape[1, :, None] - 1) * one) for one in left]

    shape = jnp.stack([parameters.fade, parameters.plateau])[:, np.array(structure.resetting, int)]
    learned, ones = bool(structure.learned_fade) + bool(structure.saturating), jnp.ones_like(rows.width[None])
    columns = zip((ones, *[ones[:0]] * (len(leads) - 1)), _with_slopes(make, shape, learned), strict=True)
    resetting = [Features.of(constant, shape[:learned], *column) for constant, column in columns]
    if rows.doses is None or latest_doses is None:
        return [Exposures(one, None) for one in resetting]
    return list(
        map(Exposures, resetting, exposures_at(structure, parameters, rows.doses, latest_doses, leads), strict=True)
    )
