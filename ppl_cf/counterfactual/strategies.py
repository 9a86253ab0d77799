"""Strategies for a population, by the g-formula: new subjects like the fitted ones, with nobody lost to follow-up.

Every strategy meets the same subjects, parameters and noise, so little of a difference is Monte Carlo error.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from ppl_cf.counterfactual.replay import Cohort, Rollouts, Worlds
from ppl_cf.counterfactual.simulate import fresh_replay
from ppl_cf.data.records import EventData
from ppl_cf.data.subgroups import subgroups
from ppl_cf.data.totals import totals_of
from ppl_cf.errors import InputError, require_count, require_number
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within

MOST_COPIES, ENOUGH_SUBJECTS = 4, 2000
DRAWS = 200
EVERYONE = "all"


def horizon_of(data: EventData) -> float:
    return float(data.horizon or (data.end - data.start).max())


def require_within_horizon(time: float | None, horizon: float) -> float:
    if time is None:
        return horizon
    require_number(time, "`time`", above=0)
    if time > horizon:
        raise InputError(f"`time` counts from the start, and is at most the horizon, {horizon:g}.")
    return float(time)


class Means(NamedTuple):
    """Each is [draw, subgroup, time, ...]."""

    totals: np.ndarray  # [..., total] as `total_names` lists them
    risks: np.ndarray  # [..., outcome or terminal event] of having had one
    alive: np.ndarray  # [..., 1] the restricted mean time before any terminal event


class Population:
    def __init__(self, fit: Fit[HawkesProblem], draws: int, seed: int) -> None:
        require_count(draws, "draws", least=2)
        require_within("draws", draws, "Ask for fewer.")
        self.draws, self.seed = draws, seed
        self.values = fit.pick(draws, seed)  # first, since making the draws may move the estimate
        problem, data = fit.problem, fit.data
        self.horizon = horizon_of(data)
        like = data.sample(
            data.n_subjects * int(np.clip(ENOUGH_SUBJECTS // data.n_subjects, 1, MOST_COPIES)), seed, repeat=True
        )
        until = like.start + self.horizon
        if problem.donors is not None:
            like = problem.donors.carry_on(like, until)
        like = replace(like.with_rows(like.rows.where(~like.scored)), end=until, planned_end=until)
        self.cohort = Cohort(problem.on(like), seed, factual=False)

    def subgroups(self, by: str | None) -> dict[str, np.ndarray]:
        data = self.cohort.data
        if by is None:
            return {EVERYONE: np.ones(data.n_subjects, bool)}
        return {label: members for label, members in subgroups(data, by).items() if members.any()}


class Strategy:
    """One intervention on a population. What is asked of it is simulated once, and kept."""

    def __init__(self, population: Population, intervention: object) -> None:
        self.population, self.replay = population, fresh_replay(population.cohort, intervention)
        self._kept: dict[tuple[tuple[float, ...], str | None], tuple[Means, np.ndarray]] = {}

    def means(self, times: Sequence[float], by: str | None) -> tuple[Means, np.ndarray]:
        """By these times since the start; and in which draws a record ran away."""
        key, population, data = (tuple(times), by), self.population, self.population.cohort.data
        if key not in self._kept:
            members = np.array(list(population.subgroups(by).values()), float)
            weights = members / members.sum(1, keepdims=True)

            def measure(worlds: Worlds) -> tuple[Means, np.ndarray]:
                rollouts = self.replay.everyone(worlds)
                return _means(rollouts, data, weights, times), rollouts.lost_draws(data.n_subjects)

            chunks = population.cohort.each_chunk(population.values, measure)
            self._kept[key] = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
        return self._kept[key]


def _means(rollouts: Rollouts, data: EventData, weights: np.ndarray, times: Sequence[float]) -> Means:
    """`weights` is [subgroup, subject]."""
    outcomes, since, columns = len(data.outcomes + data.terminal), rollouts.time - rollouts.start[rollouts.rollout], []
    for time in times:
        end = np.minimum(rollouts.end, rollouts.start + time)
        totals = totals_of(rollouts.rows.where(since <= time * (1 + 1e-9)), rollouts.start, end, data)
        own = totals, totals[:, :outcomes] > 0, (end - rollouts.start)[:, None]
        columns.append([weights @ one.reshape(-1, data.n_subjects, one.shape[1]) for one in own])
    return Means(*(np.stack(column, axis=2) for column in zip(*columns, strict=True)))
