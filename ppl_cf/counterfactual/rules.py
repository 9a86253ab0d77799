"""Treatment rules, and the arrays by which a replay follows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import ndtr, ndtri, softmax
from scipy.stats import norm

from ppl_cf.counterfactual.thresholds import Above, Below, Past
from ppl_cf.data.names import Names, as_names
from ppl_cf.data.records import EventData
from ppl_cf.data.rows import Rows
from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.hawkes.structure import Structure
from ppl_cf.hawkes.values.scales import Scales
from ppl_cf.simulator import noise
from ppl_cf.simulator.decisions import AMOUNT, Agent, between
from ppl_cf.simulator.intensity import NONE, Roles

NOTHING = NONE
FRAILTY = "frailty"
HARDLY_EVER = 0.05
EVEN = 100.0  # a spread at which the truncated Gaussian delay is uniform


@dataclass(frozen=True)
class Rule:
    """On an event, or a value past a threshold, give one of some treatments (None: nothing) after a delay.

    The rule replaces the observed doses of the treatments that it names. It ignores a trigger that comes less than
    `min_gap` after a dose of one of them, or while one is due, and every trigger once `max_doses` have been given.
    Followed without being optimised, it picks its options, delay, amount and threshold evenly.

    Parameters
    ----------
    when
        The event that triggers it; or `Below` or `Above`, and then every measurement that meets the condition does.
    give
        A treatment, or a list to choose from.
    delay
        One number, or (least, most).
    amount
        The same for how much is given, or an infusion's rate. By default the treatment's median.
    reads
        Covariates, measured variables, or "frailty". `optimize` lets the choice, the delay and the amount depend on
        them: on a variable's latest value, and on the frailty as the record so far shows it.

    Examples
    --------
    >>> rule = cf.Rule(when="crisis", give=["low", "high", None], delay=(0.1, 4.0), min_gap=1.0)
    """

    when: str | Past
    give: str | Sequence[str | None]
    delay: float | Sequence[float] = 0.0
    min_gap: float = 0.0
    max_doses: int | None = None
    amount: float | Sequence[float] | None = None
    reads: Names = ()

    def __post_init__(self) -> None:
        give = (self.give,) if self.give is None or isinstance(self.give, str) else tuple(self.give)
        if len(set(give)) < len(give) or not set(give) - {None}:
            raise InputError(f"`give` must name at least one treatment, and each only once, not {self.give!r}.")
        delay = tuple(self.delay) if isinstance(self.delay, Iterable) else (self.delay, self.delay)
        for number in (*delay, self.min_gap):
            require_number(number, "A rule's delay or gap")
        if len(delay) != 2 or not 0 <= delay[0] <= delay[1] or self.min_gap < 0:
            raise InputError(f"A rule needs delay=(least, most) and min_gap of 0 or more, not {delay}, {self.min_gap}.")
        if self.max_doses is not None:
            require_count(self.max_doses, "max_doses")
        if self.amount is not None:
            amount = tuple(self.amount) if isinstance(self.amount, Iterable) else (self.amount, self.amount)
            for number in amount:
                require_number(number, "A rule's amount", above=0)
            if len(amount) != 2 or amount[0] > amount[1]:
                raise InputError(f"A rule's amount is one number or (least, most), not {self.amount!r}.")
            object.__setattr__(self, "amount", (float(amount[0]), float(amount[1])))
        object.__setattr__(self, "reads", as_names(self.reads))
        object.__setattr__(self, "give", give)
        object.__setattr__(self, "delay", (float(delay[0]), float(delay[1])))

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest delay."""
        return cast("tuple[float, float]", self.delay)

    def __str__(self) -> str:
        lead = "after" if isinstance(self.when, str) else "at"
        ends = () if self.amount is None else dict.fromkeys(f"{end:g}" for end in np.ravel(self.amount))
        amount = f"{' to '.join(ends)} of " if ends else ""
        return f"{lead} {self.when} give {amount}{' or '.join(name or 'nothing' for name in self.give)}"


