"""Future values, given the past and a planned course of treatment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.interventions import Shift, Swap
from ppl_cf.counterfactual.traces_plan import (
    Plan,
    apply_plan,
    chunks,
    draw_classes,
    measured_by,
    on_model_scale,
    require_one_side,
    with_doses,
)
from ppl_cf.data.traces import TraceData
from ppl_cf.errors import InputError, require_count, require_number
from ppl_cf.gp.mixture import Mixture
from ppl_cf.gp.posterior import Triggers, follow, read
from ppl_cf.gp.problem import GPProblem, Values
from ppl_cf.gp.rows import Packing, doses_of, model_clock
from ppl_cf.gp.structure import first_and_last
from ppl_cf.gp.timing import keys
from ppl_cf.limits import require_within

IGNORES = "death and drop-out"
type Times = float | Sequence[float] | np.ndarray | pd.DataFrame


@dataclass(frozen=True)
class Question:
    level: float = 0.9
    above: float | None = None
    below: float | None = None
    paths: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        require_number(self.level, "`level`", above=0)
        if self.level >= 1:
            raise InputError(f"`level` is a share, such as 0.9, not {self.level!r}.")
        if self.threshold is not None:
            require_one_side(self.above, self.below)
        require_count(self.paths, "paths")
        require_count(self.seed, "seed", least=0)
        require_within("draws", self.paths, "Ask for fewer `paths`.")

    @property
    def threshold(self) -> float | None:
        return self.below if self.above is None else self.above

    @property
    def shares(self) -> dict[str, float]:
        return {"lower": (1 - self.level) / 2, "upper": (1 + self.level) / 2, "median": 0.5}


def forecast(
    problem: GPProblem, draws: list[Values], times: Times, plan: Plan | None, at: float | None, question: Question
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table for the problem's traces, and which of its rows lie outside the times that the model was fitted on."""
    data = problem.data if at is None else measured_by(problem.data, at)
    subject, time = _queries(data, times, problem.data.ids)
    asked, subject = np.unique(subject, return_inverse=True)
    data = data.take(asked)
    now, recorded = _present(data, at), doses_of(data)
    _require_future(data, subject, time, now)
    is_past = recorded.time <= now[recorded.subject]
    past, future = recorded.where(is_past), recorded.where(~is_past & (plan is not None))
    planned = apply_plan([] if plan is None else plan, data, future, now)
    future = planned.course.doses
    if (early := np.flatnonzero(future.time < now[future.subject])).size:
        who = future.subject[early[0]]
        raise InputError(
            f"The plan gives a dose at {future.time[early[0]]:g}, but subject {data.ids[who]}'s present is "
            f"{now[who]:g}. A plan's times are on the traces' own clock. To change the past, use `counterfactual`."
        )
    if not len(future.time) and any(isinstance(step, Shift | Swap) for step in planned.steps):
        raise InputError("There are no recorded doses after the present to shift or swap. Plan with cf.Schedule.")

    before, throughout = with_doses(data, past), with_doses(data, past.joined(future).sorted())
    needs_paths = planned.triggers is not None or question.threshold is not None
    parts = []
    for positions, rows in chunks(subject, max(len(draws) * problem.components, question.paths * needs_paths)):
        part, own = replace(problem, data=before.take(positions)), subject[rows] - positions[0]
        packing = part.pack(doses_of(throughout.take(positions)), keys(own, time[rows]), now[positions])
        rng = np.random.default_rng([question.seed, 3, positions[0]])
        parts.append(_summarise(part, draws, packing, own, planned.triggers, question, rng))
    table = pd.concat(parts, ignore_index=True).assign(ignores=IGNORES)
    table.insert(0, "subject", data.ids[subject])
    table.insert(1, "time", time)
    clock = model_clock(problem.structure, data, subject, time)
    slack = 0.05 * (problem.scales.end - problem.scales.start)
    return table, (clock < problem.scales.start - slack) | (clock > problem.scales.end + slack)


def _present(data: TraceData, at: float | None) -> np.ndarray:
    if at is not None:
        return np.full(data.n_subjects, float(at))
    now = data.time[first_and_last(data)[1]]
    np.maximum.at(now, data.dose_subject, data.dose_time)
    return now


