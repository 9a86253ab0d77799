"""The forward filter by which rules keep a belief in each state, from the replayed past alone.

It runs under the rules' own model, which need not be the one that makes the events.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.simulator.compiling import compiled, fill, total
from ppl_cf.simulator.intensity import History, Model, age, exposure_after, fill_transition, rate


class Filter(NamedTuple):
    model: Model
    history: History
    covariate_ratio: np.ndarray  # [type]
    scale: np.ndarray
    belief: np.ndarray  # [state]
    # Room to work in.
    average: History
    by_state: np.ndarray
    predicted: np.ndarray


@compiled
def restart(watcher: Filter) -> None:
    for state in range(len(watcher.belief)):
        watcher.belief[state] = watcher.model.parameters.initial[state]


@compiled
def update(belief: np.ndarray, likelihood: np.ndarray) -> None:
    for state in range(len(belief)):
        belief[state] = belief[state] * likelihood[state] + 1e-300
    evidence = total(belief)
    for state in range(len(belief)):
        belief[state] /= evidence


@compiled
def observe_silence(watcher: Filter, time: float, at_risk: np.ndarray) -> None:
    """The likelihood is exp(-compensator). Excitation is integrated exactly, and exposure taken at the midpoint."""
    history, average, model, expected = watcher.history, watcher.average, watcher.model, watcher.by_state
    for source in model.exciters:
        elapsed = max(model.parameters.decay[source] * time, 1e-100)
        average.decayed[source] = history.decayed[source] * -math.expm1(-elapsed) / elapsed
    for source in model.exposures:
        average.exposure[source] = exposure_after(history, model, source, time / 2)
    for target in range(len(at_risk)):
        average.level_ratio[target] = history.level_ratio[target]
    least = math.inf
    for state in range(len(expected)):
        expected[state] = 0.0
        for target in range(len(at_risk)):
            if at_risk[target]:
                expected[state] += time * rate(average, model, state, target) * at_risk[target] * watcher.scale[target]
        least = min(least, expected[state])
    for state in range(len(expected)):
        expected[state] = math.exp(least - expected[state])
    update(watcher.belief, expected)
    age(history, model, time)


@compiled
def observe_event(watcher: Filter, kind: int) -> None:
    for state in range(len(watcher.belief)):
        watcher.by_state[state] = rate(watcher.history, watcher.model, state, kind) + 1e-100
    update(watcher.belief, watcher.by_state)


@compiled
def observe_choice(watcher: Filter, kind: int) -> None:
    """The factor 1 / (1 + odds) of a choice at a visit. If the dose is given, `observe_event` adds the odds."""
    for state in range(len(watcher.belief)):
        odds = rate(watcher.history, watcher.model, state, kind) * watcher.scale[kind] * watcher.model.visit_gap
        watcher.by_state[state] = 1 / (1 + odds)
    update(watcher.belief, watcher.by_state)


@compiled
def predict(watcher: Filter, step: float) -> None:
    """One step of the chain."""
    states = len(watcher.belief)
    fill(watcher.predicted, 0.0)
    for state in range(states):
        fill_transition(watcher.by_state, watcher.history, watcher.model, state, step)
        for goal in range(states):
            watcher.predicted[goal] += watcher.belief[state] * watcher.by_state[goal]
    for state in range(states):
        watcher.belief[state] = watcher.predicted[state]
