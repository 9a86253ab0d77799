"""Treatment rules, and the arrays by which a replay follows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.hawkes.structure import Parameters

NOTHING = -1
EVEN = 100.0  # a spread at which the truncated Gaussian delay is uniform


@dataclass(frozen=True)
class Rule:
    """When an event occurs, give one of some treatments (None: nothing) after a delay within bounds.

    The rule replaces the observed doses of the treatments that it names. It ignores a trigger that comes less than
    `min_gap` after a dose of one of them, or while one is due, and every trigger after `max_doses` doses.
    Followed without being optimised, it picks its options and its delay evenly.
    """

    when: str
    give: Any
    delay: Any = 0.0
    min_gap: float = 0.0
    max_doses: int | None = None

    def __post_init__(self) -> None:
        give = (self.give,) if self.give is None or isinstance(self.give, str) else tuple(self.give)
        if len(set(give)) < len(give) or not set(give) - {None}:
            raise InputError(f"`give` must name at least one treatment, and each only once, not {self.give!r}.")
        delay = tuple(self.delay) if np.ndim(self.delay) else (self.delay, self.delay)
        for number in (*delay, self.min_gap):
            require_number(number, "A rule's delay or gap")
        if len(delay) != 2 or not 0 <= delay[0] <= delay[1] or self.min_gap < 0:
            raise InputError(f"A rule needs delay=(least, most) and min_gap of 0 or more, not {delay}, {self.min_gap}.")
        if self.max_doses is not None:
            require_count(self.max_doses, "max_doses")
        object.__setattr__(self, "give", give)
        object.__setattr__(self, "delay", (float(delay[0]), float(delay[1])))

    def __str__(self) -> str:
        return f"after {self.when} give {' or '.join(name or 'nothing' for name in self.give)}"


class Agent(NamedTuple):
    """Rules in array form. Logits and the delay's position are linear in the features that the rules see."""

    when: Any  # [rule]
    options: Any  # [rule, option] types; the first is always NOTHING
    allowed: Any  # [rule, feature, option]
    logits: Any  # [rule, feature, option]
    position: Any  # [rule, feature] the delay's centre: 0 at its lower bound, 1 at its upper
    spread: Any  # of the delay, on that scale
    bounds: Any  # [rule, 2]
    min_gap: Any  # [rule]
    max_doses: Any
    model: Parameters | None = None  # by which rules that see the history keep their belief


def make_agent(rules: Sequence[Rule], data: EventData, features: int = 1) -> Agent:
    options = np.full((len(rules), 1 + max(len(set(rule.give) - {None}) for rule in rules)), NOTHING)
    for row, rule in zip(options, rules, strict=True):
        require_known(rule.when, [name for name in data.types if name not in data.terminal], "trigger")
        for column, name in enumerate((name for name in rule.give if name is not None), start=1):
            require_known(name, (*data.treatments, *data.infusions.values()), "treatment")
            row[column] = data.types.index(name)
    allowed = options != NOTHING
    allowed[:, 0] = [None in rule.give for rule in rules]
    return Agent(
        when=np.array([data.types.index(rule.when) for rule in rules]),
        options=options,
        allowed=np.repeat(allowed[:, None], features, axis=1),
        logits=np.zeros((len(rules), features, options.shape[1])),
        position=np.full((len(rules), features), 0.5),
        spread=np.float64(EVEN),
        bounds=np.array([rule.delay for rule in rules]),
        min_gap=np.array([float(rule.min_gap) for rule in rules]),
        max_doses=np.array([rule.max_doses or np.inf for rule in rules], float),
    )


def leaning(agent: Agent, rule: Any, features: Any) -> tuple[Any, Any]:
    """The chance of each option and the delay's position. What is allowed goes by the likeliest state."""
    logits = (features[:, None] * agent.logits[rule]).sum(0)
    chances = jax.nn.softmax(jnp.where(agent.allowed[rule][jnp.argmax(features)], logits, -jnp.inf))
    return chances, (features * agent.position[rule]).sum()


def is_free(agent: Agent, rule: Any, now: Any, last_dose: Any, doses: Any) -> Any:
    """Whether the rule's gap and cap let it act, given each type's latest dose (made or due) and count."""
    own = (agent.options[rule][:, None] == jnp.arange(len(doses))).any(0)
    rested = (agent.min_gap[rule] == 0) | (now >= jnp.where(own, last_dose, -jnp.inf).max() + agent.min_gap[rule])
    return rested & ((own * doses).sum() < agent.max_doses[rule])


def decide(agent: Agent, rule: int, features: Any, uniform: Any) -> tuple[Any, Any, Any, Any]:
    """Draw a treatment and a delay. Also the gradients of their log density by the rule's logits and positions."""
    chances, position = leaning(agent, rule, features)
    cumulative = jnp.cumsum(chances)
    choice = (cumulative[:-1] < uniform[0] * cumulative[-1]).sum()
    spread = jnp.maximum(agent.spread, 1e-12)
    low, high = -position / spread, (1 - position) / spread
    mass = ndtr(high) - ndtr(low)
    z = ndtri(ndtr(low) + uniform[1] * mass)
    # The truncation moves with the centre, so the normaliser has a gradient too.
    mean_z = (jnp.exp(-(low**2) / 2) - jnp.exp(-(high**2) / 2)) / (np.sqrt(2 * np.pi) * mass)
    least, most = agent.bounds[rule]
    delay = least + (most - least) * jnp.clip(position + agent.spread * z, 0, 1)
    by_position = jnp.where((choice > 0) & (most > least), (z - mean_z) / spread, 0)
    by_logits = (jnp.arange(len(chances)) == choice) - chances
    return agent.options[rule][choice], delay, features[:, None] * by_logits, features * by_position
