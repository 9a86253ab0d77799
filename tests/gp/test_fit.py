"""Fitting: known truths are recovered, whatever the units."""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

from ppl_cf.api.gp import CounterfactualGP
from ppl_cf.counterfactual.interventions import Schedule, Withhold
from ppl_cf.data.traces import read_traces
from ppl_cf.errors import InputError
from ppl_cf.gp.settings import Actions, Box, ShortLong, Splines
from ppl_cf.gp.simulate import COEFFICIENTS, simulate_traces

BY_MEAN = [2, 0, 1]  # the simulator's classes, from the lowest mean to the highest


def assert_recovered(fit, truths):
    for name, truth in truths.items():
        assert (np.abs(fit.centre[name] - truth) < 4 * fit.used[name].std(0)).all(), name


def test_the_simulators_parameters_and_classes_are_recovered(fitted):
    assert not fitted.doubts()
    truths = {"effect": 1, "noise_sd": 0.1, "matern_sd": 0.2, "matern_length": 8, "share": 1 / 3}
    assert_recovered(fitted, truths | {"mean": COEFFICIENTS[BY_MEAN]})
    likeliest = np.take(BY_MEAN, fitted.classes(draws=10).to_numpy().argmax(1))
    assert (likeliest == simulate_traces(300, seed=0).truth["class"]).mean() > 0.95
    (effect,) = fitted.effects().itertuples()
    assert (effect.treatment, effect.after) == ("drug", 2.0)
    assert 0.98 < effect.lower < effect.effect < effect.upper < 1.02


def test_units_of_time_and_value_do_not_matter(fitted):
    data = fitted.data
    rescaled = replace(data, time=data.time * 3600, dose_time=data.dose_time * 3600, value=data.value * 1e4 + 1e6)
    other = CounterfactualGP(3, {"drug": Box(7200.0)}, Splines()).fit(rescaled)
    few = np.arange(5)
    expected = fitted.forecast(data.take(few), [13, 24], at=12)
    found = other.forecast(rescaled.take(few), [13 * 3600, 24 * 3600], at=12 * 3600)
    for column in ("mean", "lower", "upper"):
        np.testing.assert_allclose((found[column] - 1e6) / 1e4, expected[column], atol=1e-4)


@pytest.mark.slow
def test_nuts_agrees_with_the_default_draws(model, fitted):
    sampled = model.fit(fitted.data, method="nuts", chains=2, draws=200, warmup=60)
    ours, theirs = fitted.summary(), sampled.summary()
    assert ((ours.estimate - theirs.estimate).abs() < 0.5 * theirs.sd).all()
    assert (ours.sd / theirs.sd).between(0.7, 1.4).all()
    assert sampled.idata.posterior["mean"].dims == ("chain", "draw", "class", "spline")


@pytest.mark.slow
def test_the_joint_action_model_finds_the_policy_of_each_class():
    simulated = simulate_traces(300, "C", seed=0)
    model = CounterfactualGP(3, {"drug": Box(2.0)}, actions=Actions(2.0, by_class=True))
    fit = model.fit(read_traces(*simulated[:2]))
    assert_recovered(fit, {"measurement_rate": 15 / 24})
    doses = simulated.treatments.merge(simulated.truth)["class"].value_counts()
    share = (doses / simulated.measurements.merge(simulated.truth)["class"].value_counts())[BY_MEAN]
    np.testing.assert_allclose(fit.overlap()["median"], share, atol=0.04)


