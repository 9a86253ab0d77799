from dataclasses import replace

import pandas as pd
import pytest

import ppl_cf as cf
from tests.support.ward import CLEAN, CONFOUNDED, INTENSIVE_CARE, NO_OVERLAP, STAGED


def ask(ward, patients, change=None, **settings):
    data = cf.read_events(ward.table(patients, seed=0), **ward.reading(patients, 0))
    return cf.Hawkes(**settings).fit(data, starts=1, draws=10).counterfactual(change or cf.Withhold("drug"), draws=8)


def failed(whatif):
    return whatif.verdict.table().query("verdict == 'fail'").index.tolist()


@pytest.mark.slow
def test_a_clean_ward_gets_its_number():
    whatif = ask(CLEAN, 200)
    assert failed(whatif) == []
    assert "90% interval" in repr(whatif)


@pytest.mark.slow
@pytest.mark.parametrize(("ward", "check"), [(NO_OVERLAP, "drug: overlap"), (CONFOUNDED, "drug: one more state")])
def test_where_the_records_cannot_answer_no_number_leads(ward, check):
    whatif = ask(ward, 200, frailty=False)
    assert check in failed(whatif)
    assert "cannot answer" in repr(whatif).splitlines()[1]
    assert "90% interval" not in repr(whatif)
    with pytest.warns(cf.FitWarning, match="cannot answer"):
        whatif.summary()


def test_one_state_is_refused_where_a_hidden_stage_drives_dosing():
    data = cf.read_events(STAGED.table(100, seed=0), **STAGED.reading(100, 0))
    assert failed(cf.Hawkes(states=1).fit(data, draws=10).counterfactual(cf.Withhold("inert"), draws=1)) == [
        "inert: one more state"
    ]


@pytest.mark.slow
def test_doses_that_follow_outcomes_more_than_the_model_knows_fail_the_negative_control():
    ward = replace(CLEAN, children={("crisis", "drug"): 0.5})
    data = cf.read_events(ward.table(200, seed=0), **ward.reading(200, 0))
    for excitation in (True, False):
        whatif = (
            cf.Hawkes(states=2, excitation=excitation, frailty=False)
            .fit(data, starts=1, draws=1)
            .counterfactual(cf.Withhold("drug"), draws=1)
        )
        assert ("drug: negative control" in failed(whatif)) != excitation


def test_a_rare_outcome_is_refused_alone():
    whatif = ask(INTENSIVE_CARE, 40, cf.Withhold("drip"), states=2, trend=False, frailty=False)
    assert whatif.verdict.answerable
    assert whatif.verdict.thin == ("death", "discharge")
    assert "crisis:" in repr(whatif)
    assert "death: a risk" not in repr(whatif)


def test_a_treatment_decided_by_a_covariate_has_no_overlap():
    events = CLEAN.table(100, seed=0).query("event == 'crisis'")
    events = pd.concat([events, pd.DataFrame({"subject": range(50), "time": 0.0, "event": "drug"})])

    def failures(frail):
        subjects = pd.DataFrame({"subject": range(100), "end": 48.0, "frail": frail})
        data = cf.read_events(events, subjects=subjects, outcomes=["crisis"], treatments=["drug"], covariates=["frail"])
        # With no replay: where the drug and the covariate cannot be told apart, a draw may run away.
        findings = cf.Hawkes(states=1, frailty=False).fit(data, draws=10).treatment_verdicts["drug"].findings
        return [one.check for one in findings if one.verdict == "fail"]

    assert "drug: overlap" in failures([1] * 50 + [0] * 50)
    assert "drug: overlap" not in failures([0, 1] * 50)
