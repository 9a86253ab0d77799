"""One subject replayed once: the real record and the changed one, side by side in time order.

Each turn moves on to the next of these: a point of the noise, the end of a row, a listed event, or a dose that is due.
Events of one instant do not act on each other: they take effect, and rules answer them, as time moves on.
Where times are rounded, an event that is drawn is deferred to the end of its tick.
At a visit, values come after the instant's outcomes and before its doses.
"""

import math

import numpy as np

from ppl_cf.hawkes.features import NODES, WEIGHTS
from ppl_cf.hawkes.timeline import FRESH, SNAP, STAY, STEP
from ppl_cf.simulator import filtering, thinning, visits
from ppl_cf.simulator.amounts import chosen_row, replayed_amount
from ppl_cf.simulator.charting import NO_STATE
from ppl_cf.simulator.compiling import compiled, fill, total
from ppl_cf.simulator.decisions import Agent, Scores, Seen, decide, is_free, is_triggered, next_due
from ppl_cf.simulator.inputs import SEES_HISTORY, SEES_STATE, Setting, Workspace
from ppl_cf.simulator.intensity import (
    NONE,
    Model,
    add_event,
    age,
    clear,
    fill_covariate_ratio,
    fill_frailty_ratio,
    fill_own_effect,
    fill_scale,
    fill_transition,
    is_possible,
    same,
    settle,
)
from ppl_cf.simulator.noise import (
    AMOUNT,
    HEIGHT,
    MARK,
    PATH,
    POINTS,
    PURPOSES,
    SWITCH,
    fold,
    gumbel_max,
    uniform,
)
from ppl_cf.simulator.prescribing import Patient
from ppl_cf.simulator.visits import Charts

DONE, RAN_AWAY, NO_ROOM, PAST_BOUND = range(4)
# Past either of these a rollout has run away.
MOST_EXPECTED_IN_A_ROW = 700.0
MOST_EVENTS_PER_ROW = 200
JUST_AFTER = 1e-9  # in steps


