"""Where rules are tried: a fit's subjects, abducted under a pool of its draws, or new ones like them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppl_cf.compute import in_parallel
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.replay import Cohort, Replay, Worlds, sound_draws
from ppl_cf.counterfactual.rules import Rule
from ppl_cf.data.records import EventData
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.policy.rewards import Reward
from ppl_cf.simulator.decisions import Agent
from ppl_cf.simulator.inputs import Jobs

LEARNED = ("logits", "position", "threshold", "amount", "slopes")  # fields of `Agent`


class Gradient(NamedTuple):
    value: float
    terms: tuple[np.ndarray, ...]  # by each of `LEARNED`, [group of rollouts, ...]; their mean is unbiased
    overlap: np.ndarray  # [rule, feature, feature] how alike the features were where a choice was still open


class Environment:
    def __init__(
        self,
        fit: Fit[HawkesProblem],
        data: EventData,
        reward: Reward,
        draws: int,
        seed: int,
        coupling: str,
        others: str,
        *,
        factual: bool = True,
    ) -> None:
        self.data, self.reward, self.coupling, self.others = data, reward, coupling, others
        self.cohort = Cohort(fit.problem.on(data), seed, factual=factual, company=fit.data if factual else None)
        self.pool = self.cohort.each_chunk(fit.pick(draws, seed), lambda worlds: worlds)

    def replay(self, rules: Sequence[Rule], sees: str | None) -> Replay:
        plan = make_plan(list(rules), self.cohort.problem.on(self.cohort.taken_as_given), self.others)
        return Replay(self.cohort, plan._replace(sees=sees), self.coupling, keeps_values=bool(self.reward.limits()))

    def gradient(
        self, replay: Replay, agent: Agent, rng: np.random.Generator, groups: int, rollouts: int, *, plain: bool = False
    ) -> Gradient:
        """Score-function terms. The rollouts of a group share the world's noise, and each is judged against the rest.

        `plain` gives the estimator with neither, for comparison.
        """
        worlds = self.pool[rng.integers(len(self.pool))]
        shared, size = (groups * rollouts, 1) if plain else (groups, rollouts)
        subject, draw = rng.integers(self.data.n_subjects, size=shared), rng.integers(len(worlds.numbers), size=shared)
        noise, choice = (rng.integers(2**64, size=count, dtype=np.uint64) for count in (shared, groups * rollouts))
        jobs = Jobs(subject.repeat(size), draw.repeat(size), noise.repeat(size), choice)
        result = replay.run(worlds, jobs, agent)
        # A rare runaway is no guide to a rule. The value that is reported counts and declares them.
        sound = ~result.lost_draws(rollouts)
        reward = self.reward.score(result, self.data).reshape(groups, rollouts)[sound]
        advantage = reward if plain else (reward - reward.mean(1, keepdims=True)) * rollouts / (rollouts - 1)
        terms = tuple(
            np.einsum("gr,gr...->g...", advantage, score.reshape(groups, rollouts, *score.shape[1:])[sound]) / rollouts
            for score in (*result.scores[:2], result.by_threshold, *result.scores[2:])
        )
        overlap = np.einsum("lrfo,lrgo->rfg", result.scores[0], result.scores[0])
        return Gradient(float(reward.mean()), terms, overlap)

    def outcomes(self, replay: Replay, agent: Agent | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The reward [draw, subject], the mean totals [draw, total], and in which draws a record ran away."""

        def measure(worlds: Worlds) -> tuple[np.ndarray, ...]:
            result, shape = replay.everyone(worlds, agent), (len(worlds.numbers), self.data.n_subjects)
            counts = result.totals(self.data).reshape(*shape, -1).mean(1)
            return self.reward.score(result, self.data).reshape(shape), counts, result.lost_draws(shape[1])

        reward, counts, ran_away = map(np.concatenate, zip(*in_parallel(measure, self.pool), strict=True))
        sound_draws(ran_away)
        return reward, counts, ran_away
