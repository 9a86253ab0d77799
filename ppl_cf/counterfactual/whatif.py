"""The result of one what-if: counts and risks in both worlds, draw by draw."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.plan import Plan, make_plan
from ppl_cf.counterfactual.replay import Replay, Stage, Worlds, sound_draws
from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_count, require_known
from ppl_cf.fitting.fit import INTERVAL, Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within


class WhatIf:
    """Keeps counts, not events: those are replayed again, with the same noise, when they are asked for."""

    def __init__(
        self,
        fit: Fit[HawkesProblem],
        intervention: Any,
        *,
        draws: int = 200,
        seed: int = 0,
        subjects: Any = None,
        coupling: str = "separate",
        others: str = "respond",
        note: str = "",
    ) -> None:
        require_count(draws, "draws")
        require_within("draws", draws, "Ask for fewer.")
        self.fit, self.intervention, self.note = fit, intervention, note
        self.seed, self.coupling, self.others = seed, coupling, others
        self.data = fit.data if subjects is None else fit.data.take(fit.data.positions(subjects))
        self._replay = self._prepare(self.data)
        self.plan = self._replay.plan
        self._values = fit.pick(draws, seed)
        shape = draws, self.data.n_subjects
        counts, ends = np.empty((*shape, len(self.data.types)), np.int32), np.empty(shape)

        def tally(worlds: Worlds) -> np.ndarray:
            rollouts = self._replay.everyone(worlds)
            counts[worlds.numbers] = rollouts.counts(counts.shape[2]).reshape(-1, *counts.shape[1:])
            ends[worlds.numbers] = rollouts.end.reshape(-1, shape[1])
            return rollouts.lost_draws(shape[1])

        self._kept, self._runaways = sound_draws(np.concatenate(self._replay.stage.each_chunk(self._values, tally)))
        kept = slice(None) if self._kept.all() else self._kept
        self.counts, self.ends = counts[kept], ends[kept]

    def _prepare(self, data: Any) -> Replay:
        problem = self.fit.problem.on(data)
        return Replay(Stage(problem, self.seed), make_plan(self.intervention, problem, self.others), self.coupling)

    @cached_property
    def events(self) -> pd.DataFrame:
        """Columns subject, draw, time, event: each replayed record whole, its history included."""
        return self._events(self._replay)

    def events_of(self, subjects: Any) -> pd.DataFrame:
        """The rows of `events` for some subjects, without replaying the rest."""
        return self._events(self._prepare(self.data.take(self.data.positions(subjects))))

    def _events(self, replay: Replay) -> pd.DataFrame:
        data = replay.stage.data

        def tabulate(worlds: Worlds) -> pd.DataFrame:
            rollouts = replay.everyone(worlds)
            table, draw = rollouts.table(data), worlds.numbers[rollouts.rollout // data.n_subjects]
            table.insert(1, "draw", draw)
            return table[self._kept[draw]]

        return pd.concat(replay.stage.each_chunk(self._values, tabulate), ignore_index=True)

    def members(self, among: Any = "all") -> np.ndarray:
        return members_of(self.data, self.plan, among)

    def differences(self, among: Any = "all") -> pd.DataFrame:
        """For each draw and event type, the change in the mean count per subject."""
        members = self.members(among)
        change = self.counts[:, members].mean(1) - self.data.counts()[members].mean(0)
        return pd.DataFrame(change, pd.Index(np.flatnonzero(self._kept), name="draw"), list(self.data.types))

    def summary(self, among: Any = "all") -> pd.DataFrame:
        """The mean count per subject in both worlds, and a 90% interval for the difference. See also `.attrs`."""
        members = self.members(among)
        table = _compared(self.data.counts()[members].mean(0), self.counts[:, members].mean(1))
        table.index = pd.Index(self.data.types, name="event")
        start = self.data.start[members]
        table.attrs = {
            "among": among if isinstance(among, str) else "chosen",
            "subjects": len(members),
            "touched": int(self.plan.touched[members].sum()),
            "time_at_risk": float((self.data.end[members] - start).mean()),
            "counterfactual_time_at_risk": float((self.ends[:, members] - start).mean()),
        }
        return self._shown(table)

    def incidence(self, among: Any = "all", points: int = 50) -> pd.DataFrame:
        """Each terminal event's cumulative incidence (Aalen-Johansen) by time since the start, in both worlds."""
        data, members = self.data, self.members(among)
        if not data.terminal:
            raise InputError("These records have no terminal events. `summary()` gives the counts.")
        kinds, start = np.flatnonzero(data.is_any(data.terminal)), data.start[members]
        times = np.linspace(0, data.horizon, points + 1)[1:]
        observed = _cumulative_incidence(data.end[members] - start, data.counts()[members][:, kinds], times)
        replayed = [
            _cumulative_incidence(end[members] - start, counts[members][:, kinds], times)
            for end, counts in zip(self.ends, self.counts, strict=True)
        ]
        table = _compared(observed.ravel(), np.reshape(replayed, (len(replayed), -1)))
        table.index = pd.MultiIndex.from_product([data.terminal, times], names=["event", "time"])
        return self._shown(table.reset_index())

    def risks(self, among: Any = "all") -> pd.DataFrame:
        """Each terminal event's risk by the horizon in both worlds, and the risk difference."""
        return self.incidence(among, points=1).set_index("event")

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.fit.flagged(table)

    @property
    def notes(self) -> list[str]:
        """What a reader of these figures must know."""
        data, plan = self.data, self.plan
        notes = [*self.fit.doubts(), *self._runaways, *[self.note] * bool(self.note)]
        if plan.uses_hindsight:
            notes.append("This uses hindsight: nobody could have followed it at the time.")
        if plan.at_edge:
            notes.append(f"{plan.at_edge:,} shifted doses met the edge of their window or their own stop.")
        if data.horizon is not None and (lost := (data.follow_until - data.start < data.horizon * (1 - 1e-9)).sum()):
            notes.append(f"{lost:,} records stop before the horizon without a terminal event, in both worlds.")
        if len(data.gaps.subject):
            notes.append("Recording gaps stay as they were, so counts are of events that would have been recorded.")
        held = "were held as observed" if self.others == "hold" else "responded as the model says"
        notes.append(
            f"Other treatments {held}. The coupling is {self.coupling!r}: data cannot test that choice, and it "
            "matters for single subjects."
        )
        return notes


