"""A fitted Hawkes model as a user meets it: the questions that can be put to it."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ppl_cf.api.contrast import Contrast
from ppl_cf.api.hawkes_values import ValueEstimates
from ppl_cf.api.results import (
    Counterfactual,
    Coupling,
    Intervention,
    Others,
    Policy,
    PolicyValue,
    RewardChoice,
    Sees,
    tuned_policy,
    value_of,
)
from ppl_cf.counterfactual.forecast import Times, forecast
from ppl_cf.counterfactual.plan import Plan, make_plan
from ppl_cf.counterfactual.rules import Rule
from ppl_cf.counterfactual.simulate import simulate
from ppl_cf.counterfactual.strategies import DRAWS, Population, Strategy
from ppl_cf.data.ids import Subjects
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.evidence import Question
from ppl_cf.diagnostics.verdict import marked
from ppl_cf.errors import InputError
from ppl_cf.policy.optimise import OptimizeOptions


class HawkesFit(ValueEstimates):
    """Made by `Hawkes.fit` or `Hawkes.given`."""

    def simulate(self, subjects: int, end: float, *, seed: int = 0, intervention: Intervention = ()) -> pd.DataFrame:
        """Simulate new subjects at the point estimate, by Ogata's thinning.

        Parameters
        ----------
        subjects : int
            How many.
        end : float
            Each is watched from 0 to this time.
        seed : int
        intervention : optional
            As in `counterfactual`. By default treatment follows practice.

        Returns
        -------
        DataFrame
            Columns subject, time and event.

        Examples
        --------
        >>> events = fit.simulate(100, end=72.0, intervention=cf.Withhold("high"))
        """
        table = simulate(self.problem, self.centre, subjects, end, seed, intervention)
        return self._judged(table, make_plan(intervention, self.problem))

    def simulate_values(
        self, subjects: int, end: float, *, seed: int = 0, intervention: Intervention = ()
    ) -> pd.DataFrame:
        """The measurements of the subjects whom `simulate` makes with the same arguments.

        Returns
        -------
        DataFrame
            Columns subject, time, name and value.

        Examples
        --------
        >>> if fit.data.variables:
        ...     values = fit.simulate_values(100, end=72.0)
        """
        self.data.require_variables()
        table = simulate(self.problem, self.centre, subjects, end, seed, intervention, measured=True)
        return self._judged(table, make_plan(intervention, self.problem))

    def forecast(
        self,
        past: EventData,
        times: Times,
        plan: Intervention = (),
        *,
        prob: float = 0.9,
        draws: int = 50,
        paths: int = 20,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Each subject's values, counts and risks at later times, given the past and a plan.

        Parameters
        ----------
        past : EventData
            Of any subjects, read as the fitted records were. Each one's `end` is the present.
        times : list of float or DataFrame
            For all subjects, or a table with the columns subject and time; on the records' own clock.
        plan : optional
            As in `counterfactual`, from the present on. By default treatment follows practice.
        prob : float
            The chance that an interval is to hold.
        draws, paths : int
            How many draws of the parameters, and simulations under each. With 0 draws the point estimate stands alone.
        seed : int

        Returns
        -------
        DataFrame
            Columns subject, time, name, mean, lower and upper. For a variable, the value that would be measured if
            the record has not ended; for a recurring event, the count since the present. Those intervals are for the
            one subject. For a terminal event, the risk, with an interval for that risk.

        Examples
        --------
        >>> ahead = fit.forecast(data.sample(3, seed=0), times=[84.0], plan=cf.Withhold("high"), draws=5)
        """
        return self._judged(*forecast(self, past, times, plan, draws, paths, prob, seed))

    def _judged(self, table: pd.DataFrame, plan: Plan) -> pd.DataFrame:
        if not plan.named or self.options.method == "given":
            return self.flagged(table)
        verdict = self._verdict(Question.of(plan))
        return marked(self.flagged(table), verdict.headline, objects=verdict.objects)

    def counterfactual(
        self,
        intervention: Intervention,
        *,
        draws: int = 200,
        seed: int = 0,
        subjects: Subjects | None = None,
        coupling: Coupling = "separate",
        others: Others = "respond",
        note: str = "",
    ) -> Counterfactual:
        """What would have happened to the fitted subjects under other treatment.

        Parameters
        ----------
        intervention
            One such as `Withhold`, a rule, a policy, or a list of them.
        draws, seed : int
            Each draw has its own parameters, states and noise. The noise depends on the seed, the subject and the draw,
            and not on the intervention.
        subjects : optional
            One id, or several. By default all.
        coupling : {"separate", "gumbel"}
            "separate" thins each type alone. "gumbel" thins all outcomes together, then picks the type.
        others : {"respond", "hold"}
            Other treatments respond to the changed history, or are held as observed.
        note : str
            Your own words, shown with the result.

        Examples
        --------
        >>> whatif = fit.counterfactual(cf.Withhold("high"), draws=100)
        >>> table = whatif.summary(among="treated")
        """
        return Counterfactual(
            self, intervention, draws=draws, seed=seed, subjects=subjects, coupling=coupling, others=others, note=note
        )

    def contrast(self, first: Intervention, second: Intervention, *, draws: int = DRAWS, seed: int = 0) -> Contrast:
        """One strategy against another, for new subjects like the fitted ones who are all followed to the horizon.

        Parameters
        ----------
        first, second
            As in `counterfactual`, but for `Shift`, since new subjects have no observed doses to move.
        draws, seed : int
            How many draws of the parameters, and the seed of the noise, which both strategies share.

        Examples
        --------
        >>> print(fit.contrast(cf.Scale("high", rate=0.5), cf.Withhold("high"), draws=40))
        """
        population = Population(self, draws, seed)
        return Contrast(self, Strategy(population, first), Strategy(population, second))

    def contrasts(
        self, strategies: Mapping[str, Intervention], against: Intervention = (), *, draws: int = DRAWS, seed: int = 0
    ) -> dict[str, Contrast]:
        """Several strategies by name, each as the first of a `contrast` with the same second.

        Parameters
        ----------
        strategies : dict
            Interventions, by names of your choice.
        against : optional
            The second. By default treatment follows practice.
        draws, seed : int
            As in `contrast`.

        Examples
        --------
        >>> import pandas as pd
        >>> each = fit.contrasts({"no high": cf.Withhold("high"), "no low": cf.Withhold("low")}, draws=40)
        >>> table = pd.concat({name: both.summary() for name, both in each.items()})
        """
        if not isinstance(strategies, Mapping) or not strategies:
            raise InputError("Pass a dict of strategies by name, such as {'never': cf.Withhold('drug')}.")
        population = Population(self, draws, seed)
        second = Strategy(population, against)
        return {name: Contrast(self, Strategy(population, first), second) for name, first in strategies.items()}

    def optimize(
        self,
        rules: Rule | Sequence[Rule],
        reward: RewardChoice,
        *,
        sees: Sees = "history",
        seed: int = 0,
        steps: int = 100,
        batch: int = 96,
        rollouts: int = 4,
        restarts: int = 2,
        min_support: float = 5.0,
        allow_harm: bool = False,
        coupling: Coupling = "separate",
        others: Others = "respond",
        progress: bool | None = None,
    ) -> Policy:
        """Tune the rules' choices and delays to maximise the reward, by policy gradient.

        Parameters
        ----------
        rules : Rule or list of Rule
        reward : Reward or function
            One such as `EventCount`, or a function from one record's rows (time, event) to a number.
        sees : {"history", "state", "nothing"}
            What the choices may depend on: the belief in each state given the past, the hidden state itself (a ceiling
            that no one can follow), or neither.
        seed : int
        steps, batch, rollouts : int
            Each of the steps replays `batch` subjects, `rollouts` times each.
        restarts : int
            How many runs to keep the best of.
        min_support : float
            An option is set aside unless it was really given this often, in that state and soon after the trigger.
        allow_harm : bool
            Whether to keep an option that raises a negatively valued terminal event in 95% of draws.
        coupling, others : str
            As in `counterfactual`.
        progress : bool, optional
            Whether to show progress. By default only in a terminal or a notebook.

        Examples
        --------
        >>> rule = cf.Rule(when="crisis", give=["low", "high"], delay=(0.1, 4.0))
        >>> policy = fit.optimize(rule, cf.EventCount({"crisis": -1.0}), steps=40)
        """
        options = OptimizeOptions(
            sees, seed, steps, batch, rollouts, restarts, min_support, allow_harm, coupling, others, progress
        )
        return tuned_policy(self, rules, reward, options)

    def evaluate(
        self,
        rules: Policy | Rule | Sequence[Rule],
        reward: RewardChoice | None = None,
        *,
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
        """The value of a policy, or of rules followed as written, for new subjects like these.

        A policy is tuned again on each half of the subjects, and scored on the other half under a fit of its own.

        Parameters
        ----------
        rules : Policy, Rule or list of Rule
        reward : Reward or function, optional
            As in `optimize`. A policy has its own.
        against : list of {"practice", "blind", "ceiling"}
            The rivals: observed practice, the best rules that are blind to the state, and the best that see it.
        draws : int
            How many draws of the parameters to score under.
        sees, seed, steps, batch, rollouts, restarts, min_support, allow_harm, coupling, others, progress : optional
            As in `optimize`, and by default as the policy was tuned. Rules as written see nothing, and each half is
            tuned in one run, whatever is given for `sees` and `restarts`.

        Examples
        --------
        >>> value = fit.evaluate(cf.Rule("crisis", give="high"), cf.EventCount({"crisis": -1.0}), against=["practice"])
        >>> gains = value.table()
        """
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
        return value_of(self, rules, reward, against, draws, changes)
