"""The policy-gradient loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppl_cf.compute import in_parallel, stop_if_abandoned
from ppl_cf.counterfactual.interventions import parts_of
from ppl_cf.counterfactual.replay import Replay
from ppl_cf.counterfactual.rules import FRAILTY, Rule, make_agent, revised_subjects
from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within
from ppl_cf.policy.environment import LEARNED, Environment
from ppl_cf.policy.rewards import Reward
from ppl_cf.policy.screen import screen, times_seen
from ppl_cf.progress import progress_bar
from ppl_cf.simulator.decisions import Agent

POOL = 40  # draws of parameters and states
MOST_SUBJECTS = 2000
LOGIT_STRIDE, POSITION_STRIDE = 0.35, 0.05  # Adam's rates
DECAY = 0.15
SPREADS = (0.3, 0.1)  # of delays, thresholds and amounts at the first step and the last, as a share of their range


@dataclass(frozen=True)
class OptimizeOptions:
    """The keywords of `optimize`. Each step replays `batch` subjects, `rollouts` times each."""

    sees: str = "history"
    seed: int = 0
    steps: int = 100
    batch: int = 96
    rollouts: int = 4
    restarts: int = 2
    min_support: float = 5.0
    allow_harm: bool = False
    coupling: str = "separate"
    others: str = "respond"
    progress: bool | None = None

    def __post_init__(self) -> None:
        require_known(self.sees, ("history", "state", "nothing"), "sees")
        for name, least in (("seed", 0), ("steps", 1), ("batch", 2), ("rollouts", 2), ("restarts", 1)):
            require_count(getattr(self, name), name, least)
        require_number(self.min_support, "`min_support`")
        require_within("events", self.batch * self.rollouts, "Each step replays that many records. Lower `batch`.")


class Progress(NamedTuple):
    """Each field starts with the axes [restart, step]."""

    value: np.ndarray  # the mean reward of the step's rollouts
    signal_to_noise: np.ndarray  # the gradient's length over that of its standard error; about 1 for pure noise
    logits: np.ndarray
    position: np.ndarray
    threshold: np.ndarray
    amount: np.ndarray
    slopes: np.ndarray


class Tuned(NamedTuple):
    agent: Agent
    support: dict[str, list[str | float]]  # columns when, state, treatment, seen, set_aside
    progress: Progress
    restart_values: np.ndarray  # on common noise, and on the data that tuned them


def as_rules(rules: Rule | Sequence[Rule]) -> tuple[Rule, ...]:
    listed = parts_of(rules)
    if not listed or not all(isinstance(rule, Rule) for rule in listed):
        raise InputError(f"Pass one or more cf.Rule, not {rules!r}.")
    return listed


def tune(
    fit: Fit[HawkesProblem], rules: Sequence[Rule], reward: Reward, options: OptimizeOptions, *, is_rival: bool = False
) -> Tuned:
    """Maximise the posterior mean reward over the subjects whose doses the rules would revise."""
    data, sees, seed = fit.data, options.sees, options.seed
    reads_frailty = any(FRAILTY in rule.reads for rule in rules) and FRAILTY not in data.covariate_names
    if reads_frailty and not is_rival and (sees != "history" or not fit.problem.structure.frailty):
        raise InputError("To read the frailty, rules need sees='history' and a model that has one: frailty=True.")
    agent = make_agent(rules, data, 1 if sees == "nothing" else fit.problem.components)
    revised = np.flatnonzero(revised_subjects(agent, data))
    if not len(revised):
        raise InputError("No subject has any of the rules' triggers or treatments, so there is nothing to tune.")
    environment = Environment(
        fit, data.take(revised).sample(MOST_SUBJECTS, seed), reward, POOL, seed, options.coupling, options.others
    )
    if sees == "history":  # after the environment has made the draws, which may move the estimate
        agent = agent._replace(model=fit.problem.parameters(fit.centre))
    replay = environment.replay(rules, sees)
    seen = times_seen(fit, rules, agent)
    agent, support = screen(environment, replay, rules, agent, seen, options.min_support, options.allow_harm)
    with progress_bar("Optimising", options.restarts * options.steps, options.progress) as bar:
        runs = in_parallel(
            lambda restart: ascend(environment, replay, agent, options, restart, bar.update), range(options.restarts)
        )
    finals = [agent._replace(spread=0.0, **{name: getattr(run, name)[-1] for name in LEARNED}) for run in runs]
    values = np.array([run.value[-1] for run in runs])
    if len(finals) > 1:
        rng = [np.random.default_rng([seed, 5]) for _ in finals]
        values = np.array(
            [environment.gradient(replay, one, same, 2000, 2).value for one, same in zip(finals, rng, strict=True)]
        )
    progress = Progress(*map(np.array, zip(*runs, strict=True)))
    return Tuned(finals[int(np.argmax(values))], support.to_dict("list"), progress, values)


def _untangled(alike: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """A natural gradient across states. Beliefs mix them, so a drug's merit in one would raise it in all."""
    size = np.sqrt(np.einsum("rff->rf", alike))[..., None] + 1e-100
    correlation = alike / size / size.swapaxes(1, 2) + 0.1 * np.eye(alike.shape[1])
    return np.linalg.solve(correlation, slope / size) * size


