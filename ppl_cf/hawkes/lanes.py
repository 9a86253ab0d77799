"""Recurrences along a block's rows, run in many lanes at once.

A block is cut into equal stretches of consecutive rows, and stored with the stretches interleaved. Each step of a
recurrence then works on whole vectors, however long or short the subjects are.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from ppl_cf.arrays import Array

LANES = 64


def stored_at(size: int) -> np.ndarray:
    """Where each of a block's rows is kept."""
    return np.arange(size).reshape(-1, LANES).T.ravel()


def following(column: Array, last: ArrayLike) -> Array:
    """Each row's successor, on the last axis."""
    ends = jnp.full((*column.shape[:-1], 1), last, column.dtype)
    return jnp.concatenate([column[..., LANES:], column[..., 1:LANES], ends], axis=-1)


class Recurrence[Tree](NamedTuple):
    """`combine` is associative, with the identity `nothing`. It joins trees of arrays whose last axis is of rows."""

    combine: Callable[[Tree, Tree], Tree]
    nothing: Tree
    start: Tree
    reverse: bool = False

    def so_far(self, steps: Tree) -> Tree:
        """For each row, `start` combined with the steps of all earlier rows; in reverse, of all later ones."""
        return lax.platform_dependent(steps, cpu=self.by_lanes, default=self.by_doubling)

    def by_lanes(self, steps: Tree) -> Tree:
        """Total each lane, find what enters it from the others, and run it again from there."""
        totals, _ = self._sweep(steps, _spread(self.nothing, LANES), LANES)
        entering = self._sweep(totals, _spread(self.start, 1), 1)[1]
        return self._sweep(steps, entering, LANES)[1]

    def _sweep(self, steps: Tree, total: Tree, width: int) -> tuple[Tree, Tree]:
        turns = _size(steps) // width

        def advance(turn: jax.Array, carry: tuple[Tree, Tree]) -> tuple[Tree, Tree]:
            total, kept = carry
            first = (turns - 1 - turn if self.reverse else turn) * width
            step = jax.tree.map(lambda column: lax.dynamic_slice_in_dim(column, first, width, -1), steps)
            kept = jax.tree.map(partial(lax.dynamic_update_slice_in_dim, start_index=first, axis=-1), kept, total)
            return self.combine(total, step), kept

        room = jax.tree.map(lambda one: jnp.zeros((*one.shape[:-1], turns * width), one.dtype), total)
        return lax.fori_loop(0, turns, advance, (total, room))

    def by_doubling(self, steps: Tree) -> Tree:
        """More work in far fewer turns, which suits a GPU."""
        size = _size(steps)
        row, nothing = jnp.arange(size), _spread(self.nothing, 1)

        def behind(totals: Tree, gap: int | jax.Array) -> Tree:
            reached, gap = (row < size - gap, -gap) if self.reverse else (row >= gap, gap)
            return jax.tree.map(lambda one, no: jnp.where(reached, jnp.roll(one, gap, -1), no), totals, nothing)

        def transposed(tree: Tree, *shape: int) -> Tree:
            return jax.tree.map(lambda one: one.reshape(*one.shape[:-1], *shape).mT.reshape(one.shape), tree)

        def double(turn: jax.Array, totals: Tree) -> Tree:
            return self.combine(behind(totals, 1 << turn), totals)

        totals = lax.fori_loop(0, (size - 1).bit_length(), double, behind(transposed(steps, -1, LANES), 1))
        return transposed(self.combine(_spread(self.start, 1), totals), LANES, -1)


def _size(steps: object) -> int:
    return int(jax.tree.leaves(steps)[0].shape[-1])


def _spread[Tree](value: Tree, size: int) -> Tree:
    return jax.tree.map(lambda one: jnp.repeat(jnp.asarray(one)[..., None], size, -1), value)