def _queries(data: TraceData, times: Times, everyone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct (subject, time) pairs, sorted."""
    if isinstance(times, pd.DataFrame):
        if not {"subject", "time"} <= set(times.columns):
            raise InputError(f"A table of `times` needs the columns subject and time; it has {list(times.columns)}.")
        if len(strangers := times.subject[~times.subject.isin(everyone)]):
            raise InputError(f"`times` asks about subject {strangers.iloc[0]!r}, who is not in these traces.")
        subject, time = pd.Index(data.ids).get_indexer(times.subject), times.time.to_numpy()
        subject, time = subject[subject >= 0], time[subject >= 0]
    else:
        shared: np.ndarray = np.ravel(times)
        subject, time = np.repeat(np.arange(data.n_subjects), len(shared)), np.tile(shared, data.n_subjects)
    if not len(time) or time.dtype.kind not in "iuf" or not np.isfinite(time).all():
        raise InputError("`times` needs at least one time, and each must be a finite number on the traces' own clock.")
    distinct = np.unique(keys(subject, time))
    return distinct.real.astype(int), distinct.imag


def _require_future(data: TraceData, subject: np.ndarray, time: np.ndarray, now: np.ndarray) -> None:
    last = data.time[first_and_last(data)[1]]
    if (stale := np.flatnonzero((time < now[subject]) | (time <= last[subject]))).size:
        who = subject[stale[0]]
        raise InputError(
            f"Time {time[stale[0]]:g} is not in the future of subject {data.ids[who]}, who is known up to "
            f"{now[who]:g}. Ask for later times, or forecast from an earlier moment with `at=`."
        )


def _summarise(
    problem: GPProblem,
    draws: list[Values],
    packing: Packing,
    subject: np.ndarray,
    triggers: Triggers | None,
    question: Question,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """In closed form, except for what depends on a whole path: a rule's doses, and the risk so far."""
    data, columns = problem.data, dict[str, np.ndarray]()
    means, sds, weights = [], [], []
    for values in draws:
        reading, classes = read(problem.structure, values, packing, packing.asked)
        means.append(reading.mean)
        sds.append(np.sqrt(reading.variance))
        weights.append(classes[subject] / len(draws))
    mixture = Mixture(np.hstack(weights), np.hstack(means), np.hstack(sds))
    if triggers is not None or question.threshold is not None:
        paths, doses = _draw_paths(problem, draws, packing, subject, triggers, question.paths, rng)
    if triggers is None:
        columns["mean"] = mixture.expectation(data.transform)
        columns |= {name: data.to_original(mixture.quantile(share)) for name, share in question.shares.items()}
    else:
        columns["mean"] = data.to_original(paths).mean(1)
        columns |= {name: data.to_original(np.quantile(paths, share, 1)) for name, share in question.shares.items()}
        columns["doses"] = doses
    if question.threshold is not None:
        limit, upward = on_model_scale(question.threshold, data), question.below is None
        crossed = paths > limit if upward else paths < limit
        risk = crossed.mean(1) if triggers is not None else np.abs(upward - mixture.cdf(limit))
        ever = pd.DataFrame(crossed).groupby(subject).cummax().mean(axis=1)
        # Simulation error must not put the risk so far below an exact risk that it contains.
        columns |= {"risk": risk, "risk_so_far": np.maximum(ever, risk).groupby(subject).cummax()}
    if problem.components > 1:
        columns |= {f"class_{index}": share for index, share in enumerate(np.sum(weights, 0).T)}
    return pd.DataFrame(columns)


def _draw_paths(
    problem: GPProblem,
    draws: list[Values],
    packing: Packing,
    subject: np.ndarray,
    triggers: Triggers | None,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Values [row, path], and the mean number of doses that rules give. The noise does not depend on the plan."""
    rows = np.arange(len(subject))
    paths, doses = np.empty((len(rows), count)), np.zeros(len(rows))
    for path, values in enumerate(islice(cycle(draws), count)):
        reading, classes = read(problem.structure, values, packing, packing.asked, rng.normal(size=len(rows)))
        own, value = draw_classes(classes, rng)[subject], reading.value
        if triggers is not None:
            value, given = follow(
                problem.structure, values, packing, packing.asked, problem.durations, triggers, reading
            )
            doses += given[rows, own]
        paths[:, path] = value[rows, own]
    return paths, doses / count
