"""Forecasts against the dense textbook ones, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm

from ppl_cf.counterfactual import traces_plan
from ppl_cf.counterfactual.interventions import AsObserved, Schedule, Shift
from ppl_cf.counterfactual.traces_plan import Threshold
from ppl_cf.data.traces import read_traces
from ppl_cf.errors import DataWarning, FitWarning, InputError
from ppl_cf.gp.simulate import simulate_traces
from tests.gp.dense import class_weights, in_each_class

pytestmark = pytest.mark.filterwarnings("ignore:.*are extrapolations:ppl_cf.errors.FitWarning")
FUTURE = np.array([11.5, 12.0, 13.5])


def dense_components(fit, draws, subject, planned):
    """Weights [draw, class], and each component's joint mean and covariance."""
    weights, laws = [], []
    for values in draws:
        classes = in_each_class(fit.problem, values, fit.data, subject)
        now = max(classes[0].times[-1], *(time for time, _ in classes[0].doses))
        weights.append(class_weights(classes, now) / len(draws))
        laws += [one.predict(FUTURE, one.doses + planned) for one in classes]
    return np.array(weights), laws


def test_a_forecast_is_the_dense_mixture(arbitrary):
    fit, draws = arbitrary
    logged = fit.data.transform == "log"
    scale = np.log if logged else np.asarray
    plan = [Schedule("a", [11.2, 12.0]), Schedule("b", [11.7])]
    table = fit.forecast(fit.data, FUTURE, plan, draws=2, above=1.3, paths=2)
    for subject, rows in table.groupby("subject"):
        weights, laws = dense_components(fit, draws, subject, [(11.2, "a"), (12.0, "a"), (11.7, "b")])
        mean, sd = np.array([law[0] for law in laws]), np.sqrt([np.diag(law[1]) for law in laws])
        expected = weights.ravel() @ (np.exp(mean + sd**2 / 2) if logged else mean)
        np.testing.assert_allclose(rows["mean"], expected, rtol=1e-8, atol=1e-8)
        for column, share in {"lower": 0.05, "median": 0.5, "upper": 0.95}.items():
            np.testing.assert_allclose(
                weights.ravel() @ norm.cdf(scale(rows[column].array), mean, sd), share, atol=1e-8
            )
        np.testing.assert_allclose(rows.risk, weights.ravel() @ norm.sf(scale(1.3), mean, sd), rtol=0, atol=1e-8)
        if fit.problem.components > 1:
            np.testing.assert_allclose(rows.filter(like="class_").iloc[0], weights.sum(0), rtol=0, atol=1e-8)
    assert set(table.ignores) == {"death and drop-out"}


@pytest.mark.parametrize("arbitrary", ["everything"], indirect=True)
def test_other_subjects_doses_are_evidence_of_class_only_on_request(arbitrary):
    fit, (values, _) = arbitrary
    other, blind = fit.data.take(np.array([3])), fit.problem.without_actions()
    for keywords, problem in (({}, blind), ({"same_policy": True}, fit.problem)):
        expected = class_weights(in_each_class(problem, values, other, 0))
        np.testing.assert_allclose(fit.classes(other, draws=0, **keywords).filter(like="class_").iloc[0], expected)


@pytest.mark.parametrize("arbitrary", ["shared"], indirect=True)
def test_the_risk_so_far_is_that_of_the_joint_law(arbitrary):
    fit, draws = arbitrary
    trace = fit.data.take(np.array([2]))
    limit = fit.forecast(trace, FUTURE, draws=2)["median"].min()
    table = fit.forecast(trace, FUTURE, draws=2, below=limit, paths=2000)
    weights, laws = dense_components(fit, draws, 2, [])
    never = weights.ravel() @ [multivariate_normal(-mean, spread).cdf(np.full(3, -limit)) for mean, spread in laws]
    assert table.risk_so_far.iloc[-1] == pytest.approx(1 - never, abs=4 * np.sqrt(never * (1 - never) / 2000))
    assert table.risk_so_far.iloc[-1] > table.risk.max() + 0.05


