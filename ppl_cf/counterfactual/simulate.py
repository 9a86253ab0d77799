"""New records from a model: a replay in which nothing after the start was observed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_cf.compute import in_parallel
from ppl_cf.counterfactual.plan import has_shift, make_plan
from ppl_cf.counterfactual.replay import JOBS_AT_ONCE, Cohort, Replay, Rollouts
from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_count, require_number
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.limits import require_within

PILOT_SUBJECTS, PILOT_CELLS = 32, 500


def require_no_shift(intervention: object) -> None:
    if has_shift(intervention):
        raise InputError("A shift moves observed doses, and new subjects have none. Use `counterfactual`.")


def fresh_replay(cohort: Cohort, intervention: Any = (), *, keeps_values: bool = False) -> Replay:
    """On a cohort that is not factual, so that edits see only the doses given by the start."""
    require_no_shift(intervention)
    return Replay(cohort, make_plan(intervention, cohort.problem.on(cohort.taken_as_given)), keeps_values=keeps_values)


def simulate(
    problem: HawkesProblem,
    values: Values,
    subjects: int,
    end: float,
    seed: int,
    intervention: Any = (),
    *,
    measured: bool = False,
) -> pd.DataFrame:
    """Their events, or their `measured` values.

    A new subject takes the covariates, history, clock and visits of one in the data, and is watched over (0, end].
    """
    require_count(subjects, "subjects")
    require_number(end, "`end`", above=0)
    require_within("grid cells", subjects * max(end / problem.step, 1), "Simulate fewer or shorter records.")
    like = problem.data.sample(subjects, seed, repeat=True)
    if problem.donors is not None:
        like = problem.donors.carry_on(like, like.start + end)
    past, visits = like.rows._replace(time=like.time - like.start[like.subject]).where(~like.scored), like.measurements
    visits = visits._replace(time=visits.time - like.start[visits.subject])
    data = replace(
        like.blank(subjects, end).with_rows(past),
        covariates=like.covariates,
        origin=like.origin,
        measurements=visits.where(visits.time <= end),
    )
    fresh = problem.on(data)

    def run(part: HawkesProblem) -> pd.DataFrame:
        cohort = Cohort(part, seed, factual=False)
        replay = fresh_replay(cohort, intervention, keeps_values=measured)
        rollouts = cohort.require_sound(replay.everyone(cohort.abduct([values], np.zeros(1, int))))
        return rollouts.value_table(cohort.data) if measured else rollouts.table(cohort.data)

    # A pilot tells how many events to expect. Where records can end early, longer ones need not hold more.
    few, length = min(subjects, PILOT_SUBJECTS), min(end, PILOT_CELLS * problem.step)
    pilot = replace(data.take(np.arange(few)), end=np.full(few, length), planned_end=None)
    pilot = replace(pilot, measurements=pilot.measurements.where(pilot.measurements.time <= length))
    pilot = replace(pilot, horizon=length if data.terminal else None)
    expected = len(run(problem.on(pilot))) * subjects / few * (1 if data.terminal else end / length)
    require_within("events", expected, "Simulate fewer or shorter records.")
    parts = np.array_split(np.arange(subjects), -(-subjects // JOBS_AT_ONCE))
    return pd.concat(in_parallel(lambda part: run(fresh.of_subjects(part)), parts), ignore_index=True)


def replicate(problem: HawkesProblem, values: Sequence[Values], seed: int, measure: Any) -> list[Any]:
    """`measure(records)` of the study's events, run again under each set of values; None where a record ran away."""
    cohort = Cohort(problem, seed, factual=False)
    replay, size = fresh_replay(cohort), problem.data.n_subjects

    def run(worlds: Any) -> list[Any]:
        rollouts = replay.everyone(worlds)
        lost = rollouts.lost_draws(size)
        return [None if lost[draw] else measure(_as_records(problem.data, rollouts, draw)) for draw in range(len(lost))]

    return [result for chunk in cohort.each_chunk(values, run) for result in chunk]


def _as_records(like: EventData, rollouts: Rollouts, draw: int) -> EventData:
    first, stop = draw * like.n_subjects, (draw + 1) * like.n_subjects
    rows = slice(*np.searchsorted(rollouts.rollout, [first, stop]))
    own = rollouts.rows.where(rows)
    records = like.with_rows(own._replace(subject=own.subject - first, kind=own.kind.astype(int)))
    return replace(records, end=rollouts.end[first:stop], measurements=rollouts.measurements)