@compiled
def roll_out(
    setting: Setting,
    model: Model,
    charts: Charts | None,
    path: np.ndarray,
    frailty: float,
    agent: Agent,
    subject: int,
    noise_key: np.uint64,
    choice_key: np.uint64,
    work: Workspace,
    scores: Scores,
    times: np.ndarray,
    kinds: np.ndarray,
    amounts: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, float]:
    """Write the events to `times` and `kinds`; and to `amounts`, and the visits to `values`, if those have room.

    Returns a status, how many events there are, and the record's end.
    """
    records, action, roles, due = setting.records, setting.action, setting.roles, work.dosing.due
    first, last, start = records.first[subject], records.first[subject + 1] - 1, records.start[subject]
    listed, listed_stop = action.first[subject], action.first[subject + 1]
    begins = action.begins[subject]
    most = listed_stop - listed + MOST_EVENTS_PER_ROW * (last - first + 10)
    covariates, is_more_frequent = records.covariates[subject], False
    for kind in range(len(action.frequency)):
        is_more_frequent |= action.frequency[kind] > 1
    _begin(setting, model, covariates, frailty, work)
    if charts is not None:
        visits.begin(charts, covariates, start)

    now = min(records.time[first], action.time[listed]) if listed < listed_stop else records.time[first]
    row, switch, real_state, state, written, decisions = first, STAY, 0, 0, 0, 0
    unsettled, opened, ended = False, False, False
    risk_row = NONE  # the row for which `work.at_risk` holds
    tick_end = math.inf  # finite while some event is deferred
    choosing = False  # whether the doses of a visit are being given
    renews_real, renews_replay = False, False  # whether their levels are due to be worked out afresh
    while True:
        row_end = records.time[row] if row <= last else math.inf
        next_listed = action.time[listed] if listed < listed_stop else math.inf
        soonest = next_due(work.dosing) if len(agent.when) else 0
        mark = now if choosing else min(row_end, next_listed, tick_end, due[soonest])
        at = min(row, last)
        counter = (row - first) * PURPOSES
        factual = setting.is_factual and records.factual[at]
        leaving = mark > now
        if leaving and ended:
            return DONE, written, now

        opening = leaving and now >= begins and not opened
        is_settled = leaving and not unsettled and not opening
        if charts is not None and is_settled and (renews_real or renews_replay):
            visits.renew_levels(setting, charts, work, at, now, renews_real and factual, renews_replay)
            renews_real, renews_replay = False, False
        if leaving and ((switch == STEP and is_settled) or (switch == FRESH and (opening or not unsettled))):
            observed_state = path[at] if factual else NONE
            state = _switch(
                setting, model, work, switch, real_state, observed_state, state, fold(noise_key, counter + SWITCH)
            )
            real_state, switch = max(observed_state, 0), STAY
        if opening or (leaving and unsettled):
            had_event = total(work.replayed.tied) > 0
            for rule in range(len(agent.when)):
                triggered = is_triggered(agent, rule, work.replayed, work.watch, roles, opening)
                work.triggered[rule], work.watch.is_met[rule] = triggered and now >= begins, False
            if charts is not None:
                renews_real, renews_replay = renews_real or total(work.real.tied) > 0, renews_replay or had_event
                visits.absorb(charts, work.real.jump, work.replayed.jump, work.watcher.history.jump, now)
            _settle(setting, model, work)
            # A dose that is due by the start is given just after it, since the start itself is history.
            earliest = max(now, np.nextafter(begins + JUST_AFTER * setting.step, math.inf)) if opening else now
            decisions = _consult(setting, agent, work, scores, covariates, state, now, earliest, choice_key, decisions)
            if setting.redraws_state and had_event and now > start:
                filtering.restart(work.watcher, False)
                if not factual:
                    key = fold(fold(noise_key, counter + PATH), np.float64(now).view(np.uint64))
                    state = gumbel_max(key, model.parameters.initial, NONE, model.parameters.initial)
            unsettled, opened = False, opened or opening
            risk_row = NONE
            continue
        if leaving and row > last:
            return DONE, written, now

        if at != risk_row:
            _enter_row(setting, model, work, subject, at)
            risk_row = at
        stream, height = NONE, 0.0
        if leaving:
            until = mark
            if is_more_frequent or not (factual and state == real_state and same(work.replayed, work.real)):
                width = row_end - records.time[max(row - 1, first)]
                if (
                    thinning.fill_bounds(work, model, state, setting.pooled, mark - now) * width
                    >= MOST_EXPECTED_IN_A_ROW
                ):
                    return RAN_AWAY, 0, now
                key = fold(noise_key, counter + POINTS)
                until, stream, height = thinning.next_point(key, work.bounds, row_end, width, now, mark)
            _wait(setting, model, work, until - now, factual)
            now = until

        drawn, given, amount = NONE, NONE, math.nan
        real_row = NONE  # of the observed event that a drawn one stands for
        if stream != NONE:
            below, above = thinning.fill_rates(work, model, roles, real_state, state, stream, setting.pooled, factual)
            if above > work.bounds[stream] * thinning.BOUND_SLACK:
                return PAST_BOUND, 0, now
            if below <= height < above:
                drawn = stream
                if stream < setting.pooled:
                    drawn = thinning.pick_type(fold(noise_key, counter + MARK), work, setting.pooled, NONE, height)
            if drawn != NONE and setting.tick:
                work.deferred[drawn] += 1
                tick_end = min(_end_of_tick(setting.tick, start, now, row_end), records.time[last])
                continue
        elif choosing:
            drawn = _take_deferred(work.chosen)
            choosing = drawn != NONE
            if choosing and len(amounts):
                real_row = chosen_row(setting, first, row - 1, drawn, work.chosen[drawn])
        elif row_end == now:
            observed = int(records.kind[row])
            if observed != NONE:
                if not records.by_choice[row]:
                    drawn = _thin_observed(setting, model, work, real_state, state, observed, noise_key, counter)
                add_event(work.real, model, roles, observed, records.amount[row] if len(amounts) else math.nan, 1.0)
                real_row, unsettled = row, True
            if charts is not None and records.visit[row] != NONE:
                visit = records.visit[row]
                out = values[visit - charts.visits.first[subject]] if len(values) else work.values
                states = (real_state, state) if now > start else (NO_STATE, NO_STATE)
                choosing = visits.attend(setting, model, charts, work, row, states, factual, noise_key, counter, out)
                unsettled = True
            row += 1
            switch = records.switch[row] if row <= last else STAY
            if row <= last and records.renews[row]:
                renews_real, renews_replay = True, True
        elif next_listed == now:
            given, amount = int(action.kind[listed]), action.amount[listed]
            listed += 1
        elif tick_end == now:
            drawn = _take_deferred(work.deferred)
            if drawn == NONE:
                tick_end = math.inf
        else:
            due[soonest] = math.inf
            holding = row - 1 if records.time[row - 1] == now else row  # a row holds its end, and not its beginning
            if records.recorded[holding, soonest]:
                given, amount = soonest, work.dosing.amount[soonest]
                if math.isnan(amount):
                    amount = setting.amounts.typical[given]

        kind = given if drawn == NONE else action.given_as[drawn]
        if kind == NONE or not _can_occur(setting, work, kind, ended):
            continue
        if written >= most:
            return RAN_AWAY, 0, now
        if written == len(times):
            return NO_ROOM, 0, now
        factor = action.strength[kind] if action.scales_history or now > begins else 1.0
        if len(amounts):
            if drawn != NONE:
                key = fold(
                    fold(fold(noise_key, AMOUNT), np.float64(now).view(np.uint64)), int(work.replayed.tied[kind])
                )
                real, replayed = Patient(covariates, frailty, real_state), Patient(covariates, frailty, state)
                amount = replayed_amount(setting, model, work, real, replayed, drawn, real_row, fold(key, drawn))
            amounts[written] = amount * factor
        times[written], kinds[written] = now, kind
        written += 1
        _note(setting, model, work, covariates, kind, drawn, amount, factor, now, begins)
        unsettled, ended = True, ended or roles.terminal[kind]