def make_agent(rules: Sequence[Rule], data: EventData, features: int = 1) -> Agent:
    options = np.full((len(rules), 1 + max((len(set(rule.give) - {None}) for rule in rules), default=0)), NOTHING)
    for row, rule in zip(options, rules, strict=True):
        if isinstance(rule.when, Past):
            rule.when.variable_in(data)
        else:
            require_known(rule.when, [name for name in data.types if name not in data.terminal], "trigger")
        for column, name in enumerate((name for name in rule.give if name is not None), start=1):
            require_known(name, data.doses, "treatment")
            row[column] = data.types.index(name)
    allowed = options != NOTHING
    allowed[:, 0] = [None in rule.give for rule in rules]
    limits = [rule.when if isinstance(rule.when, Past) else None for rule in rules]
    read = np.array([_is_read(rule, data) for rule in rules], bool).reshape(len(rules), len(readable(data)))
    reads = np.flatnonzero(read.any(0))
    return Agent(
        when=np.array([data.types.index(rule.when) if isinstance(rule.when, str) else NONE for rule in rules], int),
        options=options,
        allowed=np.repeat(allowed[:, None], features, axis=1),
        logits=np.zeros((len(rules), features, options.shape[1])),
        position=np.full((len(rules), features), 0.5),
        spread=EVEN,
        bounds=np.array([rule.bounds for rule in rules]).reshape(-1, 2),
        min_gap=np.array([float(rule.min_gap) for rule in rules]),
        max_doses=np.array([rule.max_doses or np.inf for rule in rules], float),
        variable=np.array([limit.variable_in(data) if limit else NONE for limit in limits], int),
        sign=np.array([limit.sign if limit else 0 for limit in limits], float),
        lasting=np.array([limit.lasting if limit else 0 for limit in limits], float),
        threshold_bounds=np.array([limit.bounds if limit else (0, 0) for limit in limits], float).reshape(-1, 2),
        threshold=np.full(len(rules), 0.5),
        amount_bounds=np.array([rule.amount or (np.nan, np.nan) for rule in rules], float).reshape(-1, 2),
        amount=np.full((len(rules), features), 0.5),
        reads=reads,
        is_read=read[:, reads],
        slopes=np.zeros((len(rules), len(reads), options.shape[1] + 2)),
    )


def readable(data: EventData) -> list[str]:
    """What `Agent.reads` indexes."""
    return [*data.covariate_names, *data.variables, FRAILTY]


def _is_read(rule: Rule, data: EventData) -> list[bool]:
    """A column of levels is read through all its indicators."""
    names = readable(data)
    for name in rule.reads:
        require_known(name, dict.fromkeys([*(one.partition("=")[0] for one in names), *names]), "name in `reads`")
    return [bool({name, name.partition("=")[0]} & set(rule.reads)) for name in names]


def with_stated_amounts(agent: Agent) -> set[int]:
    return set(agent.options[~np.isnan(agent.amount_bounds[:, 0])].ravel().tolist()) - {NOTHING}


def stated_amounts(agent: Agent, drugs: np.ndarray) -> list[tuple[int, float]]:
    """Treatments, with the least and the most that a rule gives while its readings are within one sd."""
    found = []
    for rule in np.flatnonzero(~np.isnan(agent.amount_bounds[:, 0])):
        reach = np.abs(agent.slopes[rule, :, AMOUNT]).sum() + agent.spread
        ends = agent.amount[rule].min() - reach, agent.amount[rule].max() + reach
        kinds = set(agent.options[rule].tolist()) - {NOTHING}
        found += [(int(drugs[kind]), between(agent.amount_bounds[rule], end)) for kind in kinds for end in ends]
    return found


def thresholds_at(agent: Agent, position: np.ndarray) -> np.ndarray:
    """[..., rule] in the user's units."""
    low, high = agent.threshold_bounds.T
    return np.asarray(low + (high - low) * position)


