"""A subject's future under a plan: the past is replayed as it was, and the plan takes over at its end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import beta

from ppl_cf.counterfactual.plan import Plan, has_shift, make_plan
from ppl_cf.counterfactual.replay import Cohort, Replay, Rollouts, Worlds, sound_draws
from ppl_cf.data.records import EventData
from ppl_cf.data.rows import Rows
from ppl_cf.data.totals import total_names, totals_of
from ppl_cf.errors import InputError, require_count, require_number
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within

type Times = float | Sequence[float] | np.ndarray | pd.DataFrame
type Asked = tuple[np.ndarray, np.ndarray]  # subjects and times, sorted


def forecast(
    fit: Fit[HawkesProblem],
    past: EventData,
    times: Times,
    intervention: object,
    draws: int,
    paths: int,
    prob: float,
    seed: int,
) -> tuple[pd.DataFrame, Plan]:
    require_count(draws, "draws", least=0)
    require_count(paths, "paths", least=2)
    require_within("draws", max(draws, 1) * paths, "Ask for fewer `draws` or `paths`.")
    require_number(prob, "`prob`", above=0)
    if prob >= 1:
        raise InputError(f"`prob` is a share under 1, such as 0.9, not {prob!r}.")
    values = [one for one in (fit.pick(draws, seed) if draws else [fit.centre]) for _ in range(paths)]
    past, asked = _asked(fit.problem.on(past).data, times)
    names = [*past.variables, *total_names(past)]
    require_within("events", len(values) * len(asked[0]) * len(names), "Ask for fewer subjects, times or draws.")
    cohort = Cohort(fit.problem.on(past), seed, shown=asked)
    plan = plan_from_the_end(intervention, cohort)
    replay = Replay(cohort, plan, keeps_values=True)

    def run(worlds: Worlds) -> tuple[np.ndarray, np.ndarray]:
        rollouts = replay.everyone(worlds)
        return _futures(rollouts, past, asked), rollouts.lost_draws(past.n_subjects)

    futures, lost = map(np.concatenate, zip(*cohort.each_chunk(values, run), strict=True))
    futures[~sound_draws(lost)[0]] = np.nan
    tails = np.array([1 - prob, 1 + prob]) / 2
    is_risk = np.tile([name in past.terminal for name in names], len(asked[0]))
    table = pd.DataFrame(
        {
            "subject": past.ids[asked[0]].repeat(len(names)),
            "time": asked[1].repeat(len(names)),
            "name": np.tile(names, len(asked[0])),
        }
    )
    simulated = pd.DataFrame(futures.reshape(len(futures), -1))
    bounds = simulated.quantile(tails).to_numpy(copy=True)
    bounds[:, is_risk] = _risk_bounds(simulated.loc[:, is_risk], paths, tails)
    return table.assign(mean=simulated.mean(), lower=bounds[0], upper=bounds[1]), plan


def _asked(past: EventData, times: Times) -> tuple[EventData, Asked]:
    """The records of the subjects who are asked about, and when."""
    if isinstance(times, pd.DataFrame):
        if not {"subject", "time"} <= set(times):
            raise InputError("A table of `times` needs the columns subject and time.")
        past = past.take(past.positions(times["subject"].unique()))
        subject, time = pd.Index(past.ids).astype("str").get_indexer(times["subject"].astype("str")), times["time"]
    else:
        time = np.tile(times, past.n_subjects)
        subject = np.arange(past.n_subjects).repeat(len(time) // past.n_subjects)
    if not len(time) or time.dtype.kind not in "iuf" or not np.isfinite(time).all():
        raise InputError("`times` must be one or more finite numbers, on the clock of the records.")
    keys = np.unique(subject + 1j * np.asarray(time, float))
    subject, time = keys.real.astype(int), keys.imag
    if (ended := past.censoring.ended).any():
        raise InputError(f"The record of subject {past.ids[ended][0]} has ended. Leave out those with no future.")
    if (early := np.flatnonzero(time <= past.end[subject])).size:
        one = subject[early[0]]
        raise InputError(
            f"The past of subject {past.ids[one]} runs to {past.end[one]:g}, so {time[early[0]]:g} is not in the "
            "future. Times are on the records' own clock. Read the past with an earlier end=, or ask for later times."
        )
    return past, (subject, time)


def plan_from_the_end(intervention: object, cohort: Cohort) -> Plan:
    """The plan for records that start at the present with their infusions running, after all of the past as listed."""
    past, drugs = cohort.data, np.array(cohort.problem.structure.drugs)
    stops = [(past.types.index(start), past.types.index(stop)) for start, stop in past.infusions.items()]
    if has_shift(intervention):
        raise InputError("A shift moves observed doses, and the future has none. Use a Schedule.")
    events, present = past.rows, past.end
    carried = events.where(np.zeros(0, int))
    for start, stop in stops:
        own = events.where(drugs[past.kind] == start)
        running = own.where((np.diff(own.subject, append=-1) != 0) & (own.kind != stop))
        carried = carried.joined(
            running._replace(time=present[running.subject], kind=np.full(len(running.kind), start))
        )
    future = replace(past.with_rows(carried.sorted()), start=present, end=cohort.until, planned_end=cohort.until)
    plan = make_plan(intervention, cohort.problem.on(future))
    action = plan.action
    if (action.strength[carried.kind] != 1).any():
        raise InputError("An infusion that already runs cannot be scaled in a forecast. Give its rate by a Schedule.")
    owner = np.repeat(np.arange(past.n_subjects), np.diff(action.first))
    planned = Rows(owner, action.time, action.kind.astype(int), action.amount)
    if (planned.time < present[planned.subject]).any():
        raise InputError("The plan gives a dose before the end of some subject's past, which cannot be changed.")
    for start, stop in stops:
        if action.given_as[start] == start:
            continue
        # An infusion that the plan has taken away stops at once.
        kept = planned.subject[(planned.kind == start) & (planned.time == present[planned.subject])]
        ended = np.setdiff1d(carried.subject[carried.kind == start], kept)
        change = dict(cohort.problem.structure.changes).get(start)
        if change is not None:  # one that it keeps takes its rate
            goes_on = (planned.kind == start) & (planned.time == present[planned.subject])
            reset = planned.where(goes_on & np.isin(planned.subject, carried.subject[carried.kind == start]))
            planned = planned.joined(
                reset._replace(time=np.nextafter(reset.time, np.inf), kind=np.full_like(reset.kind, change))
            )
        planned = planned.joined(Rows(ended, np.nextafter(present[ended], np.inf), np.full(len(ended), stop)))
    listed = events.joined(planned).sorted()
    natural = np.array([action.natural[0], np.zeros_like(action.natural[1])])
    first = np.searchsorted(listed.subject, np.arange(past.n_subjects + 1))
    action = action._replace(time=listed.time, kind=listed.kind.astype(np.int8), amount=listed.amounts, first=first)
    return plan._replace(action=action._replace(natural=natural, scales_history=False))


def _futures(rollouts: Rollouts, past: EventData, asked: Asked) -> np.ndarray:
    """[path, asked, name]: each value, NaN once the record has ended; and then each total since the present."""
    paths = len(rollouts.subject) // past.n_subjects
    rollout = (np.arange(paths)[:, None] * past.n_subjects + asked[0]).ravel()
    time, columns = np.tile(asked[1], paths), []
    for variable in range(len(past.variables)):
        own = rollouts.measurements.where(rollouts.measurements.variable == variable)
        columns.append(np.where(rollouts.end[rollout] >= time, own.latest(rollout, time, "value", np.nan), np.nan))
    subject, turn = asked[0], np.arange(len(asked[0])) - np.searchsorted(asked[0], asked[0])
    totals = np.zeros((paths, len(subject), len(total_names(past))))
    for own in (turn == one for one in range(turn.max() + 1)):  # each subject's first time, then its second, ...
        until = past.end.copy()
        until[subject[own]] = asked[1][own]
        until = np.minimum(np.tile(until, paths), rollouts.end)
        since, rows = np.tile(past.end, paths), rollouts.rows
        found = totals_of(rows.where(rows.time <= until[rows.subject]), since, until, past)
        totals[:, own] = found.reshape(paths, past.n_subjects, -1)[:, subject[own]]
    return np.column_stack([*columns, totals.reshape(len(time), -1)]).astype(float).reshape(paths, len(asked[0]), -1)


def _risk_bounds(ended: pd.DataFrame, paths: int, tails: np.ndarray) -> np.ndarray:
    """[tail, risk] of a beta distribution with the variance between draws, less the binomial noise of their paths.

    The Monte Carlo error of the mean is added, so that a risk never looks better known than it was simulated.
    """
    by_draw = ended.groupby(np.arange(len(ended)) // paths).mean()
    mean = (ended.sum() + 0.5) / (len(ended) + 1)
    between = (by_draw.var() - (by_draw * (1 - by_draw)).mean() / (paths - 1)).fillna(0).clip(lower=0)
    size = (1 / (between / (mean * (1 - mean)) + 1 / len(ended)) - 1).clip(lower=0.1)
    lower, upper = beta.ppf(tails[:, None], mean * size, (1 - mean) * size)
    return np.array([np.minimum(lower, ended.mean()), np.maximum(upper, ended.mean())])