@compiled
def _begin(setting: Setting, model: Model, covariates: np.ndarray, frailty: float, work: Workspace) -> None:
    clear(work.real)
    clear(work.replayed)
    fill(work.deferred, 0.0)
    fill(work.dosing.due, math.inf)
    fill(work.dosing.latest, -math.inf)
    fill(work.dosing.given, 0.0)
    fill(work.chosen, 0.0)
    fill(work.watch.past_since, math.inf)
    fill(work.watch.is_met, False)
    fill(work.watch.latest, 0.0)
    fill_frailty_ratio(work.real.frailty_ratio, model, frailty)
    fill_frailty_ratio(work.replayed.frailty_ratio, model, frailty)
    fill_covariate_ratio(work.covariate_ratio, model.parameters, covariates)
    fill_own_effect(work.real, model, covariates)
    fill_own_effect(work.replayed, model, covariates)
    if setting.sees == SEES_HISTORY:
        clear(work.watcher.history)
        filtering.restart(work.watcher, True)
        fill_covariate_ratio(work.watcher.covariate_ratio, setting.watcher.parameters, covariates)
        fill_own_effect(work.watcher.history, setting.watcher, covariates)
        fill_own_effect(work.watcher.average, setting.watcher, covariates)


@compiled
def _enter_row(setting: Setting, model: Model, work: Workspace, subject: int, row: int) -> None:
    """Fill in what holds until the row ends or an event comes: the known features' factor, and what is at risk."""
    records, action, roles = setting.records, setting.action, setting.roles
    fill_scale(work.scale, work.covariate_ratio, model, records.steps[row])
    if setting.sees == SEES_HISTORY:
        fill_scale(work.watcher.scale, work.watcher.covariate_ratio, setting.watcher, setting.watcher_steps[row])
    inside, beyond = records.time[row] > records.start[subject], records.time[row] > records.end[subject]
    for kind in range(len(work.at_risk)):
        work.recorded[kind] = work.at_risk[kind] = 0.0
        if not (inside and records.recorded[row, kind]):
            continue
        work.recorded[kind] = records.recorded_share[subject, kind] if beyond else 1.0
        given = action.given_as[kind]
        if not (action.natural[int(records.factual[row]), kind] and is_possible(work.replayed, roles, given)):
            continue
        # An infusion that is given in another's place stops as that one would have.
        if roles.start_of[kind] == NONE or work.runs_like[roles.start_of[given]] == roles.start_of[kind]:
            work.at_risk[kind] = work.recorded[kind] * action.frequency[given]
    for kind in setting.choices:
        work.may_choose[kind] = work.at_risk[kind]
        work.could_choose[kind] = is_possible(work.real, roles, kind)
        work.at_risk[kind] *= model.between[kind]
        work.recorded[kind] *= model.between[kind]


