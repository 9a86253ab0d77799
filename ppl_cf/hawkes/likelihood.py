"""The likelihood of one block of rows, with the states summed out."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ppl_cf.compute import as_one_kernel
from ppl_cf.hawkes.blocks import Rows
from ppl_cf.hawkes.chain import Smoothed, forward_backward
from ppl_cf.hawkes.structure import Parameters, Structure, step_probabilities
from ppl_cf.hawkes.timeline import FRESH, STEP

# Three-point Gauss-Legendre on [0, 1].
NODE_GAP = np.sqrt(0.15)
NODES = 0.5 + NODE_GAP * np.array([-1, 0, 1])
WEIGHTS = np.array([5, 8, 5]) / 18


class RowTerms(NamedTuple):
    log_rate: Any  # [state, row] of the row's event; 0 where none is scored
    expected: Any  # [state, type, row] the compensator
    transition: Any  # [from, to, row]

    @property
    def log_emission(self) -> Any:
        return self.log_rate - self.expected.sum(1)


def _counts_and_slopes(decay: Any, rows: Rows, hits: Any) -> tuple[Any, Any]:
    def scan(shrink: Any, width: Any, opens: Any, hits: Any) -> Any:
        def advance(carry: Any, row: Any) -> tuple[Any, Any]:
            shrink, width, opens, hit = row
            count, slope, tied = (jnp.where(opens, 0.0, part) for part in carry)
            # Events at one instant join the count together, once time moves on.
            count = jnp.where(width > 0, count + tied, count)
            tied = jnp.where(width > 0, 0.0, tied) + hit
            return (count * shrink, (slope - width * count) * shrink, tied), (count, slope)

        return lax.scan(advance, (jnp.zeros(shrink.shape[1]),) * 3, (shrink, width, opens, hits))[1]

    counts, slopes = as_one_kernel(scan, jnp.exp(-decay[:, None] * rows.width).T, rows.width, rows.opens, hits.T)
    return counts.T, slopes.T


@jax.custom_jvp
def decayed_counts(decay: Any, rows: Rows, hits: Any) -> Any:
    """x[source, row] as each row begins. Its derivative is carried forwards with it, so no reverse scan is needed."""
    return _counts_and_slopes(decay, rows, hits)[0]


@decayed_counts.defjvp
def _decayed_counts_jvp(primals: Any, tangents: Any) -> tuple[Any, Any]:
    counts, slopes = _counts_and_slopes(*primals)
    return counts, slopes * tangents[0][:, None]


def linear_features(structure: Structure, decay: Any, rows: Rows) -> tuple[Any, Any]:
    """A constant and each exciting type's decayed count, [feature, row]: as the row ends, and integrated over it."""
    width = rows.width[None]
    if not structure.exciters:
        return jnp.ones_like(width), width
    counts = decayed_counts(decay, rows, rows.kind == np.array(structure.exciters)[:, None])
    elapsed = decay[:, None] * width
    at_end, integral = counts * jnp.exp(-elapsed), counts * -jnp.expm1(-elapsed) / decay[:, None]
    return jnp.concatenate([jnp.ones_like(width), at_end]), jnp.concatenate([width, integral])


