"""Two strategies for a population, against closed forms."""

import re

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.intervals import tails
from ppl_cf.report.comparison import Comparison
from tests.support.shared import shared

TREATED, UNTREATED = cf.Schedule("pill", [0.0]), cf.Withhold("pill")
ROLES = {"outcomes": ["crisis"], "terminal": ["death"], "treatments": ["pill"], "horizon": 10.0}


@pytest.fixture(scope="module")
def fit():
    """The pill halves deaths for good, and men have twice the crises. Nobody was followed past 4."""
    people = pd.DataFrame({"subject": range(500), "end": 4.0, "male": [0, 1] * 250})
    data = cf.read_events(
        people[["subject"]][:9].assign(time=1.0, event="crisis"), subjects=people, covariates=["male"], **ROLES
    )
    parameters = {"baseline": {"crisis": 0.3, "death": 0.1}, "log_rate_ratio": {("pill", "death"): -np.log(2)}}
    parameters["covariate_effect"] = [[np.log(2) / 2], [0], [0]]
    return cf.Hawkes(states=1, step=2.0, excitation=False, half_life=np.inf).given(parameters, data)


@pytest.mark.parametrize("time", [None, 3.0])
def test_risks_counts_and_time_alive_are_those_of_exponential_deaths(fit, time):
    both, rates = fit.contrast(TREATED, UNTREATED, draws=20), np.array([0.05, 0.1])
    risk = -np.expm1(-rates * (time or 10))
    risks, totals = both.risks(time).loc["death"], both.summary(time)[["first", "second"]]
    np.testing.assert_allclose(risks[["first", "second", "difference"]], [*risk, risk[0] - risk[1]], atol=0.01)
    assert risks["number_needed_to_treat"] == pytest.approx(1 / (risk[1] - risk[0]), rel=0.06)
    assert risks["ratio"] == pytest.approx(risk[0] / risk[1], rel=0.04)
    np.testing.assert_allclose(totals.loc["time before death"], risk / rates, rtol=0.01)
    np.testing.assert_allclose(totals.loc["crisis"], 0.3 * (2**0.5 + 2**-0.5) / 2 * risk / rates, rtol=0.03)


def test_subgroups_curves_and_several_strategies_are_parts_of_one_simulation(fit):
    both = fit.contrast(TREATED, UNTREATED, draws=20)
    by_sex = both.summary(by="male").xs("crisis", level="event")["first"]
    assert by_sex["1"] / by_sex["0"] == pytest.approx(2, rel=0.03)
    assert by_sex.mean() == pytest.approx(both.summary().loc["crisis", "first"])
    curves = both.curves(points=5).set_index(["time", "event"])
    assert curves.loc[4.0].equals(both.risks(4.0).drop(columns="number_needed_to_treat"))
    each = fit.contrasts({"treat": TREATED, "same": UNTREATED}, UNTREATED, draws=20)
    assert each["treat"].summary().equals(both.summary())
    assert not each["same"].summary()[["difference", "lower", "upper"]].any(axis=None)
    shown = re.search(r"death: ([\d.]+)% against ([\d.]+)%", repr(both)).groups()
    assert list(map(float, shown)) == pytest.approx(100 * both.risks().loc["death", ["first", "second"]], abs=0.051)
    assert len(both.plot().axes) == 4


def test_the_reports_table_has_a_row_for_each_subgroup(fit):
    both = fit.contrast(TREATED, UNTREATED, draws=20)
    table = Comparison(None, both, by="male").details().blocks[0]
    shown = pd.DataFrame([[text for text, _ in row] for row in table.rows], columns=[text for text, _ in table.header])
    shown = shown.set_index(["event", "subgroup"])
    crises = both.summary(by="male").loc[("1", "crisis"), "first"]
    assert float(shown.loc[("crisis", "male: 1"), "first"]) == pytest.approx(crises, abs=0.006)
    assert shown.loc[[("death", "all"), ("crisis", "all")], "number needed to treat"].tolist() == ["4", ""]


def test_what_cannot_be_asked_is_refused(fit):
    with pytest.raises(cf.InputError, match="new subjects have none"):
        fit.contrast(cf.Shift("pill", 1.0), UNTREATED)
    with pytest.raises(cf.InputError, match="at most the horizon, 10"):
        fit.contrast(TREATED, UNTREATED, draws=2).risks(11.0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")
def test_hfaction_gives_its_published_admissions_and_time_alive():
    roles = {"outcomes": ["admission"], "terminal": ["death"], "treatments": ["trt"], "horizon": 2.0}
    reading = {"columns": {"start": "entry", "stop": "time"}, "rename": {1: "admission", 2: "death"}}
    data = cf.read_events(shared("hfaction") / "hfactioncpx12.csv", **roles, **reading)
    table = (
        cf.Hawkes(states=1, step=0.125)
        .fit(data)
        .contrast(cf.Schedule("trt", [0.0]), cf.Withhold("trt"), draws=100)
        .summary()
    )
    assert table.loc["admission", ["first", "second"]].tolist() == pytest.approx([1.453, 1.572], abs=0.1)
    assert table.loc["time before death", "difference"] == pytest.approx(0.065, abs=0.03)


@pytest.mark.parametrize(("prob", "draws"), [(0.95, 200), (0.9, 40)])
def test_an_interval_holds_its_share_of_the_distribution_on_average(prob, draws):
    bounds = np.quantile(np.random.default_rng(0).random((draws, 4000)), tails(prob, draws), axis=0)
    assert np.diff(bounds, axis=0).mean() == pytest.approx(prob, abs=0.003)
