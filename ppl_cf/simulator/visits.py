"""What happens at a visit: values are measured, rules look at them, and doses are chosen.

An observed value keeps its standardised innovation, and an observed choice the uniform number behind it.
"""

import math
from typing import NamedTuple

import numpy as np

from ppl_cf.simulator import charting, filtering
from ppl_cf.simulator.charting import NO_STATE, Chart, ValueModel, new_chart
from ppl_cf.simulator.compiling import compiled, compiled_apart, fill, total
from ppl_cf.simulator.decisions import Watch, watch
from ppl_cf.simulator.draws import Draws, one_value_model
from ppl_cf.simulator.inputs import SEES_HISTORY, Setting, Workspace
from ppl_cf.simulator.intensity import Model, rate
from ppl_cf.simulator.noise import CHOICE, VALUE, fold, uniform


class VisitRecords(NamedTuple):
    value: np.ndarray  # [visit, variable] standard; NaN unless observed
    measured: np.ndarray
    shown: np.ndarray  # [visit] whether every variable is to be drawn, for a forecast
    first: np.ndarray  # [subject + 1]


class Charts(NamedTuple):
    """All that concerns values. Without them it is None, and Numba compiles a simulator in a third of the time."""

    visits: VisitRecords
    model: ValueModel
    real: Chart
    replayed: Chart
    watcher_model: ValueModel  # by which rules keep their belief; it has no variables if they keep none
    watched: Chart


def new_charts(visits: VisitRecords, model: ValueModel, watcher: ValueModel) -> Charts:
    """From the visits, the model of values but for its parameters, and the rules' own model of them."""
    return Charts(visits, model, new_chart(model), new_chart(model), watcher, new_chart(watcher))


@compiled
def under_draw(charts: Charts, draws: Draws, draw: int) -> Charts:
    model = one_value_model(draws, draw, charts.model)
    return Charts(charts.visits, model, charts.real, charts.replayed, charts.watcher_model, charts.watched)


@compiled_apart
def begin(charts: Charts, covariates: np.ndarray, start: float) -> None:
    charting.begin(charts.real, charts.model, covariates, start)
    charting.begin(charts.replayed, charts.model, covariates, start)
    charting.begin(charts.watched, charts.watcher_model, covariates, start)


@compiled_apart
def absorb(charts: Charts, real: np.ndarray, replayed: np.ndarray, watched: np.ndarray, now: float) -> None:
    """Each world's events of this instant."""
    charting.absorb(charts.real, charts.model, real, now)
    charting.absorb(charts.replayed, charts.model, replayed, now)
    charting.absorb(charts.watched, charts.watcher_model, watched, now)


@compiled
def renew_levels(
    setting: Setting, charts: Charts, work: Workspace, row: int, now: float, real: bool, replay: bool
) -> None:
    steps, watched = setting.records.steps[row], work.watcher.history
    if real:
        charting.renew(charts.real, charts.model, steps, now, work.real.level, work.real.level_ratio)
    if replay:
        charting.renew(charts.replayed, charts.model, steps, now, work.replayed.level, work.replayed.level_ratio)
    if replay and setting.sees == SEES_HISTORY:
        charting.renew(
            charts.watched, charts.watcher_model, setting.watcher_steps[row], now, watched.level, watched.level_ratio
        )


@compiled
def attend(
    setting: Setting,
    model: Model,
    charts: Charts,
    work: Workspace,
    row: int,
    states: tuple[int, int],
    factual: bool,
    noise_key: np.uint64,
    counter: int,
    out: np.ndarray,
) -> bool:
    """The visit that is this row, from the real and the replayed state. Returns whether it has chosen a dose."""
    records, watcher, (real_state, state) = setting.records, work.watcher, states
    visit, now, key = records.visit[row], records.time[row], fold(noise_key, counter + VALUE)
    measured, is_watched = charts.visits.measured[visit], setting.sees == SEES_HISTORY
    measure(charts, visit, now, records.steps[row], real_state, state, key, work.watch, out)
    if is_watched:
        joint, steps = watcher.joint[: 0 if state == NO_STATE else len(watcher.joint)], setting.watcher_steps[row]
        update_belief(charts.watched, charts.watcher_model, now, steps, measured, out, joint, watcher.likelihood)
    if not (total(work.may_choose) and total(measured)):
        return False
    renew_levels(setting, charts, work, row, now, factual, True)
    for kind in setting.choices:
        if work.may_choose[kind]:
            choose(model, work, kind, real_state, state, factual, fold(noise_key, counter + CHOICE))
            if is_watched:
                filtering.observe_choice(watcher, kind)
    return total(work.chosen) > 0