def row_terms(structure: Structure, parameters: Parameters, rows: Rows, covariates: Any, step: Any) -> RowTerms:
    """Rates and compensators in every state.

    The compensator is exact where exposure is constant. Elsewhere each source's exact integral is multiplied by
    a quadrature *average* of the modulation, so a short half-life cannot hide its spike between the nodes.
    """
    exciters, exposures = np.array(structure.exciters, int), np.array(structure.exposures, int)
    modulated = np.array(structure.modulated, int)
    hits = rows.kind == np.arange(structure.types)[:, None]
    width = rows.width[None]

    decay = parameters.decay[exciters]
    at_end, integral = linear_features(structure, decay, rows)
    linear = jnp.concatenate([parameters.baseline[..., None], parameters.excitation[..., exciters]], axis=-1)
    rate, expected = linear @ at_end, linear @ integral

    def exposure(part: float) -> Any:
        elapsed = jnp.maximum(rows.since - (1 - part) * width, 0)
        return jnp.where(rows.since >= 0, jnp.exp(-parameters.fade[exposures, None] * elapsed), 0)

    scored = hits & rows.at_risk
    log_rate = jnp.log(jnp.where(scored.any(0), jnp.where(scored, rate, 0).sum(1) + 1e-300, 1))
    if len(modulated):
        effect = parameters.effect[:, modulated][..., exposures]
        ratio = jnp.exp(-decay[:, None] * width * NODE_GAP)
        shares = [WEIGHTS[0], WEIGHTS[1] * ratio, WEIGHTS[2] * ratio**2]
        unit = integral[1:] / sum(shares)
        averaged: Any = sum(
            (linear[:, modulated] @ jnp.concatenate([width * weight, unit * share])) * jnp.exp(effect @ exposure(node))
            for node, weight, share in zip(NODES, WEIGHTS, shares, strict=True)
        )
        place = {target: averaged[:, column] for column, target in enumerate(modulated)}
        expected = jnp.stack([place.get(target, expected[:, target]) for target in range(structure.types)], axis=1)
        log_rate += jnp.where(scored[modulated], effect @ exposure(1.0), 0).sum(1)
    if structure.covariates:
        log_scale = parameters.covariate @ covariates[rows.subject].T
        expected *= jnp.exp(log_scale)
        log_rate += jnp.where(scored, log_scale, 0).sum(0)

    stays = np.eye(structure.states, dtype=bool)[..., None]
    transition = jnp.where(rows.switch == FRESH, parameters.initial[:, None], stays)
    if structure.has_chain:
        rates = parameters.switch[..., None]
        if structure.movers:
            rates = rates * jnp.exp(parameters.shift[..., exposures] @ exposure(0.0))
        stepped = step_probabilities(rates.swapaxes(0, 1), step, stays).swapaxes(0, 1)
        transition = jnp.where(rows.switch == STEP, stepped, transition)
    return RowTerms(log_rate, jnp.where(rows.at_risk, expected, 0), transition)


def smooth(structure: Structure, log_emission: Any, transition: Any, rows: Rows) -> Smoothed:
    if structure.switching == "subject":
        # Weigh a whole record at once: row by row, a class that falls far behind would underflow for good.
        fresh = rows.switch == FRESH
        record = jnp.cumsum(fresh)
        totals = jax.ops.segment_sum(log_emission.T, record, len(record), indices_are_sorted=True)
        log_emission = jnp.where(fresh, totals[record].T, 0)
    return forward_backward(log_emission, transition)


def block_gradient(
    structure: Structure, parameters: Parameters, rows: Rows, covariates: Any, step: Any, credit: Any
) -> tuple[Any, Parameters]:
    """Each row's log evidence, and the gradient of their sum: the complete-data score weighted by responsibilities.

    With `credit` 0 instead of 1 the gradient leaves out what happened (events and switches) and keeps what was
    expected to. Those are the denominators of the EM updates.
    """

    def complete(parameters: Parameters) -> tuple[Any, Any, Any]:
        terms = row_terms(structure, parameters, rows, covariates, step)
        return terms.log_rate, terms.expected.sum(1), terms.transition

    (log_rate, expected, transition), pull_back = jax.vjp(complete, parameters)
    smoothed = smooth(structure, log_rate - expected, transition, rows)
    stayed = np.eye(structure.states, dtype=bool)[..., None] & (rows.switch == STEP)
    weights = smoothed.responsibility
    by_transition = smoothed.by_transition * jnp.where(stayed, 1, credit)
    return smoothed.log_evidence, pull_back((credit * weights, -weights, by_transition))[0]
