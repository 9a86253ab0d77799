"""Risks that change with time are not charged to the drug, and the defaults find what the records' times are like."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.diagnostics import residuals
from ppl_cf.hawkes.once import find_once_only
from ppl_cf.hawkes.settings import resolve
from ppl_cf.hawkes.terms.daily import Daily
from ppl_cf.hawkes.ticks import find_tick
from tests.support.shared import shared
from tests.support.timed import daily_rhythm, dates_only, falling_hazard

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")


def read(study):
    return cf.read_events(study.events, **study.reading)


def drug_z(fit):
    row = fit.summary().filter(regex=r"^log_rate_ratio\[0, drug", axis=0).iloc[0]
    return row["estimate"] / row["sd"]


@pytest.fixture(scope="module")
def falling():
    return cf.Hawkes().fit(read(falling_hazard(False, 0, subjects=1500)))


@pytest.mark.slow
def test_a_falling_hazard_is_not_charged_to_a_later_drug(falling):
    assert (falling.problem.components, falling.problem.settings.once, falling.doubts()) == (1, ("drug",), [])
    assert abs(drug_z(falling)) < 3
    constant = cf.Hawkes(trend=False).fit(falling.data)
    assert drug_z(constant) < -5
    assert not constant.verdict([1]).answers("death")


def test_the_trend_is_the_true_one(falling):
    own = falling.time_effects().query("event == 'death'")
    error = np.log(own["rate_ratio"] / ((own["start"] + own["end"]) / 2 + 0.5) ** -0.7)
    assert np.std(error) < 0.15 < np.std(np.log(own["rate_ratio"])) / 4
    assert "trend[death, 1]" in falling.summary().index
    assert len(falling.plot_time_effects().axes) == 2


def test_what_happens_once_is_given_once(falling):
    events = falling.simulate(500, 60.0).query("event == 'drug'")
    assert len(events) > 100
    assert events["subject"].is_unique
    with pytest.raises(cf.InputError, match="more than once"):
        falling.counterfactual(cf.Schedule("drug", [1, 2]))


def test_ids_in_order_of_survival_are_no_misfit(falling):
    ordered = type(falling)(
        falling.problem.on(falling.data.take(np.argsort(falling.data.end))), falling.options, falling.estimate
    )
    assert residuals.rescaling(ordered).verdict == "ok"


def test_a_daily_rhythm_is_not_charged_to_the_morning_round():
    data = read(daily_rhythm(False, 0))
    fit = cf.Hawkes(states=1, excitation=False, half_life=4.0, trend=False).fit(data)
    assert abs(drug_z(fit)) < 3
    peaks = fit.time_effects().set_index("start").groupby("event")["rate_ratio"].idxmax()
    assert peaks.to_dict() == pytest.approx({"crisis": 3.5, "drug": 9}, abs=1)
    assert drug_z(cf.Hawkes(states=1, excitation=False, half_life=4.0, trend=False, daily=False).fit(data)) < -3


def test_the_hour_is_the_local_one_across_a_change_of_the_clocks():
    events = pd.DataFrame({"subject": 1, "time": ["2026-03-29 00:30", "2026-03-29 02:30", "2026-03-29 23:59"]})
    data = cf.read_events(events, outcomes=["crisis"], start="2026-03-28 20:15", end=30, timezone="Europe/London")
    daily = Daily.of(data, 1.0, None)
    assert daily.step_at(data, data.subject, data.time).tolist() == [0, 2, 23]
    assert daily.changes(data, data.end)[1][:2] == pytest.approx([0.75, 1.75])


@pytest.mark.slow
def test_whole_days_are_ticks_and_no_state_learns_the_clock():
    fit = cf.Hawkes().fit(read(dates_only(False, 0, subjects=60)))
    assert (fit.problem.tick, fit.problem.step, fit.problem.components) == (1, 1, 1)
    assert abs(drug_z(fit)) < 3
    assert [one.verdict for one in (residuals.rescaling(fit), *residuals.predictive(residuals.Replicates(fit)))] == [
        "ok"
    ] * 3


@pytest.mark.parametrize(
    ("rounded", "tick"),
    [
        (lambda table: table["time"], 0),
        (lambda table: np.ceil(table["time"] * 24) / 24, 1 / 24),
        (lambda table: np.ceil(table["time"] / 2) * 2, 2),
        (lambda table: np.ceil(table["time"]) - table["subject"] % 7 / 10, 1),
        (lambda table: table["time"].where(table["event"] == "crisis", np.ceil(table["time"])), 0),
        (lambda table: np.ceil(table["time"] * 1000) / 1000, 0),
    ],
    ids=["exact", "hours", "two days", "starts between ticks", "only the doses", "too fine to matter"],
)
def test_the_tick_is_found(rounded, tick):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.arange(300) % 30, "time": rng.uniform(0, 30, 300)})
    table["event"] = rng.choice(["crisis", "drug"], 300)
    data = cf.read_events(table.assign(time=rounded(table)), outcomes=["crisis"], treatments=["drug"], end=30)
    assert find_tick(data) == pytest.approx(tick)


def test_a_rare_drug_is_not_taken_for_one_that_is_given_once():
    table = pd.DataFrame({"subject": range(6), "time": 5.0, "event": "drug"})
    people = pd.DataFrame({"subject": range(200), "end": 10.0})
    assert find_once_only(cf.read_events(table, subjects=people, outcomes=["crisis"], treatments=["drug"])) == ()


@pytest.mark.parametrize("settings", [{"effects": "additive"}, {"priors": "flat"}], ids=str)
def test_published_models_gain_no_term_unless_asked(settings):
    data = read(dates_only(False, 0, subjects=10))
    resolved = resolve(cf.Hawkes(**settings), data)
    assert (resolved.trend, resolved.daily, resolved.tick, resolved.once, resolved.states) == (False, False, 0, (), 2)
    assert resolve(cf.Hawkes(trend=True, **settings), data).trend


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"daily": True}, "date-times"), ({"once": ["crisis"]}, "has it again"), ({"once": ["drugs"]}, "Did you mean")],
    ids=str,
)
def test_a_setting_that_the_records_contradict_is_refused(settings, message):
    with pytest.raises(cf.InputError, match=message):
        cf.Hawkes(**settings).fit(read(dates_only(False, 0, subjects=10)))


def test_the_stanford_heart_transplants_agree_with_cox():
    """Cox's model, with transplant as a time-varying covariate, gives 1.14 (0.63 to 2.05)."""
    rows = pd.read_csv(shared("heart") / "heart.csv")
    deaths = rows.query("event == 1").assign(time=rows["stop"], event="death")
    operations = rows.query("transplant == 1").assign(time=rows["start"], event="transplant")
    data = cf.read_events(
        pd.concat([deaths, operations])[["id", "time", "event"]],
        subjects=rows.groupby("id")["stop"].max().rename("end").reset_index(),
        columns={"subject": "id"},
        terminal=["death"],
        treatments=["transplant"],
        horizon=1800.0,
    )
    (row,) = cf.Hawkes().fit(data).effects(average=False).itertuples()
    assert 0.75 < row.rate_ratio < 1.5
    assert row.lower < 1 < row.upper


