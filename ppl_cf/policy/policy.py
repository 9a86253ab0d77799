"""Tuned rules: what they advise in each state, and for one subject now."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.rules import NOTHING, Rule, roles_of, ruled_types, thresholds_at
from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.data.clock import Moment
from ppl_cf.data.history import read_history, read_instant, read_origin, read_values_so_far
from ppl_cf.data.records import EventData, Gaps
from ppl_cf.data.rows import Rows
from ppl_cf.data.tables import Source
from ppl_cf.diagnostics.verdict import marked
from ppl_cf.errors import InputError, require_known, require_number
from ppl_cf.hawkes.posterior import frailty_posterior, read_blocks
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.quadrature import FRAILTY_NODES
from ppl_cf.policy.optimise import OptimizeOptions, Tuned
from ppl_cf.policy.readings import examples, present_readings
from ppl_cf.policy.rewards import Reward
from ppl_cf.simulator.decisions import AMOUNT, DELAY, Agent, Dosing, Seen, between, centre_of, fill_chances, is_free
from ppl_cf.simulator.inputs import new_history
from ppl_cf.simulator.intensity import NONE, is_possible

if TYPE_CHECKING:
    from xarray import DataTree

ADVICE = ["treatment", "probability", "delay", "amount"]


def _clock(problem: HawkesProblem) -> str | None:
    """What moves the state. A replay moves a policy's belief at the same moments."""
    return problem.structure.switching if problem.components > 1 else None


def _scaled_alike(one: HawkesProblem, other: HawkesProblem) -> bool:
    ours, theirs = (np.hstack([*own.value_scales, own.covariate_centre]) for own in (one, other))
    return np.array_equal(ours, theirs)


