"""How much clinicians give: the model of `terms/amounts.py`. An observed amount keeps its residual."""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes.amount_density import COVARIATES, FIRST, FRAILTY, PREVIOUS
from ppl_cf.simulator.compiling import compiled, compiled_apart
from ppl_cf.simulator.intensity import NONE, History, Model, Roles
from ppl_cf.simulator.noise import standard_normal


class Patient(NamedTuple):
    covariates: np.ndarray
    frailty: float
    state: int


@compiled_apart
def amount_law(history: History, model: Model, roles: Roles, patient: Patient, kind: int) -> tuple[float, float]:
    """The mean and the standard deviation of the log of the relative amount."""
    parameters, previous = (
        model.parameters,
        history.previous[kind if roles.start_of[kind] == NONE else roles.start_of[kind]],
    )
    weights = parameters.amount_effect[kind]
    mean = parameters.amount_mean[patient.state, kind] + weights[FRAILTY] * patient.frailty
    mean += weights[PREVIOUS] * math.log(previous) if previous else weights[FIRST]
    for feature in range(len(patient.covariates)):
        mean += weights[COVARIATES + feature] * patient.covariates[feature]
    levels = COVARIATES + len(patient.covariates)
    for variable in range(len(history.level)):
        mean += weights[levels + variable] * history.level[variable]
    for source in range(len(history.decayed)):
        mean += weights[levels + len(history.level) + source] * history.decayed[source] / (1 + history.decayed[source])
    return float(mean), float(parameters.amount_sd[kind, 1 if previous else 0])


@compiled
def _within_range(model: Model, kind: int, amount: float) -> float:
    return float(min(max(amount, model.amounts.least[kind]), model.amounts.most[kind]))


@compiled
def fresh_amount(model: Model, kind: int, law: tuple[float, float], key: np.uint64) -> float:
    return _within_range(model, kind, model.amounts.typical[kind] * math.exp(law[0] + law[1] * standard_normal(key)))


@compiled
def kept_amount(model: Model, kind: int, observed: float, real: tuple[float, float], law: tuple[float, float]) -> float:
    if real == law or math.isnan(observed):
        return observed
    residual = (math.log(observed / model.amounts.typical[kind]) - real[0]) / math.sqrt(_variance(model, kind, real))
    moved = law[0] + residual * math.sqrt(_variance(model, kind, law))
    return _within_range(model, kind, model.amounts.typical[kind] * math.exp(moved))


@compiled
def _variance(model: Model, kind: int, law: tuple[float, float]) -> float:
    return float(law[1] ** 2 + model.amounts.rounding[kind])


@compiled
def amount_likelihood(model: Model, kind: int, amount: float, law: tuple[float, float]) -> float:
    """But for a factor that is the same in every state."""
    return math.exp(
        -((math.log(amount / model.amounts.typical[kind]) - law[0]) ** 2) / (2 * _variance(model, kind, law))
    )
