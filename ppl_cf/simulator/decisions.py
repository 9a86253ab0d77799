"""What treatment rules decide, and the score function of each decision.

P(option) = softmax(features . logits + readings . slopes)
delay     = least + (most - least) * x,   x ~ Normal(features . position + readings . slopes, spread), cut to [0, 1]

The amount is drawn as the delay is.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes.structure import Parameters
from ppl_cf.simulator.compiling import compiled, compiled_apart, total
from ppl_cf.simulator.intensity import NONE, History, Roles, is_possible
from ppl_cf.simulator.noise import fold, uniform

DELAY, AMOUNT = -2, -1  # the last columns of `Agent.slopes`
MOST_READING = 3.0  # in standard deviations


class Agent(NamedTuple):
    """Rules in array form. Logits and the delay's position are linear in the features that the rules see."""

    when: np.ndarray  # [rule] the type that triggers it, or NONE where a value does
    options: np.ndarray  # [rule, option] types; the first is always NONE, which gives nothing
    allowed: np.ndarray  # [rule, feature, option]
    logits: np.ndarray  # [rule, feature, option]
    position: np.ndarray  # [rule, feature] the delay's centre: 0 at its lower bound, 1 at its upper
    spread: float  # of the delay, on that scale
    bounds: np.ndarray  # [rule, 2]
    min_gap: np.ndarray  # [rule]
    max_doses: np.ndarray
    variable: np.ndarray  # [rule] whose value triggers it, or NONE
    sign: np.ndarray  # 1 if above the threshold, and -1 if below
    lasting: np.ndarray
    threshold_bounds: np.ndarray  # [rule, 2] in the user's units
    threshold: np.ndarray  # [rule] its centre, as a position like the delay's
    amount_bounds: np.ndarray  # [rule, 2] NaN for a typical amount
    amount: np.ndarray  # [rule, feature] its centre, as a position like the delay's
    reads: np.ndarray  # [reading] its place among the covariates, then the variables, and then the frailty
    is_read: np.ndarray  # [rule, reading]
    slopes: np.ndarray  # [rule, reading, column] on each option's logit, and on the positions of the delay and amount
    model: Parameters | None = None  # by which rules that see the history keep their belief


class Dosing(NamedTuple):
    """What rules know of the doses. Each field is [type]."""

    due: np.ndarray  # when; infinite if none is. A due dose silences its rules, so no type has two
    latest: np.ndarray  # when the type last occurred
    given: np.ndarray  # how often since the start
    amount: np.ndarray  # of the dose that is due


class Watch(NamedTuple):
    """What rules know of the values. Each field is [rule]."""

    variable: np.ndarray  # these three as in `Agent`
    sign: np.ndarray
    lasting: np.ndarray
    threshold: np.ndarray  # standard
    past_since: np.ndarray  # the first of the unbroken readings past it; infinite if the last was not
    is_met: np.ndarray  # by a reading of the present instant
    latest: np.ndarray  # [variable] standard; 0 before the first


class Seen(NamedTuple):
    """What a decision rests on."""

    features: np.ndarray
    readings: np.ndarray  # standardised


class Scores(NamedTuple):
    """The gradient of the log density of the decisions so far."""

    by_logits: np.ndarray
    by_position: np.ndarray
    by_amount: np.ndarray
    by_slopes: np.ndarray


@compiled
def next_due(dosing: Dosing) -> int:
    soonest = 0
    for kind in range(len(dosing.due)):
        if dosing.due[kind] < dosing.due[soonest]:
            soonest = kind
    return soonest


@compiled
def is_free(agent: Agent, rule: int, now: float, dosing: Dosing) -> bool:
    """Whether the rule may act: none of its treatments is due or within its gap, and its cap is not reached."""
    given = 0.0
    for option in range(agent.options.shape[1]):
        kind = agent.options[rule, option]
        if kind != NONE:
            if dosing.due[kind] < math.inf or now < dosing.latest[kind] + agent.min_gap[rule]:
                return False
            given += dosing.given[kind]
    return bool(given < agent.max_doses[rule])


@compiled
def _reading(agent: Agent, rule: int, seen: Seen, reading: int) -> float:
    return float(min(max(seen.readings[reading], -MOST_READING), MOST_READING) * agent.is_read[rule, reading])


@compiled
def _lean(agent: Agent, rule: int, seen: Seen, column: int) -> float:
    lean = 0.0
    for reading in range(len(seen.readings)):
        lean += _reading(agent, rule, seen, reading) * agent.slopes[rule, reading, column]
    return lean


@compiled
def fill_chances(chances: np.ndarray, agent: Agent, rule: int, seen: Seen) -> None:
    """The chance of each option. What is allowed goes by the likeliest state."""
    features, likeliest, top = seen.features, 0, -math.inf
    for feature in range(len(features)):
        if features[feature] > features[likeliest]:
            likeliest = feature
    for option in range(len(chances)):
        chances[option] = _lean(agent, rule, seen, option) if agent.allowed[rule, likeliest, option] else -math.inf
        for feature in range(len(features)):
            chances[option] += features[feature] * agent.logits[rule, feature, option]
        top = max(top, chances[option])
    for option in range(len(chances)):
        chances[option] = math.exp(chances[option] - top)
    normaliser = total(chances)
    for option in range(len(chances)):
        chances[option] /= normaliser


