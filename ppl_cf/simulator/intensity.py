"""One subject's history in one world, and the rates that follow from it.

    rate[k, m](t)   = (baseline[k, m] * frailty_ratio[m] + excitation[k, m] . count(t)) * level_ratio[m] * scale[m]
                      * exp((effect[k, m] + own_effect[m] + curvature[m] * (exposure(t) - 1)) . exposure(t))
    switch[k, j](t) = switch[k, j] * exp(shift[k, j] . exposure(t) + switch_link[k, j] . level)

`scale` is the factor from the features that are known beforehand.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes import pharmacokinetics
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.pharmacokinetics import INFUSION_BEGINS, ONE_DOSE, Compartments, Kinetics
from ppl_cf.hawkes.structure import Parameters
from ppl_cf.simulator.compiling import compiled, fill, total

for _formula in pharmacokinetics.SHARED:
    compiled(_formula)

NONE = -1  # no event type


class Roles(NamedTuple):
    """What each event type is. Each field is [type]."""

    terminal: np.ndarray
    stop_of: np.ndarray  # the stop of an infusion or an episode, or NONE
    start_of: np.ndarray  # what a stop ends, or a change of rate changes; or NONE
    once: np.ndarray  # whether a subject can have it only once


class Wiring(NamedTuple):
    """What the simulator reads of a `Structure`. Indices are unsigned, which spares a test at every use."""

    exciters: np.ndarray  # the sources whose decayed count some rate reads
    exposures: np.ndarray  # the same for exposure
    resetting: np.ndarray  # the two kinds of those
    accumulating: np.ndarray
    type_of: np.ndarray  # [source]
    is_held: np.ndarray


class Model(NamedTuple):
    parameters: Parameters  # without their `values`
    wiring: Wiring
    amounts: AmountScales
    time_ratio: np.ndarray  # [step, type] exp(timed . basis) in each step of each time term
    switch_link: np.ndarray  # these three as in `ValueParameters` and `Scales`
    between: np.ndarray
    visit_gap: float


class History(NamedTuple):
    """All that the rates read of the past."""

    decayed: np.ndarray  # [source] the exponentially decayed count
    exposure: np.ndarray
    held: np.ndarray  # at 1, while a spell runs
    compartments: np.ndarray  # [source, field of `Compartments`]
    flow: np.ndarray  # [type] and so are the next seven
    running: np.ndarray  # infusions and episodes
    spent: np.ndarray  # what can happen once, and has
    tied: np.ndarray  # events of the present instant, which act only once time moves on
    jump: np.ndarray  # what they add up to, in typical amounts
    largest: np.ndarray  # of their amounts
    previous: np.ndarray  # the same at the latest earlier instant; 0 before the first
    frailty_ratio: np.ndarray
    level_ratio: np.ndarray  # the factor that the levels make
    level: np.ndarray  # [variable]
    own_effect: np.ndarray  # [target, source] what this subject's covariates add to each log rate ratio


@compiled
def clear(history: History) -> None:
    fill(history.decayed, 0.0)
    fill(history.exposure, 0.0)
    fill(history.held, False)
    for source in range(len(history.compartments)):
        fill(history.compartments[source], 0.0)
    fill(history.flow, 0.0)
    fill(history.jump, 0.0)
    fill(history.largest, 0.0)
    fill(history.previous, 0.0)
    fill(history.running, False)
    fill(history.spent, False)
    fill(history.tied, 0.0)
    fill(history.level_ratio, 1.0)
    fill(history.level, 0.0)


@compiled
def add_event(history: History, model: Model, roles: Roles, kind: int, amount: float, factor: float) -> None:
    """An event of the present instant. `factor` times the `amount` is given, and later amounts follow the latter."""
    history.tied[kind] += 1
    drug, relative = (
        kind if roles.start_of[kind] == NONE else roles.start_of[kind],
        amount / model.amounts.typical[kind],
    )
    if math.isnan(relative):
        relative = 1.0
    if kind == roles.stop_of[drug]:
        history.jump[drug] = -history.flow[drug]
        return
    history.largest[drug] = max(history.largest[drug], relative)
    if roles.stop_of[drug] == NONE:
        history.jump[drug] += relative * factor
    else:
        history.jump[drug] = relative * factor - history.flow[drug]


@compiled
def settle(history: History, model: Model, roles: Roles) -> None:
    """Let the events of the present instant take effect."""
    wiring = model.wiring
    for kind in range(len(history.tied)):  # stops are numbered after their starts
        if history.tied[kind]:
            if roles.stop_of[kind] != NONE:
                history.running[kind] = True
            if roles.start_of[kind] != NONE and roles.stop_of[roles.start_of[kind]] == kind:
                history.running[roles.start_of[kind]] = False
            history.spent[kind] = roles.once[kind]
    for source in wiring.exciters:
        history.decayed[source] += history.tied[wiring.type_of[source]]
    for source in wiring.resetting:
        history.held[source] = wiring.is_held[source] and history.running[wiring.type_of[source]]
        if history.tied[wiring.type_of[source]]:
            history.exposure[source] = 1.0
    for source in wiring.accumulating:  # a concentration does not jump, and so neither does its exposure
        added = INFUSION_BEGINS if wiring.is_held[source] else ONE_DOSE
        for part in range(len(added)):
            history.compartments[source, part] += history.jump[wiring.type_of[source]] * added[part]
    for kind in range(len(history.tied)):
        if history.largest[kind]:
            history.previous[kind] = history.largest[kind]
        if roles.stop_of[kind] != NONE:
            history.flow[kind] += history.jump[kind]
        history.tied[kind] = history.jump[kind] = history.largest[kind] = 0.0


@compiled
def age(history: History, model: Model, time: float) -> None:
    decay, shrink = 0.0, 1.0
    for source in model.wiring.exciters:
        if history.decayed[source]:
            if model.parameters.decay[source] != decay:  # types often share one
                decay = model.parameters.decay[source]
                shrink = math.exp(-decay * time)
            history.decayed[source] *= shrink
    for source in model.wiring.resetting:
        history.exposure[source] = exposure_after(history, model, source, time)
    for source in model.wiring.accumulating:
        then, history.exposure[source] = dosed_after(history, model, source, time)
        for part in range(len(then)):
            history.compartments[source, part] = then[part]


@compiled
def _compartments(history: History, source: int) -> Compartments:
    own = history.compartments[source]
    return Compartments(own[0], own[1], own[2], own[3])


@compiled
def dosed_after(history: History, model: Model, source: int, time: float) -> tuple[Compartments, float]:
    """A concentration's compartments and exposure."""
    parameters = model.parameters
    rates = Kinetics(parameters.onset[source], parameters.fade[source], parameters.gain[source])
    slow, fast = math.exp(-rates.fade * time), math.exp(min(-rates.onset * time, 600.0))  # time runs back within a tick
    then = pharmacokinetics.carried(_compartments(history, source), rates, time, slow, fast)
    return then, pharmacokinetics.emax(
        history.flow[model.wiring.type_of[source]] + then.central, parameters.plateau[source]
    )