def members_of(data: EventData, plan: Plan, among: Any) -> np.ndarray:
    """Positions of "all" subjects, those "touched" by the change, the "treated", the "untreated", or given ids."""
    if not isinstance(among, str):
        return data.positions(among)
    treated = np.zeros(data.n_subjects, bool)
    treated[data.subject[np.isin(data.kind, plan.named)]] = True
    groups = {"all": treated | True, "touched": plan.touched, "treated": treated, "untreated": ~treated}
    require_known(among, groups, "group for `among`")
    if not groups[among].any():
        raise InputError(f"No subject is {among} in this what-if. Use among='all'.")
    return np.flatnonzero(groups[among])


def _compared(observed: np.ndarray, replayed: np.ndarray) -> pd.DataFrame:
    change = replayed - observed
    lower, upper = np.quantile(change, INTERVAL, axis=0)
    columns = {"observed": observed, "counterfactual": replayed.mean(0), "difference": change.mean(0)}
    return pd.DataFrame({**columns, "lower": lower, "upper": upper})


def _cumulative_incidence(length: np.ndarray, ended: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[cause, time], from each record's length and its indicators [subject, cause]."""
    order = np.lexsort((-ended.sum(1), length))  # at a tie, events come before censoring
    hazard = ended[order] / np.arange(len(order), 0, -1)[:, None]
    alive = np.cumprod(np.append(1, 1 - hazard.sum(1)))[:-1]
    incidence = np.vstack([np.zeros(ended.shape[1]), np.cumsum(alive[:, None] * hazard, axis=0)])
    return incidence[np.searchsorted(length[order], times * (1 + 1e-9), side="right")].T