def test_a_rule_that_always_fires_is_a_schedule(arbitrary):
    fit, _ = arbitrary
    always, never = Threshold("b", above=1e-30 if fit.data.transform else -1e9), Threshold("a", above=1e30)
    by_rule = fit.forecast(fit.data, FUTURE, always, draws=2, paths=20)
    by_schedule = fit.forecast(fit.data, FUTURE, [Schedule("b", FUTURE), never], draws=2, paths=20)
    pd.testing.assert_frame_equal(by_rule.drop(columns="doses"), by_schedule.drop(columns="doses"), rtol=1e-10)
    assert set(by_rule.doses) == {1} and set(by_schedule.doses) == {0}


@pytest.fixture(scope="module")
def held_out():
    simulated = simulate_traces(400, "B", seed=1)
    return read_traces(simulated.measurements, simulated.treatments), simulated.measurements.query("time > 12")


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")
def test_intervals_cover_held_out_values_under_another_policy(fitted, held_out):
    traces, later = held_out
    table = fitted.forecast(traces, later, AsObserved(), at=12, draws=50).merge(later)
    assert 0.85 < table.value.between(table.lower, table.upper).mean() < 0.95


def test_nothing_after_the_present_is_looked_at(fitted, held_out, monkeypatch):
    traces = held_out[0].take(np.arange(20))
    past = read_traces(traces.measurements.query("time <= 12"), traces.doses.query("time <= 12"))
    expected = fitted.forecast(past, [13, 24], draws=5)
    monkeypatch.setattr(traces_plan, "CHUNK_CELLS", 200)
    pd.testing.assert_frame_equal(fitted.forecast(traces, [13, 24], at=12, draws=5), expected)


@pytest.fixture(scope="module")
def newcomer():
    return read_traces(pd.DataFrame({"subject": "new", "time": [1.0, 5.0], "value": [1.0, 0.9]}))


def test_a_planned_dose_acts_after_its_instant_and_to_the_end_of_its_box(fitted, newcomer):
    times = [6.1, 6.2, 8.1, 8.2]
    dosed, spared = (fitted.forecast(newcomer, times, plan, draws=0) for plan in (Schedule("drug", 6.1), None))
    np.testing.assert_allclose(dosed["mean"] - spared["mean"], fitted.centre["effect"] * [0, 1, 1, 0], atol=1e-12)


def test_parameter_uncertainty_widens_the_default_interval(model, newcomer):
    with pytest.warns(FitWarning, match="drug rests on 6 subjects"):
        thin = model.fit(read_traces(*simulate_traces(6, seed=0)[:2]))
    default, plugged = (thin.forecast(newcomer, [20.0], **keywords) for keywords in ({}, {"draws": 0}))
    assert (default.upper - default.lower).item() > (plugged.upper - plugged.lower).item()
    assert "6 subjects" in default.warning.item()


def test_extrapolation_and_absent_subjects_are_reported(fitted, newcomer, held_out):
    with pytest.warns(FitWarning, match="1 forecasts are extrapolations"):
        table = fitted.forecast(newcomer, [24, 48], draws=0)
    assert [bool(text) for text in table.warning] == [False, True]
    with pytest.warns(DataWarning, match="no measurement by 1"):
        assert 0 < len(fitted.forecast(held_out[0], [24], at=1, draws=0)) < 400


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"times": [5.0]}, "not in the future of subject new"),
        ({"times": [np.nan]}, "finite"),
        ({"times": []}, "at least one"),
        ({"times": pd.DataFrame({"subject": ["old"], "time": [9]})}, "not in these traces"),
        ({"plan": Schedule("drug", [2.0])}, "present is 5"),
        ({"plan": Schedule("drugs", [7.0])}, "Did you mean 'drug'"),
        ({"plan": Shift("drug", 1.0)}, "no recorded doses"),
        ({"plan": "drug"}, "a plan is"),
        ({"above": 1, "below": 0}, "one threshold"),
        ({"level": 90}, "such as 0.9"),
        ({"at": 0.5}, "No subject has a measurement"),
    ],
)
def test_questions_with_no_answer_are_refused(fitted, newcomer, keywords, message):
    with pytest.raises(InputError, match=message):
        fitted.forecast(newcomer, **{"times": [9.0], "draws": 0} | keywords)


def test_traces_on_another_scale_are_refused(fitted, newcomer):
    with pytest.raises(InputError, match="transform=None"):
        fitted.forecast(read_traces(newcomer.measurements, transform="log"), [9.0])
