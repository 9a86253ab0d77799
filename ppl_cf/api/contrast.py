"""Two strategies side by side, as a user meets them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from ppl_cf.api.hawkes_values import ValueEstimates
from ppl_cf.counterfactual.intervals import tails
from ppl_cf.counterfactual.replay import sound_draws
from ppl_cf.counterfactual.strategies import Strategy, require_within_horizon
from ppl_cf.data.totals import time_before_the_end, total_names
from ppl_cf.diagnostics.evidence import Question
from ppl_cf.diagnostics.verdict import Verdict, marked
from ppl_cf.errors import require_count, require_known
from ppl_cf.report.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Measure = Literal["risks", "totals"]


class Contrast:
    """What a population would have under one strategy and under another. Printing it leads with the verdict."""

    def __init__(self, fit: ValueEstimates, first: Strategy, second: Strategy) -> None:
        self.fit, self._strategies = fit, (first, second)
        self.labels = first.replay.plan.label, second.replay.plan.label
        self.horizon, self.draws, self.seed = first.population.horizon, first.population.draws, first.population.seed

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the fitted records can answer for both strategies."""
        plans = [one.replay.plan for one in self._strategies if one.replay.plan.named]
        verdicts = [self.fit._verdict(Question.of(plan, self.fit.data)) for plan in plans]
        refused = {name: why for one in verdicts for name, why in one.refused.items()}
        if doubted := [name for name in self.fit.data.terminal if name in refused]:
            refused[time_before_the_end(self.fit.data)] = refused[doubted[0]]
        findings = dict.fromkeys(finding for one in verdicts for finding in one.findings)
        return Verdict(tuple(findings), tuple(dict.fromkeys(why for one in verdicts for why in one.reasons)), refused)

    def summary(self, time: float | None = None, *, by: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """The mean count of each event, and the restricted mean survival time, in a row such as "time before death".

        Parameters
        ----------
        time
            Since the start. By default the horizon.
        by
            A covariate, for rows by subgroup and event.
        prob
            The share of the draws that each interval holds.

        Returns
        -------
        DataFrame
            Columns first, second, difference (first less second) with its lower and upper, and ratio (first over
            second). The intervals of the others follow, as in ratio_lower.

        Examples
        --------
        >>> both = fit.contrast(cf.Scale("high", rate=0.5), cf.AsObserved(), draws=40)
        >>> first_day = both.summary(24.0)
        """
        return self._shown(
            self._table("totals", [require_within_horizon(time, self.horizon)], by, prob).droplevel("time")
        )

    def risks(self, time: float | None = None, *, by: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """The risk of each terminal event, and of having had each outcome. The keywords are as in `summary`.

        Returns
        -------
        DataFrame
            As `summary`, with number_needed_to_treat: how many must have the first strategy for one subject fewer to
            have the event. Below 0 it is the number for one more.

        Examples
        --------
        >>> risks = fit.contrast(cf.Withhold("high"), cf.AsObserved(), draws=40).risks(6.0)
        """
        table = self._table("risks", [require_within_horizon(time, self.horizon)], by, prob).droplevel("time")
        return self._shown(table.assign(number_needed_to_treat=-1 / table["difference"].replace(0.0, np.nan)))

    def curves(
        self, of: Measure = "risks", *, points: int = 25, by: str | None = None, prob: float = 0.9
    ) -> pd.DataFrame:
        """The rows of `risks`, or with "totals" those of `summary`, at evenly spaced times up to the horizon.

        Examples
        --------
        >>> curves = fit.contrast(cf.Withhold("high"), cf.AsObserved(), draws=40).curves("totals", points=4)
        """
        require_known(of, ("risks", "totals"), "kind of curve")
        require_count(points, "points")
        return self._shown(
            self._table(of, np.linspace(0, self.horizon, points + 1)[1:].tolist(), by, prob).reset_index()
        )

    def plot(self, *, prob: float = 0.9) -> Figure:
        """Plot each terminal event's risk and each outcome's mean count over time, with the differences below.

        Examples
        --------
        >>> fit.contrast(cf.Withhold("high"), cf.AsObserved(), draws=40).plot().savefig("contrast.png")
        """
        return Comparison(None, self, prob=prob).figure()

    def _table(self, of: Measure, times: Sequence[float], by: str | None, prob: float) -> pd.DataFrame:
        data, found = self.fit.data, [one.means(times, by) for one in self._strategies]
        kept = sound_draws(found[0][1] | found[1][1])[0]
        names, ends = list(data.outcomes + data.terminal), tails(prob, int(kept.sum()))
        draws = [means.risks for means, _ in found]
        if of == "totals":
            names = total_names(data) + ([time_before_the_end(data)] if data.terminal else [])
            draws = [np.concatenate([means.totals, means.alive], axis=-1)[..., : len(names)] for means, _ in found]
        first, second = (one[kept].swapaxes(2, 3).reshape(kept.sum(), -1) for one in draws)
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {"first": first.mean(0), "second": second.mean(0), "difference": (first - second).mean(0)}
            columns["lower"], columns["upper"] = np.quantile(first - second, ends, axis=0)
            columns["ratio"] = first.mean(0) / second.mean(0)
            for name, drawn in (("ratio", first / second), ("first", first), ("second", second)):
                columns[f"{name}_lower"], columns[f"{name}_upper"] = np.quantile(drawn, ends, axis=0)
        labels = list(self._strategies[0].population.subgroups(by))
        table = pd.DataFrame(
            columns, pd.MultiIndex.from_product([labels, names, times], names=["subgroup", "event", "time"])
        )
        return table.droplevel("subgroup") if by is None else table

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return marked(self.fit.flagged(table), self.verdict.headline, objects=self.verdict.objects)

    def __repr__(self) -> str:
        return Comparison(None, self).text()
