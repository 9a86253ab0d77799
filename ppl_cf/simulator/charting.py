"""One subject's measured values in one world: the Kalman filter, the levels, and what those do to the rates.

`hawkes/values` has the model, and the arithmetic that is shared with the likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes.structure import ValueParameters
from ppl_cf.hawkes.values import formulas
from ppl_cf.hawkes.values.formulas import MOST_PULL, Moments
from ppl_cf.hawkes.values.scales import NO_SCALES, Scales
from ppl_cf.simulator.compiling import compiled, compiled_apart, fill
from ppl_cf.simulator.noise import fold, uniform

for _formula in formulas.SHARED:
    compiled(_formula)

NO_STATE = -1  # before the start, and in the filter, the states are averaged over
MOST_SURPRISE = 8.0  # of a fresh value, in scales; Student's t may have no mean
VISITED, DOSED = range(2)


class ValueModel(NamedTuple):
    parameters: ValueParameters
    scales: Scales
    time_shift: np.ndarray  # [step, variable] timed . basis in each step of each time term
    treatments: np.ndarray  # [source] its type
    sustained: np.ndarray  # [source]


# For rules that keep no belief, so that they need no simulator of their own.
NO_VALUES = ValueModel(
    ValueParameters._make(np.ones((0,) * axes) for axes in (2, 2, 1, 1, 2, 2, 3, 1, 1, 1, 1, 2, 2, 3, 3, 3, 1)),
    NO_SCALES,
    np.zeros((0, 0)),
    np.zeros(0, int),
    np.zeros(0, bool),
)


class Chart(NamedTuple):
    moments: np.ndarray  # [variable, field of `Moments`] at the latest visit
    pull: np.ndarray  # [variable]
    charted: np.ndarray  # the latest value
    constant: np.ndarray  # the part of the mean that covariates make
    sums: np.ndarray  # [source, 1 + half-life] of jumps at the latest event: plain, and then decayed
    responses: np.ndarray  # [source, half-life] room for the features
    residuals: np.ndarray  # [variable] room for the independent parts of one visit's innovations
    times: np.ndarray  # of the latest visit, and of the latest event that values respond to


def new_chart(model: ValueModel) -> Chart:
    variables, sources, parts = len(model.scales.centre), len(model.sustained), len(model.scales.response_decay)
    return Chart(
        moments=np.zeros((variables, 5)),
        pull=np.zeros(variables),
        charted=np.zeros(variables),
        constant=np.zeros(variables),
        sums=np.zeros((sources, 1 + parts)),
        responses=np.zeros((sources, parts)),
        residuals=np.zeros(variables),
        times=np.zeros(2),
    )


@compiled_apart
def begin(chart: Chart, model: ValueModel, covariates: np.ndarray, start: float) -> None:
    parameters = model.parameters
    for variable in range(len(chart.pull)):
        prior = Moments(0.0, 0.0, parameters.subject_variance[variable], 0.0, parameters.process_variance[variable])
        _store(chart, variable, prior)
        chart.pull[variable] = chart.charted[variable] = chart.constant[variable] = 0.0
        for feature in range(len(covariates)):
            chart.constant[variable] += parameters.covariate[variable, feature] * covariates[feature]
    for source in range(len(chart.sums)):
        fill(chart.sums[source], 0.0)
    chart.times[VISITED], chart.times[DOSED] = start, -math.inf


@compiled
def _moments(chart: Chart, variable: int) -> Moments:
    own = chart.moments[variable]
    return Moments(own[0], own[1], own[2], own[3], own[4])


@compiled
def _store(chart: Chart, variable: int, moments: Moments) -> None:
    own = chart.moments[variable]
    own[0], own[1], own[2], own[3], own[4] = moments


@compiled
def _in_state(by_state: np.ndarray, state: int, variable: int) -> float:
    if state != NO_STATE:
        return float(by_state[state, variable])
    total = 0.0
    for one in range(len(by_state)):
        total += by_state[one, variable]
    return total / len(by_state)


@compiled_apart
def absorb(chart: Chart, model: ValueModel, jump: np.ndarray, now: float) -> None:
    """Let the values begin to respond to the events of this instant."""
    decay = model.scales.response_decay
    for own in range(len(model.treatments)):
        if not jump[model.treatments[own]]:
            continue
        for part in range(len(decay)):
            kept = math.exp(-decay[part] * (now - chart.times[DOSED]))
            for source in range(len(chart.sums)):
                chart.sums[source, 1 + part] *= kept
        chart.times[DOSED] = now
        for part in range(1 + len(decay)):
            chart.sums[own, part] += jump[model.treatments[own]]


@compiled
def _fill_responses(chart: Chart, model: ValueModel, now: float) -> None:
    decay = model.scales.response_decay
    for part in range(len(decay)):
        kept = math.exp(-decay[part] * (now - chart.times[DOSED]))
        for source in range(len(chart.sums)):
            decayed = chart.sums[source, 1 + part] * kept
            chart.responses[source, part] = chart.sums[source, 0] - decayed if model.sustained[source] else decayed


@compiled
def _expected(chart: Chart, model: ValueModel, variable: int, state: int, steps: np.ndarray) -> float:
    """The mean but for the filter's part."""
    mean = _in_state(model.parameters.mean, state, variable) + chart.constant[variable]
    for term in range(len(steps)):
        mean += model.time_shift[steps[term], variable]
    for source in range(len(chart.responses)):
        for part in range(chart.responses.shape[1]):
            mean += model.parameters.response[variable, source, part] * chart.responses[source, part]
    return float(mean)


