"""What-ifs on amounts, frailty and episodes, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import gammainc

import ppl_cf as cf
from ppl_cf.hawkes.quadrature import FRAILTY_NODES, FRAILTY_WEIGHTS
from tests.support.models import on_events

DOSED = {
    "baseline": {"crisis": 2.0, "pill": 0.3},
    "log_rate_ratio": {("pill", "crisis"): -0.8},
    "curvature": 0.5,
    "exposure_half_life": 2.0,
    "onset_half_life": 1.0,
    "half_effect": 1.5,
    "amount_sd": 0.3,
}
SUBJECTS = 2000


def dosed(subjects=SUBJECTS, parameters=DOSED, **roles):
    """The median amount is 10."""
    rows = [(one, time, "pill", amount) for one in range(subjects) for time, amount in ((1, 5), (4, 10), (6, 20))]
    table = pd.DataFrame(rows, columns=["subject", "time", "event", "amount"])
    data = cf.read_events(table, outcomes=["crisis"], treatments=["pill"], end=10.0, **roles)
    return cf.Hawkes(states=1, step=0.5, excitation=False).given(parameters, data)


def ratio(level):
    exposure = level * 2.5 / (1.5 + level)
    return np.exp(-0.8 * exposure + 0.5 * exposure * (exposure - 1))


def concentration(after):
    """An Erlang time in transit, and then elimination."""
    fade, apart = np.log(2) / 2, 3 * np.log(2)

    def curve(time):
        return np.exp(-fade * time) * gammainc(3, apart * time)

    return curve(np.maximum(after, 0)) / curve(np.linspace(1, 3, 10_000)).max()


def test_a_schedules_amounts_add_up_and_saturate():
    events = dosed(1).simulate(SUBJECTS, 10.0, intervention=cf.Schedule("pill", [1.0, 3.0], amount=[30, 15]))
    expected = quad(
        lambda time: 2 * ratio(3 * concentration(time - 1) + 1.5 * concentration(time - 3)), 0, 10, points=[1, 3]
    )[0]
    assert (events["event"] == "crisis").sum() / SUBJECTS == pytest.approx(
        expected, abs=4 * np.sqrt(expected / SUBJECTS)
    )
    assert events.query("subject == 0 and event == 'pill'")["amount"].tolist() == [30, 15]


def test_the_curves_are_the_formulas():
    fit = dosed(1)
    by_amount, by_time = fit.dose_response(), fit.time_course()
    np.testing.assert_allclose(by_amount["rate_ratio"], ratio(by_amount["amount"] / 10))
    np.testing.assert_allclose(by_time["rate_ratio"], ratio(concentration(by_time["after"])))
    assert len(fit.plot_dose_response().axes) == 2


def test_scaling_multiplies_amounts_or_thins_doses():
    fit = dosed()
    halved = fit.counterfactual(cf.Scale("pill", amount=0.5), draws=1)
    assert halved.events_of(0).query("event == 'pill'")["amount"].tolist() == [2.5, 5, 10]
    assert halved.summary().loc["amount of pill", ["observed", "counterfactual"]].tolist() == [35, 17.5]
    for rate, expected in ((0.5, 1.5), (2.0, 3 + 0.3 * 10)):
        doses = fit.counterfactual(cf.Scale("pill", rate=rate), draws=2).summary().loc["pill", "counterfactual"]
        assert doses == pytest.approx(expected, abs=4 * np.sqrt(3 / 2 / SUBJECTS))


def test_an_amount_keeps_its_residual_when_the_one_before_it_goes():
    fit = dosed(200, DOSED | {"amount_effect": {"previous": -0.5}})
    replays = fit.counterfactual(cf.Scale("pill", rate=0.5), draws=1).events.query("event == 'pill'")
    courses = {tuple(own["time"]): own["amount"].tolist() for _, own in replays.groupby("subject")}
    assert courses[1, 4, 6] == [5, 10, 20]
    assert courses[(4,)] == pytest.approx([10 / np.sqrt(2)])


def test_new_amounts_follow_their_model():
    fit = dosed(1, DOSED | {"amount_sd": [0.1, 0.2], "amount_effect": {"first": 0.3}})
    logs = np.log(fit.simulate(SUBJECTS, 10.0).query("event == 'pill'").set_index("subject")["amount"] / 10)
    first = ~logs.index.duplicated()
    np.testing.assert_allclose(
        [logs[first].agg(["mean", "std"]), logs[~first].agg(["mean", "std"])], [[0.3, 0.1], [0, 0.2]], atol=0.015
    )


@pytest.mark.parametrize(
    "change",
    [cf.Scale("pill", amount=2), cf.Schedule("pill", [1], amount=2), cf.Rule("crisis", "pill", amount=2)],
    ids=str,
)
def test_an_amount_needs_a_model_of_amounts(change):
    with pytest.raises(cf.InputError, match="no amounts of 'pill'"):
        on_events([(1, "pill")], {"baseline": 0.1}).counterfactual(change)


def test_a_rate_cannot_be_scaled_where_no_one_decides():
    with pytest.raises(cf.InputError, match="they do not decide"):
        dosed(1).counterfactual([cf.Shift("pill", 1.0), cf.Scale("pill", rate=0.5)])


def test_a_forecast_abducts_the_frailty():
    parameters = {"baseline": {"crisis": 0.3}, "frailty_sd": 0.7}
    fit = on_events([(time, "crisis") for time in range(1, 9)], parameters, excitation=False)
    rates = 0.3 * np.exp(0.7 * FRAILTY_NODES)
    posterior = FRAILTY_WEIGHTS * rates**8 * np.exp(-10 * rates)
    posterior /= posterior.sum()
    assert fit.frailties()["mean"].item() == pytest.approx(posterior @ FRAILTY_NODES)
    ahead = fit.forecast(fit.data, [20.0], draws=0, paths=1000).set_index("name")
    assert ahead.loc["crisis", "mean"] == pytest.approx(10 * posterior @ rates, abs=0.45)


def test_a_drug_that_only_shortens_episodes_shows_its_benefit():
    """Starts at the rate a and stops at b leave the share a / (a + b) of time in episodes, in the long run."""
    parameters = {"baseline": {"vent": 0.2, "vent stop": 0.2}, "log_rate_ratio": {("pill", "vent stop"): np.log(3)}}
    roles = {"outcomes": ["vent"], "episodes": ["vent"], "treatments": ["pill"]}
    settings = {"excitation": False, "half_life": np.inf}
    events = on_events([(0, "pill")], parameters, roles=roles, **settings).simulate(SUBJECTS, 50.0)
    fit = cf.Hawkes(states=1, step=1.0, **settings).given(parameters, cf.read_events(events, end=50.0, **roles))
    whatif = fit.counterfactual(cf.Withhold("pill"), draws=2)
    expected = [0.2 / total * (50 - 1 / total) for total in (0.8, 0.4)]
    assert whatif.summary().loc["time in vent", ["observed", "counterfactual"]].tolist() == pytest.approx(
        expected, abs=0.6
    )
    assert "time in vent: 2" in str(whatif)
