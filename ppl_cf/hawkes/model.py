"""The latent-state Hawkes mixture as a NumPyro model."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
from jax import lax
from numpyro.distributions import Distribution

from ppl_cf.arrays import Array
from ppl_cf.compute import once, require_float64
from ppl_cf.hawkes.blocks import Edge, Rows
from ppl_cf.hawkes.edges import find_edges
from ppl_cf.hawkes.likelihood import block_gradient, node_evidence
from ppl_cf.hawkes.quadrature import FRAILTY_NODES, integrate
from ppl_cf.hawkes.structure import Known, Parameters, Structure, Tables
from ppl_cf.hawkes.tables import make_tables, places_of
from ppl_cf.hawkes.terms import assemble


class Records(NamedTuple):
    """All that the model conditions on."""

    rows: Rows
    blocks: Any
    known: Known
    decay: Any  # [source] the rates that are fixed
    fade: Any
    observed_weight: Any = 1.0  # see `block_gradient`
    first: Any = 0  # the blocks before this one are left out
    cut: Any = None  # not None if subjects run on from block to block


def hawkes_model(structure: Structure, priors: Mapping[str, Distribution], records: Records) -> None:
    """The one definition of the posterior: each term's parameters, and the records with states and frailty summed out.

    rate_m(t | k) = (baseline * frailty + excitation) * exp(exposure + covariates + time terms + links of the levels)
    value_v(t | k) ~ StudentT(level_v(t) + the state's shift)
    log amount | k ~ Normal(the state's mean + what came before)
    """
    require_float64()
    values = {site: numpyro.sample(site, prior) for site, prior in priors.items()}
    parameters = assemble(structure, values, records.decay, records.fade)
    tables = make_tables(structure, parameters, records.known)
    total, by_subject = _log_likelihood(structure, (parameters, tables), records)
    numpyro.deterministic("subject_log_likelihood", by_subject)
    numpyro.factor("records", total)


type Inputs = tuple[Parameters, Tables]


def _sum_blocks(structure: Structure, inputs: Inputs, records: Records) -> tuple[Any, Inputs]:
    records, (parameters, tables) = jax.tree.map(jnp.asarray, records), inputs
    known, subjects = records.known._replace(tables=tables), len(records.known.covariates)

    edges = Edge()
    if records.cut is not None:
        edges = find_edges(structure, parameters, records.rows, records.blocks, known)

    def block(index: Any) -> tuple[Rows, Edge]:
        found: tuple[Rows, Edge] = once(jax.tree.map(lambda column: column[index], (records.rows, edges)))
        return found

    def weigh(index: Any, evidence: Any) -> Any:
        rows, edge = block(index)
        return evidence.at[rows.subject].add(node_evidence(structure, parameters, rows, edge, known))

    by_subject: Array = jnp.zeros(subjects)
    if structure.frailty:  # its posterior takes a pass of its own
        at_nodes = lax.fori_loop(records.first, records.blocks, weigh, jnp.zeros((subjects, len(FRAILTY_NODES))))
        by_subject, posterior = integrate(at_nodes, known.kin)
        known = known._replace(frailty=posterior)

    def add(index: Any, sums: Any) -> Any:
        (rows, edge), (by_subject, (by_parameter, by_entry)) = block(index), sums
        evidence, slope, by_row = block_gradient(structure, parameters, rows, edge, known, records.observed_weight)
        by_entry = jax.tree.map(
            lambda total, place, own: total.at[place].add(own), by_entry, places_of(rows, known), by_row
        )
        if not structure.frailty:
            by_subject = by_subject.at[rows.subject].add(evidence)
        return by_subject, (jax.tree.map(jnp.add, by_parameter, slope), by_entry)

    return lax.fori_loop(records.first, records.blocks, add, (by_subject, jax.tree.map(jnp.zeros_like, inputs)))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _log_likelihood(structure: Structure, inputs: Inputs, records: Records) -> tuple[Any, Any]:
    """The total and each subject's share. Only the total is differentiated, block by block in constant memory."""
    by_subject, _ = _sum_blocks(structure, inputs, records)
    return by_subject.sum(), by_subject


@_log_likelihood.defjvp
def _log_likelihood_jvp(structure: Structure, primals: Any, tangents: Any) -> tuple[Any, Any]:
    by_subject, gradient = _sum_blocks(structure, *primals)
    change = sum(jax.tree.leaves(jax.tree.map(lambda slope, move: (slope * move).sum(), gradient, tangents[0])))
    return (by_subject.sum(), by_subject), (change, jnp.zeros_like(by_subject))
