"""Replays boiled down, a few draws at a time, to means over groups of subjects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl_cf.counterfactual.replay import Replay, Rollouts, Worlds
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.problem import Values

DEPENDENT = 3.0  # a z score


class Tally(NamedTuple):
    totals: np.ndarray  # [draw, total] as `total_names` lists them
    time_at_risk: np.ndarray  # [draw]
    incidence: np.ndarray  # [draw, terminal type, time]


def tally(
    replay: Replay, values: Sequence[Values], groups: list[np.ndarray], points: int
) -> tuple[list[Tally], np.ndarray]:
    """A tally for each group of positions, and in which draws a record ran away."""
    data = replay.cohort.data
    terminal, times = np.flatnonzero(data.is_any(data.terminal)), incidence_times(data, points)

    def measure(worlds: Worlds) -> Any:
        rollouts, draws = replay.everyone(worlds), len(worlds.numbers)
        counts = rollouts.totals(data).reshape(draws, data.n_subjects, -1)
        lengths = rollouts.end.reshape(draws, -1) - data.start

        def over(members: np.ndarray) -> Tally:
            own, length = counts[:, members], lengths[:, members]
            incidence = np.zeros((draws, len(terminal), len(times)))
            for draw in range(draws if data.terminal else 0):
                incidence[draw] = cumulative_incidence(length[draw], own[draw][:, terminal], times)
            return Tally(own.mean(1), length.mean(1), incidence)

        return [over(members) for members in groups], rollouts.lost_draws(data.n_subjects)

    tallies, lost = jax.tree.map(lambda *parts: np.concatenate(parts), *replay.cohort.each_chunk(values, measure))
    return tallies, lost


def mean_values(rollouts: Rollouts, data: EventData) -> np.ndarray:
    """[observed or replayed, draw, variable] over the measurements after the start that both records have."""
    draws = len(rollouts.subject) // data.n_subjects
    means = np.full((2, draws, len(data.variables)), np.nan)
    for variable in range(len(data.variables)):
        real, own = (one.where(one.variable == variable) for one in (data.measurements, rollouts.measurements))
        draw, subject = np.divmod(own.subject, data.n_subjects)
        shared = (own.time > data.start[subject]) & (own.time <= data.end[subject])
        count = np.bincount(draw, shared, draws)
        for world, value in enumerate((real.latest(subject, own.time, "value", 0), own.value)):
            np.divide(np.bincount(draw, value * shared, draws), count, out=means[world, :, variable], where=count > 0)
    return means


def censoring_is_informative(data: EventData) -> bool:
    """Whether the rate of censoring depends on a covariate, or on having had some event or treatment."""
    censoring = data.censoring
    if not data.terminal or not censoring.censored.any():
        return False
    from_the_start = np.full(data.n_subjects, -np.inf)
    features = [((values - values.mean()) / (values.std() or 1), from_the_start) for values in data.covariates.T]
    for kind in np.flatnonzero(~data.is_any(data.terminal)):
        first, own = np.full(data.n_subjects, np.inf), data.kind == kind
        np.minimum.at(first, data.subject[own], data.time[own])
        features.append((np.ones(data.n_subjects), first - data.start))
    return any(abs(censoring.dependence(*feature)) > DEPENDENT for feature in features)


def incidence_times(data: EventData, points: int) -> np.ndarray:
    return np.linspace(0, data.horizon or 0, points + 1)[1:]


def cumulative_incidence(length: np.ndarray, ended: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[cause, time], from each record's length and its indicators [subject, cause]."""
    order = np.lexsort((-ended.sum(1), length))  # at a tie, events come before censoring
    hazard = ended[order] / np.arange(len(order), 0, -1)[:, None]
    alive = np.cumprod(np.append(1, 1 - hazard.sum(1)))[:-1]
    incidence = np.vstack([np.zeros(ended.shape[1]), np.cumsum(alive[:, None] * hazard, axis=0)])
    return incidence[np.searchsorted(length[order], times * (1 + 1e-9), side="right")].T