@compiled
def centre_of(agent: Agent, rule: int, seen: Seen, column: int) -> float:
    """The position of the DELAY or the AMOUNT. Readings may take it past 0 or 1."""
    position, by_feature = _lean(agent, rule, seen, column), agent.position if column == DELAY else agent.amount
    for feature in range(len(seen.features)):
        position += seen.features[feature] * by_feature[rule, feature]
    return position


@compiled
def between(bounds: np.ndarray, position: float) -> float:
    return float(bounds[0] + (bounds[1] - bounds[0]) * min(max(position, 0.0), 1.0))


@compiled
def _normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


@compiled
def _normal_density(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@compiled
def _normal_quantile(chance: float) -> float:
    """By Newton's method, which from 0 cannot overshoot."""
    z = 0.0
    for _ in range(60):
        change = (chance - _normal_cdf(z)) / _normal_density(z)
        z += change
        if abs(change) < 1e-9:
            break
    return z


@compiled_apart
def _draw_between(agent: Agent, rule: int, seen: Seen, column: int, key: np.uint64, scores: Scores) -> float:
    """The DELAY or the AMOUNT."""
    bounds, wanted = (
        agent.bounds[rule] if column == DELAY else agent.amount_bounds[rule],
        centre_of(agent, rule, seen, column),
    )
    position, by_feature = min(max(wanted, 0.0), 1.0), scores.by_position if column == DELAY else scores.by_amount
    if bounds[1] > bounds[0] and agent.spread > 0:
        low, high = -position / agent.spread, (1 - position) / agent.spread
        mass = _normal_cdf(high) - _normal_cdf(low)
        z = _normal_quantile(_normal_cdf(low) + uniform(key) * mass)
        # The truncation moves with the centre, so the normaliser has a gradient too.
        score = (z - (_normal_density(low) - _normal_density(high)) / mass) / agent.spread
        if abs(wanted - position) < 1e-9:  # past a bound, the centre changes nothing
            for feature in range(len(seen.features)):
                by_feature[rule, feature] += seen.features[feature] * score
            for reading in range(len(seen.readings)):
                scores.by_slopes[rule, reading, column] += _reading(agent, rule, seen, reading) * score
        position += agent.spread * z
    return between(bounds, position)


@compiled
def _draw_option(agent: Agent, rule: int, seen: Seen, key: np.uint64, scores: Scores, chances: np.ndarray) -> int:
    fill_chances(chances, agent, rule, seen)
    choice, left = 0, uniform(key)
    for option in range(len(chances)):
        if left > 0 and chances[option] > 0:
            choice = option
        left -= chances[option]
    for option in range(len(chances)):
        score = (option == choice) - chances[option]
        for feature in range(len(seen.features)):
            scores.by_logits[rule, feature, option] += seen.features[feature] * score
        for reading in range(len(seen.readings)):
            scores.by_slopes[rule, reading, option] += _reading(agent, rule, seen, reading) * score
    return int(agent.options[rule, choice])


@compiled
def watch(seen: Watch, variable: int, value: float, now: float) -> None:
    seen.latest[variable] = value
    for rule in range(len(seen.variable)):
        if seen.variable[rule] == variable:
            is_past = seen.sign[rule] * (value - seen.threshold[rule]) > 0
            seen.past_since[rule] = min(seen.past_since[rule], now) if is_past else math.inf
            seen.is_met[rule] = now - seen.past_since[rule] >= seen.lasting[rule] * (1 - 1e-9)


@compiled
def is_triggered(agent: Agent, rule: int, history: History, seen: Watch, roles: Roles, opening: bool) -> bool:
    """By this instant. As a record opens, an infusion that already runs triggers the rules that stop it."""
    when = agent.when[rule]
    if when == NONE:
        return bool(seen.is_met[rule])
    if history.tied[when]:
        return True
    if opening and history.running[when]:
        for option in range(agent.options.shape[1]):
            if agent.options[rule, option] == roles.stop_of[when]:
                return True
    return False


@compiled
def decide(
    agent: Agent,
    rule: int,
    seen: Seen,
    key: np.uint64,
    now: float,
    earliest: float,
    history: History,
    dosing: Dosing,
    roles: Roles,
    scores: Scores,
    chances: np.ndarray,
) -> None:
    """Answer the rule's latest trigger. An option that is not possible, such as to start what runs, gives nothing."""
    kind = _draw_option(agent, rule, seen, fold(key, 0), scores, chances)
    if kind != NONE and is_possible(history, roles, kind):
        delay = _draw_between(agent, rule, seen, DELAY, fold(key, 1), scores)
        dosing.amount[kind] = _draw_between(agent, rule, seen, AMOUNT, fold(key, 2), scores)
        triggered = now if agent.when[rule] == NONE else dosing.latest[agent.when[rule]]
        dosing.due[kind] = max(triggered + delay, earliest)