@compiled_apart
def measure(
    charts: Charts,
    visit: int,
    now: float,
    steps: np.ndarray,
    real_state: int,
    state: int,
    key: np.uint64,
    rules: Watch,
    out: np.ndarray,
) -> None:
    """Write the visit's standard values to `out`."""
    visits, model, real, replayed = charts.visits, charts.model, charts.real, charts.replayed
    charting.open_visit(real, model, now)
    charting.open_visit(replayed, model, now)
    for variable in range(len(out)):
        out[variable], observed = math.nan, visits.value[visit, variable]
        if not (visits.measured[visit, variable] or visits.shown[visit]):
            continue
        location, scale = charting.predictive(replayed, model, variable, state, steps)
        if math.isnan(observed):
            replayed.residuals[variable] = charting.student_t(fold(key, variable), model.parameters.df[variable])
            shared, stretch = charting.shared_part(replayed, model, variable, visits.measured[visit])
            out[variable] = location + scale * (replayed.residuals[variable] + shared) / stretch
        else:
            real_location, real_scale = charting.predictive(real, model, variable, real_state, steps)
            innovation = (observed - real_location) / real_scale
            # Written as a change, so that none gives back the value to its last digit.
            out[variable] = observed + ((location - real_location) + (scale - real_scale) * innovation)
            charting.observe(real, model, variable, observed, steps)
        if visits.measured[visit, variable]:
            charting.observe(replayed, model, variable, out[variable], steps)
            watch(rules, variable, out[variable], now)
    charting.close_visit(real, model)
    charting.close_visit(replayed, model)


@compiled_apart
def update_belief(
    chart: Chart,
    model: ValueModel,
    now: float,
    steps: np.ndarray,
    measured: np.ndarray,
    values: np.ndarray,
    joint: np.ndarray,
    likelihood: np.ndarray,
) -> None:
    """Let the rules' own filter see a visit. `joint` is empty before the start, when there is no state."""
    charting.open_visit(chart, model, now)
    top, states = -math.inf, joint.shape[1] if len(joint) else 0
    for state in range(states):
        likelihood[0, state] = charting.log_density(chart, model, state, steps, measured, values)
        top = max(top, likelihood[0, state])
    for state in range(states):
        fill(likelihood[:, state], math.exp(likelihood[0, state] - top))
    filtering.update(joint, likelihood)
    for variable in range(len(values)):
        if measured[variable]:
            charting.observe(chart, model, variable, values[variable], steps)
    charting.close_visit(chart, model)


@compiled
def choose(
    model: Model, work: Workspace, kind: int, real_state: int, state: int, factual: bool, key: np.uint64
) -> None:
    """Whether this visit gives a dose. If so it is put in `work.chosen`."""
    odds = rate(work.replayed, model, state, kind) * work.scale[kind] * model.visit_gap
    height, given = uniform(fold(key, kind)), work.real.tied[kind] if factual else 0.0
    if factual and work.could_choose[kind]:
        real_odds = rate(work.real, model, real_state, kind) * work.scale[kind] * model.visit_gap
        real_chance = 1 - 1 / (1 + real_odds)
        height = height * real_chance if given else real_chance + height * (1 - real_chance)
    chance = work.may_choose[kind] * (1 - 1 / (1 + odds))
    if height < chance or (given and height == chance):
        work.chosen[kind] = max(given, 1.0)