@compiled
def exposure_after(history: History, model: Model, source: int, time: float) -> float:
    """The curve of `terms/saturation.py`, followed on from the present exposure."""
    exposure, plateau = history.exposure[source], model.parameters.plateau[source]
    if not exposure or history.held[source]:
        return float(exposure)
    kept = math.exp(-model.parameters.fade[source] * time)
    if plateau == 1:
        return float(exposure * kept)
    return float(exposure * kept / (1 - exposure * (1 - kept) * (1 - 1 / plateau)))


@compiled
def same(one: History, other: History) -> bool:
    for source in range(len(one.decayed)):
        if one.decayed[source] != other.decayed[source] or one.exposure[source] != other.exposure[source]:
            return False
        if _compartments(one, source) != _compartments(other, source):
            return False
    for kind in range(len(one.running)):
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
    """A spell can start only while off, and stop or change only while on. What happens once cannot happen again."""
    if roles.start_of[kind] != NONE:
        return bool(history.running[roles.start_of[kind]])
    return not history.running[kind] and not history.spent[kind]


@compiled
def _linear_part(history: History, model: Model, state: int, target: int) -> float:
    linear = model.parameters.baseline[state, target] * history.frailty_ratio[target]
    for source in model.wiring.exciters:
        linear += model.parameters.excitation[state, target, source] * history.decayed[source]
    return float(linear * history.level_ratio[target])