def test_a_short_and_a_long_response_are_recovered_on_centred_traces():
    def curve(since):
        return -2 * 3 / 2.5 * (np.exp(-0.5 * since) - np.exp(-3 * since)) + 0.5 * (1 - np.exp(-0.2 * since))

    rng = np.random.default_rng(0)
    times, doses = np.sort(rng.uniform(0, 20, (100, 20))), rng.uniform(-2, 20, (100, 2))
    values = curve(np.maximum(times[..., None] - doses[:, None], 0)).sum(-1) + rng.normal(5, 2, (100, 1))
    values += rng.normal(0, 0.1, values.shape)
    traces = read_traces(
        pd.DataFrame({"subject": np.repeat(range(100), 20), "time": times.ravel(), "value": values.ravel()}),
        pd.DataFrame({"subject": np.repeat(range(100), 2), "time": doses.ravel(), "event": "dialysis"}),
    )
    effects = CounterfactualGP(mean="first", covariance=["intercept"]).fit(traces).effects(after=[0.5, 2, 10])
    assert ((effects.effect - curve(effects.after)).abs() < 1.25 * (effects.upper - effects.lower)).all()
    assert (effects.upper - effects.lower < 0.1).all()


def test_a_prior_is_in_the_users_units_and_flat_priors_maximise_the_likelihood(model, fitted):
    sure = replace(model, priors={"effect": dist.Normal(0.9, 1e-5)}).fit(fitted.data)
    assert sure.centre["effect"] == pytest.approx(0.9, abs=1e-4)
    assert 0 < replace(model, priors="flat").fit(fitted.data).log_likelihood - fitted.log_likelihood < 0.5


def test_plots_draw_the_numbers_of_their_tables(fitted):
    plans = {"none": None, "two doses": Schedule("drug", [14, 18])}
    axes = fitted.plot(3, plans, [15.0, 24.0], at=12, draws=5).axes[0]
    table = fitted.forecast(fitted.data.take(np.array([3])), [15, 24], plans["two doses"], at=12, draws=5)
    np.testing.assert_array_equal(axes.lines[1].get_ydata(), table["mean"])
    axes = fitted.plot_counterfactual(3, {"none": Withhold("drug")}, draws=5).axes[0]
    assert (axes.lines[0].get_ydata() <= axes.lines[1].get_ydata()).all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"classes": 0}, "at least 1"),
        ({"response": {"drugs": Box(1)}}, "Did you mean 'drug'"),
        ({"response": {}}, r"says nothing of \['drug'\]"),
        ({"response": {"drug": ShortLong}}, "cf.ShortLong"),
        ({"covariance": ["rbf"]}, "Unknown covariance"),
        ({"mean": Splines(span=(0, 12))}, "outside the splines' span"),
        ({"classes": 2, "mean": "first", "covariance_by_class": False}, "would not differ"),
        ({"priors": {"drift_sd": dist.HalfNormal(1)}}, "parameter of this model"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(fitted, keywords, message):
    with pytest.raises(InputError, match=message):
        CounterfactualGP(**keywords).fit(fitted.data)


def test_traces_with_nothing_to_learn_are_refused():
    table = pd.DataFrame({"subject": [1, 1, 2], "time": [0, 1, 0], "value": 3.0})
    with pytest.raises(InputError, match="ever changes"):
        CounterfactualGP().fit(read_traces(table))
    with pytest.raises(InputError, match="two measurements"):
        CounterfactualGP().fit(read_traces(table[1:]))
    with pytest.raises(InputError, match="read_traces"):
        CounterfactualGP().fit(table)


def test_the_default_mean_follows_an_early_dip_and_does_not_charge_it_to_a_sham():
    rng, times = np.random.default_rng(0), np.array([0, 0.5, 1, 2, 4, 8, 12])
    subject, time = np.arange(300).repeat(7), np.tile(times, 300)
    value = rng.normal(0, 0.3, 2100) + rng.normal(0, 1, 300)[subject] - 0.5 * (time == 0.5)
    traces = read_traces(
        pd.DataFrame({"subject": subject, "time": time, "value": value}),
        pd.DataFrame({"subject": range(150), "time": 0.0, "event": "sham"}),
    )
    models = (CounterfactualGP(response={"sham": Box(0.75)}, mean=mean) for mean in ("splines", Splines()))
    default, stiff = (model.fit(traces).centre["effect"][0] for model in models)
    assert abs(default) < 0.15 < -stiff
