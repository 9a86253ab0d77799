"""The likelihood of one block of rows, with the states summed out by the forward algorithm.

    log L = log sum_paths P(path) prod_rows exp(log rate(the row's event | state) - integral of sum_m rate_m(t | state))

Where times are rounded, an event has the mean rate over its tick, and acts from the tick's end. A visit adds the
log density of its values, and for each dose that it decides, chosen * log(odds) - log(1 + odds). A dose adds the log
density of its log amount. With a frailty, all this is done at each node of `quadrature.py`.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ppl_cf.arrays import Array
from ppl_cf.compute import once
from ppl_cf.hawkes.amount_density import AmountTerms, amount_terms
from ppl_cf.hawkes.blocks import Edge, Rows
from ppl_cf.hawkes.chain import Smoothed, forward_backward
from ppl_cf.hawkes.features import NODES, WEIGHTS, Exposures, count_features, exposure_features, tick_shares
from ppl_cf.hawkes.levels import Levels, row_levels
from ppl_cf.hawkes.quadrature import FRAILTY_NODES, frail_excess, with_frail_amounts
from ppl_cf.hawkes.structure import Known, Parameters, Structure, Tables, step_probabilities
from ppl_cf.hawkes.tables import looked_up
from ppl_cf.hawkes.timeline import FRESH, STEP


class RowTerms(NamedTuple):
    """With a frailty, the fields that it bears on have a first axis of nodes."""

    log_rate: Array  # [state, row] of the row's event, or of its choices; 0 where none is scored
    total: Any  # [state, row] the compensator
    expected: Array  # [state, type, row] the same by type
    transition: Array  # [from, to, row]
    last_counts: Array  # what enters the next block
    levels: Levels | None
    amounts: AmountTerms | None

    @property
    def log_density(self) -> Array:
        """Of all that happened at the row's end."""
        return self.log_rate + sum(part.log_density for part in (self.levels, self.amounts) if part is not None)

    @property
    def log_emission(self) -> Array:
        return self.log_density - self.total


def row_terms(
    structure: Structure,
    parameters: Parameters,
    rows: Rows,
    known: Known,
    entering: Array | None,
    latest: Tables | None = None,
) -> RowTerms:
    tables = looked_up(rows, known) if latest is None else latest
    if not structure.frailty:
        return _row_terms(structure, parameters, rows, known, entering, tables, None)

    def at(node: Array) -> RowTerms:
        return _row_terms(
            structure,
            with_frail_amounts(parameters, node),
            rows,
            known,
            entering,
            tables,
            frail_excess(parameters, node),
        )

    return jax.vmap(at, out_axes=(RowTerms._make([0, 0, 0, None, None, None, 0])))(FRAILTY_NODES)