@pytest.mark.slow
def test_preventing_graft_versus_host_disease_agrees_with_the_g_formula():
    """Keil and others (2014) give a hazard ratio of 1.06 for the natural course against no GvHD."""
    people = pd.read_csv(shared("gvhd") / "gvhd.csv").rename(columns={"id": "subject"})
    columns = {"death": ("t", "d_dea"), "gvhd": ("t_gvhd", "d_gvhd")}
    columns |= {"relapse": ("t_rel", "d_rel"), "platelets": ("t_pla", "d_pla")}
    events = pd.concat(
        people.assign(time=people[time], event=name)[people[flag] == 1] for name, (time, flag) in columns.items()
    )
    data = cf.read_events(
        events[["subject", "time", "event"]],
        subjects=people.assign(end=people["t"]),
        covariates=["age", "male", "cmv", "waitdays", "all"],
        outcomes=["relapse", "platelets"],
        terminal=["death"],
        treatments=["gvhd"],
        horizon=1825.0,
    )
    whatif = cf.Hawkes().fit(data).counterfactual(cf.Withhold("gvhd"))
    risk = whatif.risks().loc["death"]
    assert 0.95 < risk["observed"] / risk["counterfactual"] < 1.25
    assert whatif.verdict.answers("death")


@pytest.mark.parametrize("step", [1.0, 4.0])
def test_an_effect_briefer_than_a_tick_gains_no_likelihood(step):
    data = read(dates_only(False, 0, subjects=60))

    def log_likelihood(effect):
        model = cf.Hawkes(states=1, excitation=False, half_life=0.1, tick=1.0, step=step)
        fit = model.given({"baseline": {"crisis": 0.25, "drug": 0.07}, "log_rate_ratio": effect}, data)
        return fit.problem.read(fit.centre).log_evidence.sum()

    assert max(log_likelihood(-2.0), log_likelihood(2.0)) < log_likelihood(0.0) + 3


def test_a_few_events_do_not_pin_a_trend_flat():
    rng = np.random.default_rng(0)
    names = ["common"] * 1000 + ["rare"] * 2
    table = pd.DataFrame({"subject": np.arange(1002) % 50, "time": rng.uniform(0, 30, 1002), "event": names})
    data = cf.read_events(table, outcomes=["common", "rare"], end=30)
    common, rare = np.sqrt(cf.Hawkes().priors_for(data)["trend"].variance[:, 0])
    assert common < 0.2
    assert rare >= 1
