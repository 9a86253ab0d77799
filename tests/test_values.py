"""The joint model from a table to a report, on a ward that shares no code with it, and on published fits."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.whatif import WhatIf
from ppl_cf.hawkes.value_tables import associations
from tests.support import published
from tests.support.signs import ON_THE_SIGN

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")


@pytest.fixture(scope="module")
def fit():
    events, reading, *_ = ON_THE_SIGN.study(0)
    return cf.Hawkes(states=1).fit(cf.read_events(events, **reading), chains=1, draws=64, robust=False)


@pytest.fixture(scope="module")
def policy(fit):
    rule = cf.Rule(cf.Above("sign", (80, 140)), "drug")
    return fit.optimize(
        rule, cf.EventCount({"death": -1, "drug": -0.02, cf.Above("sign", 130): -0.01}), restarts=1, steps=40
    )


@pytest.mark.slow
def test_the_sign_is_needed_to_credit_the_drug():
    events, reading, _, truth = ON_THE_SIGN.study(0, subjects=2000)
    errors = []
    for own in (reading, reading | {"measurements": None}):
        data = cf.read_events(events, **own)
        fit = cf.Hawkes(states=1).fit(data)
        at_the_mode = fit.problem.settings.given(fit.centre, data)
        errors.append(WhatIf(at_the_mode, cf.Withhold("drug"), draws=8).summary().loc["death", "difference"] - truth)
    assert abs(errors[0]) < truth / 2 < truth < -errors[1]


def test_the_tables_hold_the_truth(fit):
    assert fit.problem.settings.at_visits == ("drug",)
    slope = fit.associations().set_index("event").loc["death"]
    assert slope["log_rate_ratio"] == pytest.approx(1 / 15, abs=slope["upper"] - slope["lower"])
    response = fit.responses()
    assert np.interp([2, 8], response["after"], response["change"]) == pytest.approx([-8, 0], abs=2.5)
    curve = fit.link_curves().query("event == 'death'")
    assert np.interp(np.median(fit.data.values["value"]), curve["level"], curve["rate_ratio"]) == pytest.approx(
        1, abs=0.01
    )


def test_scores_are_by_subject_and_in_the_users_units(fit):
    scores = fit.score(fit.data)
    assert scores.sum() == pytest.approx(fit.log_likelihood)
    pd.testing.assert_series_equal(fit.score(fit.data.take(np.array([7, 3]))), scores[[7, 3]])
    events, reading, *_ = ON_THE_SIGN.study(0)
    values = reading.pop("measurements")
    tenfold = cf.read_events(events, measurements=values.assign(value=10 * values["value"]), **reading)
    rescaled = cf.Hawkes(states=1).given(fit.centre, tenfold)
    assert rescaled.score(tenfold).sum() == pytest.approx(scores.sum() - len(values) * np.log(10))
    with pytest.raises(cf.InputError, match="variables"):
        fit.score(cf.read_events(events, **reading))


def test_overlap_is_judged_where_a_rule_would_treat(fit):
    def verdict(when):
        return fit.counterfactual(cf.Rule(when, "drug"), draws=2).verdict

    assert verdict(cf.Above("sign", 115)).answerable
    assert "not comparable" in verdict(cf.Above("sign", 170)).headline


@pytest.mark.slow
def test_doses_that_the_chart_dictates_are_refused():
    events, reading, *_ = ON_THE_SIGN.study(1, subjects=150)
    dictated = reading["measurements"].query("value > 112").assign(event="drug")
    data = cf.read_events(pd.concat([events.query("event == 'death'"), dictated[events.columns]]), **reading)
    fit = cf.Hawkes(states=1, trend=False).fit(data, chains=1, draws=16, robust=False)
    assert "the chart all but dictates when drug is given" in fit.treatment_verdicts["drug"].reasons


def test_advice_reads_the_latest_value(policy):
    (threshold,) = policy.table()["threshold"]
    assert 90 < threshold < 125
    history = pd.DataFrame({"time": [], "event": []})
    for last, chance in ((threshold + 1, 1), (threshold - 1, 0)):
        values = pd.DataFrame({"time": [1.0, 2.0, 9.0], "sign": [200 - last, last, 200 - last]})
        assert policy.recommend(history, 2.0, measurements=values)["probability"][0] == chance
    with pytest.raises(cf.InputError, match="measurements="):
        policy.recommend(history, 2.0)


def test_a_fit_and_a_policy_come_back_from_their_files(fit, policy, tmp_path):
    fit.save(tmp_path / "fit.nc")
    policy.save(tmp_path / "policy.nc")
    loaded, rules = cf.load(tmp_path / "fit.nc"), cf.load(tmp_path / "policy.nc")
    assert (rules.rules, rules.reward) == (policy.rules, policy.reward)
    assert not len(rules.problem.data.values)
    pd.testing.assert_frame_equal(WhatIf(loaded, rules, draws=3).values, WhatIf(fit, policy, draws=3).values)


def test_the_report_shows_the_values(fit, policy, tmp_path):
    whatif = fit.counterfactual(cf.Withhold("drug"), draws=20)
    assert "sign" in [axes.get_ylabel() for axes in whatif.plot().axes]
    fit.report(tmp_path / "report.html", whatifs=[whatif], policy=policy, effects=fit.effects(average=False))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in ("Measured values", "measured sign", "At sign above", "How values respond to treatment"):
        assert words in page


@pytest.mark.slow
@pytest.mark.parametrize(("read", "least", "most"), [(published.pbc2, 1.08, 1.41), (published.aids, -0.36, -0.22)])
def test_published_associations(read, least, most):
    fit = cf.Hawkes().fit(read())
    one_draw = {name: value[None] for name, value in fit.centre.items()}
    assert least < associations(fit.problem, fit.centre, one_draw, (0, 1))["log_rate_ratio"][0] < most


@pytest.mark.slow
def test_the_published_hidden_markov_model():
    data, model = published.fev()
    fit = model.fit(data)
    scales, (well, ill) = fit.problem.value_scales, fit.centre["baseline"][:, 0]
    assert scales.natural(fit.centre["value_mean"][1] + fit.centre["state_shift"][:, 1], np.array(1)) == pytest.approx(
        [97.9, 51.8], rel=0.03
    )
    assert 5.200e-4 < fit.centre["switch_rate"][0] < 7.570e-4
    assert well == pytest.approx(7.633e-5, rel=0.03)
    assert 6.335e-4 < ill < 1.0124e-3
