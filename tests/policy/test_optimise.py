from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.rules import make_agent
from ppl_cf.policy.environment import Environment
from tests.support.models import on_events

ROLES = {"outcomes": ["crisis"], "treatments": ["low", "high"]}
TWO_STAGES = {
    "baseline": {"crisis": [0.3, 1.5], "low": 0.15, "high": 0.15},
    "log_rate_ratio": {("low", "crisis"): [-1.5, 0.3], ("high", "crisis"): [0.3, -1.0]},
    "switch_rate": 0.04,
    "exposure_half_life": 3.0,
}
RULE, CRISES = cf.Rule("crisis", ["low", "high"], (0.1, 4.0)), cf.EventCount({"crisis": -1.0})
QUICK = {"steps": 60, "restarts": 1}


def known(parameters, roles, subjects=200, hours=24.0, **settings):
    model = cf.Hawkes(**{"step": 1.0, **settings})
    events = model.given(parameters, **roles).simulate(subjects, hours)
    everyone = pd.DataFrame({"subject": range(subjects), "end": hours})
    horizon = hours if "terminal" in roles else None
    return model.given(parameters, cf.read_events(events, subjects=everyone, horizon=horizon, **roles))


def advised(policy):
    table = policy.table()
    return table.loc[table.groupby("state")["probability"].idxmax(), "treatment"].tolist()


@pytest.fixture(scope="module")
def fit():
    return known(TWO_STAGES, ROLES)


@pytest.fixture(scope="module")
def policy(fit):
    return fit.optimize([RULE], CRISES, steps=60)


def test_each_state_gets_its_drug_at_the_bound_of_the_delay(policy):
    assert list(policy.table()) == ["when", "state", "treatment", "probability", "delay"]
    assert advised(policy) == ["low", "high"]
    assert policy.table()["delay"].between(0.1, 0.5).all()
    assert policy.agreement == 1
    assert policy.idata["posterior"]["probability"].shape == (2, 60, 1, 2, 3)
    value = policy.progress().groupby("step")["value"].mean()
    assert value.iloc[-10:].mean() > value.iloc[:3].mean()


def test_seeing_more_is_worth_more(policy):
    value = policy.evaluate(draws=16)
    table = value.table()
    assert value.beats_practice
    assert table.loc["blind", "gain"] > 0 > table.loc["ceiling", "gain"]
    assert value.counts.loc[["low", "high"], "rules"].sum() <= value.counts.loc["crisis", "rules"]


def test_the_value_of_a_written_rule_is_that_of_direct_simulation(fit):
    rule = cf.Rule("crisis", "high", 0.1)
    gain = fit.evaluate(rule, CRISES, against=["practice"], draws=64).table().loc["practice", "gain"]
    usual, ruled = ((fit.simulate(20_000, 24.0, intervention=one)["event"] == "crisis").sum() for one in ([], rule))
    assert gain == pytest.approx((usual - ruled) / 20_000, abs=0.15)


def test_a_ceiling_is_labelled_and_gives_no_advice(fit):
    ceiling = fit.optimize(RULE, CRISES, sees="state", **QUICK)
    assert advised(ceiling) == ["low", "high"]
    assert "ceiling" in repr(ceiling)
    with pytest.raises(cf.InputError, match="no one can see"):
        ceiling.recommend(fit.data.events.query("subject == 0"), at=5.0)


def test_advice_is_what_the_replay_does(fit, policy):
    """The replay's filter and the exact one are written apart. The delay shows the belief that each held."""
    agent = policy.tuned.agent._replace(position=np.array([[0.0, 1.0]]), bounds=np.array([[0.0, 1e-3]]))
    probe = replace(policy, rules=(replace(RULE, delay=(0, 1e-3)),), tuned=policy.tuned._replace(agent=agent))
    events = fit.counterfactual(probe, subjects=[0, 1, 2], draws=1).events
    checked = 0
    for _, record in events.groupby("subject"):
        for trigger, dose in zip(record.itertuples(), record.iloc[1:].itertuples(), strict=False):
            if trigger.event == "crisis" and dose.event != "crisis":
                advice = probe.recommend(record, at=trigger.time)
                assert dose.time - trigger.time == pytest.approx(advice["delay"].iloc[0], abs=5e-6)
                checked += 1
    assert checked > 20


def test_a_policy_keeps_its_own_models_exposures_in_a_world_that_has_none(policy):
    """Both worlds are one process, but only the first tracks exposure."""
    parameters = {"baseline": TWO_STAGES["baseline"], "switch_rate": 0.04, "exposure_half_life": 3.0}
    signed = cf.Hawkes(step=1.0).given(parameters, **ROLES)
    additive = cf.Hawkes(step=1.0, effects="additive").given(
        {name: parameters[name] for name in list(parameters)[:2]}, **ROLES
    )
    one, other = (world.simulate(50, 24.0, intervention=policy) for world in (signed, additive))
    pd.testing.assert_frame_equal(one, other)


