"""Abduction of the hidden states: one path from their joint posterior, by keyed noise."""

from functools import partial
from typing import Any

import jax
import numpy as np

from ppl_cf.compute import TUNED
from ppl_cf.hawkes.blocks import Edge, Packing, Rows
from ppl_cf.hawkes.chain import sample_path
from ppl_cf.hawkes.edges import edges_of
from ppl_cf.hawkes.likelihood import over_frailty, row_terms, smooth
from ppl_cf.hawkes.structure import Known, Parameters, Structure
from ppl_cf.hawkes.tables import with_tables
from ppl_cf.simulator import noise


@partial(jax.jit, static_argnums=0, compiler_options=TUNED)
def _draw_block(structure: Structure, shared: Any, rows: Rows, edge: Edge, place: Any, onward: Any) -> Any:
    parameters, known, keys = shared
    terms = row_terms(structure, parameters, rows, known, edge.counts)
    filtered = over_frailty(smooth(structure, terms.log_emission, terms.transition, rows, edge).filtered, rows, known)
    uniform = noise.uniform(noise.mix(keys[rows.subject], place))
    return sample_path(filtered, terms.transition, rows.opens, uniform, onward)


def draw_path(
    structure: Structure,
    parameters: Parameters,
    packing: Packing,
    known: Known,
    keys: np.ndarray,
    place: np.ndarray,
) -> np.ndarray:
    """[row] states. `keys` are the subjects', and `place` is where in that noise each packed row's number lies.

    `known.frailty` is all at the node that was drawn.
    """
    known = with_tables(structure, parameters, known)
    shared, onward = jax.device_put(((parameters, known, keys), np.ones(structure.states)))
    edges = edges_of(structure, parameters, packing, known)

    def draw(block: int) -> list[Any]:
        nonlocal onward
        path, onward = _draw_block(structure, shared, packing.rows.block(block), edges[block], place[block], onward)
        return [path]

    return packing.gather(draw)[0]
