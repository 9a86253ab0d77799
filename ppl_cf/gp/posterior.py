"""What one set of parameters says about traces: each subject's class, and each row's value in each class."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ppl_cf.arrays import Array, Arrays
from ppl_cf.compute import in_float64
from ppl_cf.gp import kalman
from ppl_cf.gp.covariances import loadings
from ppl_cf.gp.model import block_terms, weigh_classes
from ppl_cf.gp.responses import Curves, box_total, response
from ppl_cf.gp.rows import Packing, Rows
from ppl_cf.gp.structure import Structure
from ppl_cf.gp.timing import EDGE, box_is_on

Where = tuple[np.ndarray, ...]  # blocks, steps and lanes


class Reading(NamedTuple):
    """Each is [row, class]. A row's mean and variance are given the subject's earlier values."""

    mean: Any
    variance: Any
    value: Any  # as measured, or as drawn
    response: Any
    log_density: Any  # of the row's value, and of the actions until the next measurement


class Triggers(NamedTuple):
    """Threshold rules, each [treatment]. Infinite thresholds never fire."""

    above: Array
    below: Array
    min_gap: Array


@partial(jax.jit, static_argnums=(0, 1))
def _read_block(
    structure: Structure, seats: int, values: Arrays, rows: Rows, drawn: tuple[Array, Array]
) -> tuple[Reading, Array]:
    terms = block_terms(structure, values, rows)
    residual = rows.value[:, None] - terms.mean
    filtered = kalman.run_filter(terms.dynamics, loadings(structure, rows), residual, rows.scored, drawn)
    mean = terms.mean + filtered.expected
    reading = Reading(
        mean,
        jnp.broadcast_to(filtered.variance, mean.shape),
        mean + filtered.surprise,
        response(structure, values, rows),
        kalman.log_density(filtered, rows.scored) + terms.actions,
    )
    return reading, weigh_classes(terms, filtered, rows, seats)[1]


@partial(jax.jit, static_argnums=0)
def _follow_block(
    structure: Structure, values: Arrays, durations: Array, triggers: Triggers, rows: Rows, own: tuple[Array, ...]
) -> tuple[Array, Array]:
    curves, lanes = Curves.of(structure, values), rows.gap.shape[1]
    above, below, min_gap = (column[:, None, None] for column in triggers)

    def step(
        carry: tuple[Array, Array], inputs: tuple[Rows, tuple[Array, ...]]
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        (state, last_dose), (row, (decides, base, reference)) = carry, inputs
        last_dose = jnp.where(row.continues, last_dose, -jnp.inf)
        since = row.time - last_dose
        state = curves.advance(state, curves.passage(row.gap, row.continues))
        on = box_is_on(since[structure.treatments("box")], durations[:, None, None])
        value = base + (curves.total(state) + box_total(structure, values, on) - reference)
        given = decides & ((value > above) | (value < below)) & (since * EDGE >= min_gap)
        count = row.doses[:, None] + given
        state = curves.dosed(state, count[structure.treatments("curve")])
        return (state, jnp.where(count > 0, row.time, last_dose)), (value, given.sum(0))

    begin: tuple[Array, Array] = curves.at_rest(lanes), jnp.zeros((len(above), structure.classes, lanes))
    return lax.scan(step, begin, (rows, own))[1]


def _each_block(packing: Packing, function: Callable[..., object], *inputs: object) -> Any:
    results = [
        function(*jax.tree.map(lambda column, index=index: column[index], (packing.rows, *inputs)))
        for index in range(packing.blocks)
    ]
    return jax.tree.map(lambda *blocks: np.stack(blocks), *results)


def _scatter(packing: Packing, where: Where, column: np.ndarray) -> np.ndarray:
    _, steps, lanes = packing.rows.time.shape
    out = np.zeros((packing.blocks, steps, *column.shape[1:], lanes), column.dtype)
    out[where[0], where[1], ..., where[2]] = column
    return out


def _gather(blocks: np.ndarray, where: Where) -> np.ndarray:
    return blocks[where[0], where[1], :, where[2]]


@in_float64
def read(
    structure: Structure, values: Arrays, packing: Packing, where: Where, shocks: np.ndarray | None = None
) -> tuple[Reading, np.ndarray]:
    """The rows at `where`, and the class probabilities [subject, class].

    With `shocks`, standard normals for those rows, their values are drawn as one joint path for each subject.
    """
    count = len(where[0])
    drawn = np.full(count, shocks is not None), np.zeros(count) if shocks is None else shocks
    scattered = tuple(_scatter(packing, where, column) for column in drawn)
    reading, classes = _each_block(packing, partial(_read_block, structure, packing.seats, values), scattered)
    by_subject = classes.reshape(-1, structure.classes)[packing.place]
    return Reading(*(_gather(column, where) for column in reading)), by_subject


@in_float64
def follow(
    structure: Structure,
    values: Arrays,
    packing: Packing,
    where: Where,
    durations: np.ndarray,
    triggers: Triggers,
    reading: Reading,
) -> tuple[np.ndarray, np.ndarray]:
    """Values, and doses given, [row, class], when rules act at `where` on top of the packed doses.

    `reading` holds those rows' values and the response that is already in them.
    """
    columns = np.ones(len(where[0]), bool), reading.value, reading.response
    scattered = tuple(_scatter(packing, where, column) for column in columns)
    value, given = _each_block(packing, partial(_follow_block, structure, values, durations, triggers), scattered)
    return _gather(value, where), _gather(given, where)