@compiled
def _effect(history: History, model: Model, state: int, target: int, source: int) -> float:
    return float(model.parameters.effect[state, target, source] + history.own_effect[target, source])


@compiled
def rate(history: History, model: Model, state: int, target: int) -> float:
    """Before `scale`."""
    log_ratio = 0.0
    for source in model.wiring.exposures:
        log_ratio += _effect(history, model, state, target, source) * history.exposure[source]
    for source in model.wiring.accumulating:
        log_ratio += (
            model.parameters.curvature[target, source] * history.exposure[source] * (history.exposure[source] - 1)
        )
    linear = _linear_part(history, model, state, target)
    return linear * math.exp(log_ratio) if log_ratio else linear


@compiled
def rate_bound(history: History, model: Model, state: int, target: int, time: float) -> float:
    """What `rate` cannot exceed in a `time` with no event: counts only decay, and at worst a protection fades away."""
    log_ratio = 0.0
    for source in model.wiring.resetting:
        effect = _effect(history, model, state, target, source)
        if effect > 0 or history.held[source]:
            log_ratio += effect * history.exposure[source]
    for source in model.wiring.accumulating:
        effect, curvature = _effect(history, model, state, target, source), model.parameters.curvature[target, source]
        log_ratio += _highest(effect - curvature, curvature, _most_exposure(history, model, source, time))
    linear = _linear_part(history, model, state, target)
    return linear * math.exp(log_ratio) if log_ratio else linear


@compiled
def _most_exposure(history: History, model: Model, source: int, time: float) -> float:
    now = _compartments(history, source)
    if model.wiring.is_held[source]:  # no compartment overshoots the others
        most = history.flow[model.wiring.type_of[source]] + max(now.first, now.second, now.third, now.central, 0.0)
    else:
        # It gains at most what is absorbed meanwhile; and at most each depot's own peak, which is highest for the last.
        then = dosed_after(history, model, source, time)[0]
        absorbed = now.first + now.second + now.third - then.first - then.second - then.third
        absorbed *= model.parameters.gain[source] / model.parameters.onset[source]
        most = now.central + min(absorbed, now.first + 1.21 * now.second + 1.65 * now.third)
    most += 1e-6  # for rounding, where the two rates are close
    return float(pharmacokinetics.emax(most, model.parameters.plateau[source]))


@compiled
def _highest(slope: float, curvature: float, end: float) -> float:
    """Of slope * e + curvature * e ** 2, for e from 0 to `end`."""
    at = min(max(-slope / (2 * curvature), 0.0), end) if curvature < 0 else end
    return max((slope + curvature * at) * at, 0.0)


@compiled
def fill_frailty_ratio(ratio: np.ndarray, model: Model, frailty: float) -> None:
    for target in range(len(ratio)):
        ratio[target] = math.exp(model.parameters.frailty[target] * frailty) if frailty else 1.0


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
        for source in model.wiring.exposures:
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
        for source in model.wiring.exposures:
            log_ratio += model.parameters.shift[state, goal, source] * history.exposure[source]
        for variable in range(len(history.level)):
            log_ratio += model.switch_link[state, goal, variable] * history.level[variable]
        chances[goal] = model.parameters.switch[state, goal] * (math.exp(log_ratio) if log_ratio else 1.0)
    leaving_rate = total(chances) + 1e-100
    leaving = -math.expm1(-step * leaving_rate)
    for goal in range(len(chances)):
        chances[goal] *= leaving / leaving_rate
    chances[state] = 1 - leaving + 1e-100
