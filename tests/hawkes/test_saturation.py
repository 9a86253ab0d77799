"""The shape in which an exposure wears off."""

import numpy as np
import pytest

import ppl_cf as cf
from tests.support.models import on_events

DOSE = [(0.0, "pill")]
EFFECT = {"baseline": {"crisis": 0.5, "pill": 1e-9}, "log_rate_ratio": -1.0, "exposure_half_life": 2.0}


@pytest.mark.parametrize("saturation", [-1.5, 0.0, 2.5])
def test_the_half_life_and_the_expected_count_hold_for_every_shape(saturation):
    fit = on_events(DOSE, EFFECT | {"saturation": saturation}, subjects=400)
    assert fit.effects(average=False)["half_life"].item() == pytest.approx(2.0)
    # The odds of exposure are r u / (1 - u), and they are even after one half-life.
    hours, ratio = np.arange(0.0005, 10, 0.001), np.exp(saturation)
    odds = ratio / np.expm1(np.log1p(ratio) * hours / 2)
    expected = 10 * np.mean(0.5 * np.exp(-odds / (1 + odds)))
    assert fit.log_likelihood / 400 == pytest.approx(-expected, rel=1e-5)
    change = fit.counterfactual(cf.Withhold("pill"), draws=50).differences()["crisis"]
    assert change.mean() == pytest.approx(5 - expected, abs=4 * np.sqrt((5 - expected) / 400 / 50))


def test_only_a_learned_half_life_has_a_learned_shape():
    data = on_events([*DOSE, (1.0, "pill"), (2.0, "crisis")], EFFECT).data
    settings = {}, {"saturation": False}, {"half_life": 2.0}, {"priors": "flat"}, {"effects": "additive"}
    found = ["saturation" in cf.Hawkes(states=1, **one).priors_for(data) for one in settings]
    assert found == [True, False, False, False, False]
