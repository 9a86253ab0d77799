"""The Hawkes model as a user meets it."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from ppl_cf.api.base import Method, UserModel, numpyro_model
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.api.hawkes_search import fit_model
from ppl_cf.data.events import read_events
from ppl_cf.data.names import Names
from ppl_cf.data.records import EventData
from ppl_cf.errors import DataWarning, InputError
from ppl_cf.fitting.fit import Estimate
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.sampling import Draws, stack_values
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.given import given_values
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.settings import OPTIONAL_TERMS, HawkesSettings
from ppl_cf.hawkes.terms import TIME_TERMS


class Hawkes(HawkesSettings, UserModel):
    """A multivariate Hawkes process whose parameters depend on a hidden state. Printing it lists its priors.

        rate_m(t | k) = (baseline[k, m] exp(l[m] u) + sum_n beta[k, m, n] x_n(t))
                        * exp(sum_a eta[k, m, a] e_a(t) + gamma[m] . w + f_m(t) + sum_v g_mv(level_v(t)))

    u is a lasting frailty, x_n the decayed count of type n strictly before t, e_a the exposure to treatment a, w the
    covariates, and f_m a trend plus a daily rhythm. eta may vary with w. Where the records have measurements, level_v
    is a variable's filtered estimate.

    With effects="additive" or priors="flat" the model stays as published: it has two states, and none of the terms
    from `trend` to `modifiers` or from `amounts` on, unless you ask.

    Parameters
    ----------
    states : int or "auto", optional
        How many. By default one, or two where the records clearly call for them. "auto" tries up to six, and takes the
        fewest that predict new subjects about as well as any.
    switching : {"time", "event", "subject"}
        The state is a Markov chain on a grid, is drawn afresh after each event, or is fixed.
    effects : {"signed", "additive"}
        Treatments scale the rates of outcomes up or down, or can only add events.
    step : float, optional
        The grid's width. By default half the mean gap between events, and at most 1/64 of a record.
    priors : dict or "flat", optional
        NumPyro distributions by name, in the data's units; or "flat" for maximum likelihood.
    half_life : float or dict, optional
        Fixes half-lives, which are otherwise learned. A number fixes all. In a dict by event type, a treatment's entry
        is that of its exposure. `math.inf` makes exposure last.
    excitation_half_life : dict, optional
        Fixes, by type, how long it excites others. For a treatment this is its second half-life.
    excitation : bool
        False removes all excitation.
    pairs : dict, optional
        (source, target) -> "excite", "modulate" or "nothing", overriding the above. "*" is every type.
    treatments_move_state : bool, optional
        Whether exposure shifts the switching rates. By default it does, with signed effects.
    trend : bool, optional
        Whether rates change with time since the start. On by default.
    daily : bool, optional
        Whether rates follow the local clock. On by default where times are date-times that resolve the day.
    tick : float, optional
        The length to which times were rounded, or 0 for exact times. By default it is found from the times.
    once : list of str, optional
        The outcomes and treatments that a subject can have only once. By default they are found from the records.
    saturation : bool, optional
        Whether a treatment whose half-life is learned also learns the shape in which it wears off. On by default.
    modifiers : bool, optional
        Whether each treatment's rate ratios vary with the covariates. On by default, and shrunk towards not.
    log_scale : list of str, optional
        The variables to model as logarithms. By default those that are never negative and have a long upper tail.
    at_visits : list of str, optional
        The treatments and stops that are decided at measurements. By default those that often share their instant.
    process : bool
        False takes away the variables' Gaussian processes and links, which leaves a hidden Markov model of them.
    values_by_state : bool, optional
        Whether each hidden state has its own means and noise. By default only without the processes.
    amounts : bool, optional
        Whether amounts count, for the treatments whose amount varies. On by default. Their doses then add up in a
        concentration with a learned onset, whose effect saturates.
    frailty : bool, optional
        Whether subjects differ lastingly in ways that the records do not show. By default where the records call for
        it, as with the next three. The subjects of one `group` share theirs, if there are 20 groups or more.
    onset : list of str, optional
        Treatments without amounts whose effect starts late, and whose doses add up.
    own_half_life : list of str, optional
        Pairs such as "flare -> drug" that do not share their source's half-life.
    inhibition : list of str, optional
        Pairs such as "flare -> fever" in which the source may lower the target's rate, beside exciting it.

    Examples
    --------
    >>> model = cf.Hawkes(states=2, half_life={"high": 3.0})
    """

    def fit(
        self,
        data: EventData,
        *,
        method: Method = "map",
        seed: int = 0,
        starts: int | None = None,
        max_steps: int = 2000,
        chains: int | None = None,
        draws: int | None = None,
        warmup: int = 100,
        target_accept: float = 0.85,
        robust: bool = True,
        progress: bool | None = None,
    ) -> HawkesFit:
        """Fit the model to records.

        Parameters
        ----------
        data : EventData
            From `read_events`.
        method : {"map", "nuts"}
            "map" finds the posterior mode, and makes its draws when an interval is first needed. "nuts" runs the
            No-U-Turn sampler from that mode.
        seed : int
            Of the starting values and the draws.
        starts : int, optional
            How many starting values to search from. By default 4, or 1 with one state.
        max_steps : int
            The most steps that the search takes.
        chains, draws : int, optional
            How many chains, and draws in each. By default 2 of 100; for NUTS 4 of 500, which run on if they must.
        warmup, target_accept : int, float
            The number of draws that tune NUTS, and the acceptance rate that they aim at.
        robust : bool
            Whether intervals are cluster-robust.
        progress : bool, optional
            Whether to show progress. By default only in a terminal or a notebook.

        Examples
        --------
        >>> fit = cf.Hawkes(states=2).fit(data, seed=0)
        """
        chosen = FitOptions(method, seed, starts, max_steps, chains, draws, warmup, target_accept, robust, progress)
        if isinstance(data, EventData) and not data.scored.any() and not data.variables:
            raise InputError("No event lies inside a subject's window, so there is nothing to fit.")
        return fit_model(self, data, chosen)

    def priors_for(self, data: EventData) -> dict[str, Distribution]:
        """The priors as they will be for these records.

        Examples
        --------
        >>> prior = cf.Hawkes(states=2).priors_for(data)["baseline"]
        """
        return self._bind(data).priors

    def numpyro_model(self, data: EventData) -> Callable[[], None]:
        """The model function, with no arguments, for NumPyro's own MCMC or SVI. Run those inside `cf.precision()`.

        Examples
        --------
        >>> from numpyro.infer import NUTS
        >>> kernel = NUTS(cf.Hawkes(states=2).numpyro_model(data))
        """
        return numpyro_model(replace(self._bind(data), spare_subjects=False))

    def given(
        self,
        parameters: Mapping[str, object],
        data: EventData | None = None,
        *,
        outcomes: Names = (),
        treatments: Names = (),
        terminal: Names = (),
        infusions: Names = (),
    ) -> HawkesFit:
        """A fit with parameters of your own, to simulate from or to replay `data` under.

        Parameters
        ----------
        parameters : dict
            By the priors' names. Each is an array, or a dict by label whose entries are a number or one for each state.
        data : EventData, optional
            The records to replay.
        outcomes, treatments, terminal, infusions : list of str
            Without `data`, the event types in each role, as in `read_events`.

        Examples
        --------
        >>> parameters = {"baseline": {"crisis": [0.1, 1.0], "drug": 0.1}, "log_rate_ratio": {("drug", "crisis"): -0.5}}
        >>> truth = cf.Hawkes(states=2, half_life=3.0).given(parameters, outcomes=["crisis"], treatments=["drug"])
        """
        roles = outcomes, treatments, terminal, infusions
        if (data is None) != any(map(len, roles)):
            raise InputError("Pass either `data`, or the names of the `outcomes` and `treatments`.")
        records = data or _no_records(*roles)
        # Coefficients of a time term mean something only in the model that `fit` would choose for these records.
        adapt = any(name in parameters for name in TIME_TERMS)
        optional = OPTIONAL_TERMS | {"frailty": ("frailty_sd",)}
        terms: dict[str, Any] = {
            name: any(site in parameters for site in sites)
            for name, sites in optional.items()
            if getattr(self, name) is None
        }
        problem = replace(self, **terms)._bind(records, np.ones(len(records.types), bool), adapt=adapt)
        values = given_values(problem, parameters)
        if data is None and self.step is None:
            fastest = max(2 * values["baseline"].sum(-1).max(), 20 * values.get("switch_rate", np.zeros(1)).max())
            step = TimeScale(1.0, 1.0, problem.tick).in_whole_ticks(1 / float(fastest) if fastest else 1.0)
            problem = replace(problem, step=step, settings=replace(problem.settings, step=step))
        one = stack_values([values], (1, 1))
        draws = Draws(one, one, {}, np.full((1, 1, records.n_subjects), np.nan))
        estimate = Estimate(values, "given", np.zeros(0), np.zeros(0))
        return HawkesFit(problem.refined(values) or problem, FitOptions("given", robust=False), estimate, draws)

    def _bind(self, data: EventData, modelled: np.ndarray | None = None, *, adapt: bool = True) -> HawkesProblem:
        if self.states == "auto":
            raise InputError("states='auto' is settled by `fit`. Give a number of states here.")
        return HawkesProblem.bind(self, data, modelled, adapt=adapt)


def _no_records(outcomes: Names, treatments: Names, terminal: Names, infusions: Names) -> EventData:
    names = [name for role in (outcomes, treatments, terminal) for name in np.atleast_1d(role)]
    names += [f"{name} stop" for name in np.atleast_1d(infusions)]
    # One subject for each type, so that the reader checks the names as it would for real records.
    table = pd.DataFrame({"subject": range(len(names)), "time": 1.0, "event": names})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        data = read_events(
            table,
            outcomes=outcomes,
            treatments=treatments,
            terminal=terminal,
            infusions=infusions,
            end=1.0,
            horizon=1.0 if len(terminal) else None,
        )
    return data.blank(1, 1.0)
