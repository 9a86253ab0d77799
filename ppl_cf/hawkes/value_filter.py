"""The Kalman filter of every variable, along all subjects' visits. It is free of the hidden state.

    level[v](t)     = mean[v] + trend + covariates + responses + the filter's prediction of the deviation
    value[v] | k, t ~ StudentT(df[v], level[v](t) + mean[k, v] - mean[v], sqrt(prediction's variance + noise[k, v]))

mean[v], and the filter's own noise, are averages over the states. Subjects lie end to end in lanes, so that each step
of the recursion works on whole vectors.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import gammaln

from ppl_cf.arrays import Array
from ppl_cf.hawkes.structure import Known, Parameters, Structure, ValueParameters, VisitLanes
from ppl_cf.hawkes.values.formulas import MOST_PULL, Moments, deviation_variance, predict, update


class Filtered(NamedTuple):
    """Each is [variable, slot]. The first two are from before the visit, and the others from after it."""

    innovation: Array  # the value less its level
    variance: Array  # of the level
    own: Array
    process: Array
    pull: Array
    charted: Array  # the latest value; 0 before the first


def expected_values(
    structure: Structure, values: ValueParameters, known: Known, subject: Array, steps: Array, responses: Array
) -> Array:
    """[variable, time]: the level but for the filter's part."""
    mean = values.mean.mean(0)[:, None] + values.response.reshape(structure.variables, -1) @ responses
    if structure.covariates:
        mean += values.covariate @ known.covariates[subject].T
    if structure.timed:
        mean += values.timed @ known.basis[steps].sum(0).T
    return mean


def run_filter(structure: Structure, values: ValueParameters, known: Known, visits: VisitLanes) -> Filtered:
    steps, lanes = visits.gap.shape
    noise, df = (values.noise.mean(0) + known.scales.rounding)[:, None], values.df[:, None]
    stationary, nothing = values.process_variance[:, None], jnp.zeros((structure.variables, lanes))
    prior = Moments(nothing, nothing, nothing + values.subject_variance[:, None], nothing, nothing + stationary)

    def step(carry: tuple[Moments, Array, Array], visit: tuple[Array, ...]) -> tuple[tuple, Filtered]:
        gap, begins, seen, value, residual, kept = visit
        now, pull, charted = jax.tree.map(partial(jnp.where, begins), (prior, nothing, nothing), carry)
        now = predict(now, pull, kept, values.drift_variance[:, None] * gap, stationary)
        innovation = jnp.where(seen, residual - now.own - now.process, 0)
        after = update(now, innovation, noise, df, values.robustness[:, None], seen)
        charted = jnp.where(seen, value, charted)
        if structure.variables > 1:
            pull = jnp.clip(values.cross @ (after.own + after.process), -MOST_PULL, MOST_PULL)
        return (after, pull, charted), Filtered(innovation, deviation_variance(now), *after[:2], pull, charted)

    def by_step(columns: Array) -> Array:
        return columns.reshape(-1, steps, lanes).swapaxes(0, 1)

    residual = visits.value - expected_values(structure, values, known, visits.subject, visits.steps, visits.responses)
    kept = jnp.exp(-values.process_decay[:, None] * visits.gap[:, None])
    inputs = visits.gap, visits.begins, by_step(visits.seen), by_step(visits.value), by_step(residual), kept
    found = lax.scan(jax.checkpoint(step, prevent_cse=False), (prior, nothing, nothing), inputs)[1]
    return Filtered(*(column.swapaxes(0, 1).reshape(structure.variables, -1) for column in found))


def after_visits(structure: Structure, parameters: Parameters, known: Known) -> Array | None:
    """[slot, column] all that a row reads of its latest visit: see `levels.Latest`. None without variables."""
    values, visits = parameters.values, known.visits
    if values is None or visits is None:
        return None
    found = run_filter(structure, values, known, visits)
    # Before the start there is no state.
    shift, noise = (part[..., None] - part.mean(0)[:, None] for part in (values.mean, values.noise))
    noise = (values.noise.mean(0) + known.scales.rounding)[:, None] + noise * visits.inside
    precision = lax.rsqrt(found.variance + noise)
    stretch = jnp.sqrt(1 + values.together**2 @ visits.seen) if structure.variables > 1 else 1.0
    residual = _independent((found.innovation - shift * visits.inside) * precision * stretch, visits.seen, values)
    df = values.df[:, None]
    log_t = (
        gammaln((df + 1) / 2) - gammaln(df / 2) - jnp.log(df * jnp.pi) / 2 - (df + 1) / 2 * jnp.log1p(residual**2 / df)
    )
    log_density = jnp.where(visits.seen, log_t + jnp.log(precision * stretch), 0).sum(1)
    columns = found.own, found.process, found.pull, found.charted, log_density + visits.log_jacobian
    return jnp.concatenate(columns).T


def _independent(stretched: Array, seen: Array, values: ValueParameters) -> Array:
    """[state, variable, slot] the u of `terms/same_visit.py`, one variable after another; 0 where not measured."""
    found: list[Array] = []
    for variable, weights in enumerate(values.together):
        shared = sum(weights[earlier] * residual for earlier, residual in enumerate(found))
        found.append(jnp.where(seen[variable], stretched[:, variable] - shared, 0))
    return jnp.stack(found, axis=1)


def standard_innovations(structure: Structure, parameters: Parameters, known: Known) -> list[np.ndarray]:
    """For each variable, its errors of prediction over their scales, by subject and time."""
    values, visits = parameters.values, known.visits
    if values is None or visits is None:
        return []
    found = jax.jit(run_filter, static_argnums=0)(structure, values, known, visits)
    variance = np.asarray(found.variance) + (values.noise.mean(0) + known.scales.rounding)[:, None]
    in_order = np.arange(visits.gap.size).reshape(visits.gap.shape).T.ravel()
    standard, seen = (np.asarray(found.innovation) / np.sqrt(variance))[:, in_order], visits.seen[:, in_order]
    return [own[is_seen] for own, is_seen in zip(standard, seen, strict=True)]
