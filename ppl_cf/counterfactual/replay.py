"""Abduction and prediction for a whole data set, in chunks of draws."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from ppl_cf.compute import in_float64, in_parallel, padded, stop_if_abandoned
from ppl_cf.counterfactual.compiled_model import (
    frailty_nodes,
    plain,
    stacked_draws,
    value_model,
    watcher_model,
    wiring_of,
)
from ppl_cf.counterfactual.frailties import Frailties
from ppl_cf.counterfactual.paths import draw_path
from ppl_cf.counterfactual.plan import Plan
from ppl_cf.counterfactual.rules import draw_thresholds, make_agent, roles_of
from ppl_cf.data.records import EventData, Measurements, rows_of
from ppl_cf.data.rows import Rows
from ppl_cf.data.totals import totals_of
from ppl_cf.errors import FitWarning, RunawayError, require_count, require_known
from ppl_cf.hawkes.blocks import Packing, pack
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.quadrature import FRAILTY_NODES
from ppl_cf.hawkes.structure import Known, Parameters
from ppl_cf.hawkes.timeline import NO_EVENT, SNAP, build_timeline, choices_made, steps_at
from ppl_cf.hawkes.values.visits import Visits, to_be_drawn
from ppl_cf.limits import require_within
from ppl_cf.simulator import noise
from ppl_cf.simulator.batch import Output, run_jobs
from ppl_cf.simulator.charting import NO_VALUES
from ppl_cf.simulator.decisions import Agent, Scores
from ppl_cf.simulator.inputs import NO_MODEL, SEES, Jobs, Records, Setting, new_workspace
from ppl_cf.simulator.intensity import NONE
from ppl_cf.simulator.rollout import PAST_BOUND, RAN_AWAY
from ppl_cf.simulator.visits import Charts, VisitRecords, new_charts

DRAWS_AT_ONCE = 8
JOBS_AT_ONCE = 1024
MOST_RUNAWAYS = 0.05  # of the draws
RUNAWAY_ADVICE = (
    "events bred without bound. Excitation is probably too strong in some state (see the stability row of `check()`). "
    "Tighten the `branching` prior or use fewer states; if rates are merely high, shorten `step`."
)

_compiled: set[bool] = set()  # whether for models with values


def sound_draws(ran_away: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Which draws to keep, given in which a rollout ran away; and a note on the others. Too many are an error."""
    if not ran_away.any():
        return ~ran_away, []
    message = f"In {ran_away.sum()} of {len(ran_away)} draws {RUNAWAY_ADVICE}"
    if ran_away.mean() > MOST_RUNAWAYS:
        raise RunawayError(message)
    message += " Those draws are left out, so the figures understate the highest counts."
    warnings.warn(message, FitWarning, stacklevel=4)
    return ~ran_away, [message]


class Worlds(NamedTuple):
    """The abducted part of some draws."""

    numbers: np.ndarray  # [draw] the draws' numbers
    parameters: Parameters  # with a first axis of draws
    paths: np.ndarray  # [draw, row] states
    nodes: np.ndarray  # [draw, subject] of the frailty


class Rollouts(NamedTuple):
    """Replayed records. Events are sorted by rollout and time."""

    rollout: np.ndarray  # [event]
    time: np.ndarray
    kind: np.ndarray
    subject: np.ndarray  # [rollout]
    start: np.ndarray
    end: np.ndarray  # of the replayed record
    until: np.ndarray  # where it would have ended without a terminal event
    ran_away: np.ndarray
    scores: Scores = Scores(*np.zeros((4, 0)))  # with a first axis of rollouts
    by_threshold: np.ndarray = np.zeros(0)  # [rollout, rule] the score of each threshold that was drawn
    measurements: Measurements = Measurements.none()  # by rollout, where the replay keeps values
    amount: np.ndarray | None = None  # [event]

    @classmethod
    def observed(cls, data: EventData) -> Rollouts:
        everyone, never = np.arange(data.n_subjects), np.zeros(data.n_subjects, bool)
        records = cls(data.subject, data.time, data.kind, everyone, data.start, data.end, data.follow_until, never)
        return records._replace(measurements=data.measurements, amount=data.amount)

    @property
    def rows(self) -> Rows:
        """With each rollout as a subject."""
        return Rows(self.rollout, self.time, self.kind, self.amount)

    def table(self, data: EventData) -> pd.DataFrame:
        """Columns subject, time, event; and amount, if some treatment has one."""
        names = pd.array(data.types, dtype="str").take(self.kind)
        table = pd.DataFrame({"subject": data.ids[self.subject][self.rollout], "time": self.time, "event": names})
        return table if self.amount is None else table.assign(amount=self.amount)

    def value_table(self, data: EventData) -> pd.DataFrame:
        """Columns subject, time, name, value."""
        return self.measurements.table(data.ids[self.subject], data.variables)

    @property
    def inside(self) -> np.ndarray:
        return self.time > self.start[self.rollout]

    def lost_draws(self, size: int) -> np.ndarray:
        """For each run of `size` rollouts, whether one ran away."""
        return np.asarray(self.ran_away.reshape(-1, size).any(1))

    def counts(self, types: int) -> np.ndarray:
        """[rollout, type] inside the windows."""
        cells = (self.rollout * types + self.kind)[self.inside]
        return np.bincount(cells, minlength=len(self.subject) * types).reshape(-1, types)

    def totals(self, data: EventData) -> np.ndarray:
        """[rollout, total] as `total_names` lists them."""
        return totals_of(self.rows, self.start, self.end, data)


