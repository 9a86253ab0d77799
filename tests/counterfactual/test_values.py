"""What-ifs, rules and forecasts with measured values, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ppl_cf as cf
from ppl_cf.counterfactual.replay import Rollouts
from tests.support.models import hourly, with_values

CHART = [70.0, 64.0, 65.0, 60.0, 58.0, 61.0, 80.0, 62.0, 90.0]
MEAN, SD = np.mean(CHART), np.std(CHART)
DYING = {"roles": {"terminal": ["death"], "treatments": ["pill"]}, "horizon": 8.0}
DRIP = {"roles": {"outcomes": ["crisis"], "treatments": ["drip"], "infusions": ["drip"]}}


def doses_of(whatif):
    return whatif.events.query("event == 'pill' and draw == 0")["time"].round(6).tolist()


def test_withholding_takes_the_response_out_of_the_values():
    """The first part of a response halves in half the gap between visits. A value counts before a tied dose."""
    fit = with_values(hourly(CHART, [(2.0, "pill"), (4.5, "pill")]), {"response": {"pill 1": 2.0}})
    since = np.arange(9.0)[:, None] - [2.0, 4.5]
    expected = CHART - SD * 2.0 * np.where(since > 0, 0.25**since, 0).sum(1)
    np.testing.assert_allclose(fit.counterfactual(cf.Withhold("pill"), draws=1).values["value"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("when", "times"),
    [
        (cf.Below("map", 65), [1, 3, 4, 5, 7]),
        (cf.Below("map", 65, lasting=1), [4, 5]),
        (cf.Below("map", 65, lasting=1.5), [5]),
        (cf.Above("map", 65), [0, 6]),
    ],
)
def test_a_rule_answers_each_reading_that_meets_its_condition(when, times):
    """The observed doses, that at the first reading too, are the rule's to give."""
    fit = with_values(hourly(CHART, [(0.0, "pill"), (2.5, "pill")]))
    assert doses_of(fit.counterfactual(cf.Rule(when, "pill", delay=0.25), draws=1)) == [time + 0.25 for time in times]


def test_a_rule_reads_the_values_that_its_own_doses_have_changed():
    fit = with_values(hourly(CHART, [(8.0, "crisis")]), {"response": {"pill 1": 32 / SD}})
    assert doses_of(fit.counterfactual(cf.Rule(cf.Below("map", 65), "pill"), draws=1)) == [1, 3, 5, 7]


def test_values_are_summarised_after_the_start():
    fit = with_values(hourly(CHART, [(2.0, "pill")], subjects=2), {"response": {"pill 1": 2.0}})
    row = fit.counterfactual(cf.Withhold("pill"), draws=9).value_summary().loc["map"]
    change = -SD * 2.0 * (0.25 ** np.arange(1, 7)).sum() / 8
    assert row.tolist() == pytest.approx([np.mean(CHART[1:]), np.mean(CHART[1:]) + change, change, change, change])


def test_a_range_is_followed_evenly_until_it_is_learned():
    fit = with_values(hourly(CHART, [(8.0, "crisis")]))
    whatif = fit.counterfactual(cf.Rule(cf.Below("map", (59, 63)), "pill"), draws=2000)
    assert whatif.summary().loc["pill", "counterfactual"] == pytest.approx(1 + 0.75 + 0.5 + 0.25, abs=0.1)


def test_the_saved_are_measured_when_others_were():
    events = pd.DataFrame({"subject": [0, 0], "time": [0.2, 1.5], "event": ["pill", "death"]})
    charts = pd.DataFrame({"subject": [0, 0, *[1] * 9], "time": [0, 1, *range(9)], "map": [50, 52, *CHART]})
    people = pd.DataFrame({"subject": [0, 1], "end": 8.0})
    data = cf.read_events(events, subjects=people, measurements=charts, horizon=8.0, **DYING["roles"])
    fit = with_values(data, {"log_rate_ratio": 20.0}, half_life=np.inf)
    values = fit.counterfactual(cf.Withhold("pill"), draws=300, subjects=0).values
    assert values["time"].tolist() == list(range(9)) * 300
    assert values.query("time <= 1")["value"].tolist() == [50, 52] * 300
    fresh = values.query("time > 1")["value"]
    assert (fresh.mean(), fresh.std()) == pytest.approx((charts["map"].mean(), charts["map"].std(ddof=0)), abs=0.8)


def test_a_choice_keeps_its_luck():
    """Without the pill a reading is 1 sd lower. Whoever got no fluid then gets it with chance (p' - p) / (1 - p)."""
    roles = {"outcomes": ["crisis"], "treatments": ["pill", "fluid"]}
    data = hourly([60.0, 80.0], [(1.0 - 1e-9, "pill")], subjects=4000, roles=roles)
    link = np.array([[0, 0, 0], [-1.0, 0, 0]])
    parameters = {
        "baseline": {"fluid": 1.0},
        "between_visits": 1e-12,
        "charted_link": link,
        "response": {"pill 1": 1.0},
    }
    fit = with_values(data, parameters, at_visits=["fluid"])
    before, after = expit(-1.0), expit(0.0)
    given = fit.counterfactual(cf.Withhold("pill"), draws=4).summary().loc["fluid", "counterfactual"]
    assert given == pytest.approx((after - before) / (1 - before), abs=0.015)


