"""Wards with amounts, frailty, episodes and fast and slow links, fitted by default; and open data with doses."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.whatif import WhatIf
from tests.support import dosing
from tests.support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")


def fitted(ward, model=None, subjects=None):
    asked = ward(0) if subjects is None else ward(0, subjects)
    return asked, (model or cf.Hawkes()).fit(cf.read_events(asked.events, **asked.reading))


@pytest.fixture(scope="module")
def with_amounts():
    return fitted(dosing.amounts, cf.Hawkes(states=1, trend=False, step=1.5), 100)


def test_less_of_a_drug_prevents_fewer_crises_and_brings_fewer_bleeds(with_amounts):
    asked, fit = with_amounts
    whatif = fit.counterfactual(asked.change, draws=100)
    crises, bleeds = (whatif.summary(prob=0.95).loc[name] for name in ("crisis", "bleed"))
    assert whatif.verdict.answers("crisis")
    assert 0 < crises["lower"] < asked.truth < crises["upper"]
    assert bleeds["upper"] < 0
    course = fit.time_course().query("outcome == 'crisis'")
    assert 1 < course.loc[course["rate_ratio"].idxmin(), "after"] < 4


@pytest.mark.parametrize(
    "change",
    [cf.Scale("drug", amount=3), cf.Schedule("drug", [6.0], amount=50), cf.Rule("crisis", "drug", amount=0.5)],
    ids=str,
)
def test_amounts_that_nobody_had_are_refused(with_amounts, change):
    verdict = with_amounts[1].counterfactual(change, draws=2).verdict
    assert "such amounts of drug were seldom or never given" in verdict.headline


def test_a_learned_amount_is_saved_shown_and_advised(with_amounts, tmp_path):
    _, fit = with_amounts
    rule = cf.Rule("crisis", "drug", amount=(3, 22), min_gap=4.0)
    dear, cheap = (
        fit.optimize(rule, cf.EventCount({"crisis": -1.0, "amount of drug": -price}), steps=30, restarts=1)
        for price in (0.1, 0.0)
    )
    assert dear.table()["amount"].item() < 10 < 18 < cheap.bare_table()["amount"].item()
    dear.save(tmp_path / "policy.nc")
    fit.save(tmp_path / "fit.nc")
    advice = cf.load(tmp_path / "policy.nc").recommend(fit.data.events.query("subject == 0 and time < 1"), at=20.0)
    assert advice["amount"].item() == dear.table()["amount"].item()
    again = cf.load(tmp_path / "fit.nc")
    assert again.problem.structure == fit.problem.structure
    assert again.data.events.equals(fit.data.events)
    assert again.log_likelihood == fit.log_likelihood
    fit.report(tmp_path / "report.html", policy=dear, effects=fit.effects(average=False))
    assert "Amounts of drug count" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_frailty_is_found_and_the_drug_is_not_blamed_for_it(tmp_path):
    asked, fit = fitted(dosing.frailty, cf.Hawkes(states=1, trend=False, step=2.0), 400)
    row = WhatIf(fit, asked.change, draws=100).summary(prob=0.95).loc["crisis"]  # a verdict would fit two states
    assert fit.summary().loc[["frailty_sd[crisis]", "frailty_loading[drug]"], "lower"].min() > 0.1
    assert 0 < row["lower"] < asked.truth < row["upper"]
    fit.save(tmp_path / "fit.nc")
    assert cf.load(tmp_path / "fit.nc").frailties().equals(fit.frailties())


@pytest.mark.slow
def test_a_flare_may_act_fast_on_doses_and_slowly_on_flares():
    _, fit = fitted(dosing.fast_and_slow)
    parameters, source_of = fit.problem.parameters(fit.centre), fit.problem.structure.source_of
    assert fit.problem.components == 1
    assert parameters.decay[source_of((0, 1))] > 5 * parameters.decay[source_of((0, 0))]
    assert abs(parameters.effect[0, 0, 1]) < 0.25


@pytest.mark.slow
def test_an_outcome_may_inhibit():
    _, fit = fitted(dosing.late_and_inhibited, cf.Hawkes(states=1))
    assert fit.problem.settings.inhibition == ("seizure -> seizure",)


@pytest.mark.slow
def test_readmission_has_a_frailty_and_men_come_back_more():
    roles = {"outcomes": ["readmission"], "terminal": ["death"], "horizon": 2200.0, "covariates": ["sex"]}
    fit = cf.Hawkes(states=1).fit(cf.read_events(shared("readmission") / "readmission.csv", **roles))
    table = fit.summary()
    for_men = table.loc["covariate_effect[readmission, sex=Male]", "estimate"] / fit.problem.covariate_spread[0]
    assert 1.3 < np.exp(for_men) < 2.0
    assert table.loc["frailty_sd[readmission]", "lower"] > 0.3


@pytest.mark.slow
def test_warfarin_acts_on_prothrombin_a_day_or_more_later():
    fit = cf.Hawkes().fit(cf.read_events(shared("warfarin") / "warfarin.csv", treatments=["warfarin"]))
    with pytest.warns(cf.FitWarning):  # everyone was treated
        curves = fit.responses().set_index(["name", "after"])["change"]
    assert curves["pca"].idxmin() >= 24 > curves["cp"].idxmax()
    assert isinstance(fit.check(), pd.DataFrame)