def _row_terms(
    structure: Structure,
    parameters: Parameters,
    rows: Rows,
    known: Known,
    entering: Array | None,
    latest: Tables,
    excess: Array | None,
) -> RowTerms:
    """Rates and compensators in every state.

    The compensator is exact where exposure is constant. Elsewhere each source's exact integral is multiplied by
    a quadrature *average* of the modulation, so a short half-life cannot hide its spike between the nodes.

    `excess` is what a frailty adds to each baseline. It joins last, so that all else is worked out once for all nodes.
    """
    exciters, exposures = np.array(structure.exciters, int), np.array(structure.exposures, int)
    modulated = np.array(structure.modulated, int)
    plain = np.setdiff1d(np.arange(structure.types), modulated)
    parents = np.flatnonzero(
        np.isin(exciters, [structure.source_of(pair) for pair in structure.excite if pair[1] in modulated])
    )
    at_end, integral, *shares = count_features(
        parameters.decay[exciters], rows, bool(structure.learned_decay), entering, parents
    )
    leads = [(1 - node) * known.tick for node in NODES] if structure.coarse else [0.0]
    exposed_first, *exposed = exposure_features(structure, parameters, rows, latest.doses, leads)
    exposed, at_event = exposed[: len(NODES)], exposed[len(NODES) :]
    linear = jnp.concatenate([parameters.baseline[..., None], parameters.excitation[..., exciters]], axis=-1)
    effect = parameters.effect[:, modulated][..., exposures]
    if structure.modified:
        own_effect = parameters.modifier[modulated][:, exposures] @ known.covariates[rows.subject].T
    scored = (rows.kind == np.arange(structure.types)[:, None]) & rows.at_risk

    def linear_part(weights: Array) -> Array:
        return once(jnp.where(scored, at_end.weighted(weights), 0).sum(1))

    def modulation(exposure: Exposures) -> Array:
        """[state, modulated type, row] the log rate ratio."""
        shared = exposure.weighted(effect)
        if structure.curved and (level := exposure.accumulating) is not None:
            shared += parameters.curvature[modulated][:, np.array(structure.accumulating)] @ (level * (level - 1))
        if not structure.modified:
            return shared
        return shared + (own_effect * exposure.weighted(np.eye(len(exposures)))).sum(1)

    def log_ratio(exposure: Exposures) -> Array | float:
        return jnp.where(scored[modulated], modulation(exposure), 0).sum(1) if len(modulated) else 0.0

    floor, own_excess = jnp.where(scored.any(0), 1e-300, 1), 0.0 if excess is None else excess @ scored
    if structure.coarse:
        # By the compensator's own rule, or a brief effect could lower that and cost the events nothing.
        ratios = [jnp.exp(log_ratio(at)) for at in at_event]
        in_tick = zip(tick_shares(parameters.decay[exciters], known.tick), ratios, strict=True)
        rate = sum(linear_part(linear * share) * ratio for share, ratio in in_tick)
        log_rate = jnp.log(rate + own_excess * _averaged(ratios) + floor)
    else:
        log_rate = once(jnp.log(linear_part(linear) + own_excess + floor)) + log_ratio(at_event[0])

    parts: list[tuple[np.ndarray, Any]] = [(plain, integral.weighted(linear[:, plain]))] if len(plain) else []
    mean_ratio = jnp.ones((structure.states, len(plain), len(rows.width)))
    if len(modulated):
        ratios, own = [jnp.exp(modulation(at)) for at in exposed], linear[:, modulated][..., np.append(0, parents + 1)]
        nodes = zip(shares, ratios, strict=True)
        parts.append((modulated, sum(share.weighted(own) * ratio for share, ratio in nodes)))
        mean_ratio = jnp.concatenate([mean_ratio, _averaged(ratios)], axis=1)
    log_scale, levels, values, choices = _log_scale(structure, parameters, rows, known), None, parameters.values, None
    if values is not None and rows.values is not None and latest.visits is not None:
        levels = row_levels(structure, values, rows, rows.values, known, latest.visits)
        log_scale += levels.log_ratio
        if structure.choices:
            chosen = np.array(structure.choices)
            urge = at_end.weighted(linear[:, chosen]) + (0.0 if excess is None else excess[:, chosen, None])
            log_odds = jnp.log(urge * known.scales.gap + 1e-300) + log_scale[chosen]
            if len(modulated):
                # A visit's row has no width, so every node is at its instant.
                log_odds += exposed[0].weighted(parameters.effect[:, chosen][..., exposures])
            choices = _choice_terms(log_odds, rows.values.chosen, rows.values.is_visit & rows.at_risk[chosen])
            log_scale += jnp.log(values.between)[:, None]
    if structure.covariates or structure.timed or structure.variables:
        parts = [(targets, part * jnp.exp(log_scale[targets])) for targets, part in parts]
        log_rate += jnp.where(scored, log_scale, 0).sum(0)
    expected = [jnp.where(rows.at_risk[targets], part, 0) for targets, part in parts]
    in_order = np.argsort([*plain, *modulated])
    by_type = jnp.concatenate(expected, axis=1)[:, in_order]
    total: Any = sum(part.sum(1) for part in expected)
    if excess is not None:
        per_unit = once(jnp.where(rows.at_risk, rows.width * mean_ratio[:, in_order] * jnp.exp(log_scale), 0))
        by_type += excess[..., None] * per_unit
        total += jnp.stack([own @ unit for own, unit in zip(excess, per_unit, strict=True)])
    if choices is not None:
        log_rate, total = log_rate + choices.log_odds, total + choices.log_normaliser
        by_type = by_type.at[:, np.array(structure.choices)].add(choices.chance)
    transition = _transitions(structure, parameters, rows, exposed_first, levels, known.step)
    amounts = None
    if rows.amounts is not None:
        counts = at_end.weighted(np.eye(1 + len(exciters)))[1:]
        features = [
            known.covariates[rows.subject].T,
            *([] if levels is None else [levels.level]),
            counts / (1 + counts),
        ]
        amounts = amount_terms(
            structure, parameters, rows.amounts, rows.at_risk, known.amount_rounding, jnp.concatenate(features)
        )
    return RowTerms(log_rate, total, by_type, transition, at_end.last, levels, amounts)


def _averaged(at_nodes: Sequence[Array]) -> Array:
    return functools.reduce(jnp.add, (weight * one for weight, one in zip(WEIGHTS, at_nodes, strict=True)))


class _ChoiceTerms(NamedTuple):
    log_odds: Array  # [state, row] of what was chosen
    log_normaliser: Array
    chance: Array  # [state, choice, row]


