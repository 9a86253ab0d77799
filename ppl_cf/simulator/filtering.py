"""The forward filter by which rules keep a belief in each state and frailty, from the replayed past alone.

It runs under the rules' own model, which need not be the one that makes the events.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.simulator.compiling import compiled, compiled_apart, fill, total
from ppl_cf.simulator.intensity import (
    History,
    Model,
    Roles,
    age,
    dosed_after,
    exposure_after,
    fill_frailty_ratio,
    fill_transition,
    rate,
)
from ppl_cf.simulator.prescribing import Patient, amount_law, amount_likelihood


class Filter(NamedTuple):
    model: Model
    nodes: np.ndarray  # [frailty or its prior weight, node]; without a frailty there is one, at 0
    history: History
    covariate_ratio: np.ndarray  # [type]
    scale: np.ndarray
    joint: np.ndarray  # [node, state]
    belief: np.ndarray  # [state] as of the latest `marginalise`
    # Room to work in.
    average: History
    likelihood: np.ndarray  # [node, state]
    by_state: np.ndarray


@compiled
def restart(watcher: Filter, from_the_prior: bool) -> None:
    """Draw the state afresh. What is known of the frailty stays, unless all is `from_the_prior`."""
    for node in range(len(watcher.joint)):
        weight = watcher.nodes[1, node] if from_the_prior else total(watcher.joint[node])
        for state in range(len(watcher.belief)):
            watcher.joint[node, state] = weight * watcher.model.parameters.initial[state]


@compiled
def marginalise(watcher: Filter) -> float:
    """Fill in `belief`, and return the mean frailty."""
    fill(watcher.belief, 0.0)
    frailty = 0.0
    for node in range(len(watcher.joint)):
        for state in range(len(watcher.belief)):
            watcher.belief[state] += watcher.joint[node, state]
            frailty += watcher.joint[node, state] * watcher.nodes[0, node]
    return frailty


@compiled
def update(joint: np.ndarray, likelihood: np.ndarray) -> None:
    evidence = 0.0
    for node in range(len(joint)):
        for state in range(joint.shape[1]):
            joint[node, state] = joint[node, state] * likelihood[node, state] + 1e-300
            evidence += joint[node, state]
    for node in range(len(joint)):
        for state in range(joint.shape[1]):
            joint[node, state] /= evidence


@compiled
def observe_silence(watcher: Filter, time: float, at_risk: np.ndarray) -> None:
    """The likelihood is exp(-compensator). Excitation is integrated exactly, and exposure taken at the midpoint."""
    history, average, model, expected = watcher.history, watcher.average, watcher.model, watcher.likelihood
    for source in model.wiring.exciters:
        elapsed = max(model.parameters.decay[source] * time, 1e-100)
        average.decayed[source] = history.decayed[source] * -math.expm1(-elapsed) / elapsed
    for source in model.wiring.resetting:
        average.exposure[source] = exposure_after(history, model, source, time / 2)
    for source in model.wiring.accumulating:
        average.exposure[source] = dosed_after(history, model, source, time / 2)[1]
    for target in range(len(at_risk)):
        average.level_ratio[target] = history.level_ratio[target]
    least = math.inf
    for node in range(len(expected)):
        fill_frailty_ratio(average.frailty_ratio, model, watcher.nodes[0, node])
        for state in range(expected.shape[1]):
            summed = 0.0
            for target in range(len(at_risk)):
                if at_risk[target]:
                    summed += rate(average, model, state, target) * at_risk[target] * watcher.scale[target]
            expected[node, state] = time * summed
            least = min(least, time * summed)
    for node in range(len(expected)):
        for state in range(expected.shape[1]):
            expected[node, state] = math.exp(least - expected[node, state])
    update(watcher.joint, expected)
    age(history, model, time)


@compiled
def _fill_rates(watcher: Filter, kind: int) -> None:
    for node in range(len(watcher.joint)):
        fill_frailty_ratio(watcher.history.frailty_ratio, watcher.model, watcher.nodes[0, node])
        for state in range(len(watcher.belief)):
            watcher.likelihood[node, state] = rate(watcher.history, watcher.model, state, kind) + 1e-100


@compiled
def observe_event(watcher: Filter, kind: int) -> None:
    _fill_rates(watcher, kind)
    update(watcher.joint, watcher.likelihood)


@compiled_apart
def observe_amount(watcher: Filter, roles: Roles, covariates: np.ndarray, kind: int, amount: float) -> None:
    for node in range(len(watcher.joint)):
        for state in range(len(watcher.belief)):
            law = amount_law(
                watcher.history, watcher.model, roles, Patient(covariates, watcher.nodes[0, node], state), kind
            )
            watcher.likelihood[node, state] = amount_likelihood(watcher.model, kind, amount, law) + 1e-100
    update(watcher.joint, watcher.likelihood)


@compiled
def observe_choice(watcher: Filter, kind: int) -> None:
    """The factor 1 / (1 + odds) of a choice at a visit. If the dose is given, `observe_event` adds the odds."""
    _fill_rates(watcher, kind)
    for node in range(len(watcher.joint)):
        for state in range(len(watcher.belief)):
            odds = watcher.likelihood[node, state] * watcher.scale[kind] * watcher.model.visit_gap
            watcher.likelihood[node, state] = 1 / (1 + odds)
    update(watcher.joint, watcher.likelihood)


@compiled
def predict(watcher: Filter, step: float) -> None:
    """One step of the chain."""
    states, predicted = len(watcher.belief), watcher.likelihood
    for node in range(len(predicted)):
        fill(predicted[node], 0.0)
    for state in range(states):
        fill_transition(watcher.by_state, watcher.history, watcher.model, state, step)
        for node in range(len(predicted)):
            for goal in range(states):
                predicted[node, goal] += watcher.joint[node, state] * watcher.by_state[goal]
    for node in range(len(predicted)):
        for state in range(states):
            watcher.joint[node, state] = predicted[node, state]
