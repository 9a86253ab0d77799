"""The past replayed, against the dense model and the simulator's own other worlds."""

import numpy as np
import pytest

from ppl_cf.counterfactual.interventions import AsObserved, Schedule, Shift, Swap, Withhold
from ppl_cf.counterfactual.traces_plan import Threshold
from ppl_cf.errors import InputError
from ppl_cf.gp.simulate import simulate_traces
from tests.gp.conftest import MODELS
from tests.gp.dense import awkward_traces, class_weights, in_each_class, with_draws


@pytest.mark.parametrize("nothing", [AsObserved(), [Shift("a", 0.0), Swap("b", "b")]])
def test_no_change_gives_back_the_observed_values_exactly(arbitrary, nothing):
    fit, _ = arbitrary
    whatif = fit.counterfactual(nothing, draws=4)
    for column in ("observed", "mean", "lower", "upper"):
        np.testing.assert_array_equal(whatif.values[column], fit.data.measurements.value)
    assert not whatif.summary()[["difference", "lower", "upper", "touched"]].to_numpy().any()


def test_a_rule_is_followed_as_a_plain_loop_follows_it(arbitrary):
    fit, (values,) = with_draws(arbitrary[0].problem.settings, arbitrary[0].data, count=1)
    data, rules = fit.data, [Threshold("a", above=1.2, min_gap=1.0), Threshold("b", below=0.6)]
    whatif = fit.counterfactual(rules, draws=1)
    for subject, rows in whatif.values.groupby("subject"):
        candidates = []
        for one in in_each_class(fit.problem, values, data, subject):
            given, path = [], []
            for time, untreated in zip(one.times, one.seen - one.response(one.times, one.doses), strict=True):
                path.append(data.to_original(untreated + one.response(np.array([time]), given)[0]))
                rested = all(time - when >= 1 for when, name in given if name == "a")
                given += [(time, "a")] * int(path[-1] > 1.2 and rested) + [(time, "b")] * int(path[-1] < 0.6)
            candidates.append((path, sum(when < one.times[-1] for when, _ in given)))
        path, doses = min(candidates, key=lambda candidate: np.abs(rows["mean"] - candidate[0]).max())
        np.testing.assert_allclose(rows["mean"], path, rtol=1e-8, atol=1e-8)
        assert whatif.doses[0, subject] == doses


def test_the_class_is_drawn_from_its_posterior():
    fit, (values,) = with_draws(MODELS["shared"], awkward_traces(), count=1, effect=[-0.3, 0.0, 0.3, 0.1])
    whatif = fit.counterfactual(Withhold("a"), draws=500)
    for subject in range(fit.data.n_subjects):
        classes = in_each_class(fit.problem, values, fit.data, subject)
        kept = [dose for dose in classes[0].doses if dose[1] != "a"]
        changes = np.array([(c.response(c.times, kept) - c.response(c.times, c.doses)).mean() for c in classes])
        weights = class_weights(classes)
        error = np.sqrt(weights @ (changes - weights @ changes) ** 2 / 500)
        assert whatif.change[:, subject].mean() == pytest.approx(weights @ changes, abs=4 * error + 1e-12)


def test_withholding_recovers_the_untreated_traces(fitted):
    untreated = simulate_traces(300, "never", seed=0).measurements
    whatif = fitted.counterfactual(Withhold("drug"), draws=50)
    np.testing.assert_allclose(whatif.values["mean"], untreated.value, atol=0.02)
    summary = whatif.summary()
    assert summary.counterfactual["value"] == pytest.approx(untreated.groupby("subject").value.mean().mean(), abs=0.01)
    assert summary.counterfactual["doses"] == pytest.approx(0)


def test_nothing_differs_until_the_first_change(fitted):
    spared, dosed = (fitted.counterfactual(Schedule("drug", times), draws=5).values for times in ([], [10.0]))
    np.testing.assert_array_equal(spared["mean"] != dosed["mean"], (spared.time > 10) & (spared.time <= 12))


def test_a_result_says_whom_it_averages_and_when_it_uses_hindsight(fitted):
    whatif = fitted.counterfactual(Shift("drug", 0.2, doses="first"), draws=5)
    assert whatif.summary("touched").subjects.iloc[0] == whatif.summary().touched.iloc[0] < 300
    assert "hindsight" not in repr(whatif)
    assert "hindsight" in repr(fitted.counterfactual(Shift("drug", -1.0), draws=1))
    with pytest.raises(InputError, match="No subject is touched"):
        fitted.counterfactual(AsObserved(), draws=1).summary("touched")