def draw_thresholds(agent: Agent, keys: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    """[rollout, rule] standard thresholds, and their scores. One is drawn for a record, as a delay is for a dose."""
    position, score = np.tile(agent.threshold, (len(keys), 1)), np.zeros((len(keys), len(agent.threshold)))
    for rule in np.flatnonzero(np.ptp(agent.threshold_bounds, axis=1) * agent.spread):
        low, high = -agent.threshold[rule] / agent.spread, (1 - agent.threshold[rule]) / agent.spread
        mass = ndtr(high) - ndtr(low)
        z = ndtri(ndtr(low) + mass * noise.uniform(noise.fold_each(~keys, int(rule))))
        position[:, rule] += agent.spread * z
        score[:, rule] = (z - (norm.pdf(low) - norm.pdf(high)) / mass) / agent.spread
    thresholds, reads = thresholds_at(agent, position), agent.variable != NONE
    thresholds[:, reads] = scales.standard(thresholds[:, reads], agent.variable[reads])
    return thresholds, score


def value_conditions(agent: Agent, data: EventData) -> tuple[tuple[int, Past], ...]:
    """Each treatment that no event triggers, with each condition on which it is given."""
    on_events, found = set(agent.options[agent.when != NONE].ravel().tolist()), []
    for rule in np.flatnonzero(agent.when == NONE):
        threshold = agent.threshold_bounds[rule] if agent.spread else thresholds_at(agent, agent.threshold)[rule]
        side = Above if agent.sign[rule] > 0 else Below
        condition = side(data.variables[agent.variable[rule]], threshold, float(agent.lasting[rule]))
        found += [(kind, condition) for kind in set(agent.options[rule].tolist()) - on_events - {NOTHING}]
    return tuple(found)


def decided_at_the_start(agent: Agent, doses: Rows, data: EventData) -> np.ndarray:
    """[dose] whether it came at the very start, with a value that one of its rules reads. It is then theirs to give."""
    measured, decided = data.measurements, np.zeros(len(doses.time), bool)
    for variable, options in zip(agent.variable, agent.options, strict=True):
        read = measured.subject[(measured.variable == variable) & (measured.time == data.start[measured.subject])]
        decided |= np.isin(doses.kind, options) & np.isin(doses.subject, read)
    return decided & (doses.time == data.start[doses.subject])


def ruled_types(agent: Agent) -> set[int]:
    """The types whose doses the rules take over."""
    return set(agent.options.ravel().tolist()) - {NOTHING}


def spared_states(agent: Agent, states: int) -> frozenset[tuple[int, int]]:
    """The pairs (treatment, state) in which the rules hardly ever give it. Blind rules treat all states alike."""
    features = agent.logits.shape[1]
    if features not in (1, states):  # the rules' states are another model's
        return frozenset()
    chances = softmax(np.where(agent.allowed, agent.logits, -np.inf), axis=-1)
    return frozenset(
        (kind, state)
        for kind in ruled_types(agent)
        for state in range(states)
        if chances[:, state % features][agent.options == kind].max() < HARDLY_EVER
    )


def revised_subjects(agent: Agent, data: EventData) -> np.ndarray:
    """[subject] whether the rules have a trigger to answer, or a dose to replace."""
    stop_of = _stops(data)[0][agent.when]
    stopped = agent.when[(agent.when != NONE) & (stop_of != NONE) & (agent.options == stop_of[:, None]).any(1)]
    triggers = np.isin(data.kind, agent.when) & (data.time >= data.start[data.subject])
    doses = np.isin(data.kind, list(ruled_types(agent))) & data.scored
    revised = data.subject[triggers | doses | np.isin(data.kind, stopped)]
    read = data.measurements.subject[np.isin(data.measurements.variable, agent.variable)]
    return np.bincount(np.append(revised, read), minlength=data.n_subjects) > 0


def roles_of(data: EventData, structure: Structure) -> Roles:
    return Roles(data.is_any(data.terminal), *_stops(data), np.isin(np.arange(structure.types), structure.once))


def _stops(data: EventData) -> tuple[np.ndarray, np.ndarray]:
    stop_of, start_of = np.full((2, len(data.types)), NONE)
    for start, later in (*data.spells.items(), *data.changes.items()):
        start_of[data.types.index(later)] = data.types.index(start)
        stop_of[data.types.index(start)] = data.types.index(data.spells[start])
    return stop_of, start_of
