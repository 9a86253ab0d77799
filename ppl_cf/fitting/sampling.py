"""Draws from a posterior: several chains side by side, run on until they agree."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl_cf.compute import in_float64, in_parallel
from ppl_cf.fitting.axes import shape_axes
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.funnels import COARSE, FINE, straighten_funnels
from ppl_cf.fitting.hamiltonian import Chain
from ppl_cf.fitting.laplace import Coordinates, Frame, curvature
from ppl_cf.fitting.matching import Reference
from ppl_cf.fitting.nuts import nuts_chain
from ppl_cf.fitting.options import LONGEST_CHAINS, FitOptions
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.fitting.profile import Profile, likelihood_draws, profiles
from ppl_cf.fitting.sandwich import excess_root, jackknives, widen, within_prior
from ppl_cf.fitting.short_chain import WARMUP, short_chain
from ppl_cf.fitting.support import profile_limits, too_few_clusters
from ppl_cf.progress import progress_bar

GOOD_R_HAT, BAD_R_HAT, ENOUGH_DRAWS = 1.01, 1.05, 400  # for NUTS
SHORT_R_HAT = 1.2  # a few hundred draws scatter R-hat by chance
FURTHER = 100  # draws in each chain, between looks at their mixing


class Draws(NamedTuple):
    """The arrays of the first four fields start with the axes [chain, draw]."""

    posterior: Values
    used: Values  # what results rest on: the posterior, widened to the cluster-robust spread unless robust=False
    stats: Values
    by_subject: np.ndarray  # log likelihoods of the posterior's draws
    limits: Values | None = None  # by label: the estimate and 90% limits, where they are not those of the draws
    unsupported: dict[str, str] | None = None  # by label: why the records give a parameter no interval


class _Draw(NamedTuple):
    values: Values
    stats: dict[str, Any]
    by_subject: np.ndarray


def stack_values(rows: list[Values], shape: tuple[int, ...]) -> Values:
    return {name: np.array([row[name] for row in rows]).reshape(shape + np.shape(rows[0][name])) for name in rows[0]}


def unstack_values(values: Values, shape: tuple[int, ...]) -> list[Values]:
    return [{name: value[index] for name, value in values.items()} for index in np.ndindex(shape)]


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
    """Draws around the mode, the same widened to the cluster-robust spread, and what they cannot say."""
    problem, point = density.problem, density.point(mode)
    information, scores = density.differences(point)
    frame = curvature(density, point, information)
    estimates = jackknives(density, frame, scores) if options.robust else []
    excess = excess_root(frame, estimates)
    profiled = profiles(density, frame, _dispersion(frame, excess)) if problem.flat else []
    draws = _run_chains(density, frame, profiled, options)
    if estimates:
        shape = draws.by_subject.shape[:2]
        points = np.array([density.point(row) for row in unstack_values(draws.posterior, shape)])
        noise = (
            np.random.default_rng([options.seed, 7]).normal(size=points.shape) @ within_prior(density, frame, excess).T
        )
        points = widen(points, noise, frame, np.isin(density.site, problem.em_sites))
        draws = draws._replace(used=stack_values([density.values(point) for point in points], shape))
    limits, unidentified = profile_limits(density, frame.centre, profiled)
    refused = too_few_clusters(density, estimates)
    limits = {label: ends for label, ends in limits.items() if label not in refused}
    return draws._replace(limits=limits, unsupported=unidentified | refused)


def _dispersion(frame: Frame, excess: np.ndarray) -> float:
    """The robust variance over the model's, averaged over the parameters that have both."""
    model, added = (frame.factor**2).sum(1), (excess**2).sum(1)
    return float(1 + np.mean(added[model > 0] / model[model > 0])) if model.any() else 1.0


def _run_chains(density: Density, laplace: Frame, profiled: list[Profile], options: FitOptions) -> Draws:
    problem = density.problem
    sampler, warmup = _sampler(problem, options, profiled)
    frame = jax.device_put(_coordinates(density, laplace, options))
    # Only a chain can wander from one numbering of the components to another.
    reference = Reference.of(density, laplace) if problem.components > 1 and not problem.flat else None
    count, length = options.shape
    chains = [sampler(density, frame, np.random.default_rng([options.seed, 1, chain])) for chain in range(count)]
    runs: list[list[_Draw]] = [[] for _ in chains]
    with progress_bar("Drawing", count * (warmup + length), options.progress) as bar:

        def run_on(chain: int) -> None:
            skipped = 0 if runs[chain] else warmup
            for turn, (state, stats) in enumerate(islice(chains[chain], skipped + length - len(runs[chain]))):
                if turn >= skipped:
                    values = density.values(state.point)
                    if reference:
                        values = reference.match(problem, values)
                    runs[chain].append(_Draw(values, {"lp": state.value, **stats}, state.by_subject))
                bar.update()

        while True:
            in_parallel(run_on, range(count))
            values, stats, by_subject = map(list, zip(*(draw for run in runs for draw in run), strict=True))
            posterior = stack_values(values, (count, length))
            if length >= options.longest_chain or problem.flat or not _worth_going_on(posterior, options.method):
                break
            length += FURTHER
            bar.total += count * FURTHER
    return Draws(
        posterior, posterior, stack_values(stats, (count, length)), np.reshape(by_subject, (count, length, -1))
    )


def _coordinates(density: Density, frame: Frame, options: FitOptions) -> Coordinates:
    """Fine funnels, and a shape for every axis, take many gradients, which only a long run repays."""
    if density.problem.flat:
        return frame
    is_short = options.method != "nuts" and options.shape[1] <= LONGEST_CHAINS["map"]
    funnels = straighten_funnels(density, frame, COARSE if is_short else FINE)
    return funnels._replace(given=shape_axes(density, funnels.given)) if options.method == "nuts" else funnels


def _sampler(problem: Problem, options: FitOptions, profiled: list[Profile]) -> tuple[Callable[..., Chain], int]:
    """What makes a chain, and how many of its turns are warm-up."""
    if options.method == "nuts":
        return partial(nuts_chain, warmup=options.warmup, target_accept=options.target_accept), options.warmup
    return (partial(likelihood_draws, profiled=profiled), 0) if problem.flat else (short_chain, WARMUP)


def _worth_going_on(posterior: Values, method: str) -> bool:
    """NUTS chains that are far apart sit in different modes, and more draws would not join them."""
    r_hat, ess = mixing(posterior)
    if method != "nuts":
        return r_hat > SHORT_R_HAT
    return r_hat < BAD_R_HAT and (r_hat >= GOOD_R_HAT or ess <= ENOUGH_DRAWS)
