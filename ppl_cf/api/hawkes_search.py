"""From settings to a fit: the number of states, and then the terms that are added where the records call for them."""

import warnings
from dataclasses import replace

import numpy as np

from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.comparison import choose_states
from ppl_cf.diagnostics.states_supported import akaike, can_show_states, gains_clearly, shows_two_states
from ppl_cf.diagnostics.terms_supported import has_lasting_differences, lag_terms
from ppl_cf.errors import FitWarning, InputError
from ppl_cf.fitting.fit import Estimate, require_method
from ppl_cf.fitting.options import FitOptions
from ppl_cf.hawkes.concave import maximum_likelihood
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.settings import HawkesSettings

ROUNDS = 2  # of adding half-lives


def fit_model(settings: HawkesSettings, data: EventData, options: FitOptions) -> HawkesFit:
    require_method(options, flat=isinstance(settings.priors, str))
    if not settings.adapts and settings.states != "auto":
        problem = HawkesProblem.bind(settings, data)
        if options.method == "map" and (values := maximum_likelihood(problem)):
            return HawkesFit(problem, options, Estimate(values, "converged", np.zeros(0), np.zeros(0)))
        return HawkesFit.of(problem, options)
    quick = options if options.method == "map" else replace(options, method="map", chains=None, draws=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # only the fit that is chosen matters
        fit = _with_states(settings, data, quick)
        if settings.adapts and settings.frailty is None and has_lasting_differences(data):
            # A frailty can take a second state's place, but gives no call for one.
            states = 1 if settings.states is None and fit.problem.components == 1 else settings.states
            with_frailty = replace(settings, frailty=True, states=states)
            frail = _with_states(with_frailty, data, replace(quick, starts=quick.starts or 1))
            # A liberal bar, since a frailty that is missed confounds, and one that is not needed does not.
            fit = max(fit, frail, key=akaike)

    chosen = fit.finished(options)
    chosen.state_choice = fit.state_choice
    return chosen


def _with_states(settings: HawkesSettings, data: EventData, options: FitOptions) -> HawkesFit:
    def fit_with(states: int) -> HawkesFit:
        return HawkesFit.of(HawkesProblem.bind(replace(settings, states=states), data), options)

    if settings.states == "auto":
        fit, table = choose_states(fit_with)
        fit = _with_lags(fit, settings, options)
        fit.state_choice = table
        return fit
    if settings.states is not None:
        return _with_lags(fit_with(int(settings.states)), settings, options)
    # Lags come first, since a slow link can pass for a hidden state.
    one = _with_lags(fit_with(1), settings, options)
    if can_show_states(data, one.problem.structure.once) and shows_two_states(two := fit_with(2), one):
        return _with_lags(two, settings, options)
    return one


def _with_lags(fit: HawkesFit, asked: HawkesSettings, options: FitOptions) -> HawkesFit:
    is_open = None in (asked.onset, asked.own_half_life, asked.inhibition)
    for _ in range(ROUNDS if asked.adapts and is_open else 0):
        if not (wanted := lag_terms(fit, asked)):
            break
        try:
            problem = HawkesProblem.bind(replace(fit.problem.settings, **wanted), fit.data)  # type: ignore[arg-type]
        except InputError:  # the user's priors are shaped for the model as it is
            break
        richer = HawkesFit.of(problem, options, problem.carried_over(fit.problem, fit.estimate.values))
        if not gains_clearly(richer, fit):
            break
        fit = richer
    return fit
