"""What-ifs and policies as a user meets them: with their verdicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ppl_cf.api.hawkes_values import ValueEstimates
from ppl_cf.counterfactual.interventions import Edit
from ppl_cf.counterfactual.rules import Rule, make_agent
from ppl_cf.counterfactual.whatif import WhatIf
from ppl_cf.data.ids import Among, Subject
from ppl_cf.diagnostics.evidence import Question
from ppl_cf.diagnostics.verdict import Verdict, marked, warn_user
from ppl_cf.errors import InputError
from ppl_cf.policy.optimise import OptimizeOptions, as_rules, tune
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.rewards import Reward, checked_reward
from ppl_cf.policy.value import Value, cross_fit
from ppl_cf.storage.atomic import FilePath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Intervention = Edit | Rule | TunedRules | Sequence[Edit | Rule | TunedRules]
type Coupling = Literal["separate", "gumbel"]
type Others = Literal["respond", "hold"]
type Sees = Literal["history", "state", "nothing"]
type RewardChoice = Reward | Callable[[pd.DataFrame], float]


class Counterfactual(WhatIf):
    """What would have happened. Printing it leads with the verdict."""

    fit: ValueEstimates

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the fitted records can answer this question, and the checks that say so."""
        plan = self.plan
        if not plan.named:
            return Verdict()
        return self.fit._verdict(Question.of(plan, self.data))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return marked(table, self.verdict.headline, objects=self.verdict.objects)

    def times_at_risk(self, among: Among = "all") -> np.ndarray:
        """For each draw, the mean length of the replayed records."""
        if not all(map(self.verdict.answers, self.data.terminal)):
            warn_user(self.verdict.headline)
        return super().times_at_risk(among)

    def plot(self, subject: Subject | None = None, draws: int = 5) -> Figure:
        """Plot one subject's states, values and events, beside some of its replays.

        Parameters
        ----------
        subject : optional
            An id. By default a typical subject of those whom the change touched.
        draws : int
            How many replays to show, from the first.

        Examples
        --------
        >>> whatif.plot(subject=0).savefig("timeline.png")
        """
        from ppl_cf.report.whatif_plots import plot_timeline

        return plot_timeline(self, subject, draws)

    def plot_incidence(self, among: Among = "all") -> Figure:
        """Plot the table of `incidence`: each terminal event's risk over time in both worlds, and the difference.

        Parameters
        ----------
        among : {"all", "touched", "treated", "untreated"} or ids
            The subjects to average over.

        Examples
        --------
        >>> if whatif.data.terminal:
        ...     whatif.plot_incidence(among="treated").savefig("risk.png")
        """
        from ppl_cf.report.whatif_plots import plot_incidence

        return plot_incidence(self, among)

    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import whatif_html

        return whatif_html(self)

    def __repr__(self) -> str:
        from ppl_cf.report.wording import describe_whatif

        return describe_whatif(self)


class PolicyValue(Value):
    """What rules are worth, against observed practice and other rivals."""

    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import value_html

        return value_html(self)


class Policy(TunedRules):
    """Optimised rules. It holds no one's records, beyond a reference to its fit that is not saved."""

    fit: ValueEstimates | None = None

    def evaluate(
        self,
        *,
        reward: RewardChoice | None = None,
        against: str | Sequence[str] = ("practice", "blind", "ceiling"),
        draws: int = 100,
        sees: Sees | None = None,
        seed: int | None = None,
        steps: int | None = None,
        batch: int | None = None,
        rollouts: int | None = None,
        restarts: int | None = None,
        min_support: float | None = None,
        allow_harm: bool | None = None,
        coupling: Coupling | None = None,
        others: Others | None = None,
        progress: bool | None = None,
    ) -> PolicyValue:
        """The cross-fitted value, for new subjects like the fitted ones. The keywords are as in `HawkesFit.evaluate`.

        Examples
        --------
        >>> gains = policy.evaluate(against=["practice"], draws=50).table()
        """
        if self.fit is None:
            raise InputError("A loaded policy has no records to be scored on. Use `fit.evaluate(policy)`.")
        changes = {
            "sees": sees,
            "seed": seed,
            "steps": steps,
            "batch": batch,
            "rollouts": rollouts,
            "restarts": restarts,
            "min_support": min_support,
            "allow_harm": allow_harm,
            "coupling": coupling,
            "others": others,
            "progress": progress,
        }
        return value_of(self.fit, self, reward, against, draws, changes)

    def plot(self) -> Figure:
        """Plot the table of `progress`: the reward and the gradient's signal to noise, step by step.

        Examples
        --------
        >>> policy.plot().savefig("tuning.png")
        """
        from ppl_cf.report.policy_plot import plot_progress

        return plot_progress(self)

    def save(self, path: FilePath) -> None:
        """Write the policy for `cf.load`. The file holds no one's records, and no reward function.

        Examples
        --------
        >>> policy.save("policy.nc")
        """
        from ppl_cf.storage.saving import write

        write(self, path)

    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import policy_html

        return policy_html(self)


def tuned_policy(
    fit: ValueEstimates, rules: Rule | Sequence[Rule], reward: RewardChoice, options: OptimizeOptions
) -> Policy:
    listed, checked = as_rules(rules), checked_reward(reward, fit.data)
    tuned = tune(fit, listed, checked, options)
    blank = fit.problem.on(fit.data.blank(1, fit.problem.step))
    caveats, cautions = _reservations(fit._rule_verdicts(tuned.agent))
    policy = Policy(listed, checked, options, tuned, blank, tuple(fit.doubts()), caveats, cautions)
    policy.fit = fit
    return policy


def value_of(
    fit: ValueEstimates,
    rules: Policy | Rule | Sequence[Rule],
    reward: RewardChoice | None,
    against: str | Sequence[str],
    draws: int,
    changes: dict[str, Any],
) -> PolicyValue:
    """`changes` are to the options of `optimize`. None leaves one as it is."""
    changes = {name: value for name, value in changes.items() if value is not None}
    if isinstance(rules, TunedRules):
        listed, options = rules.rules, replace(rules.options, **changes)
        reward, agent = rules.reward if reward is None else reward, rules.tuned.agent
    else:
        listed, options = as_rules(rules), replace(OptimizeOptions(**changes), sees="nothing")
        agent = make_agent(listed, fit.data)
    checked, rivals = checked_reward(reward, fit.data), np.atleast_1d(against).tolist()
    value = cross_fit(fit, listed, checked, options, tuned=isinstance(rules, TunedRules), against=rivals, draws=draws)
    caveats, cautions = _reservations(fit._rule_verdicts(agent))
    return PolicyValue(value.rewards, value.counts, (*cautions, *value.notes), caveats)


def _reservations(verdicts: dict[str, Verdict]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The verdicts that object, by treatment; and the cautions of the others."""
    caveats = tuple(f"{name}: {verdict.headline}" for name, verdict in verdicts.items() if verdict.objects)
    cautions = (verdict.cautions for verdict in verdicts.values() if verdict.cautions and not verdict.objects)
    return caveats, tuple(dict.fromkeys(cautions))
