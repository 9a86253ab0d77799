"""A verdict reaches every number that it bears on, and a check with no power is no pass."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.diagnostics import spare_state

MODEL = cf.Hawkes(states=1, excitation=False, half_life=3.0)
ROLES = {"outcomes": ["crisis"], "treatments": ["drug"]}
TRUTH = MODEL.given({"baseline": {"crisis": 0.5, "drug": 0.1}, "log_rate_ratio": -1.0}, **ROLES)
RULE, CRISES = cf.Rule("crisis", "drug"), cf.EventCount({"crisis": -1.0})


def table(rows):
    return pd.DataFrame(rows, columns=["subject", "time", "event"])


def fitted(events, end=48.0):
    return MODEL.fit(cf.read_events(events, end=end, **ROLES))


def verdict_of(fit):
    return fit.counterfactual(cf.Withhold("drug"), draws=2).verdict


@pytest.fixture(scope="module")
def events():
    return TRUTH.simulate(40, 48.0)


def every_number(fit):
    whatif, policy = fit.counterfactual(cf.Withhold("drug"), draws=4), fit.optimize(RULE, CRISES, steps=1, restarts=1)
    value = fit.evaluate(RULE, CRISES, against=["practice"], draws=8)
    return value, {
        "summary": whatif.summary,
        "differences": whatif.differences,
        "events": lambda: whatif.events_of(0),
        "effects": lambda: fit.effects(draws=2),
        "simulate": lambda: fit.simulate(2, 48.0, intervention=RULE),
        "policy": policy.table,
        "advice": lambda: policy.recommend(table([(0, 1.0, "crisis")]), at=2.0),
        "value": value.table,
    }


def test_a_refusal_reaches_every_table(events):
    value, calls = every_number(fitted(events.query("event == 'crisis' or subject < 4")))
    for name, call in calls.items():
        with pytest.warns(cf.FitWarning, match="cannot answer.*too few subjects"):
            assert "cannot answer" in call().attrs["verdict"], name
    assert not value.beats_practice


def test_a_sound_answer_comes_with_no_warning(events):
    with warnings.catch_warnings():
        warnings.simplefilter("error", cf.FitWarning)
        value, calls = every_number(fitted(events))
        tables = {name: call() for name, call in calls.items()}
    assert tables["summary"].attrs["verdict"].startswith("No check stands against")
    assert tables["effects"]["answerable"].all()
    assert value.beats_practice


def test_three_subjects_are_too_few_even_if_there_are_no_others():
    assert verdict_of(fitted(TRUTH.simulate(3, 400.0), 400.0)).table().loc["drug: subjects", "verdict"] == "fail"


def test_policies_and_values_need_overlap_as_rules_do(events):
    children = TRUTH.simulate(40, 48.0, seed=1, intervention=cf.Withhold("drug"))
    both = pd.concat([events, children.assign(subject=children["subject"] + 40)])
    people = pd.DataFrame({"subject": range(80), "end": 48.0, "child": np.arange(80) >= 40})
    fit = MODEL.fit(cf.read_events(both, subjects=people, covariates=["child"], **ROLES))
    assert verdict_of(fit).answerable
    policy = fit.optimize(RULE, CRISES, steps=1, restarts=1)
    assert "not comparable" in policy.caveats[0]
    assert "not comparable" in fit.evaluate(RULE, CRISES, against=["practice"], draws=4).caveats[0]
    assert not fit.counterfactual(policy, draws=2).verdict.answerable


def in_bursts(doses):
    """Crises come in fours, which a model without excitation cannot reproduce."""
    rng = np.random.default_rng(0)
    bursts = [(one, time) for one in range(60) for time in rng.uniform(0, 47, 4)]
    return table([(one, time + lag, "crisis") for one, time in bursts for lag in rng.uniform(0, 0.2, 4)] + doses(rng))


def test_a_misfit_refuses_its_outcome_where_doses_come_during_follow_up(monkeypatch):
    monkeypatch.setattr(spare_state, "LIMITS", {"states": 1})  # to save that fit
    verdict = verdict_of(fitted(in_bursts(lambda rng: [(s % 60, rng.uniform(0, 48), "drug") for s in range(240)])))
    assert verdict.refused == {"crisis": "the model does not reproduce the records"}
    assert verdict.table().loc["time rescaling", "verdict"] == "warn"
    assert verdict.table().loc["drug: one more state", "verdict"] == "not possible"


@pytest.mark.parametrize("late", [0.0, 1 / 60])
def test_doses_at_the_start_leave_the_negative_control_no_power(events, late):
    doses = table([(one, late * (one == 0), "drug") for one in range(20)])
    verdict = verdict_of(fitted(pd.concat([TRUTH.simulate(40, 48.0, intervention=cf.Withhold("drug")), doses])))
    assert verdict.table().loc["drug: negative control", "verdict"] == "not possible"
    assert "not possible: drug: negative control" in verdict.headline
    assert not verdict.headline.startswith("No check")


def test_a_further_state_whose_fit_fails_is_no_pass(events, monkeypatch):
    fit = fitted(events)
    stuck = spare_state.Richer(fit.problem, fit.centre, gain=0.0, chance=10.0, converged=False)
    monkeypatch.setattr(spare_state.SpareState, "_richer", stuck)
    assert verdict_of(fit).table().loc["drug: one more state", "verdict"] == "not possible"


def mortal(death_rate, horizon):
    roles = {"outcomes": ["crisis"], "terminal": ["death", "discharge"], "treatments": ["drug"]}
    rates = {"crisis": 0.5, "drug": 0.1, "death": death_rate, "discharge": 0.02}
    events = MODEL.given({"baseline": rates}, **roles).simulate(300, 48.0)
    people = pd.DataFrame({"subject": range(300), "end": 48.0})
    fit = MODEL.fit(cf.read_events(events, subjects=people, horizon=horizon, **roles))
    return fit.counterfactual(cf.Withhold("drug"), draws=4)


@pytest.mark.parametrize(
    ("death_rate", "horizon", "why"), [(0.001, 48.0, "competes with death"), (0.02, 100.0, "followed to the horizon")]
)
def test_terminal_events_are_refused_together_and_with_them_the_time_at_risk(monkeypatch, death_rate, horizon, why):
    monkeypatch.setattr(spare_state, "LIMITS", {"states": 1})
    whatif = mortal(death_rate, horizon)
    assert list(whatif.verdict.refused) == ["death", "discharge"]
    assert why in whatif.verdict.refused["discharge"]
    assert "crisis:" in repr(whatif)
    assert "Time at risk" not in repr(whatif)
    with pytest.warns(cf.FitWarning, match="cannot answer"):
        whatif.times_at_risk()


def test_fits_to_other_windows_or_gaps_are_not_compared(events):
    early = events.query("time < 24")
    gaps = pd.DataFrame({"subject": range(40), "event": "crisis", "start": 24.0, "stop": 48.0})
    for other in (fitted(early, 24.0), MODEL.fit(cf.read_events(early, end=48.0, gaps=gaps, **ROLES))):
        with pytest.raises(cf.InputError, match="windows or gaps"):
            cf.compare({"whole": fitted(early), "other": other})


@pytest.mark.parametrize(
    "call",
    [
        lambda: TRUTH.effects(draws=10**8),
        lambda: TRUTH.evaluate(RULE, CRISES, draws=10**8),
        lambda: TRUTH.optimize(RULE, CRISES, batch=10**15),
        lambda: cf.Hawkes(states=1, step=1.0).given({"baseline": 50.0}, outcomes=["crisis"]).simulate(10**5, 100.0),
        lambda: cf.simulate_traces(10**9),
    ],
)
def test_a_call_past_a_limit_is_refused(call):
    with pytest.raises(cf.InputError, match="past the limit"):
        call()
