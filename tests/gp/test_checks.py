"""Checks pass on a true model and name what is wrong with a false one; comparison is like for like."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import ppl_cf as cf
from ppl_cf.diagnostics.trace_checks import one_step_forecasts, trace_findings
from tests.gp.dense import with_draws


def complaints(fit):
    return {one.check for one in trace_findings(fit) if one.verdict != "ok"}


def test_the_true_model_passes_every_check(fitted):
    assert set(fitted.check().verdict) == {"ok"}
    law, value = one_step_forecasts(fitted)
    assert kstest(law.cdf(value), "uniform").pvalue > 0.001


def test_skewed_values_on_the_raw_scale_are_noticed(model, fitted):
    skewed = model.fit(replace(fitted.data, value=np.exp(2 * fitted.data.value)))
    assert {"scale", "outliers"} <= complaints(skewed)


def test_a_policy_with_no_choice_in_it_fails_overlap(model, fitted):
    measurements = fitted.data.measurements
    strict = model.fit(cf.read_traces(measurements, measurements.query("value > 1").assign(event="drug")))
    assert "drug: overlap" in complaints(strict)
    assert strict.overlap()[["almost_never", "almost_always"]].to_numpy().sum() > 0.8


@pytest.mark.slow
def test_comparison_prefers_the_true_response(model, fitted):
    table = cf.compare({"too short": replace(model, response={"drug": cf.Box(1.8)}).fit(fitted.data), "true": fitted})
    assert list(table.index) == ["true", "too short"]
    assert table.elpd_diff.iloc[1] < -3 * table.dse.iloc[1]


@pytest.mark.parametrize("change", [{"mean": "first"}, {"actions": cf.Actions()}])
def test_fits_that_score_different_things_are_not_compared(model, fitted, change):
    other, _ = with_draws(replace(model, **change), fitted.data)
    other.options = fitted.options
    with pytest.raises(cf.InputError, match="score different records"):
        cf.compare({"one": fitted, "other": other})


def test_a_sound_question_is_answered(fitted):
    whatif = fitted.counterfactual(cf.Withhold("drug"), draws=20)
    assert whatif.verdict.headline.startswith("No check stands against")
    assert whatif.verdict.table().loc["drug: one more class", "verdict"] == "ok"
    assert fitted.effects()["answerable"].all()


@pytest.mark.slow
def test_a_drug_that_goes_to_a_class_which_the_model_lacks_is_refused():
    """Half of the subjects worsen from hour 5, and most of those who get the inert drug then are among them."""
    rng, subject, time = np.random.default_rng(0), np.arange(120).repeat(10), np.tile(np.arange(10.0), 120)
    worsens = np.arange(120) % 2
    value = rng.normal(0, 0.3, 1200) + rng.normal(0, 0.3, 120)[subject] + 2 * worsens[subject] * (time > 5)
    dosed = np.flatnonzero(rng.random(120) < 0.15 + 0.7 * worsens)
    traces = cf.read_traces(
        pd.DataFrame({"subject": subject, "time": time, "value": value}),
        pd.DataFrame({"subject": dosed, "time": 5.0, "event": "drug"}),
    )
    fit = cf.CounterfactualGP(response={"drug": cf.Box(np.inf)}).fit(traces)
    with pytest.warns(cf.FitWarning, match="a sign of confounding"):
        effect = fit.effects().iloc[0]
    assert effect["lower"] > 0.5
    assert not effect["answerable"]
    assert "difference" not in repr(fit.counterfactual(cf.Withhold("drug"), draws=5))
