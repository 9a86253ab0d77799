"""What crosses from block to block, where a subject is too long for one."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from ppl_cf.arrays import Array
from ppl_cf.compute import TUNED, once
from ppl_cf.hawkes.blocks import Edge, Packing, Rows
from ppl_cf.hawkes.chain import beliefs_at_edges, passage
from ppl_cf.hawkes.likelihood import row_terms
from ppl_cf.hawkes.quadrature import FRAILTY_NODES
from ppl_cf.hawkes.structure import Known, Parameters, Structure

type Carry = tuple[Array, jax.Array, jax.Array]


def find_edges(structure: Structure, parameters: Parameters, rows: Rows, blocks: int | Array, known: Known) -> Edge:
    """With a first axis of blocks. It takes one pass forwards, after which the blocks can be treated apart."""
    room, width = len(rows.width), len(structure.exciters) * (1 + bool(structure.learned_decay))

    def advance(index: Array, carry: Carry) -> Carry:
        counts, entering, passages = carry
        terms = row_terms(structure, parameters, once(rows.block(index)), known, counts)
        through = (jax.vmap(passage, (0, None)) if structure.frailty else passage)(terms.log_emission, terms.transition)
        return terms.last_counts, entering.at[index].set(counts), passages.at[index].set(through)

    nodes = FRAILTY_NODES.shape if structure.frailty else ()
    begin = jnp.zeros(width), jnp.zeros((room, width)), jnp.tile(jnp.eye(structure.states), (room, *nodes, 1, 1))
    _, entering, passages = lax.fori_loop(0, blocks, advance, begin)
    return Edge(entering, *(jax.vmap(beliefs_at_edges, 1, 1) if structure.frailty else beliefs_at_edges)(passages))


_find_edges = partial(jax.jit, static_argnums=0, compiler_options=TUNED)(find_edges)


def edges_of(structure: Structure, parameters: Parameters, packing: Packing, known: Known) -> list[Edge]:
    if not packing.rows.cut_subjects:
        return [Edge()] * packing.blocks
    found = jax.device_get(_find_edges(structure, parameters, packing.rows, packing.blocks, known))
    return list(map(Edge, *found, strict=True))
