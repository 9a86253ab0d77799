"""One subject's history in one world, and the rates that follow from it.

    rate[k, m](t)   = (baseline[k, m] + excitation[k, m] . count(t))
                      * exp((effect[k, m] + own_effect[m]) . exposure(t)) * level_ratio[m] * scale[m]
    switch[k, j](t) = switch[k, j] * exp(shift[k, j] . exposure(t) + switch_link[k, j] . level)

`scale` is the factor from the features that are known beforehand.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes.structure import Parameters
from ppl_cf.simulator.compiling import compiled, fill, total

NONE = -1  # no event type


class Roles(NamedTuple):
    """What each event type is. Each field is [type]."""

    terminal: np.ndarray
    stop_of: np.ndarray  # an infusion's stop, or NONE
    start_of: np.ndarray  # the infusion that a stop ends, or NONE
    once: np.ndarray  # whether a subject can have it only once


class Model(NamedTuple):
    parameters: Parameters  # without their `values`
    exciters: np.ndarray  # the types whose decayed count some rate reads
    exposures: np.ndarray  # the same for exposure
    time_ratio: np.ndarray  # [step, type] exp(timed . basis) in each step of each time term
    switch_link: np.ndarray  # these three as in `ValueParameters` and `Scales`
    between: np.ndarray
    visit_gap: float


class History(NamedTuple):
    """All that the rates read of the past. Each field is [type]."""

    decayed: np.ndarray  # the exponentially decayed count
    exposure: np.ndarray
    running: np.ndarray  # infusions
    spent: np.ndarray  # what can happen once, and has
    tied: np.ndarray  # events of the present instant, which act only once time moves on
    level_ratio: np.ndarray  # the factor that the levels make
    level: np.ndarray  # [variable]
    own_effect: np.ndarray  # [target, source] what this subject's covariates add to each log rate ratio


@compiled
def clear(history: History) -> None:
    fill(history.decayed, 0.0)
    fill(history.exposure, 0.0)
    fill(history.running, False)
    fill(history.spent, False)
    fill(history.tied, 0.0)
    fill(history.level_ratio, 1.0)
    fill(history.level, 0.0)


@compiled
def settle(history: History, model: Model, roles: Roles) -> None:
    """Let the events of the present instant take effect."""
    for source in model.exciters:
        history.decayed[source] += history.tied[source]
    for source in model.exposures:
        if history.tied[source]:
            history.exposure[source] = 1.0
    for kind in range(len(history.tied)):  # stops are numbered after their starts
        if history.tied[kind]:
            if roles.stop_of[kind] != NONE:
                history.running[kind] = True
            if roles.start_of[kind] != NONE:
                history.running[roles.start_of[kind]] = False
            history.spent[kind] = roles.once[kind]
            history.tied[kind] = 0


@compiled
def age(history: History, model: Model, time: float) -> None:
    decay, shrink = 0.0, 1.0
    for source in model.exciters:
        if history.decayed[source]:
            if model.parameters.decay[source] != decay:  # types often share one
                decay = model.parameters.decay[source]
                shrink = math.exp(-decay * time)
            history.decayed[source] *= shrink
    for source in model.exposures:
        history.exposure[source] = exposure_after(history, model, source, time)


@compiled
def exposure_after(history: History, model: Model, source: int, time: float) -> float:
    """The curve of `terms/saturation.py`, followed on from the present exposure."""
    exposure, plateau = history.exposure[source], model.parameters.plateau[source]
    if not exposure or history.running[source]:
        return float(exposure)
    kept = math.exp(-model.parameters.fade[source] * time)
    if plateau == 1:
        return float(exposure * kept)
    return float(exposure * kept / (1 - exposure * (1 - kept) * (1 - 1 / plateau)))


@compiled
def same(one: History, other: History) -> bool:
    for kind in range(len(one.decayed)):
        if one.decayed[kind] != other.decayed[kind] or one.exposure[kind] != other.exposure[kind]:
            return False
        if one.running[kind] != other.running[kind] or one.spent[kind] != other.spent[kind]:
            return False
        if one.level_ratio[kind] != other.level_ratio[kind]:
            return False
    for variable in range(len(one.level)):  # noqa: SIM110 (Numba has no `all`)
        if one.level[variable] != other.level[variable]:
            return False
    return True


@compiled
def is_possible(history: History, roles: Roles, kind: int) -> bool:
    """An infusion can start only while off, and stop only while on. What can happen once cannot happen again."""
    if roles.start_of[kind] != NONE:
        return bool(history.running[roles.start_of[kind]])
    return not history.running[kind] and not history.spent[kind]


@compiled
def _linear_part(history: History, model: Model, state: int, target: int) -> float:
    linear = model.parameters.baseline[state, target]
    for source in model.exciters:
        linear += model.parameters.excitation[state, target, source] * history.decayed[source]
    return float(linear * history.level_ratio[target])


@compiled
def _effect(history: History, model: Model, state: int, target: int, source: int) -> float:
    return float(model.parameters.effect[state, target, source] + history.own_effect[target, source])


@compiled
def rate(history: History, model: Model, state: int, target: int) -> float:
    """Before `scale`."""
    log_ratio = 0.0
    for source in model.exposures:
        log_ratio += _effect(history, model, state, target, source) * history.exposure[source]
    linear = _linear_part(history, model, state, target)
    return linear * math.exp(log_ratio) if log_ratio else linear


@compiled
def rate_bound(history: History, model: Model, state: int, target: int) -> float:
    """What `rate` cannot exceed before the next event: counts only decay, and at worst a protection fades away."""
    log_ratio = 0.0
    for source in model.exposures:
        effect = _effect(history, model, state, target, source)
        if effect > 0 or history.running[source]:
            log_ratio += effect * history.exposure[source]
    linear = _linear_part(history, model, state, target)
    return linear * math.exp(log_ratio) if log_ratio else linear


@compiled
def fill_covariate_ratio(ratio: np.ndarray, parameters: Parameters, covariates: np.ndarray) -> None:
    for target in range(len(ratio)):
        log_ratio = 0.0
        for feature in range(len(covariates)):
            log_ratio += parameters.covariate[target, feature] * covariates[feature]
        ratio[target] = math.exp(log_ratio)


@compiled
def fill_own_effect(history: History, model: Model, covariates: np.ndarray) -> None:
    modifier = model.parameters.modifier
    for target in range(len(modifier) if modifier.shape[2] else 0):
        for source in model.exposures:
            history.own_effect[target, source] = 0.0
            for feature in range(len(covariates)):
                history.own_effect[target, source] += modifier[target, source, feature] * covariates[feature]


@compiled
def fill_scale(scale: np.ndarray, covariate_ratio: np.ndarray, model: Model, steps: np.ndarray) -> None:
    """`steps` holds the step that each time term is in."""
    for target in range(len(scale)):
        scale[target] = covariate_ratio[target]
        for term in range(len(steps)):
            scale[target] *= model.time_ratio[steps[term], target]


@compiled
def fill_transition(chances: np.ndarray, history: History, model: Model, state: int, step: float) -> None:
    """The chance of each state in the next cell. This one is left with chance 1 - exp(-step * total rate)."""
    for goal in range(len(chances)):
        log_ratio = 0.0
        for source in model.exposures:
            log_ratio += model.parameters.shift[state, goal, source] * history.exposure[source]
        for variable in range(len(history.level)):
            log_ratio += model.switch_link[state, goal, variable] * history.level[variable]
        chances[goal] = model.parameters.switch[state, goal] * (math.exp(log_ratio) if log_ratio else 1.0)
    leaving_rate = total(chances) + 1e-100
    leaving = -math.expm1(-step * leaving_rate)
    for goal in range(len(chances)):
        chances[goal] *= leaving / leaving_rate
    chances[state] = 1 - leaving + 1e-100