@compiled
def _wait(setting: Setting, model: Model, work: Workspace, time: float, factual: bool) -> None:
    age(work.replayed, model, time)
    if factual:
        age(work.real, model, time)
    if setting.sees == SEES_HISTORY:
        filtering.observe_silence(work.watcher, time, work.at_risk)


@compiled
def _thin_observed(
    setting: Setting,
    model: Model,
    work: Workspace,
    real_state: int,
    state: int,
    observed: int,
    noise_key: np.uint64,
    counter: int,
) -> int:
    """What an observed event is in the replay, or NONE. Its height is uniform under its factual rate."""
    pooled = setting.pooled
    stream = 0 if observed < pooled else observed
    if not total(work.at_risk[stream : max(stream + 1, pooled)]):
        return NONE
    # Where times are rounded it came at one of three moments of its tick, with chances in proportion to the rate there.
    factual, kept, back = 0.0, 0.0, 0.0
    for node in range(len(NODES) if setting.tick else 1):
        if setting.tick:
            _age_both(work, model, back - (1 - NODES[node]) * setting.tick)
            back = (1 - NODES[node]) * setting.tick
        below, above = thinning.fill_rates(work, model, setting.roles, real_state, state, stream, pooled, True)
        factual, kept = factual + WEIGHTS[node] * below, kept + WEIGHTS[node] * min(below, above)
    if setting.tick:
        _age_both(work, model, back)
    if uniform(fold(noise_key, counter + HEIGHT)) * factual > kept:
        return NONE
    if observed < pooled:
        return thinning.pick_type(fold(noise_key, counter + MARK), work, pooled, observed, 0.0)
    return observed


@compiled
def _age_both(work: Workspace, model: Model, time: float) -> None:
    age(work.real, model, time)
    age(work.replayed, model, time)


@compiled
def _end_of_tick(tick: float, start: float, now: float, row_end: float) -> float:
    end = start + math.ceil((now - start) / tick) * tick
    return row_end if abs(end - row_end) < SNAP * tick else max(end, now)


@compiled
def _take_deferred(deferred: np.ndarray) -> int:
    for kind in range(len(deferred)):
        if deferred[kind]:
            deferred[kind] -= 1
            return kind
    return NONE


@compiled
def _can_occur(setting: Setting, work: Workspace, kind: int, ended: bool) -> bool:
    roles = setting.roles
    if roles.terminal[kind]:
        return not ended
    if roles.stop_of[kind] != NONE or roles.start_of[kind] != NONE or roles.once[kind]:
        has_stopped = roles.start_of[kind] != NONE and work.replayed.tied[roles.stop_of[roles.start_of[kind]]] > 0
        return is_possible(work.replayed, roles, kind) and not work.replayed.tied[kind] and not has_stopped
    return True


