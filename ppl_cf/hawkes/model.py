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
from ppl_cf.hawkes.levels import slots_of
from ppl_cf.hawkes.likelihood import block_gradient
from ppl_cf.hawkes.structure import Known, Parameters, Structure
from ppl_cf.hawkes.terms import assemble
from ppl_cf.hawkes.value_filter import after_visits


class Records(NamedTuple):
    """All that the model conditions on."""

    rows: Rows
    blocks: Any
    known: Known
    decay: Any  # [type] the rates that are fixed
    fade: Any
    observed_weight: Any = 1.0  # see `block_gradient`
    first: Any = 0  # the blocks before this one are left out
    cut: Any = None  # not None if subjects run on from block to block


def hawkes_model(structure: Structure, priors: Mapping[str, Distribution], records: Records) -> None:
    """The one definition of the posterior: each term's parameters, and the records with their states summed out.

    rate_m(t | k) = (baseline + excitation) * exp(exposure + covariates + time terms + links of the levels)
    value_v(t | k) ~ StudentT(level_v(t) + the state's shift)
    """
    require_float64()
    values = {site: numpyro.sample(site, prior) for site, prior in priors.items()}
    parameters = assemble(structure, values, records.decay, records.fade)
    filtered = after_visits(structure, parameters, records.known)
    total, by_subject = _log_likelihood(structure, (parameters, filtered), records)
    numpyro.deterministic("subject_log_likelihood", by_subject)
    numpyro.factor("records", total)


type Inputs = tuple[Parameters, Array | None]  # and what the filter made of the values under them


def _sum_blocks(structure: Structure, inputs: Inputs, records: Records) -> tuple[Any, Inputs]:
    records, (parameters, filtered) = jax.tree.map(jnp.asarray, records), inputs
    known = records.known._replace(filtered=filtered)

    edges = Edge()
    if records.cut is not None:
        edges = find_edges(structure, parameters, records.rows, records.blocks, known)

    def add(index: Any, sums: Any) -> Any:
        rows, edge = once(jax.tree.map(lambda column: column[index], (records.rows, edges)))
        evidence, slope, by_row = block_gradient(structure, parameters, rows, edge, known, records.observed_weight)
        by_subject, (by_parameter, by_visit) = sums
        if by_row is not None:
            by_visit = by_visit.at[slots_of(rows, known)].add(by_row)
        return by_subject.at[rows.subject].add(evidence), (jax.tree.map(jnp.add, by_parameter, slope), by_visit)

    nothing = jnp.zeros(len(records.known.covariates)), jax.tree.map(jnp.zeros_like, inputs)
    return lax.fori_loop(records.first, records.blocks, add, nothing)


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