def test_advice_uses_the_past_alone(policy):
    def history(*times):
        return pd.DataFrame({"time": times, "event": "crisis"})

    def chance_of_high(rows, at):
        return policy.recommend(rows, at=at).set_index("treatment").loc["high", "probability"]

    storm = np.linspace(10, 12.5, 8)
    assert chance_of_high(history(*storm), 12.5) > 0.9
    assert chance_of_high(history(12.5), 12.5) < 0.2
    assert chance_of_high(history(12.5, *(storm + 2.6)), 12.5) == chance_of_high(history(12.5), 12.5)
    assert chance_of_high(history(), 12.5) == chance_of_high(history(12.5), 12.5)


def test_advice_respects_the_gap_and_the_cap(fit):
    policy = fit.optimize(cf.Rule("crisis", "high", 0.1, min_gap=2, max_doses=2), CRISES, steps=1, restarts=1)

    def advice(*times):
        table = policy.recommend(pd.DataFrame({"time": times, "event": "high"}), at=10.0)
        return table.loc[table["probability"].idxmax(), "treatment"]

    assert [advice(7), advice(9), advice(1, 7)] == ["high", "nothing", "nothing"]


def test_a_best_delay_inside_the_bounds_is_found():
    """A dose's short-lived protection is worth most just as the one known danger begins."""
    parameters = {
        "baseline": {"alarm": 0.1, "danger": 0.1, "crisis": 0.001},
        "branching": {("danger", "crisis"): 6.0},
        "log_rate_ratio": {("pill", "crisis"): -2.0},
    }
    roles = {"outcomes": ["alarm", "danger", "crisis"], "treatments": ["pill"]}
    rows = [(1, "alarm"), (3, "danger"), *((3 + lag, "crisis") for lag in -np.log(np.linspace(0.95, 0.05, 10)))]
    fit = on_events(rows, parameters, roles=roles, half_life=0.7, step=0.5)
    policy = fit.optimize(cf.Rule("alarm", "pill", (0, 6)), CRISES, sees="nothing", min_support=0, restarts=1)
    assert policy.table()["delay"].item() == pytest.approx(2.0, abs=0.4)


def test_priced_doses_of_a_useless_drug_are_dropped():
    fit = known(TWO_STAGES | {"log_rate_ratio": 0.0}, ROLES)
    reward = cf.EventCount({"crisis": -1, "low": -0.1})
    assert advised(fit.optimize(cf.Rule("crisis", ["low", None], 0.1), reward, sees="nothing", **QUICK)) == ["nothing"]


def test_an_option_never_tried_is_set_aside():
    parameters = TWO_STAGES | {"baseline": {"crisis": [0.3, 1.5], "low": 0.15, "high": [0.15, 0.0]}}
    policy = known(parameters, ROLES).optimize(RULE, CRISES, **QUICK)
    assert advised(policy)[1] == "low"
    aside = policy.support().query("set_aside != ''")
    assert aside[["state", "treatment"]].to_numpy().tolist() == [[1, "high"]]
    assert "fewer than 5" in repr(policy)


def test_a_drug_that_cuts_bad_events_by_killing_is_not_advised():
    parameters = {
        "baseline": {"crisis": 1.0, "death": 0.01, "poison": 0.05},
        "log_rate_ratio": {("poison", "death"): 2.5},
        "exposure_half_life": 3.0,
    }
    fit = known(parameters, {"outcomes": ["crisis"], "terminal": ["death"], "treatments": ["poison"]}, states=1)
    rule, cheap = cf.Rule("crisis", ["poison", None], 0.1), cf.EventCount({"crisis": -1, "death": -1})
    policy = fit.optimize(rule, cheap, **QUICK)
    assert advised(policy) == ["nothing"]
    assert "raises the risk of death" in repr(policy)
    assert advised(fit.optimize(rule, cheap, allow_harm=True, **QUICK)) == ["poison"]


def test_a_function_can_be_the_reward(fit):
    def likes_low(events):
        return (events["event"].to_numpy() == "low").sum()

    assert advised(fit.optimize(RULE, likes_low, sees="nothing", steps=10, batch=16, restarts=1)) == ["low"]


def test_shared_noise_and_baselines_cut_the_variance_tenfold(fit):
    environment = Environment(fit, fit.data, CRISES, 8, 0, "separate", "respond")
    agent, replay = make_agent([RULE], fit.data, 2)._replace(spread=0.3), environment.replay([RULE], "state")
    ours, plain = (
        environment.gradient(replay, agent, np.random.default_rng(0), 3000, 4, plain=on).terms[:2]
        for on in (False, True)
    )
    assert all(theirs.var(0).sum() > 10 * own.var(0).sum() for own, theirs in zip(ours, plain, strict=True))
