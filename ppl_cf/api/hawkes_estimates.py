"""What a fitted Hawkes model has learned, and which questions its records can answer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppl_cf.api.base import UserFit
from ppl_cf.counterfactual.effects import effects_table
from ppl_cf.counterfactual.plan import AskedAmount
from ppl_cf.counterfactual.rules import ruled_types, spared_states, stated_amounts, value_conditions
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics import event_checks, residuals, value_checks
from ppl_cf.diagnostics.evidence import Evidence, Question
from ppl_cf.diagnostics.finding import Finding
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.errors import InputError, require_count
from ppl_cf.fitting.fit import INTERVAL
from ppl_cf.hawkes import dose_tables
from ppl_cf.hawkes.posterior import frailty_posterior
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.quadrature import FRAILTY_NODES
from ppl_cf.hawkes.time_effects import time_effects
from ppl_cf.limits import require_within
from ppl_cf.simulator.decisions import Agent

if TYPE_CHECKING:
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
        return float(self.problem.log_likelihoods(self.estimate.values).sum())

    def score(self, data: EventData) -> pd.Series:
        """Each subject's log likelihood at the point estimate, in the units of the times and values.

        Parameters
        ----------
        data : EventData
            Any records with this model's types, covariates and variables.

        Examples
        --------
        >>> least_likely = fit.score(data).idxmin()
        """
        problem = self.problem.on(data)
        return pd.Series(
            problem.log_likelihoods(self.centre), pd.Index(data.ids, name="subject"), name="log_likelihood"
        )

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
            `rate_ratio` holds just after a dose, at the mean covariates, and fades with `half_life`.
            Where doses add up, it holds at the peak of a median dose, and the half-life is the concentration's.
            `leave_state_ratio` is the same for the rate of leaving the state. `average_ratio` is what they add up to,
            over all states: the rate from the first dose on, over the rate had the treatment been withheld.
            `answerable` is false where the verdict on withholding that treatment refuses that outcome.

        Examples
        --------
        >>> ratios = fit.effects(average=False)[["treatment", "outcome", "state", "rate_ratio"]]
        """
        require_count(draws, "draws")
        require_within("draws", draws, "Ask for fewer.")
        return self._by_outcome(effects_table(self, average, draws, seed))

    def _by_outcome(self, table: pd.DataFrame) -> pd.DataFrame:
        verdicts = self.treatment_verdicts
        return self._with_verdicts(table, [verdicts[row.treatment].answers(row.outcome) for row in table.itertuples()])

    def dose_response(self) -> pd.DataFrame:
        """Each rate ratio against the amount: at the peak of a single dose, or under a steady infusion at that rate.

        Returns
        -------
        DataFrame
            Columns treatment, outcome, state, amount, rate_ratio, the 90% interval's lower and upper, and `answerable`
            as in `effects`. Empty if no amounts count.

        Examples
        --------
        >>> curves = fit.dose_response()
        """
        draws = self.pick(self.n_draws, 0)  # first, since making them may move the estimate
        return self._by_outcome(dose_tables.dose_response(self.problem, self.centre, draws, INTERVAL))

    def time_course(self) -> pd.DataFrame:
        """Each rate ratio against the time since one median dose, or since an infusion at the median rate began.

        Returns
        -------
        DataFrame
            As `dose_response`, with the column after in place of amount. An infusion whose doses do not add up acts at
            once, so its curve runs from its stop.

        Examples
        --------
        >>> curves = fit.time_course()
        """
        draws = self.pick(self.n_draws, 0)
        return self._by_outcome(dose_tables.time_course(self.problem, self.centre, draws, INTERVAL))

    def frailties(self) -> pd.DataFrame:
        """Each subject's frailty given its record, in standard deviations, at the point estimate.

        Returns
        -------
        DataFrame
            Columns mean and sd, by subject. `summary()` has what one standard deviation does to each rate.

        Examples
        --------
        >>> if "frailty_sd" in fit.priors:
        ...     frailest = fit.frailties()["mean"].idxmax()
        """
        problem = self.problem
        if not problem.structure.frailty:
            raise InputError("This model has no frailty. To have one whatever the records show, fit with frailty=True.")
        parameters = problem.parameters(self.centre)
        chances = frailty_posterior(problem.structure, parameters, problem.packing, problem.known)[1]
        mean, square = (chances[: self.data.n_subjects] @ FRAILTY_NODES**power for power in (1, 2))
        columns = {"mean": mean, "sd": np.sqrt(np.maximum(square - mean**2, 0))}
        return self.flagged(pd.DataFrame(columns, pd.Index(self.data.ids, name="subject")))

    @cached_property
    def treatment_verdicts(self) -> dict[str, Verdict]:
        """On withholding each treatment."""
        return {name: self.verdict([self.data.types.index(name)]) for name in self.data.treatments}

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
        drugs = np.array(self.problem.structure.drugs)
        spared = spared_states(agent, self.problem.components)
        kinds = np.unique(drugs[list(ruled_types(agent))]).tolist()
        amounts = [AskedAmount(kind, 1.0, amount) for kind, amount in stated_amounts(agent, drugs)]
        question = Question((), True, spared, only_when=value_conditions(agent, self.data), amounts=amounts)
        return {self.data.types[kind]: self._verdict(question._replace(treatments=[kind])) for kind in kinds}

    def model_findings(self) -> list[Finding]:
        found = [*event_checks.state_findings(self), event_checks.identifiability(self), event_checks.stability(self)]
        found += [residuals.rescaling(self), *event_checks.prior_bound_effects(self)]
        return found + residuals.predictive(self._replicates) + value_checks.value_findings(self)

    @cached_property
    def _replicates(self) -> residuals.Replicates:
        return residuals.Replicates(self)

    def observed_curves(self) -> pd.DataFrame:
        """Risks and mean counts over time in the records, beside those of studies simulated under observed care.

        Returns
        -------
        DataFrame
            Columns arm, event, time, observed (Aalen-Johansen's risk, or Ghosh and Lin's mean count), model, and the
            lower and upper of 90% of the simulated studies. Past 1,000 subjects it is for a sample of that many.

        Examples
        --------
        >>> at_the_end = fit.observed_curves().groupby("event").last()
        """
        return self.flagged(self._replicates.curve_table())

    def overlap(self) -> pd.DataFrame:
        """The share of time on each treatment: in each state, and at low and high values of each covariate and level.

        Returns
        -------
        DataFrame
            Columns treatment, stratum, time and share_on_treatment. A subject is on a treatment while at least half of
            a dose's effect is left. If it is decided at visits, share_of_visits is how often it was chosen.

        Examples
        --------
        >>> seldom = fit.overlap().query("share_on_treatment < 0.05")
        """
        return self.flagged(self._evidence.overlap.table())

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
