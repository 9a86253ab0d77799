"""Rules that read a covariate, a value or the frailty."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from tests.support.models import with_values

ROLES = {"outcomes": ["crisis"], "treatments": ["pill"]}
OPTIONS = {"steps": 60, "restarts": 1, "min_support": 0}
NO_HISTORY = pd.DataFrame({"time": [], "event": []})


def crises(rates, end):
    rng = np.random.default_rng(1)
    subject = np.repeat(np.arange(len(rates)), rng.poisson(rates * end))
    return pd.DataFrame({"subject": subject, "time": rng.uniform(0, end, len(subject)), "event": "crisis"})


def chance_of_a_pill(advice):
    return advice.query("treatment == 'pill'")["probability"].tolist()


def test_a_drug_goes_to_those_whom_it_helps(tmp_path):
    people = pd.DataFrame({"subject": range(100), "end": 10.0, "sex": ["female", "male"] * 50})
    data = cf.read_events(crises(np.full(100, 1.0), 10.0), subjects=people, covariates=["sex"], **ROLES)
    parameters = {"baseline": {"crisis": 1.0, "pill": 0.1}, "modifier": -0.7, "exposure_half_life": 2.0}
    fit = cf.Hawkes(states=1, step=1.0, excitation=False).given(parameters, data)
    policy = fit.optimize(cf.Rule("crisis", ["pill", None], reads="sex"), cf.EventCount({"crisis": -1.0}), **OPTIONS)
    policy.save(tmp_path / "policy.nc")
    table = cf.load(tmp_path / "policy.nc").table()
    assert table["given"].unique().tolist() == ["sex=male 0", "sex=male 1"]
    for_women, for_men = chance_of_a_pill(table)
    assert for_women < 0.1 < 0.9 < for_men
    assert chance_of_a_pill(policy.recommend(NO_HISTORY, 2.0, covariates={"sex=male": 1})) == [for_men]
    with pytest.raises(cf.InputError, match="covariate 'sex=male'"):
        policy.recommend(NO_HISTORY, 2.0)


def test_a_costly_drug_goes_to_the_frail():
    parameters = {"baseline": {"crisis": 0.5, "pill": 0.1}, "log_rate_ratio": -1.0, "exposure_half_life": 1.0}
    model, parameters = cf.Hawkes(states=1, step=1.0, excitation=False), parameters | {"frailty_sd": 0.8}
    fit = model.given(
        parameters, cf.read_events(model.given(parameters, **ROLES).simulate(200, 30.0), end=30.0, **ROLES)
    )
    rule = cf.Rule("crisis", ["pill", None], min_gap=3.0, reads="frailty")
    policy = fit.optimize(rule, cf.EventCount({"crisis": -1.0, "pill": -0.8}), **OPTIONS)
    quiet, busy = (pd.DataFrame({"time": np.linspace(1, 19, count), "event": "crisis"}) for count in (2, 40))
    assert (
        chance_of_a_pill(policy.recommend(quiet, 20.0))[0]
        < 0.3
        < 0.7
        < chance_of_a_pill(policy.recommend(busy, 20.0))[0]
    )
    with pytest.raises(cf.InputError, match="To read the frailty"):
        fit.optimize(rule, cf.EventCount({"crisis": -1.0}), sees="nothing")


def test_an_amount_follows_a_measured_level():
    """Crises rise with the value, and a dose cuts them in proportion, so it is worth more when the value is high."""
    rng, everyone = np.random.default_rng(0), np.arange(100)
    doses = pd.DataFrame({"subject": everyone, "time": 0.5, "event": "pill", "amount": rng.uniform(2, 18, 100)})
    levels = rng.normal(size=100)
    charts = pd.DataFrame({"subject": everyone.repeat(6), "time": np.tile(range(6), 100), "map": levels.repeat(6)})
    data = cf.read_events(
        pd.concat([doses, crises(np.exp(levels), 6.0)]), end=6.0, measurements=charts, variables=["map"], **ROLES
    )
    parameters = {
        "baseline": {"crisis": 1.0, "pill": 0.1},
        "link": {"map linear": [1.0, 0.0]},
        "subject_sd": 1.0,
        "noise_sd": 0.1,
    }
    parameters |= {"log_rate_ratio": -1.0, "exposure_half_life": 1.0, "onset_half_life": 0.1, "half_effect": 2.0}
    fit = with_values(data, parameters | {"amount_sd": 0.5}, excitation=False)
    rule = cf.Rule(cf.Above("map", -9), "pill", amount=(2, 18), reads="map")
    policy = fit.optimize(rule, cf.EventCount({"crisis": -1.0, "amount of pill": -0.03}), **OPTIONS)
    when_low, when_high = policy.table()["amount"]
    assert when_high > when_low + 4
    chart = pd.DataFrame(
        {"time": [0.0, 1.0], "map": [-2.0, data.measurements.value.mean() + data.measurements.value.std()]}
    )
    assert policy.recommend(NO_HISTORY, 1.0, measurements=chart)["amount"].item() == pytest.approx(when_high)