def ascend(
    environment: Environment,
    replay: Replay,
    agent: Agent,
    options: OptimizeOptions,
    restart: int,
    tick: Callable[[], object],
) -> Progress:
    """Adam, with strides and the delay's spread shrinking so that the last steps settle."""
    rng = np.random.default_rng([options.seed, 4, restart])
    point = [getattr(agent, name) for name in LEARNED]
    # A slope is for one standard deviation, and readings span several.
    on_slopes = np.append(np.full(agent.options.shape[1], LOGIT_STRIDE), [POSITION_STRIDE] * 2) / 2
    strides = [LOGIT_STRIDE, *[POSITION_STRIDE] * 3, on_slopes]
    if restart:
        point[:2] = rng.normal(0, 0.5, agent.logits.shape), rng.uniform(0.2, 0.8, agent.position.shape)
        if np.ptp(agent.threshold_bounds, axis=1).any():
            point[2] = rng.uniform(0.2, 0.8, agent.threshold.shape)
        if not np.isnan(agent.amount_bounds).all():
            point[3] = rng.uniform(0.2, 0.8, agent.amount.shape)
    mean, square = [np.zeros_like(part) for part in point], [np.zeros_like(part) for part in point]
    history, alike = [], np.zeros(())
    for step, spread in enumerate(np.geomspace(*SPREADS, options.steps), start=1):
        stop_if_abandoned()
        agent = agent._replace(spread=spread, **dict(zip(LEARNED, point, strict=True)))
        value, terms, overlap = environment.gradient(replay, agent, rng, options.batch, options.rollouts)
        slopes = [part.mean(0) for part in terms]
        error = sum(part.var(0, ddof=1).sum() / len(part) for part in terms)
        alike = 0.8 * alike + overlap
        for index, slope in enumerate([_untangled(alike, slopes[0]), *slopes[1:]]):
            mean[index] = 0.8 * mean[index] + 0.2 * slope
            square[index] = 0.95 * square[index] + 0.05 * slope**2
            direction = mean[index] / (1 - 0.8**step) / (np.sqrt(square[index] / (1 - 0.95**step)) + 1e-100)
            point[index] = point[index] + strides[index] * min(2 * (1 - step / options.steps) + 0.1, 1) * direction
        # Logits that grow early would stop an option being tried before the others have found their place.
        kept = 1 - DECAY * max(1 - 1.5 * step / options.steps, 0)
        point = [point[0] * kept, *(np.clip(part, 0, 1) for part in point[1:4]), point[4] * kept]
        history.append((value, np.sqrt(sum((slope**2).sum() for slope in slopes) / (error + 1e-300)), *point))
        tick()
    return Progress(*map(np.array, zip(*history, strict=True)))
