"""The result of one what-if: counts and risks in both worlds, draw by draw."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.intervals import tails
from ppl_cf.counterfactual.plan import Plan, make_plan
from ppl_cf.counterfactual.replay import Cohort, Replay, Worlds, sound_draws
from ppl_cf.counterfactual.tally import (
    Tally,
    censoring_is_informative,
    cumulative_incidence,
    incidence_times,
    mean_values,
    tally,
)
from ppl_cf.data.ids import Among, Subjects
from ppl_cf.data.records import EventData
from ppl_cf.data.subgroups import subgroups
from ppl_cf.data.tables import listing
from ppl_cf.data.totals import observed_totals, total_names
from ppl_cf.errors import InputError, require_count, require_known
from ppl_cf.fitting.fit import INTERVAL, Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within

POINTS = 50


class WhatIf:
    """Keeps only each draw's means over the named groups. The rest is replayed, with the same noise, on request."""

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
        groups = {name: members for name, members in groups_of(self.data, self.plan).items() if len(members)}
        tallies, lost = tally(self._replay, self._values, list(groups.values()), POINTS)
        self._kept, self._runaways = sound_draws(lost)
        self._completed: dict[tuple[bytes, int], tuple[np.ndarray, np.ndarray]] = {}
        self.draws = int(self._kept.sum())
        self._tallies = {
            (members.tobytes(), POINTS): one for members, one in zip(groups.values(), tallies, strict=True)
        }

    def _tally(self, members: np.ndarray, points: int = POINTS) -> Tally:
        key = members.tobytes(), points
        if key not in self._tallies:
            replay = self._prepare(self.data.take(members))
            self._tallies[key] = tally(replay, self._values, [np.arange(len(members))], points)[0][0]
        return Tally(*(column[self._kept] for column in self._tallies[key]))

    def _prepare(self, data: EventData, *, changed: bool = True, keeps_values: bool = False) -> Replay:
        problem = self.fit.problem.on(data)
        plan = make_plan(self.intervention if changed else [], problem, self.others)
        return Replay(Cohort(problem, self.seed, company=self.fit.data), plan, self.coupling, keeps_values=keeps_values)

    @cached_property
    def completes_records(self) -> bool:
        """Whether, for the risks, the model carries records on to the horizon: Aalen-Johansen would be biased."""
        return censoring_is_informative(self.data)

    def _curves(self, members: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
        """The cumulative incidence [draw, terminal type, time] as treated, and under the change."""
        if not self.completes_records:
            data = self.data.take(members)
            ended = data.counts()[:, data.is_any(data.terminal)]
            observed = cumulative_incidence(data.end - data.start, ended, incidence_times(data, points))
            return observed[None], self._tally(members, points).incidence
        key = members.tobytes(), points
        if key not in self._completed:
            data, everyone = self.data.take(members), [np.arange(len(members))]
            data = replace(data, planned_end=np.maximum(data.start + data.censoring.horizon, data.end))
            ((usual,), lost), ((changed,), also_lost) = (
                tally(self._prepare(data, changed=changed), self._values, everyone, points) for changed in (False, True)
            )
            kept = sound_draws(lost | also_lost)[0]
            self._completed[key] = usual.incidence[kept], changed.incidence[kept]
        return self._completed[key]

    @cached_property
    def events(self) -> pd.DataFrame:
        """Columns subject, draw, time, event: each replayed record whole, its history included."""
        return self._marked(self._events(self._replay))

    def events_of(self, subjects: Subjects) -> pd.DataFrame:
        """The rows of `events` for some subjects, without replaying the rest.

        Examples
        --------
        >>> replays = whatif.events_of([0, 1])
        """
        return self._marked(self._events(self._prepare(self.data.take(self.data.positions(subjects)))))

    def _events(self, replay: Replay) -> pd.DataFrame:
        data = replay.cohort.data
        require_within("events", self.draws * len(data.time), "Ask for some subjects' with `events_of`.")

        def tabulate(worlds: Worlds) -> pd.DataFrame:
            rollouts = replay.everyone(worlds)
            return self._by_draw(rollouts.table(data), worlds, rollouts.rollout // data.n_subjects)

        return pd.concat(replay.cohort.each_chunk(self._values, tabulate), ignore_index=True)

    @cached_property
    def values(self) -> pd.DataFrame:
        """Columns subject, draw, time, name, value: what each replay would have measured."""
        return self._marked(self._measured(self.data))

    def values_of(self, subjects: Subjects) -> pd.DataFrame:
        """The rows of `values` for some subjects, without replaying the rest.

        Examples
        --------
        >>> if whatif.data.variables:
        ...     charts = whatif.values_of([0, 1])
        """
        return self._marked(self._measured(self.data.take(self.data.positions(subjects))))

    def value_summary(self, among: Among = "all", *, prob: float = 0.9) -> pd.DataFrame:
        """Each variable's mean in both worlds, and an interval for the difference.

        It is over the measurements after the start that both worlds have, so it says nothing of who lives to have one.

        Parameters
        ----------
        among
            The subjects to average over: "all", "touched" by the change, "treated", "untreated", or ids.
        prob
            The share of the draws that the interval holds.

        Examples
        --------
        >>> if whatif.data.variables:
        ...     means = whatif.value_summary(among="treated")
        """
        data = self.data.take(self.members(among))
        data.require_variables()
        replay = self._prepare(data, keeps_values=True)
        chunks = replay.cohort.each_chunk(self._values, lambda worlds: mean_values(replay.everyone(worlds), data))
        observed, replayed = np.concatenate(chunks, axis=1)[:, self._kept]
        return self._shown(_compared(observed, replayed, prob).set_axis(pd.Index(data.variables, name="name")))

    def _measured(self, data: EventData) -> pd.DataFrame:
        data.require_variables()
        require_within("events", self.draws * len(data.measurements.time), "Ask for some subjects' with `values_of`.")
        replay = self._prepare(data, keeps_values=True)

        def tabulate(worlds: Worlds) -> pd.DataFrame:
            rollouts = replay.everyone(worlds)
            return self._by_draw(rollouts.value_table(data), worlds, rollouts.measurements.subject // data.n_subjects)

        return pd.concat(replay.cohort.each_chunk(self._values, tabulate), ignore_index=True)

    def _by_draw(self, table: pd.DataFrame, worlds: Worlds, world: np.ndarray) -> pd.DataFrame:
        table.insert(1, "draw", worlds.numbers[world])
        return table[self._kept[worlds.numbers[world]]]

    def times_at_risk(self, among: Among = "all") -> np.ndarray:
        """For each draw, the mean length of the replayed records."""
        return self._tally(self.members(among)).time_at_risk

    def members(self, among: Among = "all") -> np.ndarray:
        return members_of(self.data, self.plan, among)

    def differences(self, among: Among = "all") -> pd.DataFrame:
        """For each draw and event type, the change in the mean count per subject.

        Parameters
        ----------
        among
            The subjects to average over: "all", "touched" by the change, "treated", "untreated", or ids.

        Examples
        --------
        >>> chance_of_more = (whatif.differences()["crisis"] > 0).mean()
        """
        members = self.members(among)
        change = self._tally(members).totals - observed_totals(self.data)[members].mean(0)
        draws = pd.Index(np.flatnonzero(self._kept), name="draw")
        return self._marked(pd.DataFrame(change, draws, total_names(self.data)))

    def summary(self, among: Among = "all", *, by: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """The mean count per subject in both worlds, and an interval for the difference. See also `.attrs`.

        Further rows give the "time in" each episode, and the "amount of" each treatment that has amounts.

        Parameters
        ----------
        among
            The subjects to average over: "all", "touched" by the change, "treated", "untreated", or ids.
        by
            A covariate, for rows by subgroup and event: one subgroup for each of its levels or few values, or else its
            thirds. The column `subjects` counts them.
        prob
            The share of the draws that the interval holds.

        Examples
        --------
        >>> change = whatif.summary(among="treated").loc["crisis", "difference"]
        """
        members = self.members(among)

        def counts(members: np.ndarray) -> pd.DataFrame:
            table = _compared(observed_totals(self.data)[members].mean(0), self._tally(members).totals, prob)
            return table.set_axis(pd.Index(total_names(self.data), name="event"))

        table, start = self._by_subgroup(counts, members, by), self.data.start[members]
        table.attrs = {
            "among": among if isinstance(among, str) else "chosen",
            "subjects": len(members),
            "touched": int(self.plan.touched[members].sum()),
            "time_at_risk": float((self.data.end[members] - start).mean()),
            "counterfactual_time_at_risk": float(self._tally(members).time_at_risk.mean()),
        }
        return self._shown(table)

    def incidence(
        self, among: Among = "all", points: int = POINTS, *, by: str | None = None, prob: float = 0.9
    ) -> pd.DataFrame:
        """Each terminal event's cumulative incidence (Aalen-Johansen) by time since the start, in both worlds.

        Parameters
        ----------
        among
            The subjects to average over: "all", "touched" by the change, "treated", "untreated", or ids.
        points
            How many times to give it at.
        by, prob
            As in `summary`.

        Examples
        --------
        >>> if whatif.data.terminal:
        ...     curves = whatif.incidence(points=10)
        """
        data, members = self.data, self.members(among)
        if not data.terminal:
            raise InputError("These records have no terminal events. `summary()` gives the counts.")
        require_count(points, "points")
        finest = points if POINTS % points else POINTS
        every = slice(finest // points - 1, None, finest // points)
        times = incidence_times(data, finest)[every]

        def risks(members: np.ndarray) -> pd.DataFrame:
            observed, replayed = (one[..., every].reshape(len(one), -1) for one in self._curves(members, finest))
            index = pd.MultiIndex.from_product([data.terminal, times], names=["event", "time"])
            return _compared(observed, replayed, prob).set_axis(index)

        return self._shown(self._by_subgroup(risks, members, by).reset_index())

    def _by_subgroup(
        self, tabulate: Callable[[np.ndarray], pd.DataFrame], members: np.ndarray, by: str | None
    ) -> pd.DataFrame:
        if by is None:
            return tabulate(members)
        parts = {label: members[is_in] for label, is_in in subgroups(self.data.take(members), by).items()}
        tables = {label: tabulate(part).assign(subjects=len(part)) for label, part in parts.items() if len(part)}
        return pd.concat(tables, names=["subgroup"])

    def risks(self, among: Among = "all", *, by: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """Each terminal event's risk by the horizon in both worlds, and the risk difference.

        Parameters
        ----------
        among
            The subjects to average over: "all", "touched" by the change, "treated", "untreated", or ids.
        by, prob
            As in `summary`.

        Examples
        --------
        >>> if whatif.data.terminal:
        ...     table = whatif.risks(among="treated")
        """
        return self.incidence(among, points=1, by=by, prob=prob).set_index(
            "event" if by is None else ["subgroup", "event"]
        )

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Every table passes through here, so that a verdict can be put on it."""
        return table

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return self._marked(self.fit.flagged(table))

    def _varying_effects(self) -> list[str]:
        """A sentence for each effect of the changed treatments that has a modifier whose interval leaves out 0."""
        data, pairs, sentences = self.data, self.fit.problem.structure.modified, []
        for column, (source, target) in enumerate(pairs):
            lower, upper = np.quantile(self.fit.used["modifier"][..., column], INTERVAL, axis=0)
            names = [name for name, low, high in zip(data.covariate_names, lower, upper, strict=True) if low * high > 0]
            if names and source in self.plan.named:
                sentences.append(
                    f"The effect of {data.types[source]} on {data.types[target]} varies with {listing(names)}, so an "
                    "average may not hold for a subgroup."
                )
        return sentences

    @property
    def notes(self) -> list[str]:
        """What a reader of these figures must know."""
        data, plan = self.data, self.plan
        notes = [*self.fit.doubts(), *self._runaways, *[self.note] * bool(self.note)]
        notes += self._varying_effects()
        if plan.uses_hindsight:
            notes.append("This uses hindsight: nobody could have followed it at the time.")
        if plan.at_edge:
            notes.append(f"{plan.at_edge:,} shifted doses met the edge of their window or their own stop.")
        if censored := data.censoring.censored.sum() if data.horizon is not None else 0:
            notes.append(f"{censored:,} records stop before the horizon. Counts are over each one's own follow-up.")
        if self.completes_records:
            notes.append(
                "Who was lost to follow-up depends on their treatment, events or covariates. So for the risks, the "
                "model carries every record on to the horizon, in both worlds."
            )
        if data.variables:
            notes.append("Values are measured when they were in fact; past a record's real end, when another's were.")
        if len(data.gaps.subject):
            notes.append("Recording gaps stay as they were, so counts are of events that would have been recorded.")
        held = "were held as observed" if self.others == "hold" else "responded as the model says"
        notes.append(
            f"Other treatments {held}. The coupling is {self.coupling!r}: data cannot test that choice, and it "
            "matters for single subjects."
        )
        return notes


def members_of(data: EventData, plan: Plan, among: Among) -> np.ndarray:
    """Positions of "all" subjects, those "touched" by the change, the "treated", the "untreated", or given ids."""
    if not isinstance(among, str):
        return data.positions(among)
    groups = groups_of(data, plan)
    require_known(among, groups, "group for `among`")
    if not len(groups[among]):
        raise InputError(f"No subject is {among} in this what-if. Use among='all'.")
    return groups[among]


def groups_of(data: EventData, plan: Plan) -> dict[str, np.ndarray]:
    treated = np.zeros(data.n_subjects, bool)
    treated[data.subject[np.isin(data.kind, plan.named)]] = True
    groups = {"all": treated | True, "touched": plan.touched, "treated": treated, "untreated": ~treated}
    return {name: np.flatnonzero(member) for name, member in groups.items()}


def _compared(observed: np.ndarray, replayed: np.ndarray, prob: float) -> pd.DataFrame:
    change = replayed - observed
    lower, upper = np.quantile(change, tails(prob, len(change)), axis=0)
    columns = {
        "observed": np.atleast_2d(observed).mean(0),
        "counterfactual": replayed.mean(0),
        "difference": change.mean(0).round(14) + 0.0,  # or changes that cancel would show as -2.68e-17
    }
    return pd.DataFrame({**columns, "lower": lower, "upper": upper})
