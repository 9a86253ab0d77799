"""What a fitted Hawkes model has learned, and which questions its records can answer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppl_cf.api.base import UserFit
from ppl_cf.counterfactual.effects import effects_table
from ppl_cf.counterfactual.rules import ruled_types, spared_states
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
from ppl_cf.report.event_family import EventFamily
from ppl_cf.report.wording import as_text
from ppl_cf.simulator.decisions import Agent

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree


class HawkesEstimates(UserFit[HawkesProblem]):
    """The part of a `HawkesFit` on which its what-ifs and policies rest."""

    @property
    def data(self) -> EventData:
        """The records that were fitted."""
        return self.problem.data

    @cached_property
    def log_likelihood(self) -> float:
        """At the mode."""
        return self.problem.log_likelihood(self.estimate.values)

    def states(self, data: EventData | None = None) -> pd.DataFrame:
        """Each hidden state's probability over time, given the whole record.

        Parameters
        ----------
        data : EventData, optional
            By default the fitted records.

        Returns
        -------
        DataFrame
            Columns subject, start, end and each state's probability in that spell.

        Examples
        --------
        >>> first = fit.states().query("subject == 0")
        """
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

        Parameters
        ----------
        average : bool
            Whether to add `average_ratio`, which takes simulations.
        draws, seed : int
            How many simulations, and their seed.

        Returns
        -------
        DataFrame
            `rate_ratio` holds just after a dose, and fades with `half_life`. `leave_state_ratio` is the same for the
            rate of leaving the state. `average_ratio` is what they add up to, over all states: the rate from the first
            dose on, over the rate had the treatment been withheld. `answerable` is false where the verdict on
            withholding that treatment refuses that outcome.

        Examples
        --------
        >>> ratios = fit.effects(average=False)[["treatment", "outcome", "state", "rate_ratio"]]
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

        Returns
        -------
        DataFrame
            Columns term, event, start, end, rate_ratio, and the 90% interval's lower and upper. Empty with neither.

        Examples
        --------
        >>> trend = fit.time_effects().query("term == 'trend'")
        """
        return self.flagged(time_effects(self.problem, self.centre, self.used, INTERVAL))

    def plot_time_effects(self) -> Figure:
        """Plot the table of `time_effects`.

        Examples
        --------
        >>> fit.plot_time_effects().savefig("time.png")
        """
        if not self.problem.timed:
            raise InputError("This model has no trend and no daily rhythm to plot.")
        return self.family.time_figure()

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

    @cached_property
    def family(self) -> EventFamily:
        return EventFamily(self)

    def model_findings(self) -> list[Finding]:
        found = [*event_checks.state_findings(self), event_checks.identifiability(self), event_checks.stability(self)]
        return [*found, residuals.rescaling(self), *event_checks.prior_bound_effects(self), *residuals.predictive(self)]

    def predictive(self, *, prior: bool = False, draws: int = 200, seed: int = 0) -> DataTree:
        """Add simulated counts to `idata`, and return it.

        Parameters
        ----------
        prior : bool
            Whether to simulate `draws` studies from the prior, and not one for each posterior draw.
        draws, seed : int
            How many from the prior; and the seed of the simulations.

        Examples
        --------
        >>> counts = fit.predictive()["posterior_predictive"]
        """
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
