"""A problem's rows, put where its gradient is computed: part by part if they are many, and on a GPU if there is one."""

from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.compute import accelerator
from ppl_cf.hawkes.blocks import BLOCK_ROWS, Packing, Rows, block_size, block_starts
from ppl_cf.hawkes.structure import Structure
from ppl_cf.hawkes.timeline import Timeline

PART_ROWS = 2_000_000
GPU_BLOCK_ROWS = 1 << 19
GPU_FROM_ROWS = 30_000  # with fewer, a CPU is done before a GPU has begun


class Loadable(Protocol):
    """What loading reads of a `HawkesProblem`."""

    @property
    def structure(self) -> Structure: ...
    @property
    def timeline(self) -> Timeline: ...
    @property
    def packing(self) -> Packing: ...
    @property
    def row_estimate(self) -> np.ndarray: ...

    def packed(self, capacity: int) -> Packing: ...
    def groups_of(self, rows: int) -> list[np.ndarray]: ...
    def of_subjects(self, positions: np.ndarray) -> Loadable: ...


def load_rows(problem: Loadable) -> tuple[Rows, int]:
    """The blocks, and how many are in use. Of many rows, the loaded blocks are the only copy that is ever whole."""
    total = problem.row_estimate.sum()
    gpu = accelerator() if total >= GPU_FROM_ROWS else None
    if gpu is None and total <= PART_ROWS:
        return jax.device_put(problem.packing.rows), problem.packing.blocks
    groups = problem.groups_of(PART_ROWS)
    firsts = [problem.of_subjects(group).timeline.first for group in groups]
    longest, rows = max(np.diff(first).max() for first in firsts), sum(first[-1] for first in firsts)
    capacity = block_size(problem.structure, longest, rows, BLOCK_ROWS if gpu is None else GPU_BLOCK_ROWS)
    before = np.cumsum([0, *(len(block_starts(first, capacity)) - 1 for first in firsts)])
    loaded: Any = None
    for group, at in zip(groups, before, strict=False):
        packing = problem.of_subjects(group).packed(capacity)
        part = packing.rows._replace(subject=packing.rows.subject + np.int32(group[0])).block(slice(packing.blocks))
        loaded = loaded or jax.tree.map(
            lambda one: jnp.zeros((before[-1], *one.shape[1:]), one.dtype, device=gpu), part
        )
        loaded = jax.block_until_ready(_written(loaded, part, at))
    return loaded, int(before[-1])


@partial(jax.jit, donate_argnums=0)
def _written(loaded: Rows, part: Rows, at: Any) -> Rows:
    def write(whole: Any, piece: Any) -> Any:
        # One part may have more events at an instant than another, and so a wider type.
        wider = jnp.promote_types(whole.dtype, piece.dtype)
        return jax.lax.dynamic_update_slice_in_dim(whole.astype(wider), piece.astype(wider), at, 0)

    return jax.tree.map(write, loaded, part)
