"""The mixture of Gaussian processes as a NumPyro model, with each subject's class summed out."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
from jax import lax
from numpyro.distributions import Distribution

from ppl_cf.arrays import Array, Arrays
from ppl_cf.compute import require_float64
from ppl_cf.gp import kalman
from ppl_cf.gp.actions import action_log_density
from ppl_cf.gp.covariances import Dynamics, dynamics, loadings
from ppl_cf.gp.responses import response
from ppl_cf.gp.rows import Rows
from ppl_cf.gp.structure import Structure


class Records(NamedTuple):
    """All that the model conditions on."""

    rows: Rows
    blocks: int | Array
    taken: Array  # [block, seat] whether a subject sits there
    place: Array  # [subject] in `taken`, flattened


class Terms(NamedTuple):
    """All that the parameters decide about one block."""

    dynamics: Dynamics
    mean: Array  # [step, class, lane], responses included
    actions: Array  # [step, class, lane] log densities, or 0
    log_share: Array  # [class]


def gp_model(structure: Structure, priors: Mapping[str, Distribution], records: Records) -> None:
    """One sample site for each prior, and the traces as a factor."""
    require_float64()
    values = {site: numpyro.sample(site, prior) for site, prior in priors.items()}
    total, by_subject = _log_likelihood(structure, values, records)
    numpyro.deterministic("subject_log_likelihood", by_subject)
    numpyro.factor("records", total)


def block_terms(structure: Structure, values: Arrays, rows: Rows) -> Terms:
    mean = response(structure, values, rows)
    if structure.splines:
        mean += sum(values["mean"][:, index, None] * rows.basis[:, None, index] for index in range(structure.splines))
    else:
        # The first value already holds the response to any earlier dose.
        mean += rows.level[:, None] - jnp.take_along_axis(mean, rows.anchor[:, None], axis=0)
    actions = action_log_density(structure, values, rows.actions) if structure.measuring else jnp.zeros(())
    share = values.get("share", jnp.ones(1))
    return Terms(dynamics(structure, values, rows), mean, actions, jnp.log(share / share.sum()))


def weigh_classes(terms: Terms, filtered: kalman.Filtered, rows: Rows, seats: int) -> tuple[Array, Array]:
    """Each seat's log likelihood, and its posterior over classes [seat, class]."""
    by_row = (kalman.log_density(filtered, rows.scored) + terms.actions).swapaxes(1, 2)
    joint = jnp.zeros((seats, len(terms.log_share))).at[rows.seat].add(by_row) + terms.log_share
    best = joint.max(1, keepdims=True)
    odds = jnp.exp(joint - best)
    total = odds.sum(1, keepdims=True)
    return (best + jnp.log(total))[:, 0], odds / total


def _block_gradient(structure: Structure, values: Arrays, rows: Rows, taken: Array) -> tuple[Array, Arrays]:
    terms, pull_back = jax.vjp(lambda values: block_terms(structure, values, rows), values)
    loading = loadings(structure, rows)
    filtered = kalman.run_filter(terms.dynamics, loading, rows.value[:, None] - terms.mean, rows.scored)
    evidence, classes = weigh_classes(terms, filtered, rows, len(taken))
    weight = classes[rows.seat].swapaxes(1, 2)
    in_dynamics, in_residual = kalman.gradient(terms.dynamics, loading, rows.scored, filtered, weight)
    in_actions = weight if structure.measuring else jnp.zeros(())
    (slope,) = pull_back(Terms(in_dynamics, -in_residual, in_actions, (classes * taken[:, None]).sum(0)))
    return evidence * taken, slope


def _sum_blocks(structure: Structure, values: Arrays, records: Records) -> tuple[Array, Array, Arrays]:
    records = jax.tree.map(jnp.asarray, records)

    def add(index: Array, sums: tuple[jax.Array, Arrays]) -> tuple[jax.Array, Arrays]:
        evidence, slope = _block_gradient(structure, values, records.rows.block(index), records.taken[index])
        return sums[0].at[index].set(evidence), jax.tree.map(jnp.add, sums[1], slope)

    nothing = jnp.zeros(records.taken.shape), jax.tree.map(jnp.zeros_like, values)
    evidence, slope = lax.fori_loop(0, records.blocks, add, nothing)
    return evidence.sum(), evidence.ravel()[records.place], slope


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _log_likelihood(structure: Structure, values: Arrays, records: Records) -> tuple[Array, Array]:
    """The total and each subject's share. Only the total is differentiated, block by block in constant memory."""
    return _sum_blocks(structure, values, records)[:2]


@_log_likelihood.defjvp
def _log_likelihood_jvp(
    structure: Structure, primals: tuple[Arrays, Records], tangents: tuple[Arrays, Records]
) -> tuple[tuple[Array, Array], tuple[Any, Array]]:
    total, by_subject, slope = _sum_blocks(structure, *primals)
    change = sum((slope[name] * move).sum() for name, move in tangents[0].items())
    return (total, by_subject), (change, jnp.zeros_like(by_subject))
