"""Levels row by row, and the factor by which they scale each rate.

    log ratio[m](t) = sum_v link[m, v] . basis(level[v](t)) + charted_link[m, v] . basis(latest value of v)

A level is worked out afresh at each visit, event, cell of the grid and step of a time term, and held until the next.
So the likelihood and the simulator are both exact for it.
"""

from typing import NamedTuple

import jax.numpy as jnp

from ppl_cf.arrays import Array
from ppl_cf.hawkes.blocks import Rows, ValueRows
from ppl_cf.hawkes.structure import Known, Structure, ValueParameters
from ppl_cf.hawkes.value_filter import expected_values
from ppl_cf.hawkes.values.formulas import link_basis, process_mean


class Latest(NamedTuple):
    """Of each row's latest visit, [variable, row]; and 0 before the first."""

    own: Array
    process: Array
    pull: Array
    charted: Array
    log_density: Array  # [state, row]


class Levels(NamedTuple):
    level: Array  # [variable, row]
    log_ratio: Array  # [type, row]
    log_density: Array  # [state, row] of the values, in the rows that are visits


def row_levels(
    structure: Structure, values: ValueParameters, rows: Rows, own: ValueRows, known: Known, filtered: Array
) -> Levels:
    """`filtered` is [row, column], from `after_visits`."""
    scales, edges = known.scales, [structure.variables * part for part in range(1, 5)]
    latest = Latest(*jnp.split(jnp.where(own.visit > 0, filtered.T, 0), edges))
    kept = jnp.exp(-values.process_decay[:, None] * own.lag)
    level = expected_values(structure, values, known, rows.subject, rows.steps, own.responses)
    level += latest.own + process_mean(latest.process, latest.pull, kept)

    def bounded(standard: Array) -> Array:
        return jnp.clip(standard, scales.lowest[:, None], scales.highest[:, None])

    def linked(link: Array, standard: Array) -> Array:
        basis = link_basis(standard, scales.low_knot[:, None], scales.high_knot[:, None])
        return link.swapaxes(1, 2).reshape(structure.types, -1) @ jnp.concatenate(basis)

    level = bounded(level)
    log_ratio = linked(values.link, level) + linked(values.charted_link, bounded(latest.charted))
    return Levels(level, log_ratio, jnp.where(own.is_visit, latest.log_density, 0))
