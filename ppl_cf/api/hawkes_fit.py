"""A fitted Hawkes model as a user meets it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ppl_cf.api.base import UserFit, options_from
from ppl_cf.api.results import Counterfactual, Policy, PolicyValue
from ppl_cf.counterfactual.effects import effects_table
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.rules import make_agent, ruled_types, spared_states
from ppl_cf.counterfactual.simulate import simulate
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics import event_checks, residuals
from ppl_cf.diagnostics.evidence import Evidence, Question
from ppl_cf.diagnostics.finding import Finding
from ppl_cf.diagnostics.verdict import Verdict, marked
from ppl_cf.errors import InputError, require_count
from ppl_cf.fitting.fit import INTERVAL
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.time_effects import time_effects
from ppl_cf.limits import require_within
from ppl_cf.policy.optimise import OptimizeOptions, as_rules, tune
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.rewards import checked_reward
from ppl_cf.policy.value import Value, cross_fit
from ppl_cf.report.event_family import EventFamily
from ppl_cf.report.wording import as_text
from ppl_cf.simulator.decisions import Agent

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree


class HawkesFit(UserFit[HawkesProblem]):
    """Made by `Hawkes.fit` or `Hawkes.given`."""

    state_choice: pd.DataFrame | None = None  # the comparison behind states="auto"

    @cached_property
    def log_likelihood(self) -> float:
        """At the mode."""
        return self.problem.log_likelihood(self.estimate.values)

    def states(self, data: EventData | None = None) -> pd.DataFrame:
        """Columns subject, start, end and each state's probability in that spell, given the whole record."""
        problem = self.problem if data is None else self.problem.on(data)
        timeline = problem.timeline
        opens = np.flatnonzero(timeline.switch > 0)
        subject, start = timeline.subject[opens], timeline.time[opens - 1]
        end = np.where(np.diff(subject, append=-1) == 0, np.roll(start, -1), problem.data.end[subject])
        shares = pd.DataFrame(problem.read(self.centre).responsibility[opens]).add_prefix("state_")
        return self.flagged(
            pd.DataFrame({"subject": problem.data.ids[subject], "start": start, "end": end}).join(shares)
        )

    def effects(self, *, average: bool = True, draws: int = 100, seed: int = 0) -> pd.DataFrame:
        """Each treatment's effect on each outcome in each state, with 90% intervals.

        `rate_ratio` holds just after a dose, and fades with `half_life`. `leave_state_ratio` is the same for the rate
        of leaving the state. `average_ratio` is what they add up to, over all states: the rate from the first dose on,
        over the rate had the treatment been withheld. It takes `draws` simulations; `average=False` leaves it out.
        `answerable` is false where the verdict on withholding that treatment refuses that outcome.
        """
        require_count(draws, "draws")
        require_within("draws", draws, "Ask for fewer.")
        table = effects_table(self, average, draws, seed)
        verdicts = {name: self.verdict([self.data.types.index(name)]) for name in self.data.treatments}
        table["answerable"] = [verdicts[row.treatment].answers(row.outcome) for row in table.itertuples()]
        headline = " ".join(f"{name}: {verdict.headline}" for name, verdict in verdicts.items())
        return marked(self.flagged(table), headline, objects=not table["answerable"].all())

    def time_effects(self) -> pd.DataFrame:
        """The trend and the daily rhythm: each type's rate over its typical value, from `start` to `end`.

        Columns term, event, start, end, rate_ratio, and the 90% interval's lower and upper. It is empty with neither.
        """
        return self.flagged(time_effects(self.problem, self.centre, self.used, INTERVAL))

    def plot_time_effects(self) -> Figure:
        """The table of `time_effects`."""
        if not self.problem.timed:
            raise InputError("This model has no trend and no daily rhythm to plot.")
        return self.family.time_figure()

    def simulate(self, subjects: int, end: float, *, seed: int = 0, intervention: Any = ()) -> pd.DataFrame:
        """Columns subject, time, event for new subjects, at the point estimate, by Ogata's thinning."""
        table = self.flagged(simulate(self.problem, self.centre, subjects, end, seed, intervention))
        if not intervention or self.options.method == "given":
            return table
        plan = make_plan(intervention, self.problem)
        verdict = self._verdict(Question(plan.named, plan.extends, plan.spared))
        return marked(table, verdict.headline, objects=verdict.objects)

    def counterfactual(self, intervention: Any, **keywords: Any) -> Counterfactual:
        """What would have happened to the fitted subjects under an intervention, a rule, a policy or a list of them.

        Keywords:
            draws, seed: Each draw has its own parameters, states and noise. The noise depends on the seed, the
                subject and the draw, and not on the intervention.
            subjects: One id, or several. By default all.
            coupling: "separate" thins each type alone. "gumbel" thins all outcomes together, then picks the type.
            others: Other treatments "respond" to the changed history, or "hold" as observed.
            note: Your own words, shown with the result.
        """
        return Counterfactual(self, intervention, **keywords)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self)

    def verdict(self, treatments: Sequence[int], *, extends: bool = False) -> Verdict:
        """On a change to these treatments, by their positions in `data.types`."""
        return self._verdict(Question(treatments, extends))

    def _verdict(self, question: Question) -> Verdict:
        """Given parameters rest on no records, so nothing in the records can stand against them."""
        if self.options.method == "given":
            return Verdict()
        findings = self.findings  # first, since they make the draws, which may move the estimate
        return self._evidence.verdict(question, findings)

    def _rule_verdicts(self, agent: Agent) -> dict[str, Verdict]:
        """For each of the rules' treatments."""
        starts = {stop: start for start, stop in self.problem.structure.infusions}
        spared = spared_states(agent, self.problem.components)
        kinds = sorted({starts.get(kind, kind) for kind in ruled_types(agent)})
        return {self.data.types[kind]: self._verdict(Question([kind], True, spared)) for kind in kinds}

    def optimize(self, rules: Any, reward: Any, **options: Any) -> Policy:
        """Tune the rules' choices and delays to maximise the reward. The keywords are those of `OptimizeOptions`."""
        chosen, rules = options_from(OptimizeOptions, options, "optimize"), as_rules(rules)
        reward = checked_reward(reward, self.data)
        tuned = tune(self, rules, reward, chosen)
        blank = self.problem.on(self.data.blank(1, self.problem.step))
        caveats, cautions = _reservations(self._rule_verdicts(tuned.agent))
        policy = Policy(rules, reward, chosen, tuned, blank, tuple(self.doubts()), caveats, cautions)
        policy.fit = self
        return policy

    def evaluate(
        self,
        rules: Any,
        reward: Any = None,
        *,
        against: Sequence[str] = ("practice", "blind", "ceiling"),
        draws: int = 100,
        **options: Any,
    ) -> Value:
        """The value of a policy, or of rules followed as written, for new subjects like these.

        A policy is tuned again on each half of the subjects, and scored on the other half under a fit of its own.
        It is set `against` observed practice, the best rules that are blind to the state, and those that see it.
        """
        if isinstance(rules, TunedRules):
            options = {**vars(rules.options), **options}
            listed, reward = rules.rules, rules.reward if reward is None else reward
        else:
            listed, options = as_rules(rules), {**options, "sees": "nothing"}
        chosen, reward = options_from(OptimizeOptions, options, "evaluate"), checked_reward(reward, self.data)
        tuned = isinstance(rules, TunedRules)
        value = cross_fit(
            self, listed, reward, chosen, tuned=tuned, against=np.atleast_1d(against).tolist(), draws=draws
        )
        agent = rules.tuned.agent if tuned else make_agent(listed, self.data)
        caveats, cautions = _reservations(self._rule_verdicts(agent))
        return PolicyValue(value.rewards, value.counts, (*cautions, *value.notes), caveats)

    @cached_property
    def family(self) -> EventFamily:
        return EventFamily(self)

    def model_findings(self) -> list[Finding]:
        found = [*event_checks.state_findings(self), event_checks.identifiability(self), event_checks.stability(self)]
        return [*found, residuals.rescaling(self), *event_checks.prior_bound_effects(self), *residuals.predictive(self)]

    def predictive(self, *, prior: bool = False, draws: int = 200, seed: int = 0) -> DataTree:
        """Add simulated counts to `idata`, and return it: one for each posterior draw, or `draws` from the prior."""
        from ppl_cf.diagnostics.predictive import add_predictive

        if prior and self.problem.flat:
            raise InputError("Flat priors cannot be drawn from.")
        return add_predictive(self, draws if prior else None, seed)

    def __repr__(self) -> str:
        problem, data = self.problem, self.data
        how = (
            "given parameters"
            if self.options.method == "given"
            else f"{self.options.method.upper()}, {self.estimate.stop}"
        )
        rates = pd.DataFrame(self.centre["baseline"].T, problem.coords["event"]).add_prefix("state ")
        return "\n".join(
            [
                *self.doubts(),
                f"Hawkes fit ({how}) to {data.n_subjects:,} subjects and {data.scored.sum():,} events",
                f"{problem.components} state(s), switching by {problem.structure.switching}, step {problem.step:.3g}",
                *self.family.time_notes(),
                "Baseline rates:",
                as_text(rates),
            ]
        )


def _reservations(verdicts: dict[str, Verdict]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The verdicts that object, by treatment; and the cautions of the others."""
    caveats = tuple(f"{name}: {verdict.headline}" for name, verdict in verdicts.items() if verdict.objects)
    cautions = (verdict.cautions for verdict in verdicts.values() if verdict.cautions and not verdict.objects)
    return caveats, tuple(dict.fromkeys(cautions))
