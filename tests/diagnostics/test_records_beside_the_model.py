"""Observed curves, overlap, and what it would take to answer a question that is refused."""

import re

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.diagnostics.evidence import Evidence, Question
from ppl_cf.diagnostics.observed_curves import marginal_curves
from ppl_cf.diagnostics.overlap import Reach
from tests.data.tables import long

MODEL = cf.Hawkes(states=1, excitation=False, half_life=np.inf)
SCALES = "noise_sd", "noise_df", "subject_sd", "drift_sd", "process_sd", "process_half_life"


def trial(treated, rate=0.5, **covariates):
    """Given parameters that are the truth: the pill halves the falls."""
    treated, rng = np.asarray(treated, int), np.random.default_rng(0)
    subject = np.repeat(np.arange(len(treated)), rng.poisson(10 * rate / (1 + treated)))
    events = pd.DataFrame({"subject": subject, "time": rng.uniform(0, 10, len(subject)), "event": "fall"})
    subjects = pd.DataFrame({"subject": range(len(treated)), "end": 10.0, "pill": treated, **covariates})
    data = cf.read_events(
        events, subjects=subjects, covariates=list(covariates), outcomes=["fall"], treatments=["pill"]
    )
    return MODEL.given({"baseline": {"fall": rate}, "log_rate_ratio": -np.log(2)}, data)


def remedies(fit):
    evidence = Evidence(fit)
    exposed = evidence.overlap.exposed(1)
    return [evidence._subjects(1, exposed).remedy, evidence._events("pill", "fall", exposed).remedy]


def test_curves_are_aalen_johansens_and_ghosh_and_lins_by_hand():
    events = long((1, 1, "fall"), (1, 2, "death"), (2, 2, "fall"), (3, 4, "fall"), (3, 5, "death"))
    subjects = pd.DataFrame({"subject": [1, 2, 3, 4], "end": [2, 3, 5, 6]})
    data = cf.read_events(events, subjects=subjects, outcomes=["fall"], terminal=["death"], horizon=6)
    # Four are followed until time 2, and after that 3/4 live. Two are followed at times 4 and 5.
    falls, deaths = [0, 1 / 4, 2 / 4, 2 / 4 + 3 / 8], [0, 0, 1 / 4, 1 / 4 + 3 / 8]
    np.testing.assert_allclose(marginal_curves(data, [0, 1], np.array([0, 1, 2, 6])), [falls, deaths])


def test_a_trials_curves_are_by_arm_and_the_models_follow_its_rates():
    fit = trial([0, 1] * 100)
    end = fit.observed_curves().groupby("arm").last()
    counts = fit.data.counts()[:, 0]
    assert end["observed"].to_dict() == pytest.approx({"pill": counts[1::2].mean(), "no pill": counts[::2].mean()})
    assert end["model"].to_dict() == pytest.approx({"pill": 2.5, "no pill": 5.0}, rel=0.04)


def test_overlap_is_the_share_of_time_on_treatment():
    shares = trial([1] * 30 + [0] * 70, old=[1] * 40 + [0] * 60).overlap().set_index("stratum")["share_on_treatment"]
    assert shares.to_dict() == pytest.approx({"all the time": 0.3, "not old": 0.0, "old": 0.75})


def test_as_many_more_subjects_as_it_asks_for_would_pass():
    fit = trial([1] * 4 + [0] * 16, rate=0.4)
    subjects, events = remedies(fit)
    assert subjects == "It takes 10 subjects on pill: about 30 more subjects like these."
    copies = 1 + int(re.search(r"about (\d+) more", events)[1]) / 20

    def repeated(times):
        data = fit.data.take(np.tile(np.arange(20), int(times)))
        return remedies(MODEL.given({"baseline": {"fall": 0.4}}, data))[1]

    assert copies > 1
    assert repeated(np.ceil(copies)) == "" != repeated(np.ceil(copies) - 1)


def test_the_narrower_question_that_it_names_has_overlap():
    treated, old = [1] * 40 + [0, 1] * 30, [1] * 40 + [0] * 60
    overlap = Evidence(trial(treated, old=old)).overlap.finding(1, Reach())
    assert overlap.verdict == "fail" and "among the 60 subjects with “not old”" in overlap.remedy
    assert Evidence(trial(treated[40:])).overlap.finding(1, Reach()).verdict == "ok"


def test_where_few_were_treated_it_points_to_withholding():
    overlap = Evidence(trial([1] * 12 + [0] * 388)).overlap
    assert "Withholding pill" in overlap.finding(1, Question([1], extends=True).reach_of(1)).remedy
    assert overlap.finding(1, Reach()).verdict == "ok"


@pytest.mark.parametrize(("dosed_every", "verdict"), [(2, "ok"), (40, "fail")])
def test_a_brief_drug_that_is_often_chosen_at_low_readings_has_overlap(dosed_every, verdict):
    values = pd.DataFrame([(who, hour, "map", 60 + 20 * (hour % 2)) for who in range(40) for hour in range(1, 10)])
    values.columns = ["subject", "time", "name", "value"]
    doses = values.query("value == 60")[["subject", "time"]][::dosed_every].assign(event="pill")
    subjects = pd.DataFrame({"subject": range(40), "end": 10.0})
    data = cf.read_events(doses, subjects=subjects, measurements=values, outcomes=["fall"], treatments=["pill"])
    fit = cf.Hawkes(states=1, excitation=False, half_life=0.01, at_visits=["pill"]).given(
        {"baseline": 0.1, "between_visits": 0.01, **dict.fromkeys(SCALES, 0.5)}, data
    )
    assert Evidence(fit).overlap.finding(1, Reach(True, (), [cf.Below("map", 65)])).verdict == verdict
    assert fit.overlap()["share_of_visits"][0] == pytest.approx(len(doses) / len(values))


def test_a_drug_that_acts_through_a_value_is_on_for_as_long_as_it_moves_it():
    values = pd.DataFrame([(0, hour, "map", 60 + hour % 7) for hour in range(1, 50)])
    values.columns = ["subject", "time", "name", "value"]
    data = cf.read_events(long((0, 0.5, "pill")), end=50, measurements=values, outcomes=["fall"], treatments=["pill"])
    model, parameters = cf.Hawkes(states=1, excitation=False, half_life=0.01, step=0.05), dict.fromkeys(SCALES, 0.5)
    for response, is_material in ((1.0, True), (0.1, False)):
        fit = model.given(parameters | {"baseline": 0.1, "response": {"pill 3": response}}, data)
        half_life = np.log(2) / fit.problem.value_scales.response_decay[2]
        assert 50 * fit.overlap()["share_on_treatment"][0] == pytest.approx(half_life * is_material, rel=0.15, abs=0.1)
