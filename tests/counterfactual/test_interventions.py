import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from tests.support.models import clinic, on_events

ROLES = {"outcomes": ["crisis"], "treatments": ["pill", "shot", "drip"], "infusions": ["drip"]}
ROWS = [
    *[(-1, "pill"), (0.5, "pill"), (1, "crisis"), (1.2, "crisis"), (2, "drip"), (3, "drip stop"), (3.5, "drip")],
    *[(4, "shot"), (6, "drip stop"), (7, "crisis"), (9.5, "pill")],
]


@pytest.fixture(scope="module")
def fit():
    return on_events(ROWS, {"baseline": 0.3}, roles=ROLES)


def times(fit, change, event, **keywords):
    events = fit.counterfactual(change, draws=1, **keywords).events
    return pytest.approx(events.loc[events["event"] == event, "time"].tolist(), abs=1e-6)


def test_withholding_removes_the_history_too(fit):
    assert times(fit, cf.Withhold("pill"), "pill") == []
    assert times(fit, cf.Withhold("drip"), "drip stop") == []


def test_a_shift_counts_the_doses_that_meet_an_edge(fit):
    assert times(fit, cf.Shift("pill", -1), "pill") == [-2, 0, 8.5]
    assert times(fit, cf.Shift("pill", 1), "pill") == [0, 1.5]
    assert times(fit, cf.Shift("pill", 1, "first"), "pill") == [0, 0.5, 9.5]
    earlier = fit.counterfactual(cf.Shift("pill", -1), draws=1)
    assert earlier.summary().loc["pill", "difference"] == 0
    assert "hindsight" in earlier.notes[0]
    assert earlier.notes[1].startswith("1 shifted doses")
    assert not any("hindsight" in note for note in fit.counterfactual(cf.Shift("pill", 1), draws=1).notes)


@pytest.mark.parametrize(
    ("change", "starts", "stops"),
    [
        (cf.Shift("drip", -1, "first"), [1, 3.5], [3, 6]),
        (cf.Shift("drip", -0.5), [1.5], [6]),
        (cf.Shift("drip", -1), [1], [6]),
        (cf.Shift("drip", 1), [4.5], [6]),
        (cf.Schedule("drip", [1, 2, 9], duration=2), [1, 9], [4]),
    ],
    ids=str,
)
def test_infusions_stay_whole_under_edits(fit, change, starts, stops):
    assert times(fit, change, "drip") == starts
    assert times(fit, change, "drip stop") == stops


def test_a_swap_gives_the_new_treatment_at_both_sets_of_times(fit):
    assert times(fit, cf.Swap("pill", "shot"), "shot") == [-1, 0.5, 4, 9.5]
    assert times(fit, cf.Swap("pill", "shot"), "pill") == []


def test_a_rule_replaces_the_doses_in_the_window(fit):
    assert times(fit, cf.Rule("crisis", "pill", 0.5), "pill") == [-1, 1.5, 7.5]
    assert times(fit, cf.Rule("crisis", "pill"), "pill") == [-1, 1, 1.2, 7]
    assert times(fit, cf.Rule("crisis", "shot", 0.5, min_gap=1), "shot") == [1.5, 7.5]
    assert times(fit, cf.Rule("crisis", "shot", 0.1, max_doses=2), "shot") == [1.1, 1.3]


def test_a_gap_between_doses_counts_those_before_the_start(fit):
    assert times(fit, cf.Rule("crisis", "pill", 0.5, min_gap=3), "pill") == [-1, 7.5]


def test_rules_can_start_and_stop_an_infusion(fit):
    rules = [cf.Rule("crisis", "drip", 0.1), cf.Rule("drip", "drip stop", 2)]
    assert times(fit, rules, "drip") == [1.1, 7.1]
    assert times(fit, rules, "drip stop") == [3.1, 9.1]


def test_a_trigger_is_ignored_while_a_dose_is_due():
    fit = on_events([(0.05, "pill"), *((time, "crisis") for time in np.linspace(0.1, 2, 80))], {"baseline": 1.0})
    assert times(fit, cf.Rule("crisis", "pill", 5), "pill") == [5.1]


def test_other_treatments_respond_unless_held():
    fit = clinic(100)
    horizon = pd.Series(fit.data.end, fit.data.ids)
    starts = {}
    for others in ("respond", "hold"):
        events = fit.counterfactual(cf.Withhold("pill"), draws=1, others=others).events.query("event == 'drip'")
        starts[others] = set(events["time"][events["time"] <= events["subject"].map(horizon)])
    observed = set(fit.data.events.query("event == 'drip'")["time"])
    assert starts["hold"] <= observed
    assert starts["respond"] - observed


def test_a_summary_says_whom_it_averages_over():
    fit = clinic(100)
    whatif = fit.counterfactual(cf.Withhold("drip"), draws=8)
    treated = fit.data.events.query("event == 'drip'")["subject"].nunique()
    everyone, among = whatif.summary(), whatif.summary(among="treated")
    assert (everyone.attrs["subjects"], everyone.attrs["touched"], among.attrs["subjects"]) == (100, treated, treated)
    np.testing.assert_allclose(among["difference"] * treated, everyone["difference"] * 100, atol=1e-9)
    assert (whatif.summary(among="untreated")["difference"] == 0).all()


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        (cf.Withhold("pil"), {}, "Did you mean 'pill'"),
        (cf.Withhold("crisis"), {}, "Unknown treatment"),
        (cf.Swap("pill", "drip"), {}, "is an infusion"),
        (cf.Schedule("drip", [1]), {}, "duration"),
        ([cf.Withhold("pill"), cf.Rule("crisis", "pill")], {}, "both edited and given"),
        ("pill", {}, "not an intervention"),
        (cf.AsObserved(), {"subjects": 5}, "Unknown subject"),
        (cf.AsObserved(), {"draws": 10**9}, "past the limit"),
        (cf.AsObserved(), {"coupling": "gumble"}, "Did you mean 'gumbel'"),
    ],
    ids=str,
)
def test_bad_questions_name_their_cause(fit, change, keywords, message):
    with pytest.raises(cf.InputError, match=message):
        fit.counterfactual(change, **keywords)
