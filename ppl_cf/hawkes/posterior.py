"""What given parameters say about each row: its states, and the events expected in it."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.compute import TUNED, in_float64
from ppl_cf.hawkes.blocks import Edge, Packing, Rows
from ppl_cf.hawkes.edges import edges_of
from ppl_cf.hawkes.likelihood import row_terms, smooth
from ppl_cf.hawkes.structure import Known, Parameters, Structure
from ppl_cf.hawkes.value_filter import with_filter


class Reading(NamedTuple):
    log_evidence: np.ndarray  # [row]
    filtered: np.ndarray  # [row, state] from the past and the row itself
    responsibility: np.ndarray  # [row, state] from the whole record
    expected: np.ndarray  # [row, state, type]
    level: np.ndarray  # [row, variable] standard


@partial(jax.jit, static_argnums=0, compiler_options=TUNED)
def _read_block(structure: Structure, parameters: Parameters, known: Known, rows: Rows, edge: Edge) -> list[jax.Array]:
    terms = row_terms(structure, parameters, rows, known, edge.counts)
    smoothed = smooth(structure, terms.log_emission, terms.transition, rows, edge)
    level = terms.total[:0] if terms.levels is None else terms.levels.level
    columns = smoothed.log_evidence, smoothed.filtered, smoothed.responsibility, terms.expected, level
    return [jnp.moveaxis(column, -1, 0) for column in columns]


@in_float64
def read_blocks(structure: Structure, parameters: Parameters, packing: Packing, known: Known) -> Reading:
    known = with_filter(structure, parameters, known)
    edges = edges_of(structure, parameters, packing, known)
    read = partial(_read_block, structure, *jax.device_put((parameters, known)))
    return Reading(*packing.gather(lambda index: read(packing.rows.block(index), edges[index])))
