"""With default settings, the answers match those of a simulator that shares no code with the library."""

import numpy as np
import pytest

import ppl_cf as cf
from tests.support.ward import INTENSIVE_CARE, RECOVERY, STAGED

PATIENTS = 600


def read(ward, patients=PATIENTS):
    return cf.read_events(ward.table(patients, seed=0), **ward.reading(patients, 0))


def estimated(fit, change, event="crisis"):
    return fit.counterfactual(change, draws=64).differences()[event].mean()


@pytest.fixture(scope="module")
def staged():
    return cf.Hawkes().fit(read(STAGED))


def test_withholding_is_estimated_despite_the_hidden_stage(staged):
    assert estimated(staged, cf.Withhold("high")) == pytest.approx(
        STAGED.withheld(PATIENTS, 0, "high")["crisis"], rel=0.15
    )
    assert abs(estimated(staged, cf.Withhold("inert"))) < 0.03 * staged.data.counts()[:, 0].mean()


def test_one_state_gets_it_wrong(staged):
    blind = cf.Hawkes(states=1).fit(staged.data, draws=30)
    assert estimated(blind, cf.Withhold("high")) < 0.7 * STAGED.withheld(PATIENTS, 0, "high")["crisis"]
    assert estimated(blind, cf.Withhold("inert")) < -0.1 * staged.data.counts()[:, 0].mean()


def test_the_optimiser_finds_each_stages_drug(staged):
    rule = cf.Rule(when="crisis", give=["low", "high"], delay=(0.1, 4.0))
    table = staged.optimize([rule], reward=cf.EventCount({"crisis": -1.0})).table()
    assert table.query("probability > 0.9")["treatment"].tolist() == ["low", "high"]


def test_a_drug_that_only_speeds_recovery_is_credited():
    fit = cf.Hawkes().fit(read(RECOVERY))
    assert estimated(fit, cf.Withhold("cure")) == pytest.approx(
        RECOVERY.withheld(PATIENTS, 0, "cure")["crisis"], rel=0.2
    )
    assert abs(estimated(fit, cf.Withhold("inert"))) < 0.03 * fit.data.counts()[:, 0].mean()
    cure = fit.effects().set_index(["treatment", "state"]).loc[("cure", 1)]
    assert cure["leave_state_lower"] < np.exp(1.6) < cure["leave_state_upper"]
    assert cure["average_upper"] < 0.8 < cure["lower"]


def test_infusions_are_estimated_amid_gaps_deaths_and_discharges():
    ward = INTENSIVE_CARE
    fit = cf.Hawkes().fit(read(ward))
    assert estimated(fit, cf.Withhold("drip")) == pytest.approx(ward.withheld(PATIENTS, 0, "drip")["crisis"], rel=0.2)
    earlier = ward.started_earlier(PATIENTS, 0, "drip", 3.0)["crisis"]
    assert estimated(fit, cf.Shift("drip", -3.0)) == pytest.approx(earlier, rel=0.2)
