"""Checks pass on a true model and name what is wrong with a false one; comparison is like for like."""

from dataclasses import replace

import numpy as np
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
