"""Effects that vary with covariates, and what-ifs told by subgroup."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.data.subgroups import subgroups
from ppl_cf.diagnostics.event_checks import spectral_radii
from tests.support.subgroups import differing

SUBJECTS = 600


def trial(**covariates):
    """Everyone has a lasting dose at the start, and no event."""
    size = len(next(iter(covariates.values())))
    events = pd.DataFrame({"subject": range(size), "time": 0.0, "event": "drug"})
    people = pd.DataFrame({"subject": range(size), "end": 10.0, **covariates})
    roles = {"outcomes": ["crisis"], "terminal": ["death"], "treatments": ["drug"], "horizon": 10.0}
    return cf.read_events(events, subjects=people, covariates=list(covariates), **roles)


def given(data, **parameters):
    return cf.Hawkes(states=1, half_life={"drug": np.inf}).given(parameters, data)


@pytest.fixture(scope="module")
def whatif():
    """Standardised, sex is -1 or 1. So the rate ratios are exp(-0.4) for women and exp(-1.6) for men."""
    data = trial(sex=np.resize(["female", "male"], SUBJECTS), age=np.arange(SUBJECTS))
    rates = {"crisis": 0.3, "death": 1e-9, "drug": 1e-9}
    fit = given(data, baseline=rates, log_rate_ratio=-1.0, modifier={("drug", "crisis"): [-0.6, 0.0]})
    return fit.counterfactual(cf.Withhold("drug"), draws=100)


def test_each_subgroup_has_its_closed_form(whatif):
    table = whatif.summary(by="sex").xs("crisis", level="event")
    assert table["subjects"].to_dict() == {"(reference)": 300, "male": 300}
    np.testing.assert_allclose(table["difference"], 3 * (1 - np.exp([-0.4, -1.6])), atol=0.04)


def test_subgroups_are_the_same_replays_as_the_whole(whatif):
    table = whatif.summary(by="age").xs("crisis", level="event")
    assert table.index.tolist() == ["0 to 199", "200 to 399", "400 to 599"]
    assert table["difference"].mean() == pytest.approx(whatif.summary().loc["crisis", "difference"])
    youngest = whatif.summary(among=list(range(200))).loc["crisis"]
    pd.testing.assert_series_equal(table.iloc[0].drop("subjects"), youngest, check_names=False)
    assert whatif.summary(among=[1, 3], by="sex").index.unique("subgroup").tolist() == ["male"]
    assert whatif.risks(by="sex").index.tolist() == [("(reference)", "death"), ("male", "death")]


def test_a_note_names_what_the_effect_varies_with(whatif):
    assert [note for note in whatif.notes if "varies" in note] == [
        "The effect of drug on crisis varies with 'sex=male', so an average may not hold for a subgroup."
    ]


def test_an_interval_holds_the_share_that_is_asked_for(whatif):
    for prob in (0.5, 0.9, 0.95):
        ends = np.quantile(whatif.differences()["crisis"], [(1 - prob) / 2, (1 + prob) / 2], method="weibull")
        np.testing.assert_allclose(whatif.summary(prob=prob).loc["crisis", ["lower", "upper"]], ends)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"prob": 95}, "between 0 and 1"), ({"prob": 0.99}, "It takes 400"), ({"by": "weight"}, "weight.*sex")],
)
def test_what_cannot_be_shown_is_refused(whatif, keywords, message):
    with pytest.raises(cf.InputError, match=message):
        whatif.summary(**keywords)


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ([0, 1, 1, 2.5], {"0": 1, "1": 2, "2.5": 1}),
        ([0] * 20 + [1, 2, 3, 4, 5, 6], {"0": 20, "1 to 6": 6}),
        ([1, 2, 3, 4, 5, 6] + [9] * 20, {"1 to 6": 6, "9": 20}),
    ],
)
def test_few_or_tied_values_are_not_cut(values, sizes):
    assert {label: members.sum() for label, members in subgroups(trial(x=values), "x").items()} == sizes


def test_stability_is_judged_where_the_drug_harms_most():
    fit = given(trial(x=[0, 1]), branching={("crisis", "crisis"): 0.5}, half_life=1.0, baseline=0.1, modifier=-0.9)
    radii = spectral_radii(fit.problem.parameters(fit.centre), fit.problem.structure, fit.problem.covariates[:2])
    assert radii == pytest.approx([0.5 * np.exp(0.9)])


def test_a_drug_that_helps_men_and_harms_women_is_seen_to():
    events, reading, outcome, truth = differing("helps men, harms women", seed=0, subjects=400)
    data, male = cf.read_events(events, **reading), reading["subjects"]["sex"] == "male"
    errors = []
    for modifiers in (None, False):
        fit = cf.Hawkes(states=1, trend=False, modifiers=modifiers).fit(data)
        at_the_mode = cf.Hawkes(states=1).given(fit.centre, data).counterfactual(cf.Withhold("drug"), draws=16)
        estimates = at_the_mode.summary(by="sex").xs(outcome, level="event")["difference"]
        errors.append(abs(estimates - [truth[~male].mean(), truth[male].mean()]).max())
    assert errors[0] < 0.2 * truth[male].mean() < errors[1]
