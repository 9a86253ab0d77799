"""The likelihood of one block of rows, with the states summed out by the forward algorithm.

    log L = log sum_paths P(path) prod_rows exp(log rate(the row's event | state) - integral of sum_m rate_m(t | state))

Where times are rounded, an event has the mean rate over its tick, and acts from the tick's end.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ppl_cf.arrays import Array
from ppl_cf.compute import once
from ppl_cf.hawkes.blocks import Edge, Rows
from ppl_cf.hawkes.chain import Smoothed, forward_backward
from ppl_cf.hawkes.features import NODES, Features, count_features, exposure_features, tick_shares
from ppl_cf.hawkes.structure import Known, Parameters, Structure, step_probabilities
from ppl_cf.hawkes.timeline import FRESH, STEP


class RowTerms(NamedTuple):
    log_rate: Array  # [state, row] of the row's event; 0 where none is scored
    total: Any  # [state, row] the compensator
    expected: Array  # [state, type, row] the same by type
    transition: Array  # [from, to, row]
    last_counts: Array  # what enters the next block

    @property
    def log_emission(self) -> Array:
        return self.log_rate - self.total


def row_terms(
    structure: Structure, parameters: Parameters, rows: Rows, known: Known, entering: Array | None
) -> RowTerms:
    """Rates and compensators in every state.

    The compensator is exact where exposure is constant. Elsewhere each source's exact integral is multiplied by
    a quadrature *average* of the modulation, so a short half-life cannot hide its spike between the nodes.
    """
    exciters, exposures = np.array(structure.exciters, int), np.array(structure.exposures, int)
    modulated = np.array(structure.modulated, int)
    plain = np.setdiff1d(np.arange(structure.types), modulated)
    parents = np.flatnonzero(np.isin(exciters, [source for source, target in structure.excite if target in modulated]))
    at_end, integral, *shares = count_features(
        parameters.decay[exciters], rows, bool(structure.learned_decay), entering, parents
    )
    leads = [(1 - node) * known.tick for node in NODES] if structure.coarse else [0.0]
    exposed_first, *exposed = exposure_features(parameters.fade[exposures], rows, bool(structure.learned_fade), leads)
    exposed, at_event = exposed[: len(NODES)], exposed[len(NODES) :]
    linear = jnp.concatenate([parameters.baseline[..., None], parameters.excitation[..., exciters]], axis=-1)
    effect = parameters.effect[:, modulated][..., exposures]
    scored = (rows.kind == np.arange(structure.types)[:, None]) & rows.at_risk

    def linear_part(weights: Array) -> Array:
        return once(jnp.where(scored, at_end.weighted(weights), 0).sum(1))

    def log_ratio(exposure: Features) -> Array | float:
        return jnp.where(scored[modulated], exposure.weighted(effect), 0).sum(1) if len(modulated) else 0.0

    floor = jnp.where(scored.any(0), 1e-300, 1)
    if structure.coarse:
        # By the compensator's own rule, or a brief effect could lower that and cost the events nothing.
        in_tick = zip(tick_shares(parameters.decay[exciters], known.tick), at_event, strict=True)
        log_rate = jnp.log(sum(linear_part(linear * share) * jnp.exp(log_ratio(at)) for share, at in in_tick) + floor)
    else:
        log_rate = once(jnp.log(linear_part(linear) + floor)) + log_ratio(at_event[0])

    parts: list[tuple[np.ndarray, Any]] = [(plain, integral.weighted(linear[:, plain]))] if len(plain) else []
    if len(modulated):
        nodes, own = zip(shares, exposed, strict=True), linear[:, modulated][..., np.append(0, parents + 1)]
        parts.append((modulated, sum(share.weighted(own) * jnp.exp(at.weighted(effect)) for share, at in nodes)))
    if structure.covariates or structure.timed:
        log_scale = _log_scale(structure, parameters, rows, known)
        parts = [(targets, part * jnp.exp(log_scale[targets])) for targets, part in parts]
        log_rate += jnp.where(scored, log_scale, 0).sum(0)
    expected = [jnp.where(rows.at_risk[targets], part, 0) for targets, part in parts]
    by_type = jnp.concatenate(expected, axis=1)[:, np.argsort([*plain, *modulated])]
    transition = _transitions(structure, parameters, rows, exposed_first, known.step)
    return RowTerms(log_rate, sum(part.sum(1) for part in expected), by_type, transition, at_end.last)


def _log_scale(structure: Structure, parameters: Parameters, rows: Rows, known: Known) -> Any:
    """[type, row] from the features that are known beforehand."""
    parts = []
    if structure.covariates:
        parts.append(parameters.covariate @ known.covariates[rows.subject].T)
    if structure.timed:
        parts.append(parameters.timed @ known.basis[rows.steps].sum(0).T)
    return sum(parts)


def _transitions(structure: Structure, parameters: Parameters, rows: Rows, exposed: Features, step: Array) -> Array:
    stays = np.eye(structure.states, dtype=bool)[..., None]
    transition = jnp.where(rows.switch == FRESH, parameters.initial[:, None], stays)
    if not structure.has_chain:
        return transition
    rates = parameters.switch[..., None]
    if structure.movers:
        shift = parameters.shift[..., np.array(structure.exposures)]
        rates = jnp.exp(exposed.weighted(jnp.concatenate([jnp.log(rates + 1e-200), shift], axis=-1)))
    return jnp.where(rows.switch == STEP, step_probabilities(rates, step, stays, axis=1), transition)


def smooth(structure: Structure, log_emission: Array, transition: Array, rows: Rows, edge: Edge) -> Smoothed:
    if structure.switching == "subject":
        # Weigh a whole record at once: row by row, a class that falls far behind would underflow for good.
        record = rows.subject - rows.subject[0]
        totals = jax.ops.segment_sum(log_emission.T, record, len(record))
        log_emission = jnp.where(rows.switch == FRESH, totals[record].T, 0)
    return forward_backward(log_emission, transition, edge.before, edge.after)


def block_gradient(
    structure: Structure, parameters: Parameters, rows: Rows, edge: Edge, known: Known, observed_weight: ArrayLike
) -> tuple[Array, Parameters]:
    """Each row's log evidence, and the gradient of their sum: the complete-data score weighted by responsibilities.

    With `observed_weight` 0 instead of 1 the gradient leaves out what happened (events and switches) and keeps what was
    expected to. Those are the denominators of the EM updates.
    """

    def complete(parameters: Parameters) -> tuple[Array, Array, Array]:
        terms = row_terms(structure, parameters, rows, known, edge.counts)
        return terms.log_rate, terms.total, terms.transition

    (log_rate, expected, transition), pull_back = jax.vjp(complete, parameters)
    smoothed = smooth(structure, log_rate - expected, transition, rows, edge)
    stayed = np.eye(structure.states, dtype=bool)[..., None] & (rows.switch == STEP)
    weights = smoothed.responsibility
    by_transition = smoothed.by_transition * jnp.where(stayed, 1, observed_weight)
    return smoothed.log_evidence, pull_back(once((observed_weight * weights, -weights, by_transition)))[0]