@compiled_apart
def renew(chart: Chart, model: ValueModel, steps: np.ndarray, now: float, level: np.ndarray, ratio: np.ndarray) -> None:
    """Work out each variable's `level`, and the `ratio` by which they scale each type's rate."""
    parameters, scales = model.parameters, model.scales
    _fill_responses(chart, model, now)
    fill(ratio, 0.0)
    for variable in range(len(level)):
        moments, low, high = _moments(chart, variable), scales.low_knot[variable], scales.high_knot[variable]
        kept = math.exp(-parameters.process_decay[variable] * (now - chart.times[VISITED]))
        deviation = moments.own + formulas.process_mean(moments.process, chart.pull[variable], kept)
        level[variable] = _bounded(_expected(chart, model, variable, NO_STATE, steps) + deviation, scales, variable)
        of_level = formulas.link_basis(level[variable], low, high)
        of_charted = formulas.link_basis(_bounded(chart.charted[variable], scales, variable), low, high)
        for target in range(len(ratio)):
            for shape in range(len(of_level)):
                ratio[target] += parameters.link[target, variable, shape] * of_level[shape]
                ratio[target] += parameters.charted_link[target, variable, shape] * of_charted[shape]
    for target in range(len(ratio)):
        ratio[target] = math.exp(ratio[target])


@compiled
def _bounded(standard: float, scales: Scales, variable: int) -> float:
    return float(min(max(standard, scales.lowest[variable]), scales.highest[variable]))


@compiled_apart
def open_visit(chart: Chart, model: ValueModel, now: float) -> None:
    """The filter's prediction step."""
    parameters, gap = model.parameters, max(now - chart.times[VISITED], 0.0)
    _fill_responses(chart, model, now)
    for variable in range(len(chart.pull)):
        kept, drift = math.exp(-parameters.process_decay[variable] * gap), parameters.drift_variance[variable] * gap
        before, stationary = _moments(chart, variable), parameters.process_variance[variable]
        _store(chart, variable, formulas.predict(before, chart.pull[variable], kept, drift, stationary))
    chart.times[VISITED] = now


@compiled_apart
def predictive(chart: Chart, model: ValueModel, variable: int, state: int, steps: np.ndarray) -> tuple[float, float]:
    """The location and scale of a value at the visit that is open."""
    moments = _moments(chart, variable)
    variance = formulas.deviation_variance(moments) + _noise(model, state, variable)
    return _expected(chart, model, variable, state, steps) + moments.own + moments.process, math.sqrt(variance)


@compiled
def _noise(model: ValueModel, state: int, variable: int) -> float:
    return float(_in_state(model.parameters.noise, state, variable) + model.scales.rounding[variable])


@compiled_apart
def observe(chart: Chart, model: ValueModel, variable: int, value: float, steps: np.ndarray) -> None:
    """The filter's update step."""
    innovation = value - predictive(chart, model, variable, NO_STATE, steps)[0]
    noise, df = _noise(model, NO_STATE, variable), model.parameters.df[variable]
    robustness = model.parameters.robustness[variable]
    _store(chart, variable, formulas.update(_moments(chart, variable), innovation, noise, df, robustness, 1.0))
    chart.charted[variable] = value


@compiled_apart
def close_visit(chart: Chart, model: ValueModel) -> None:
    for variable in range(len(chart.pull)):
        pull = 0.0
        for other in range(len(chart.pull)):
            moments = _moments(chart, other)
            pull += model.parameters.cross[variable, other] * (moments.own + moments.process)
        chart.pull[variable] = min(max(pull, -MOST_PULL), MOST_PULL)


@compiled
def shared_part(chart: Chart, model: ValueModel, variable: int, measured: np.ndarray) -> tuple[float, float]:
    """Of a standardised innovation z = (u + shared) / stretch: `shared` and `stretch`, from the earlier `residuals`."""
    shared, squares = 0.0, 1.0
    for earlier in range(variable):
        if measured[earlier]:
            shared += model.parameters.together[variable, earlier] * chart.residuals[earlier]
            squares += model.parameters.together[variable, earlier] ** 2
    return shared, math.sqrt(squares)


@compiled_apart
def log_density(
    chart: Chart, model: ValueModel, state: int, steps: np.ndarray, measured: np.ndarray, values: np.ndarray
) -> float:
    """Of the standard values of the visit that is open, but for a constant that is the same in every state."""
    total = 0.0
    for variable in range(len(values)):
        if measured[variable]:
            location, scale = predictive(chart, model, variable, state, steps)
            shared, stretch = shared_part(chart, model, variable, measured)
            chart.residuals[variable], df = (
                (values[variable] - location) / scale * stretch - shared,
                model.parameters.df[variable],
            )
            total -= math.log(scale) + (df + 1) / 2 * math.log1p(chart.residuals[variable] ** 2 / df)
    return total


@compiled
def student_t(key: np.uint64, df: float) -> float:
    """By Bailey's polar method."""
    radius = math.sqrt(df * math.expm1(-2 * math.log(uniform(fold(key, 0))) / df))
    return min(max(radius * math.cos(2 * math.pi * uniform(fold(key, 1))), -MOST_SURPRISE), MOST_SURPRISE)
