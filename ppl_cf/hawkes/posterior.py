"""What given parameters say about each subject's frailty, and about each row: its states, and what was expected."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.compute import TUNED, in_float64
from ppl_cf.hawkes.blocks import Edge, Packing, Rows
from ppl_cf.hawkes.edges import edges_of
from ppl_cf.hawkes.likelihood import node_evidence, over_frailty, row_terms, smooth
from ppl_cf.hawkes.quadrature import FRAILTY_NODES, integrate
from ppl_cf.hawkes.structure import Known, Parameters, Structure
from ppl_cf.hawkes.tables import with_tables


class Reading(NamedTuple):
    """Any frailty is averaged over its posterior, and then only a subject's total log evidence means anything."""

    log_evidence: np.ndarray  # [row]
    filtered: np.ndarray  # [row, state] from the past and the row itself
    responsibility: np.ndarray  # [row, state] from the whole record
    expected: np.ndarray  # [row, state, type]
    level: np.ndarray  # [row, variable] standard
    amount_mean: np.ndarray  # [row, titrated type] of the log relative amount


@partial(jax.jit, static_argnums=0, compiler_options=TUNED)
def _read_block(structure: Structure, parameters: Parameters, known: Known, rows: Rows, edge: Edge) -> list[jax.Array]:
    terms = row_terms(structure, parameters, rows, known, edge.counts)
    smoothed = smooth(structure, terms.log_emission, terms.transition, rows, edge)
    weights, expected, none = smoothed.responsibility[..., None, :], terms.expected, jnp.zeros((0, len(rows.width)))
    evidence, filtered, responsibility = (over_frailty(column, rows, known) for column in smoothed[:3])
    if structure.frailty:
        expected = over_frailty(expected * weights, rows, known) / responsibility[:, None]
    level = none if terms.levels is None else terms.levels.level
    mean = none if terms.amounts is None else over_frailty(terms.amounts.mean * weights, rows, known).sum(0)
    return [jnp.moveaxis(column, -1, 0) for column in (evidence, filtered, responsibility, expected, level, mean)]


@partial(jax.jit, static_argnums=0, compiler_options=TUNED)
def _weigh_block(structure: Structure, parameters: Parameters, known: Known, rows: Rows, edge: Edge) -> jax.Array:
    """[subject, node], from the block's first subject on."""
    evidence = node_evidence(structure, parameters, rows, edge, known)
    return jax.ops.segment_sum(evidence, rows.subject - rows.subject[0], len(rows.subject))


_integrate = jax.jit(integrate)


@in_float64
def frailty_posterior(
    structure: Structure, parameters: Parameters, packing: Packing, known: Known
) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's log likelihood, and its posterior [subject, node]."""
    known = with_tables(structure, parameters, known)
    edges, capacity = edges_of(structure, parameters, packing, known), packing.rows.width.shape[1]
    weigh = partial(_weigh_block, structure, *jax.device_put((parameters, known)))
    evidence = np.zeros((len(known.covariates) + capacity, len(FRAILTY_NODES)))
    for block in range(packing.blocks):
        first = packing.rows.subject[block, 0]
        evidence[first : first + capacity] += np.asarray(weigh(packing.rows.block(block), edges[block]))
    by_subject, posterior = _integrate(evidence[:-capacity], known.kin)
    return np.asarray(by_subject), np.asarray(posterior)


@in_float64
def read_blocks(structure: Structure, parameters: Parameters, packing: Packing, known: Known) -> Reading:
    by_subject = None
    if structure.frailty and known.frailty is None:
        by_subject, posterior = frailty_posterior(structure, parameters, packing, known)
        known = known._replace(frailty=posterior)
    known = with_tables(structure, parameters, known)
    edges = edges_of(structure, parameters, packing, known)
    read = partial(_read_block, structure, *jax.device_put((parameters, known)))
    reading = Reading(*packing.gather(lambda index: read(packing.rows.block(index), edges[index])))
    if by_subject is None:
        return reading
    subject = np.ravel(packing.rows.subject)[packing.position]
    return reading._replace(log_evidence=by_subject[subject] / np.bincount(subject)[subject])
