"""What a rule is for. A reward scores each replayed record, and is maximised."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.replay import Rollouts
from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.data.records import EventData
from ppl_cf.data.totals import total_names
from ppl_cf.errors import InputError, require_known, require_number


class Reward:
    def values(self) -> Mapping[str, float]:
        """The events that it names, each with a number whose sign says whether it is wanted."""
        raise NotImplementedError

    def limits(self) -> Mapping[Past, float]:
        """The thresholds that it names, with their weights."""
        return {}

    def score(self, rollouts: Rollouts, data: EventData) -> np.ndarray:
        raise NotImplementedError

    def _total(
        self, rollouts: Rollouts, data: EventData, weights: Mapping[str, float], *, late: bool = False
    ) -> np.ndarray:
        """The weighted count in each record. If `late`, weights rise from 0 at the start to full at the horizon."""
        weight = np.array([weights.get(name, 0.0) for name in data.types])[rollouts.kind] * rollouts.inside
        if late:
            start, until = rollouts.start[rollouts.rollout], rollouts.until[rollouts.rollout]
            weight *= (rollouts.time - start) / (until - start)
        return np.bincount(rollouts.rollout, weight, minlength=len(rollouts.subject))


def checked_reward(reward: object, data: EventData) -> Reward:
    if not isinstance(reward, Reward):
        if not callable(reward):
            raise InputError(
                f"The reward is one such as cf.EventCount({{'crisis': -1}}), or a function, not {reward!r}."
            )
        reward = Custom(reward)
    for name, value in reward.values().items():
        require_known(name, total_names(data) if isinstance(reward, EventCount) else data.types, "event in the reward")
        require_number(value, f"The reward's weight for {name!r}")
    for limit, value in reward.limits().items():
        limit.variable_in(data)
        require_number(value, f"The reward's weight for {limit}")
        if limit.is_learned:
            raise InputError(f"A reward's threshold is one number, not a range as in '{limit}'.")
    if missing := [name for name in data.terminal if name not in reward.values()]:
        raise InputError(
            f"The reward gives no value to {', '.join(map(repr, missing))}. A terminal event stops bad events too, so "
            "a rule could score well by causing it. Name each one (for a function, in cf.Custom(..., terminal={...}))."
        )
    return reward


def feared(reward: Reward, data: EventData) -> list[str]:
    """The terminal events that a rule must not bring about: those valued below 0, or a sole one valued at 0."""
    values = reward.values()
    return [name for name in data.terminal if values[name] < 0 or (values[name] == 0 and len(data.terminal) == 1)]


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@dataclass(frozen=True)
class EventCount(Reward):
    """A weighted count of events. Negative weights penalise outcomes and price doses.

    A key such as `cf.Below("map", 65)` weighs each unit of time past that threshold. A value holds until the next.
    So does "time in ventilated" for an episode, and "amount of drug" weighs each unit that is given.

    Examples
    --------
    >>> reward = cf.EventCount({"crisis": -1.0, "high": -0.05})
    """

    weights: Mapping[str, float] | Mapping[str | Past, float] | Mapping[Past, float]

    def values(self) -> Mapping[str, float]:
        return {name: weight for name, weight in self.weights.items() if not isinstance(name, Past)}

    def limits(self) -> Mapping[Past, float]:
        return {limit: weight for limit, weight in self.weights.items() if isinstance(limit, Past)}

    def score(self, rollouts: Rollouts, data: EventData) -> np.ndarray:
        total = self._total(rollouts, data, self.values())
        beyond_counts = [self.values().get(name, 0.0) for name in total_names(data)[len(data.types) :]]
        if any(beyond_counts):
            total = total + rollouts.totals(data)[:, len(data.types) :] @ beyond_counts
        for limit, weight in self.limits().items():
            total = total + weight * limit.time_past(rollouts.measurements, data, rollouts.start, rollouts.end)
        return total


@dataclass(frozen=True)
class GoodShare(Reward):
    """The squared share of good outcomes, later ones weighing more. A record with none has a share of one half.

    Examples
    --------
    >>> reward = cf.GoodShare(good="recovery", bad=["crisis", "death"])
    """

    good: str | Sequence[str]
    bad: str | Sequence[str]

    def values(self) -> Mapping[str, float]:
        return dict.fromkeys(_names(self.good), 1.0) | dict.fromkeys(_names(self.bad), -1.0)

    def score(self, rollouts: Rollouts, data: EventData) -> np.ndarray:
        good, bad = (
            self._total(rollouts, data, dict.fromkeys(_names(n), 1.0), late=True) for n in (self.good, self.bad)
        )
        return np.divide(good, good + bad, out=np.full(len(good), 0.5), where=good + bad > 0) ** 2


@dataclass(frozen=True)
class SquaredLoss(Reward):
    """Minus the square of a weighted count of bad outcomes, later ones weighing more. Weights are 0 or more.

    Examples
    --------
    >>> reward = cf.SquaredLoss({"crisis": 1.0})
    """

    weights: Mapping[str, float]

    def __post_init__(self) -> None:
        if any(weight < 0 for weight in self.weights.values()):
            raise InputError("The weights of SquaredLoss say how bad each event is, and cannot be negative.")

    def values(self) -> Mapping[str, float]:
        return {name: -weight for name, weight in self.weights.items()}

    def score(self, rollouts: Rollouts, data: EventData) -> np.ndarray:
        return -(self._total(rollouts, data, self.weights, late=True) ** 2)


@dataclass(frozen=True)
class SurvivalTime(Reward):
    """Time alive up to the end of follow-up. A record that ends in one of `alive` counts as alive until then.

    Examples
    --------
    >>> reward = cf.SurvivalTime(death="death", alive=["discharge"])
    """

    death: str | Sequence[str] = "death"
    alive: str | Sequence[str] = ()

    def values(self) -> Mapping[str, float]:
        return dict.fromkeys(_names(self.alive), 1.0) | dict.fromkeys(_names(self.death), -1.0)

    def score(self, rollouts: Rollouts, data: EventData) -> np.ndarray:
        for name in self.values():
            require_known(name, data.terminal, "terminal event")
        died = self._total(rollouts, data, dict.fromkeys(_names(self.death), 1.0)) > 0
        return np.where(died, rollouts.end, rollouts.until) - rollouts.start


@dataclass(frozen=True)
class Custom(Reward):
    """`function(events)` of one record's rows inside its window, with no subject, plus the value of its terminal event.

    Examples
    --------
    >>> reward = cf.Custom(lambda events: -float((events["event"] == "crisis").any()), terminal={"death": -5.0})
    """

    function: Callable[[pd.DataFrame], float] | None
    terminal: Mapping[str, float] = field(default_factory=dict)

    def values(self) -> Mapping[str, float]:
        return self.terminal

    def score(self, rollouts: Rollouts, data: EventData) -> np.ndarray:
        if self.function is None:
            raise InputError("A function is not saved with a policy. Pass the `reward` again.")
        inside = rollouts.inside
        events = rollouts.table(data).loc[inside].drop(columns="subject")
        edges = np.searchsorted(rollouts.rollout[inside], np.arange(len(rollouts.subject) + 1))
        scores = np.array([self.function(events.iloc[first:stop]) for first, stop in pairwise(edges)], float)
        if scores.ndim != 1 or not np.isfinite(scores).all():
            raise InputError("The reward function must return one finite number for every record, empty ones too.")
        return scores + self._total(rollouts, data, self.terminal)
