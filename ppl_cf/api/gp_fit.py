"""A fitted Gaussian process model: its forecasts, what-ifs and effects."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppl_cf.api.base import UserFit
from ppl_cf.api.trace_results import TraceCounterfactual
from ppl_cf.counterfactual.traces import counterfactual, treatments_named
from ppl_cf.counterfactual.traces_forecast import Question, Times, forecast
from ppl_cf.counterfactual.traces_plan import Plan
from ppl_cf.data.ids import Subject
from ppl_cf.data.traces import TraceData
from ppl_cf.diagnostics.finding import Finding
from ppl_cf.diagnostics.trace_checks import FEW_SUBJECTS, overlap, trace_findings
from ppl_cf.diagnostics.trace_evidence import TraceEvidence
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.errors import FitWarning, require_count, require_known
from ppl_cf.fitting.fit import INTERVAL
from ppl_cf.gp.problem import GPProblem, Values
from ppl_cf.gp.tables import class_probabilities, effect_table, informants
from ppl_cf.limits import require_within
from ppl_cf.report.trace_family import TraceFamily

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class GPFit(UserFit[GPProblem]):
    """A fitted `CounterfactualGP`.

    Where a method takes `draws`, 0 uses the point estimate alone. `same_policy` matters only where actions depend on
    the class: it says that the subjects were treated as the fitted ones were, so that their past doses are evidence of
    their class. By default that is assumed of the fitted traces and of no others.
    """

    @property
    def data(self) -> TraceData:
        """The traces that were fitted."""
        return self.problem.data

    def forecast(
        self,
        traces: TraceData,
        times: Times,
        plan: Plan | None = None,
        *,
        at: float | None = None,
        above: float | None = None,
        below: float | None = None,
        level: float = 0.9,
        same_policy: bool | None = None,
        draws: int = 200,
        paths: int = 1000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Future measured values, given the past and a plan, for subjects who live and stay in care.

        Parameters
        ----------
        traces : TraceData
            The past, of any subjects.
        times : list of float or DataFrame
            For all subjects, or a table with the columns subject and time; on the traces' own clock.
        plan : optional
            None for no further dose. Otherwise an intervention, or a list of them, that edits the doses recorded after
            the present. A `Threshold` rule looks at the value at each of `times`.
        at : float, optional
            The present. Later values are not looked at. By default each subject's last measurement or dose.
        above, below : float, optional
            A threshold. Adds `risk`, the chance of being past it at that time, and `risk_so_far`, the chance of having
            been past it at any of `times` up to then.
        level : float
            Of the interval, which is the mixture's own and includes the parameters' uncertainty.
        same_policy : bool, optional
            Whether past doses are evidence of the class. See `GPFit`.
        draws : int
            Of the parameters. 0 uses the point estimate alone.
        paths : int
            How many to simulate for `risk_so_far`, and for everything under a `Threshold` rule.
        seed : int

        Returns
        -------
        DataFrame
            Columns subject, time, mean, lower, upper and median on the original scale, each class's probability, and
            `ignores`. Under a rule, `doses` is the mean number that it gives at that time.

        Examples
        --------
        >>> future = gp.forecast(traces, times=[18.0, 22.0], plan=cf.Schedule("drug", [17.0]), at=12.0)
        """
        question = Question(level, above, below, paths, seed)
        problem = self._on(traces, same_policy)
        table, outside = forecast(problem, self._parameters(draws, seed), times, plan, at, question)
        table = self.flagged(table)
        if outside.any():
            scales = self.problem.scales
            clock = "" if self.problem.structure.splines else " after the first measurement"
            doubt = f"The model was fitted on times {scales.start:g} to {scales.end:g}{clock}, and this lies outside."
            warnings.warn(f"{outside.sum()} forecasts are extrapolations. {doubt}", FitWarning, stacklevel=2)
            others = " ".join(self.doubts())
            table["warning"] = np.where(outside, f"{others} {doubt}".strip(), others)
        return table

    def counterfactual(
        self,
        intervention: Plan,
        traces: TraceData | None = None,
        *,
        same_policy: bool | None = None,
        draws: int = 200,
        seed: int = 0,
    ) -> TraceCounterfactual:
        """What the measured values would have been under other doses.

        Parameters
        ----------
        intervention
            One such as `Withhold`, a `Threshold` rule, or a list of them.
        traces : TraceData, optional
            By default the fitted ones.
        same_policy : bool, optional
            Whether the real doses are evidence of the class. See `GPFit`.
        draws, seed : int
            Each draw has its own parameters, and its own class for each subject.

        Examples
        --------
        >>> table = gp.counterfactual(cf.Withhold("drug")).summary(among="treated")
        """
        require_count(draws, "draws")
        parameters = self._parameters(draws, seed)
        problem = self._on(traces, same_policy)
        verdict = self._verdict(treatments_named(intervention, problem.data))
        doubts = [*self.doubts(), verdict.headline] if verdict.objects else self.doubts()
        whatif = counterfactual(problem, parameters, intervention, seed, doubts)
        return TraceCounterfactual(**vars(whatif), verdict=verdict)

    def classes(
        self, traces: TraceData | None = None, *, same_policy: bool | None = None, draws: int = 200, seed: int = 0
    ) -> pd.DataFrame:
        """Each subject's probability of being in each class, given its whole trace.

        Parameters
        ----------
        traces : TraceData, optional
            By default the fitted ones.
        same_policy, draws, seed
            As in `forecast`.

        Examples
        --------
        >>> likeliest = gp.classes().filter(like="class_").idxmax(axis=1)
        """
        problem = self._on(traces, same_policy)
        shares = class_probabilities(problem, self._parameters(draws, seed))
        table = pd.DataFrame(shares, pd.Index(problem.data.ids, name="subject")).add_prefix("class_")
        return self.flagged(table)

    def effects(self, after: Sequence[float] | None = None) -> pd.DataFrame:
        """The response to one dose (a `ratio` under a log transform): its posterior median and 90% interval.

        `answerable` is false where the verdict on that treatment refuses it.

        Parameters
        ----------
        after : list of float, optional
            The times after the dose at which to give a `ShortLong` response. A `Box` is given once, with its duration.

        Examples
        --------
        >>> table = gp.effects(after=[1.0, 6.0])
        """
        draws = self.pick(self.n_draws, 0)
        table = effect_table(self.problem, draws, after, INTERVAL)
        no_interval = table["treatment"].isin([name for name in self.data.treatments if self.refusals(name)])
        table.loc[no_interval, ["lower", "upper"]] = np.nan
        return self._with_verdicts(table, [self.treatment_verdicts[name].answerable for name in table["treatment"]])

    @cached_property
    def _evidence(self) -> TraceEvidence:
        return TraceEvidence(self)

    def _verdict(self, treatments: Sequence[str]) -> Verdict:
        if self.options.method == "given" or not treatments:
            return Verdict()
        findings = self.findings  # first, since they make the draws, which may move the estimate
        return self._evidence.verdict(treatments, findings)

    @cached_property
    def treatment_verdicts(self) -> dict[str, Verdict]:
        """On a change to each treatment."""
        return {name: self._verdict([name]) for name in self.data.treatments}

    def overlap(self) -> pd.DataFrame:
        """The chance of a dose before the next measurement: its 5%, 50% and 95% points over all measurements.

        `almost_never` and `almost_always` are the shares of measurements where it is within 0.02 of 0 and 1. There the
        other choice is known only through the model's form. Without an action model, `Actions()` is fitted for this.

        Examples
        --------
        >>> unseen = gp.overlap()["almost_never"]
        """
        return self.flagged(overlap(self))

    def plot(
        self,
        subject: Subject,
        plans: Mapping[str, Plan | None],
        times: Sequence[float] | np.ndarray,
        *,
        traces: TraceData | None = None,
        at: float | None = None,
        above: float | None = None,
        below: float | None = None,
        level: float = 0.9,
        same_policy: bool | None = None,
        draws: int = 200,
        paths: int = 1000,
        seed: int = 0,
    ) -> Figure:
        """Plot one subject's measurements, and its `forecast` under each of several plans.

        Parameters
        ----------
        subject
            An id in `traces`.
        plans : dict
            By the name to show in the legend.
        traces : TraceData, optional
            By default the fitted ones.
        times, at, above, below, level, same_policy, draws, paths, seed
            As in `forecast`.

        Examples
        --------
        >>> figure = gp.plot(3, {"none": None, "at 14": cf.Schedule("drug", [14.0])}, times=range(13, 24), at=12.0)
        """
        from ppl_cf.report.trace_plot import plot_trace

        own, same = self._subject(subject, traces), self._as_fitted(traces, same_policy)
        bands = {
            name: self.forecast(
                own,
                times,
                plan,
                at=at,
                above=above,
                below=below,
                level=level,
                same_policy=same,
                draws=draws,
                paths=paths,
                seed=seed,
            )
            for name, plan in plans.items()
        }
        return plot_trace(own, bands, at=own.time[-1] if at is None else at)

    def plot_counterfactual(
        self,
        subject: Subject,
        interventions: Mapping[str, Plan],
        *,
        traces: TraceData | None = None,
        same_policy: bool | None = None,
        draws: int = 200,
        seed: int = 0,
    ) -> Figure:
        """Plot one subject's measurements, and its `counterfactual` under each of several interventions.

        Parameters
        ----------
        subject
            An id in `traces`.
        interventions : dict
            By the name to show in the legend.
        traces, same_policy, draws, seed
            As in `counterfactual`.

        Examples
        --------
        >>> figure = gp.plot_counterfactual(3, {"no drug": cf.Withhold("drug")})
        """
        from ppl_cf.report.trace_plot import plot_trace

        own, same = self._subject(subject, traces), self._as_fitted(traces, same_policy)
        bands = {
            name: self.counterfactual(plan, own, same_policy=same, draws=draws, seed=seed).values
            for name, plan in interventions.items()
        }
        return plot_trace(own, bands)

    def doubts(self) -> list[str]:
        found = super().doubts()
        for name, count in informants(self.problem).items():
            if count < FEW_SUBJECTS:
                found.append(f"The response to {name} rests on {count} subjects, and so on its prior and its form.")
        return found

    @cached_property
    def family(self) -> TraceFamily:
        return TraceFamily(self)

    def model_findings(self) -> list[Finding]:
        return trace_findings(self)

    def __repr__(self) -> str:
        data, coords = self.data, self.problem.coords
        head = f"CounterfactualGP fit ({self.options.method.upper()}, {self.estimate.stop})"
        lines = [f"{head} to {data.n_subjects:,} subjects and {len(data.time):,} measurements"]
        for name, value in self.centre.items():
            if value.ndim == 1:
                labels = coords[self.problem.sites[name].dims[0]]
                lines.append(f"  {name}: " + ", ".join(f"{v:.3g} ({k})" for k, v in zip(labels, value, strict=True)))
        return "\n".join([*self.doubts(), *lines])

    def _as_fitted(self, traces: TraceData | None, same_policy: bool | None) -> bool:
        """Whether these subjects were treated as the fitted ones were."""
        if same_policy is None:
            return traces is None or traces is self.data
        return same_policy

    def _on(self, traces: TraceData | None, same_policy: bool | None = None) -> GPProblem:
        problem = self.problem if traces is None else self.problem.on(traces)
        return problem if self._as_fitted(traces, same_policy) else problem.without_actions()

    def _subject(self, subject: Subject, traces: TraceData | None) -> TraceData:
        data = self._on(traces).data
        ids = data.ids.tolist()
        require_known(subject, ids, "subject")
        return data.take(np.array([ids.index(subject)]))

    def _parameters(self, draws: int, seed: int) -> list[Values]:
        require_count(draws, "draws", least=0)
        require_within("draws", draws, "Ask for fewer.")
        return self.pick(draws, seed) if draws else [self.centre]