@dataclass(frozen=True, eq=False, repr=False)
class TunedRules:
    rules: tuple[Rule, ...]
    reward: Reward
    options: OptimizeOptions
    tuned: Tuned
    problem: HawkesProblem  # the model, bound to no one's records
    doubts: tuple[str, ...] = ()  # about the fit
    caveats: tuple[str, ...] = ()  # verdicts against the treatments
    cautions: tuple[str, ...] = ()  # checks that refuse nothing, and did not pass

    @property
    def sees(self) -> str:
        return self.options.sees

    @property
    def label(self) -> str:
        ceiling = " (a ceiling: they read the hidden state)" if self.sees == "state" else ""
        return f"follow the optimised rules{ceiling}"

    @property
    def triggers(self) -> list[str | Past]:
        """Each rule's, with its threshold as learned."""
        thresholds = thresholds_at(self.tuned.agent, self.tuned.agent.threshold)
        return [
            replace(rule.when, threshold=threshold) if isinstance(rule.when, Past) else rule.when
            for rule, threshold in zip(self.rules, thresholds, strict=True)
        ]

    def agent_in(self, problem: HawkesProblem) -> Agent:
        """For a replay under this or another fit."""
        own, other = self.problem, problem
        self.problem.on(other.data)
        if self.sees == "state" and own.components != other.components:
            raise InputError(f"This policy reads {own.components} states, and this fit has {other.components}.")
        if self.sees == "history" and own.components > 1 and _clock(own) != _clock(other):
            raise InputError("This policy's belief needs a fit with the same `switching` and more than one state.")
        agent = self.tuned.agent
        if len(agent.reads) and not _scaled_alike(own, other):
            raise InputError("This policy reads covariates or values, so it needs the fit that it was tuned under.")
        if agent.model is None:
            return agent
        if own.structure.variables:
            return self._with_belief_in_values(other)
        # The replay standardises covariates by its own fit's centre and spread.
        slope = agent.model.covariate / own.covariate_spread
        scale = np.exp(slope @ (other.covariate_centre - own.covariate_centre))
        baseline, excitation = agent.model.baseline * scale, agent.model.excitation * scale[:, None]
        model = agent.model._replace(baseline=baseline, excitation=excitation, covariate=slope * other.covariate_spread)
        return agent._replace(model=model)

    def _with_belief_in_values(self, other: HawkesProblem) -> Agent:
        """A replay puts values on its own fit's scales. With one state no belief depends on them."""
        agent, own = self.tuned.agent, self.problem
        if own.components > 1 and not _scaled_alike(own, other):
            raise InputError("This policy's belief reads measured values, so it needs the fit that it was tuned under.")
        return agent

    def _advice(
        self, agent: Agent, index: int, seen: Seen, barred: Collection[int] = ()
    ) -> list[tuple[str, float, float, float]]:
        """Rows of `ADVICE`. The chance of a `barred` treatment goes to giving nothing."""
        rule, types = self.rules[index], self.problem.data.types
        chances = np.empty(agent.options.shape[1])
        fill_chances(chances, agent, index, seen)
        closed = np.isin(agent.options[index], list(barred))
        chances[0] += chances[closed].sum()
        chances[closed] = 0
        delay = between(agent.bounds[index], centre_of(agent, index, seen, DELAY))
        amounts = self.problem.amount_scales.typical
        if rule.amount is not None:
            amounts = np.full(len(types), between(agent.amount_bounds[index], centre_of(agent, index, seen, AMOUNT)))
        options = [(column, kind) for column, kind in enumerate(agent.options[index]) if kind != NOTHING]
        rows = [(types[kind], chances[column], delay, amounts[kind]) for column, kind in options]
        return [*rows, ("nothing", chances[0], 0.0, np.nan)] if None in rule.give or chances[0] else rows

    def table(self) -> pd.DataFrame:
        """Columns when, state, treatment, probability, delay: the advice when the state is known for sure.

        Where a rule reads a value, `threshold` has its own, as learned. So has `amount`, where amounts count.
        A rule with `reads` has rows `given` a low and a high value of each, with the others at their means.

        Examples
        --------
        >>> likely = policy.table().query("probability > 0.5")
        """
        return self._flagged(self.bare_table())

    def bare_table(self) -> pd.DataFrame:
        """The same without warnings, for a page that shows `caveats` and `notes` itself."""
        agent = self.tuned.agent
        rows = [
            (str(when), "any" if self.sees == "nothing" else state, given, *advice, getattr(when, "threshold", np.nan))
            for index, when in enumerate(self.triggers)
            for state, features in enumerate(np.eye(agent.logits.shape[1]))
            for given, readings in examples(self.problem, agent, index)
            for advice in self._advice(agent, index, Seen(features, readings))
        ]
        table = pd.DataFrame(rows, columns=["when", "state", "given", *ADVICE, "threshold"])
        return table.dropna(axis="columns", how="all").drop(columns=[] if len(agent.reads) else "given")

    def _flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        table = marked(table, " ".join([*self.caveats, *self.cautions]), objects=bool(self.caveats))
        return table.assign(warning=" ".join(self.doubts)) if self.doubts else table

    def support(self) -> pd.DataFrame:
        """How often each option was really given in each state after its trigger, and why any was set aside.

        Examples
        --------
        >>> aside = policy.support().query("set_aside != ''")
        """
        return pd.DataFrame(self.tuned.support)

    def recommend(
        self,
        history: Source,
        at: Moment,
        *,
        start: Moment | None = None,
        measurements: Source | None = None,
        covariates: Mapping[str, float] | None = None,
        gaps: Iterable[tuple[str, float, float]] = (),
        columns: Mapping[str, str | None] | None = None,
        rename: Mapping[Any, str] | None = None,
        timezone: str | None = None,
        dayfirst: bool | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
    ) -> pd.DataFrame:
        """Each rule's advice for one subject, should its trigger occur now and no earlier dose of its own be due.

        A rule on a value gives nothing unless the latest measurement meets its condition.

        Parameters
        ----------
        history : DataFrame or path
            The subject's rows, with the columns time and event. Those after `at` are ignored.
        at : float or date-time
            The present.
        start : float or date-time, optional
            When watching began. By default 0.
        measurements : DataFrame or path, optional
            The subject's values, as in `read_events`, if the model has any.
        covariates : dict, optional
            The subject's own, if the model has any.
        gaps : list of (event, start, stop)
            Spells that went unrecorded, in numeric time.
        columns, rename, timezone, dayfirst, date_format, decimal, encoding
            As in `read_events`.

        Returns
        -------
        DataFrame
            Columns when, treatment, probability, delay and any amount. `.attrs["belief"]` has each rule's belief in
            each state.

        Examples
        --------
        >>> advice = policy.recommend(data.events.query("subject == 0"), at=12.5)
        """
        if self.sees == "state":
            raise InputError("These rules read the hidden state, which no one can see. Optimise with sees='history'.")
        like, agent = self.problem.data, self.tuned.agent
        clock = {"timezone": timezone, "dayfirst": dayfirst, "date_format": date_format, "decimal": decimal}
        events = read_history(
            history, like, start=start, rename=rename, columns=columns or {}, encoding=encoding, **clock
        )
        now = read_instant(at, like, start=start, **clock)
        began = 0.0 if start is None else read_instant(start, like, start=start, **clock)
        events = events.where(events.time <= now)
        time, kind = events.time, events.kind
        if now < began or like.is_any(like.terminal)[kind].any():
            raise InputError(f"At {at} this record has {'not begun' if now < began else 'ended'}.")
        if (measurements is None) == bool(like.variables):
            raise InputError(f"Give measurements= if, and only if, the model has some. It has {list(like.variables)}.")
        one = replace(like.blank(1, now), start=np.array([began]))
        if measurements is not None:
            reading = clock | {"columns": columns or {}, "encoding": encoding}
            one = replace(one, measurements=read_values_so_far(measurements, one, start=start, **reading))
        has_belief = (
            self.sees == "history" and now > began and (self.problem.components > 1 or self.problem.structure.frailty)
        )
        for place, name in enumerate(like.covariate_names):
            if has_belief or place in agent.reads:
                require_number(
                    (covariates or {}).get(name), f"The model uses the covariate {name!r}. In `covariates` it"
                )
                one.covariates[0, place] = (covariates or {})[name]
        initial = np.ones(1) if agent.model is None else agent.model.initial
        features, frailty = np.tile(initial, (len(self.rules), 1)), np.zeros(len(self.rules))
        if has_belief:
            origin, zone = read_origin(like, start=start, **clock)
            copies = replace(one.sample(len(self.rules), 0, repeat=True), timezone=zone)
            copies = replace(copies, origin=None if origin is None else np.repeat(origin, len(self.rules)))
            features, frailty = self._beliefs(copies, events, began, now, gaps)
        rows = []
        for index, when in enumerate(self.triggers):
            barred = self._barred(index, time, kind, began, now)
            if isinstance(when, Past) and not when.holds_at(one, np.zeros(1, int), one.end).all():
                barred = [option for option in agent.options[index] if option != NOTHING]
            seen = Seen(features[index], present_readings(self.problem.on(one), agent, frailty[index]))
            rows += [(str(when), *advice) for advice in self._advice(agent, index, seen, barred)]
        table = pd.DataFrame(rows, columns=["when", *ADVICE]).dropna(axis="columns", how="all")
        table.attrs["belief"] = features.tolist()
        return self._flagged(table)

    def _barred(self, index: int, time: np.ndarray, kind: np.ndarray, began: float, now: float) -> list[int]:
        """The rule's treatments that it would not give, were its trigger to occur now."""
        like, agent = self.problem.data, self.tuned.agent
        roles, trigger = roles_of(like, self.problem.structure), agent.when[index]
        if trigger != NONE and not ((time == now) & (kind == trigger)).any():
            time, kind = np.append(time, now), np.append(kind, trigger)
        latest = np.full(len(like.types), -np.inf)
        np.maximum.at(latest, kind, time)
        given = np.bincount(kind[time > began], minlength=len(like.types))
        free = is_free(agent, index, now, Dosing(np.full(len(like.types), np.inf), latest, given, np.zeros(0)))
        running = (roles.stop_of != NONE) & (latest > latest[roles.stop_of])
        history = new_history(len(like.types), 0, 0)._replace(running=running, spent=roles.once & np.isfinite(latest))
        options = [option for option in agent.options[index] if option != NOTHING]
        return [option for option in options if not (free and is_possible(history, roles, option))]

    def _beliefs(
        self,
        blank: EventData,
        own: Rows,
        began: float,
        now: float,
        gaps: Iterable[tuple[str, float, float]],
    ) -> tuple[np.ndarray, np.ndarray]:
        """[rule, state] and [rule] the mean frailty, each from a copy of the record that ends with its trigger."""
        like, agent, copies = self.problem.data, self.tuned.agent, np.arange(len(self.rules))
        model: Any = agent.model
        events = own.where(np.tile(np.arange(len(own.time)), len(copies)))._replace(
            subject=copies.repeat(len(own.time))
        )
        unseen = ~np.isin(agent.when, [NONE, *own.kind[own.time == now]])
        events = events.joined(Rows(copies[unseen], np.full(unseen.sum(), now), agent.when[unseen])).sorted()
        # Doses that the rules gave say nothing about the state, so they are read as unrecorded.
        spells = [(ruled, began, now) for ruled in ruled_types(agent)]
        for name, opened, closed in gaps:
            require_known(name, like.types, "event in `gaps`")
            spells.append((like.types.index(name), float(opened), float(max(closed, opened))))
        data = replace(
            blank.with_rows(events),
            gaps=Gaps(
                np.repeat(copies, len(spells)), *(np.tile(part, len(copies)) for part in zip(*spells, strict=True))
            ),
        )
        problem = self.problem.on(data)
        bound, frailty = (problem.structure, model, problem.packing, problem.known), np.zeros(len(copies))
        if problem.structure.frailty:
            frailty = frailty_posterior(*bound)[1][: len(copies)] @ FRAILTY_NODES
        return read_blocks(*bound).filtered[problem.timeline.first[1:] - 1], frailty

    def progress(self) -> pd.DataFrame:
        """Columns restart, step, value, signal_to_noise. The value is on the data being tuned to: see `evaluate`.

        Examples
        --------
        >>> last = policy.progress().groupby("restart").last()
        """
        value, signal_to_noise, *_ = self.tuned.progress
        restart, step = np.indices(value.shape).reshape(2, -1)
        columns = {"value": value.ravel(), "signal_to_noise": signal_to_noise.ravel()}
        return pd.DataFrame({"restart": restart, "step": step, **columns})

    @property
    def idata(self) -> DataTree:
        """The optimiser's path for ArviZ: restarts as chains, and steps as draws."""
        from scipy.special import softmax
        from xarray import DataTree

        from ppl_cf.fitting.idata import labelled

        progress, agent = self.tuned.progress, self.tuned.agent
        least, most = agent.bounds.T[..., None]
        path = {
            "probability": softmax(np.where(agent.allowed, progress.logits, -np.inf), axis=-1),
            "delay": least + (most - least) * progress.position,
        }
        if (agent.variable != NONE).any():
            path["threshold"] = np.where(agent.variable != NONE, thresholds_at(agent, progress.threshold), np.nan)
        if not np.isnan(agent.amount_bounds).all():
            least, most = agent.amount_bounds.T[..., None]
            path["amount"] = least + (most - least) * progress.amount
        by_state = ["rule", "state"]
        dims = {"probability": [*by_state, "option"], "delay": by_state, "amount": by_state, "threshold": ["rule"]}
        stats = {"value": progress.value, "signal_to_noise": progress.signal_to_noise}
        coords, lead = {"rule": [f"{index}: {rule}" for index, rule in enumerate(self.rules)]}, ("chain", "draw")
        return DataTree.from_dict(
            {"posterior": labelled(path, dims, coords, lead), "sample_stats": labelled(stats, {}, {}, lead)}
        )

    @property
    def agreement(self) -> float:
        """The share of (rule, state) in which every restart ends with the same likeliest option."""
        choice = np.where(self.tuned.agent.allowed, self.tuned.progress.logits[:, -1], -np.inf).argmax(-1)
        return float((choice == choice[0]).all(0).mean())

    @property
    def notes(self) -> list[str]:
        notes = [*self.doubts, *self.cautions]
        if self.sees == "state":
            notes.append("These rules read the hidden state, inferred with hindsight. They are a ceiling, not advice.")
        support = self.support()
        for (when, state), options in support.groupby(["when", "state"], sort=False):
            where = f"After {when}" + ("" if state == "any" else f" in state {state}")
            aside = options[options["set_aside"] != ""]
            if len(aside):
                reasons = "; ".join(f"{row.treatment} ({row.set_aside})" for row in aside.itertuples())
                rest = " That leaves giving nothing, which is a lack of evidence and not advice to withhold."
                notes.append(f"{where}, set aside: {reasons}.{rest if len(aside) == len(options) else ''}")
        if self.agreement < 1:
            notes.append("Restarts ended on different options, so those are about equally good or need more `steps`.")
        return notes

    def __repr__(self) -> str:
        table = self.bare_table().to_string(index=False, float_format="{:.2f}".format)
        return "\n".join([*self.caveats, f"Rules that see {self.sees}:", table, *self.notes])
