"""What-ifs and policies as a user meets them: with their verdicts."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.whatif import WhatIf
from ppl_cf.diagnostics.evidence import Question
from ppl_cf.diagnostics.verdict import Verdict, marked, warn_user
from ppl_cf.errors import InputError
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.value import Value
from ppl_cf.storage.atomic import FilePath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ppl_cf.api.hawkes_fit import HawkesFit


class Counterfactual(WhatIf):
    """What would have happened. Printing it leads with the verdict."""

    fit: HawkesFit

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the fitted records can answer this question, and the checks that say so."""
        plan = self.plan
        if not plan.named:
            return Verdict()
        return self.fit._verdict(Question(plan.named, plan.extends, plan.spared, self.data))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return marked(table, self.verdict.headline, objects=self.verdict.objects)

    def times_at_risk(self, among: Any = "all") -> np.ndarray:
        """For each draw, the mean length of the replayed records."""
        if not all(map(self.verdict.answers, self.data.terminal)):
            warn_user(self.verdict.headline)
        return super().times_at_risk(among)

    def plot(self, subject: Any = None, draws: int = 5) -> Figure:
        """One subject's states and events, above the first `draws` replays. By default a typical touched subject."""
        from ppl_cf.report.whatif_plots import plot_timeline

        return plot_timeline(self, subject, draws)

    def plot_incidence(self, among: Any = "all") -> Figure:
        """The table of `incidence`: each terminal event's risk over time in both worlds, and the difference."""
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

    fit: HawkesFit | None = None

    def evaluate(self, **keywords: Any) -> Value:
        """The cross-fitted value. See `HawkesFit.evaluate`."""
        if self.fit is None:
            raise InputError("A loaded policy has no records to be scored on. Use `fit.evaluate(policy)`.")
        return self.fit.evaluate(self, **keywords)

    def plot(self) -> Figure:
        """The table of `progress`: the reward and the gradient's signal to noise, step by step."""
        from ppl_cf.report.policy_plot import plot_progress

        return plot_progress(self)

    def save(self, path: FilePath) -> None:
        """Write the policy for `cf.load`. The file holds no one's records, and no reward function."""
        from ppl_cf.api.stored import save_policy

        save_policy(self, path)

    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import policy_html

        return policy_html(self)