def _choice_terms(log_odds: Array, chosen: Array, is_open: Array) -> _ChoiceTerms:
    return _ChoiceTerms(
        jnp.where(is_open & chosen, log_odds, 0).sum(1),
        jnp.where(is_open, jax.nn.softplus(log_odds), 0).sum(1),
        jnp.where(is_open, jax.nn.sigmoid(log_odds), 0),
    )


def _log_scale(structure: Structure, parameters: Parameters, rows: Rows, known: Known) -> Any:
    """[type, row] from the features that are known beforehand."""
    parts = []
    if structure.covariates:
        parts.append(parameters.covariate @ known.covariates[rows.subject].T)
    if structure.timed:
        parts.append(parameters.timed @ known.basis[rows.steps].sum(0).T)
    return sum(parts)


def _transitions(
    structure: Structure, parameters: Parameters, rows: Rows, exposed: Exposures, levels: Levels | None, step: Array
) -> Array:
    stays = np.eye(structure.states, dtype=bool)[..., None]
    transition = jnp.where(rows.switch == FRESH, parameters.initial[:, None], stays)
    if not structure.has_chain:
        return transition
    rates = parameters.switch[..., None]
    if structure.movers:
        shift = parameters.shift[..., np.array(structure.exposures)]
        rates = jnp.exp(exposed.weighted(jnp.concatenate([jnp.log(rates + 1e-200), shift], axis=-1)))
    if levels is not None and parameters.values is not None:
        rates = rates * jnp.exp(parameters.values.switch_link @ levels.level)
    return jnp.where(rows.switch == STEP, step_probabilities(rates, step, stays, axis=1), transition)


def smooth(structure: Structure, log_emission: Array, transition: Array, rows: Rows, edge: Edge) -> Smoothed:
    if log_emission.ndim == 3:
        by_node = None, 0, None, None, Edge._make([None, 0, 0])
        return jax.vmap(smooth, by_node)(structure, log_emission, transition, rows, edge)
    if structure.switching == "subject":
        # Weigh a whole record at once: row by row, a class that falls far behind would underflow for good.
        record = rows.subject - rows.subject[0]
        totals = jax.ops.segment_sum(log_emission.T, record, len(record))
        log_emission = jnp.where(rows.switch == FRESH, totals[record].T, 0)
    return forward_backward(log_emission, transition, edge.before, edge.after)


def node_evidence(structure: Structure, parameters: Parameters, rows: Rows, edge: Edge, known: Known) -> Array:
    """[row, node] each row's log evidence at each frailty."""
    terms = row_terms(structure, parameters, rows, known, edge.counts)
    return smooth(structure, terms.log_emission, terms.transition, rows, edge).log_evidence.T


def by_frailty(column: Array, rows: Rows, known: Known) -> Array:
    """[node, ..., row] times each node's posterior weight; unchanged without a frailty."""
    if known.frailty is None:
        return column
    return column * jnp.expand_dims(known.frailty[rows.subject].T, range(1, column.ndim - 1))


def over_frailty(column: Array, rows: Rows, known: Known) -> Array:
    """Its posterior mean over the nodes."""
    return column if known.frailty is None else by_frailty(column, rows, known).sum(0)


def block_gradient(
    structure: Structure, parameters: Parameters, rows: Rows, edge: Edge, known: Known, observed_weight: ArrayLike
) -> tuple[Array, Parameters, Tables]:
    """Each row's log evidence, and the gradient of their sum: the complete-data score weighted by responsibilities.

    With `observed_weight` 0 instead of 1 the gradient leaves out what happened (events and switches) and keeps what was
    expected to. Those are the denominators of the EM updates. Last comes the gradient by each row's entries of
    `known.tables`.
    """

    def complete(parameters: Parameters, latest: Tables) -> tuple[Array, Array, Array]:
        terms = row_terms(structure, parameters, rows, known, edge.counts, latest)
        return terms.log_density, terms.total, terms.transition

    (log_rate, expected, transition), pull_back = jax.vjp(complete, parameters, looked_up(rows, known))
    smoothed = smooth(structure, log_rate - expected, transition, rows, edge)
    stayed = np.eye(structure.states, dtype=bool)[..., None] & (rows.switch == STEP)
    weights = by_frailty(smoothed.responsibility, rows, known)
    by_transition = over_frailty(smoothed.by_transition, rows, known) * jnp.where(stayed, 1, observed_weight)
    by_parameter, by_latest = pull_back(once((observed_weight * weights, -weights, by_transition)))
    return smoothed.log_evidence, by_parameter, by_latest
