"""Draws from a posterior: several chains side by side, run on until they agree."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.optimize import linear_sum_assignment

from ppl_cf.compute import in_float64, in_parallel
from ppl_cf.fitting.axes import shape_axes
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.hamiltonian import Chain
from ppl_cf.fitting.laplace import Coordinates, Frame, curvature, widen
from ppl_cf.fitting.nuts import nuts_chain
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.fitting.ridges import follow_ridges
from ppl_cf.fitting.short_chain import WARMUP, laplace_draws, short_chain
from ppl_cf.progress import progress_bar

GOOD_R_HAT, BAD_R_HAT, ENOUGH_DRAWS = 1.01, 1.05, 400  # for NUTS
FURTHER = 100  # draws in each chain, between looks at their mixing


class Draws(NamedTuple):
    """Every array starts with the axes [chain, draw]."""

    posterior: Values
    used: Values  # what results rest on: the posterior, widened to the cluster-robust spread unless robust=False
    stats: Values
    by_subject: np.ndarray  # log likelihoods of the posterior's draws


class _Draw(NamedTuple):
    values: Values
    stats: dict[str, Any]
    by_subject: np.ndarray


def stack_values(rows: list[Values], shape: tuple[int, ...]) -> Values:
    return {name: np.array([row[name] for row in rows]).reshape(shape + np.shape(rows[0][name])) for name in rows[0]}


def mixing(posterior: Values) -> tuple[float, float]:
    """The largest R-hat and the smallest bulk effective sample size."""
    from arviz_stats.base import array_stats

    flat = np.concatenate([value.reshape(*value.shape[:2], -1) for value in posterior.values()], axis=-1)
    flat = flat[..., np.ptp(flat, axis=(0, 1)) > 0]
    chains, length, _ = flat.shape
    if length < 8 or not flat.size:
        return np.inf, 0.0
    if chains == 1:
        flat = flat[0, : length // 2 * 2].reshape(2, length // 2, -1)
    r_hat = array_stats.rhat(flat, chain_axis=0, draw_axis=1)
    ess = array_stats.ess(flat, chain_axis=0, draw_axis=1, method="bulk")
    return float(np.max(r_hat)), float(np.min(ess))


@in_float64
def draw_posterior(density: Density, mode: Values, options: FitOptions) -> Draws:
    problem, shape = density.problem, curvature(density, density.point(mode))
    sampler, warmup = _sampler(problem, options)
    frame = jax.device_put(_coordinates(density, shape.frame, options))
    count, length = options.shape
    chains = [sampler(density, frame, np.random.default_rng([options.seed, 1, chain])) for chain in range(count)]
    runs: list[list[_Draw]] = [[] for _ in chains]
    with progress_bar("Drawing", count * (warmup + length), options.progress) as bar:

        def run_on(chain: int) -> None:
            skipped = 0 if runs[chain] else warmup
            for turn, (spot, stats) in enumerate(islice(chains[chain], skipped + length - len(runs[chain]))):
                if turn >= skipped:
                    values = _aligned(problem, density.values(spot.point), mode)
                    runs[chain].append(_Draw(values, {"lp": spot.value, **stats}, spot.by_subject))
                bar.update()

        while True:
            in_parallel(run_on, range(count))
            values, stats, by_subject = map(list, zip(*(draw for run in runs for draw in run), strict=True))
            posterior = stack_values(values, (count, length))
            if length >= options.longest_chain or not _worth_going_on(posterior):
                break
            length += FURTHER
            bar.total += count * FURTHER
    if options.robust:
        counted = np.isin(density.site, problem.em_sites)
        points = widen(np.array([density.point(one) for one in values]), shape, problem.data.group, counted)
        values = [density.values(point) for point in points]
    used, by_chain = stack_values(values, (count, length)), stack_values(stats, (count, length))
    return Draws(posterior, used, by_chain, np.reshape(by_subject, (count, length, -1)))


def _coordinates(density: Density, frame: Frame, options: FitOptions) -> Coordinates:
    """Shaping every axis takes several gradients for each parameter, which only a long run repays."""
    if density.problem.flat:
        return frame
    ridges = follow_ridges(density, frame)
    return ridges._replace(given=shape_axes(density, ridges.given)) if options.method == "nuts" else ridges


def _sampler(
    problem: Problem, options: FitOptions
) -> tuple[Callable[[Density, Coordinates, np.random.Generator], Chain], int]:
    """What makes a chain, and how many of its turns are warm-up."""
    if options.method == "nuts":
        return partial(nuts_chain, warmup=options.warmup, target_accept=options.target_accept), options.warmup
    return (laplace_draws, 0) if problem.flat else (short_chain, WARMUP)


def _worth_going_on(posterior: Values) -> bool:
    """Chains that are far apart sit in different modes, and more draws would not join them."""
    r_hat, ess = mixing(posterior)
    return r_hat < BAD_R_HAT and (r_hat >= GOOD_R_HAT or ess <= ENOUGH_DRAWS)


def _aligned(problem: Problem, values: Values, mode: Values) -> Values:
    """The draw, with its components numbered as the mode's are."""
    if problem.components == 1:
        return values
    distance = ((problem.signature(mode)[:, None] - problem.signature(values)) ** 2).sum(-1)
    return problem.permute(values, linear_sum_assignment(distance)[1])