@compiled
def _note(
    setting: Setting,
    model: Model,
    work: Workspace,
    covariates: np.ndarray,
    kind: int,
    drawn: int,
    amount: float,
    factor: float,
    now: float,
    start: float,
) -> None:
    """An event of the replay. Only one that the model drew is evidence of the state."""
    add_event(work.replayed, model, setting.roles, kind, amount, factor)
    work.runs_like[kind] = setting.action.runs_like[kind] if drawn == NONE else drawn
    work.dosing.latest[kind] = now
    if now > start:
        work.dosing.given[kind] += 1
    if setting.sees == SEES_HISTORY:
        if drawn != NONE:
            if not (work.replayed.tied[kind] > 1 and work.may_choose[drawn]):  # a visit makes one choice
                filtering.observe_event(work.watcher, kind)
            if setting.watcher.parameters.amount_sd[kind, 0] and not math.isnan(amount):
                filtering.observe_amount(work.watcher, setting.roles, covariates, kind, amount)
        add_event(work.watcher.history, setting.watcher, setting.roles, kind, amount, factor)


@compiled
def _settle(setting: Setting, model: Model, work: Workspace) -> None:
    settle(work.real, model, setting.roles)
    settle(work.replayed, model, setting.roles)
    if setting.sees == SEES_HISTORY:
        settle(work.watcher.history, setting.watcher, setting.roles)


@compiled
def _consult(
    setting: Setting,
    agent: Agent,
    work: Workspace,
    scores: Scores,
    covariates: np.ndarray,
    state: int,
    now: float,
    earliest: float,
    choice_key: np.uint64,
    decisions: int,
) -> int:
    """Let each triggered rule decide, in order. Returns the number of decisions so far, by which they are keyed."""
    if not total(work.triggered):
        return decisions
    frailty = filtering.marginalise(work.watcher) if setting.sees == SEES_HISTORY else 0.0
    for reading, place in enumerate(agent.reads):
        variable = place - len(covariates)
        if variable < 0:
            work.readings[reading] = covariates[place]
        else:
            work.readings[reading] = work.watch.latest[variable] if variable < len(work.watch.latest) else frailty
    features = work.watcher.belief if setting.sees == SEES_HISTORY else work.features
    if setting.sees == SEES_STATE:
        fill(features, 0.0)
        features[state] = 1.0
    for rule in range(len(agent.when)):
        if work.triggered[rule] and is_free(agent, rule, now, work.dosing):
            key, history = fold(choice_key, decisions), work.replayed
            dosing, chances = work.dosing, work.option_chances
            decide(
                agent,
                rule,
                Seen(features, work.readings),
                key,
                now,
                earliest,
                history,
                dosing,
                setting.roles,
                scores,
                chances,
            )
            decisions += 1
    return decisions


@compiled
def _switch(
    setting: Setting,
    model: Model,
    work: Workspace,
    switch: int,
    real_state: int,
    observed_state: int,
    state: int,
    key: np.uint64,
) -> int:
    """The replay's next state, by Gumbel-max with the noise under which the real one became `observed_state`."""
    initial = model.parameters.initial
    if len(initial) == 1:
        return 0
    if switch == FRESH and observed_state != NONE:
        return observed_state
    if switch != STEP:
        return gumbel_max(key, initial, NONE, initial)
    if setting.sees == SEES_HISTORY and setting.watcher_has_chain:
        filtering.predict(work.watcher, setting.step)
    if observed_state != NONE:
        if state == real_state and same(work.replayed, work.real):
            return observed_state
        fill_transition(work.real_chances, work.real, model, real_state, setting.step)
    fill_transition(work.chances, work.replayed, model, state, setting.step)
    return gumbel_max(key, work.real_chances, observed_state, work.chances)