class Cohort:
    """A data set made ready to be replayed. If not `factual`, nothing after the start is taken as observed.

    `fine` keeps the fit's own grid, by which rates can be integrated. A forecast gives the subjects and times at which
    values are to be `shown`, and the records then run on to each subject's last. For `company`, see `Frailties`.
    """

    def __init__(
        self,
        problem: HawkesProblem,
        seed: int,
        *,
        factual: bool = True,
        fine: bool = False,
        shown: tuple[np.ndarray, np.ndarray] | None = None,
        company: EventData | None = None,
    ) -> None:
        require_count(seed, "seed", least=0)
        self.problem, self.data, self.factual = problem, problem.data, factual
        self.until = self.data.follow_until
        if shown is not None:
            self.until = self.data.end.copy()
            np.maximum.at(self.until, *shown)
        data, self.visits = self.data, None
        if problem.donors is not None:
            planned = problem.donors.carry_on(data, self.until)
            self.visits = Visits.of(planned if factual else to_be_drawn(planned), problem.value_scales, shown)
        if not factual:
            data = replace(data.with_rows(data.rows.where(~data.scored)), end=data.start)
        self.taken_as_given = data if factual else replace(data, end=self.until)
        step, cuts = problem.step, problem.cuts
        if (
            problem.structure.states == 1
            and factual
            and not fine
            and self.visits is None
            and not problem.structure.accumulating
        ):
            # With no state to abduct, cells only keep the rows short; and the real events mostly do that.
            step, cuts = step * 8, 0
        self.timeline = build_timeline(
            data, problem.structure, step, problem.timed, cuts=cuts, until=self.until, visits=self.visits
        )
        self.keys, self.known = noise.subject_keys(data.ids, seed), problem.known_with(self.visits)
        self._frailties = Frailties(problem, seed, company, factual=factual) if problem.structure.frailty else None

    @cached_property
    def packing(self) -> Packing:
        return pack(
            self.timeline, self.problem.structure, self.data, self.problem.value_scales, self.problem.amount_scales
        )

    @cached_property
    def _places(self) -> np.ndarray:
        """Where in its subject's noise each packed row finds the number for its state."""
        timeline, packing = self.timeline, self.packing
        place = np.zeros(packing.rows.kind.shape, np.uint64)
        place.ravel()[packing.position] = np.arange(len(timeline.time)) - timeline.first[timeline.subject]
        return place * np.uint64(noise.PURPOSES) + np.uint64(noise.PATH)

    @in_float64
    def abduct(self, values: Sequence[Values], index: np.ndarray) -> Worlds:
        """For each draw of the parameters, each frailty and then a whole state path from their joint posterior."""
        problem = self.problem
        drawn = [problem.parameters(one) for one in values]
        paths = np.zeros((len(drawn), len(self.timeline.time) if self.factual else 1), np.int8)
        nodes = np.full((len(drawn), self.data.n_subjects), len(FRAILTY_NODES) // 2, np.int8)  # the middle one is 0
        for path, own, parameters, draw in zip(paths, nodes, drawn, index.tolist(), strict=True):
            if self._frailties is not None:
                own[:] = self._frailties.nodes(parameters, draw)
            if self.factual and problem.structure.states > 1:
                keys, known = padded(noise.fold_each(self.keys, draw), len(self.known.covariates)), self.known_at(own)
                path[:] = draw_path(problem.structure, parameters, self.packing, known, keys, self._places)
        return Worlds(np.asarray(index), jax.tree.map(lambda *parts: np.array(parts), *drawn), paths, nodes)

    def known_at(self, nodes: np.ndarray) -> Known:
        """With each subject's frailty taken as known."""
        if self._frailties is None:
            return self.known
        return self.known._replace(frailty=np.eye(len(FRAILTY_NODES))[padded(nodes, len(self.known.covariates))])

    @cached_property
    def records(self) -> Records:
        timeline, data = self.timeline, self.data
        amount = np.full(len(timeline.time) if data.with_amounts else 0, np.nan)
        if data.with_amounts:
            amount[timeline.kind != NO_EVENT] = self.taken_as_given.rows.amounts
        records = Records(
            time=timeline.time,
            kind=timeline.kind,
            amount=amount,
            switch=timeline.switch,
            factual=timeline.factual,
            recorded=timeline.recorded,
            steps=timeline.steps,
            visit=np.where(timeline.is_visit, np.cumsum(timeline.is_visit, dtype=np.int32) - 1, NONE),
            renews=timeline.renews,
            by_choice=choices_made(timeline, self.problem.structure)[0],
            first=timeline.first,
            start=data.start,
            end=data.end,
            covariates=self.known.covariates,
            recorded_share=self._recorded_share(),
        )
        return plain(records)

    def measurements_in(self, subjects: np.ndarray, standard: np.ndarray) -> Measurements:
        """By rollout and in the user's units, from the simulator's values [visit, variable] for these subjects."""
        if self.visits is None or not len(standard):
            return Measurements.none()
        visit, rollout = rows_of(self.visits.subject, subjects)
        place, variable = np.nonzero(~np.isnan(standard))
        visit, standard = visit[place], standard[place, variable]
        value = self.problem.value_scales.natural(standard, variable)
        unchanged = standard == self.visits.standard[visit, variable]
        value[unchanged] = self.visits.value[visit, variable][unchanged]
        return Measurements(rollout[place], self.visits.time[visit], variable, value)

    def require_sound(self, rollouts: Rollouts) -> Rollouts:
        if rollouts.ran_away.any():
            subject = self.data.ids[rollouts.subject[rollouts.ran_away][0]]
            raise RunawayError(f"For subject {subject} {RUNAWAY_ADVICE}")
        return rollouts

    def each_chunk[T](self, values: Sequence[Values], work: Callable[[Worlds], T]) -> list[T]:
        """Abduct a few draws at a time, on all cores, and keep only what `work` makes of them."""
        size = int(np.clip(4e6 // len(self.timeline.time), 1, DRAWS_AT_ONCE))
        chunks = [np.arange(first, min(first + size, len(values))) for first in range(0, len(values), size)]
        return in_parallel(lambda index: work(self.abduct([values[draw] for draw in index.tolist()], index)), chunks)

    def _recorded_share(self) -> np.ndarray:
        """[subject, type]: past its real end, a record is taken to be as complete as it was before.

        Otherwise those who live on in a replay would be watched more closely than anyone was in fact. Gaps that the
        user carried past the end stand instead.
        """
        timeline, first = self.timeline, self.timeline.first[:-1]
        if not len(self.data.gaps.subject):
            return np.ones((self.data.n_subjects, len(self.data.types)))
        beyond = (timeline.time > self.data.end[timeline.subject])[:, None]
        width = (timeline.width * timeline.inside)[:, None] * ~beyond
        share = np.add.reduceat(width * timeline.recorded, first) / np.maximum(np.add.reduceat(width, first), 1e-300)
        return np.where(np.logical_or.reduceat(~timeline.recorded & beyond, first), 1.0, share)


class Replay:
    """One plan on one cohort."""

    def __init__(self, cohort: Cohort, plan: Plan, coupling: str = "separate", *, keeps_values: bool = False) -> None:
        require_known(coupling, ("separate", "gumbel"), "coupling")
        self.cohort, self.plan, self.keeps_values = cohort, plan, keeps_values
        self.pooled = len(cohort.data.outcomes + cohort.data.terminal) if coupling == "gumbel" else 0
        self._roles, self._no_rules = roles_of(cohort.data, cohort.problem.structure), make_agent([], cohort.data)
        timeline = cohort.timeline
        self._watcher_steps = timeline.steps
        if plan.watcher.timed is not cohort.problem.timed:
            middle = timeline.time - timeline.width / 2 - timeline.is_visit * SNAP * cohort.problem.step
            self._watcher_steps = steps_at(plan.watcher.timed, cohort.data, timeline.subject, middle)
        self._room = 1 << 17  # events; it grows to what one rollout needs
        if (has_values := cohort.visits is not None) not in _compiled:
            self._compile()
            _compiled.add(has_values)

    def _compile(self) -> None:
        """By running no jobs, here and not on a worker's thread, where Ctrl-C would have to wait for it."""
        none, nothing = np.zeros(0, int), np.zeros((0, 0))
        parameters = jax.tree.map(lambda column: column[None], NO_MODEL.parameters)
        draws = stacked_draws(parameters, np.zeros((0, 1)), np.zeros((1, 1), np.int8), nothing)
        jobs = Jobs(none, none, none.astype(np.uint64), none.astype(np.uint64))
        out = Output.empty(0, 0, self._no_rules, has_amounts=False)
        setting = self._setting(None)
        run_jobs(
            setting,
            new_workspace(setting, self._no_rules, 1, 0),
            self._charts(None),
            draws,
            self._no_rules,
            jobs,
            nothing,
            out,
            nothing,
        )

    def everyone(self, worlds: Worlds, agent: Agent | None = None) -> Rollouts:
        """Every subject in each of the worlds, the world changing slowest."""
        draw, subject = np.divmod(np.arange(len(worlds.numbers) * len(self.cohort.keys)), len(self.cohort.keys))
        keys = noise.fold_each(self.cohort.keys[subject], worlds.numbers[draw])
        return self.run(worlds, Jobs(subject, draw, keys, noise.fold_each(~keys, 0)), agent)

    def run(self, worlds: Worlds, jobs: Jobs, agent: Agent | None = None) -> Rollouts:
        agent = agent or self.plan.agent or self._no_rules
        setting, charts = self._setting(agent.model), self._charts(agent.model)
        agent, jobs = plain(agent._replace(model=None, spread=float(agent.spread))), plain(jobs)
        draws = stacked_draws(worlds.parameters, self.cohort.known.basis, worlds.paths, FRAILTY_NODES[worlds.nodes])
        has_amounts = bool(self.cohort.data.with_amounts)
        thresholds, by_threshold = draw_thresholds(agent, jobs.choice_key, self.cohort.problem.value_scales)
        visited = np.zeros(len(jobs.subject) + 1, int)
        if self.keeps_values and self.cohort.visits is not None:
            visited[1:] = np.cumsum(np.diff(self.cohort.visits.first)[jobs.subject])
        values = np.full((visited[-1], len(self.cohort.data.variables)), np.nan)
        work = new_workspace(setting, agent, self.cohort.problem.components, values.shape[1])
        parts: list[Output] = []
        done = events = runaways = 0
        while done < len(jobs.subject):
            stop_if_abandoned()
            # The first batch is small, so that a model whose every record runs away is soon found out.
            batch = Jobs(*(column[done : done + (JOBS_AT_ONCE if done else 32)] for column in jobs))
            out = Output.empty(self._room, len(batch.subject), agent, has_amounts=has_amounts)
            finished = run_jobs(
                setting, work, charts, draws, agent, batch, thresholds[done:], out, values[visited[done] :]
            )
            if not finished:
                require_within("events", self._room, "Replay shorter records.")
                self._room *= 4
                continue
            if (out.status == PAST_BOUND).any():
                raise AssertionError("A rate passed its thinning bound, so some term's bound is wrong.")
            written = out.size.sum()
            parts.append(Output(*(one[:written].copy() for one in out[:3]), *(one[:finished] for one in out[3:])))
            done, events, runaways = done + finished, events + written, runaways + (out.status == RAN_AWAY).sum()
            require_within("events", events, "Replay fewer or shorter records.")
            if runaways > max(20, done / 4):
                raise RunawayError(f"In many records {RUNAWAY_ADVICE}")
        out = Output(*map(np.concatenate, zip(*parts, strict=True)))
        start, until = self.cohort.data.start[jobs.subject], self.cohort.until[jobs.subject]
        owner, scores = np.repeat(np.arange(done), out.size), Scores(*out[-4:])
        records = owner, out.time, out.kind, jobs.subject, start, out.end, until, out.status == RAN_AWAY
        measurements = self.cohort.measurements_in(jobs.subject, values)
        return Rollouts(*records, scores, by_threshold, measurements, out.amount if has_amounts else None)

    def _charts(self, watched: Parameters | None) -> Charts | None:
        if (visits := self.cohort.visits) is None:
            return None
        records = plain(VisitRecords(visits.standard, visits.measured, visits.shown, visits.first))
        watcher = NO_VALUES if watched is None else value_model(self.plan.watcher, watched)
        return new_charts(records, value_model(self.cohort.problem), watcher)

    def _setting(self, watched: Parameters | None) -> Setting:
        cohort, plan, structure = self.cohort, self.plan, self.cohort.problem.structure
        return Setting(
            cohort.records,
            plain(plan.action),
            self._roles,
            wiring_of(structure),
            plain(cohort.problem.amount_scales),
            choices=np.array(structure.choices, int),
            visit_gap=cohort.problem.value_scales.gap,
            step=float(cohort.problem.step),
            tick=cohort.problem.tick,
            is_factual=cohort.factual,
            redraws_state=structure.switching == "event",
            pooled=self.pooled,
            sees=SEES.index(plan.sees or "nothing"),
            watcher=NO_MODEL if watched is None else watcher_model(plan.watcher, watched),
            watcher_nodes=frailty_nodes(plan.watcher.structure),
            watcher_has_chain=plan.watcher.structure.has_chain,
            watcher_steps=self._watcher_steps,
        )
