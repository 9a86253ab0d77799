"""The default model's answers match those of a simulator that shares no code with the library.

On one ward of 600, chance alone moves an estimate by about 8%, so estimates are averaged over the first three seeds.
To save time, only the first ward's estimates are posterior means, and the others' are taken at the mode.
`inference/wards.py` shows each ward apart, with the full number of starts and draws.
"""

import numpy as np
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.whatif import WhatIf
from tests.support.ward import INTENSIVE_CARE, RECOVERY, STAGED

pytestmark = pytest.mark.slow

PATIENTS, SEEDS = 600, range(3)


def fitted(ward, **settings):
    records = (cf.read_events(ward.table(PATIENTS, seed), **ward.reading(PATIENTS, seed)) for seed in SEEDS)
    return [cf.Hawkes(states=2, **settings).fit(data, starts=1, chains=1, draws=64, robust=False) for data in records]


def at_the_mode(fits):
    return [cf.Hawkes().given(fit.centre, fit.data) for fit in fits]


def estimated(fits, change):
    """Without the verdict, which would cost a further fit each."""
    whatifs = (WhatIf(fit, change, draws=max(fit.n_draws, 16)) for fit in fits)
    return np.mean([whatif.differences()["crisis"].mean() for whatif in whatifs])


def true(answer, *arguments):
    return np.mean([answer(PATIENTS, seed, *arguments)["crisis"] for seed in SEEDS])


def crises(fits):
    return np.mean([fit.data.counts()[:, 0].mean() for fit in fits])


@pytest.fixture(scope="module")
def staged():
    return fitted(STAGED)


def test_withholding_is_estimated_despite_the_hidden_stage(staged):
    assert estimated(staged, cf.Withhold("high")) == pytest.approx(true(STAGED.withheld, "high"), rel=0.15)
    assert abs(estimated(staged, cf.Withhold("inert"))) < 0.03 * crises(staged)


def test_one_state_gets_it_wrong(staged):
    blind = [cf.Hawkes(states=1).fit(staged[0].data, chains=1, draws=16, robust=False)]
    assert estimated(blind, cf.Withhold("high")) < 0.7 * true(STAGED.withheld, "high")
    assert estimated(blind, cf.Withhold("inert")) < -0.1 * crises(blind)


def test_the_optimiser_finds_each_stages_drug(staged):
    rule = cf.Rule(when="crisis", give=["low", "high"], delay=(0.1, 4.0))
    table = staged[0].optimize([rule], reward=cf.EventCount({"crisis": -1.0}), restarts=1).table()
    assert table.query("probability > 0.9")["treatment"].tolist() == ["low", "high"]


def test_a_drug_that_only_speeds_recovery_is_credited():
    fits = fitted(RECOVERY)
    modes = at_the_mode(fits)
    assert estimated(modes, cf.Withhold("cure")) == pytest.approx(true(RECOVERY.withheld, "cure"), rel=0.2)
    assert abs(estimated(modes, cf.Withhold("inert"))) < 0.03 * crises(fits)
    cure = fits[0].effects(draws=50).set_index(["treatment", "state"]).loc[("cure", 1)]
    assert cure["leave_state_lower"] < np.exp(1.6) < cure["leave_state_upper"]
    # The benefit shows in the average over follow-up, and not just after a dose.
    assert cure["average_upper"] < 1
    assert cure["lower"] > 0.8


def test_infusions_are_estimated_amid_gaps_deaths_and_discharges():
    ward = INTENSIVE_CARE
    fits = at_the_mode(fitted(ward))
    assert estimated(fits, cf.Withhold("drip")) == pytest.approx(true(ward.withheld, "drip"), rel=0.2)
    assert estimated(fits, cf.Shift("drip", -3.0)) == pytest.approx(true(ward.started_earlier, "drip", 3.0), rel=0.2)