def test_a_reward_prices_time_past_a_threshold():
    data = hourly(CHART, [(2.0, "pill")], end=8.5)
    weights = {
        "pill": -0.1,
        cf.Below("map", 65): -1.0,
        cf.Below("map", 65, lasting=1): -10.0,
        cf.Above("map", 85): -100.0,
    }
    assert cf.EventCount(weights).score(Rollouts.observed(data), data) == pytest.approx([-0.1 - 5 - 20 - 50])


def test_a_forecast_of_a_value_is_the_processs_own():
    """An Ornstein-Uhlenbeck process seen without noise, and then a dose. Only rounding blurs the last value."""
    parameters = {"noise_sd": 1e-6, "process_sd": 1.0, "process_half_life": 2.0, "response": {"pill 1": -2.0}}
    fit = with_values(hourly(CHART, [(8.0, "crisis")]), parameters)
    row = fit.forecast(fit.data, [10.0], cf.Schedule("pill", [9.5]), draws=400).set_index("name")
    centre, spread = MEAN + (90 - MEAN) / 2 - SD, SD * np.sqrt(0.75)
    assert row.loc["map", "mean"] == pytest.approx(centre, abs=4 * spread / np.sqrt(8000))
    assert row.loc["map", ["lower", "upper"]].tolist() == pytest.approx(
        centre + 1.645 * spread * np.array([-1, 1]), abs=0.8
    )
    assert row.loc["pill", "mean"] == 1


def test_a_forecast_counts_from_the_present_and_gives_risks():
    roles = {"outcomes": ["crisis"], "terminal": ["death"], "treatments": ["pill"]}
    data = hourly(CHART, [(3.0, "crisis"), (7.0, "pill")], roles=roles, horizon=8.0)
    parameters = {"baseline": [[2.0, 0.2, 1e-9]], "log_rate_ratio": {("pill", "death"): -np.log(2)}}
    fit = with_values(data, parameters, half_life={"pill": np.inf})
    table = fit.forecast(data, [9.0, 12.0], cf.Withhold("pill"), draws=200).set_index(["name", "time"])
    risk = -np.expm1(-0.1 * np.array([1, 4]))  # the dose of the past still acts
    np.testing.assert_allclose(table.loc["death", "mean"], risk, atol=0.025)
    np.testing.assert_allclose(table.loc["crisis", "mean"], 2.0 * risk / 0.1, rtol=0.05)
    assert (table.loc["death", "upper"] - table.loc["death", "lower"]).between(0.01, 0.1).all()


@pytest.mark.parametrize(
    ("plan", "running"),
    [
        ((), 1.0),
        (cf.Rule(cf.Below("map", 50), "drip"), 1.0),
        (cf.Withhold("drip"), 0.0),
        (cf.Schedule("drip", [8.0], duration=np.inf), 1.0),
    ],
)
def test_a_plan_takes_over_an_infusion_that_runs(plan, running):
    fit = with_values(hourly(CHART, [(1.0, "drip")], **DRIP), {"noise_sd": 1e-6, "response": {"drip 1": 1.0}})
    table = fit.forecast(fit.data, [14.0], plan, draws=5).set_index("name")["mean"]
    assert table["map"] == pytest.approx(MEAN + SD * running, abs=0.2)
    assert table[["drip", "drip stop"]].tolist() == [0, 1 - running]


def test_a_forecasts_rule_leaves_the_past_alone():
    fit = with_values(hourly(CHART, [(8.0, "crisis")]), {"noise_sd": 1e-6})
    table = fit.forecast(fit.data, [10.5], cf.Rule(cf.Below("map", 85), "pill"), draws=2).set_index("name")
    assert table.loc["pill", "mean"] == 2


@pytest.mark.parametrize(
    ("times", "plan", "message"),
    [
        ([8.0], (), "not in the future"),
        ([np.nan], (), "finite"),
        ([], (), "finite"),
        (["soon"], (), "finite"),
        (pd.DataFrame({"subject": [5], "time": [9.0]}), (), "subject"),
        ([9.0], cf.Schedule("pill", [7.0]), "cannot be changed"),
        ([9.0], cf.Shift("pill", 1.0), "future has none"),
        ([9.0], cf.Rule(cf.Below("pulse", 50), "pill"), "pulse"),
    ],
)
def test_a_forecast_names_what_is_wrong(times, plan, message):
    fit = with_values(hourly(CHART, [(8.0, "crisis")]))
    with pytest.raises(cf.InputError, match=message):
        fit.forecast(fit.data, times, plan)


def test_the_dead_have_no_forecast():
    fit = with_values(hourly(CHART, [(8.0, "death")], **DYING))
    with pytest.raises(cf.InputError, match="has ended"):
        fit.forecast(fit.data, [9.0])


def test_fresh_values_of_one_visit_err_together():
    charts = pd.DataFrame({"subject": 0, "time": range(9), "map": CHART, "pulse": CHART[::-1]})
    events = pd.DataFrame({"subject": [0], "time": [1.0], "event": ["crisis"]})
    data = cf.read_events(events, outcomes=["crisis"], end=8.0, measurements=charts)
    values = with_values(data, {"same_visit": 0.75}).simulate_values(1000, 8.0).query("time > 0")
    wide = values.pivot(index=["subject", "time"], columns="name", values="value")
    np.testing.assert_allclose(wide.cov() / SD**2, [[1, 0.6], [0.6, 1]], atol=0.05)
