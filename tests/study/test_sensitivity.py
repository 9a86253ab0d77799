from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.diagnostics.sensitivity_placebo import PLACEBO, placebo_doses, with_placebo
from tests.support.ward import INTENSIVE_CARE, Ward

CALM = Ward(
    rates={"crisis": (0.4, 0.4), "drug": (0.03, 0.03)},
    outcomes=("crisis",),
    children={("crisis", "drug"): 0.3},
    effects={("drug", "crisis"): (-1.0, -1.0)},
)
# Crises breed crises, which the model below is not allowed to see.
CLUSTERED = replace(CALM, children=CALM.children | {("crisis", "crisis"): 0.6})


def fitted(ward, **settings):
    data = cf.read_events(ward.table(100, 0), **ward.reading(100, 0))
    half_life, pairs = {"drug": 3.0, "crisis": 1.0}, {("crisis", "drug"): "excite"}
    return cf.Hawkes(states=1, excitation=False, pairs=pairs, half_life=half_life, **settings).fit(data)


@pytest.fixture(scope="module")
def fit():
    return fitted(CALM)


def test_power_scaling_is_quiet_where_the_data_decide(fit):
    assert cf.prior_sensitivity(fit).quiet


def test_power_scaling_fires_on_a_prior_that_fights_the_data():
    result = cf.prior_sensitivity(fitted(CALM, priors={"log_rate_ratio": dist.Normal(0.0, 0.05)}))
    assert "drug -> crisis" in result.findings[0].figure
    assert result.table["own_prior"].item() > 0.5


def test_a_placebo_is_quiet_under_the_true_model(fit):
    result = cf.placebo(fit, "drug")
    assert result.quiet
    assert result.table["rate_ratio"].item() == pytest.approx(1, abs=0.25)


def test_a_placebo_fires_where_the_risk_after_an_outcome_is_missed():
    result = cf.placebo(fitted(CLUSTERED), "drug")
    assert result.findings[0].verdict == "fail"
    assert result.table["lower"].item() > 1


def test_a_placebo_is_given_as_often_as_the_drug_even_in_a_trial(fit):
    assert len(placebo_doses(fit.data, "drug", 0).time) == pytest.approx(fit.data.counts()[:, 1].sum(), rel=0.15)
    arms = pd.DataFrame({"subject": range(400), "time": [0.0, 5.0] * 200, "event": ["drug", "crisis"] * 200})
    doses = placebo_doses(cf.read_events(arms, treatments=["drug"], outcomes=["crisis"], end=9.0), "drug", 0)
    assert set(doses.time) == {0}
    assert np.mean(doses.subject % 2) == pytest.approx(0.5, abs=0.15)  # whatever the real arm


def effects(ratio, lower, upper):
    bounds = {"lower": lower, "upper": upper, "average_lower": lower, "average_upper": upper}
    row = {"treatment": "drug", "outcome": "crisis", "state": 0, "rate_ratio": ratio, "average_ratio": ratio}
    return pd.DataFrame([row | bounds])


def test_a_strong_effect_is_far_from_tipping(fit):
    result = cf.tipping_point(fit)
    assert result.quiet
    at_dose = result.table.set_index("ratio").loc["state 0"]
    assert at_dose["bias_to_doubt"] < at_dose["bias_to_reverse"] == pytest.approx(np.e, rel=0.25)


@pytest.mark.parametrize(
    ("bounds", "verdict", "biases"),
    [
        ((0.9, 0.85, 0.96), "warn", (1 / 0.9, 1 / 0.96)),
        ((1.1, 1.05, 1.2), "warn", (1.1, 1.05)),
        ((0.9, 0.7, 1.1), "ok", (1 / 0.9, 1)),
    ],
)
def test_a_clear_but_slight_effect_tips(fit, bounds, verdict, biases):
    result = cf.tipping_point(fit, effects(*bounds))
    assert result.findings[0].verdict == verdict
    assert tuple(result.table.loc[0, ["bias_to_reverse", "bias_to_doubt"]]) == pytest.approx(biases)


def test_a_confounder_as_strong_as_the_e_value_causes_just_the_reversing_bias(fit):
    strength = cf.tipping_point(fit, effects(3.9, 1.8, 8.7)).table.loc[0, "e_value"]
    # All the treated have it, and one in `strength` of the rest.
    assert strength / (1 / strength * strength + (1 - 1 / strength)) == pytest.approx(3.9)


def test_adding_a_placebo_leaves_the_real_events_and_gaps_as_they_were():
    data = cf.read_events(INTENSIVE_CARE.table(20, 0), **INTENSIVE_CARE.reading(20, 0))
    data = replace(data, gaps=data.gaps._replace(kind=np.full(len(data.gaps.kind), data.types.index("drip stop"))))
    dosed = with_placebo(cf.Hawkes(states=1, half_life=2.0).given({}, data), "drip", 0).data
    real = dosed.events[dosed.events["event"] != PLACEBO]
    assert len(real) < len(dosed.events)
    pd.testing.assert_frame_equal(real.reset_index(drop=True), data.events)
    assert {dosed.types[kind] for kind in dosed.gaps.kind} == {"drip stop"}
