"""Whoever is saved from death is censored as everyone else is."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.data.censoring import Censoring

SIZE, HORIZON, RATIO = 8000, 10.0, 2.5
ENDS = {
    "planned": lambda death, planned: planned,
    "not stated": np.minimum,
    "the paperwork's date": lambda death, planned: np.where(death < planned, death + 0.05, planned),
    "a placeholder": lambda death, planned: np.where(death < planned, HORIZON, planned),
}


def cohort(ends, follow_up=lambda rng, drug, frail: rng.uniform(3, 11, SIZE)):
    """A lasting drug multiplies the death rate. Returns the what-if of withholding it, and the closed forms."""
    rng = np.random.default_rng(0)
    frail, drug = rng.random(SIZE) < 0.3, rng.random(SIZE) < 0.5
    without = np.where(frail, 0.12, 0.01)
    actual, planned = without * RATIO**drug, np.minimum(follow_up(rng, drug, frail), HORIZON)
    death = rng.exponential(1 / actual)
    rows = [(one, 0.0, "drug") for one in np.flatnonzero(drug)]
    rows += [(one, death[one], "death") for one in np.flatnonzero(death < planned)]
    data = cf.read_events(
        pd.DataFrame(rows, columns=["subject", "time", "event"]),
        subjects=pd.DataFrame({"subject": range(SIZE), "end": ENDS[ends](death, planned), "frail": frail}),
        covariates=["frail"],
        terminal=["death"],
        treatments=["drug"],
        horizon=HORIZON,
    )
    truth = {
        "baseline": {"death": 0.01 * 12 ** frail.mean()},
        "log_rate_ratio": np.log(RATIO),
        "covariate_effect": np.log(12) * frail.std(),
    }
    fit = cf.Hawkes(states=1, excitation=False, half_life={"drug": np.inf}).given(truth, data)
    exact = {
        "risk": (np.exp(-actual * HORIZON) - np.exp(-without * HORIZON)).mean(),
        "deaths": (np.exp(-actual * planned) - np.exp(-without * planned)).mean(),
        "time at risk": (-np.expm1(-without * planned) / without).mean(),
        "planned": planned,
    }
    return fit.counterfactual(cf.Withhold("drug"), draws=8), exact


@pytest.mark.parametrize("ends", ENDS)
def test_staggered_censoring_gives_the_closed_forms(ends):
    whatif, exact = cohort(ends)
    # Each bound is three to five times the spread of its figure from cohort to cohort.
    assert whatif.risks().loc["death", "difference"] == pytest.approx(exact["risk"], abs=0.012)
    assert whatif.summary().loc["death", "difference"] == pytest.approx(exact["deaths"], abs=0.007)
    assert whatif.times_at_risk().mean() == pytest.approx(exact["time at risk"], abs=0.08)
    assert not whatif.completes_records
    assert np.array_equal(whatif.data.follow_until, exact["planned"]) == (ends == "planned")


@pytest.mark.parametrize("ends", ["planned", "not stated"])
@pytest.mark.parametrize("lost", ["drug", "frail"])
def test_censoring_that_depends_on_treatment_or_a_covariate_does_not_bias_the_risk(ends, lost):
    def follow_up(rng, drug, frail):
        return np.where({"drug": drug, "frail": frail}[lost], rng.uniform(1, 5, SIZE), HORIZON)

    whatif, exact = cohort(ends, follow_up)
    assert whatif.completes_records
    assert whatif.risks().loc["death", "difference"] == pytest.approx(exact["risk"], abs=0.012)
    unchanged = whatif.fit.counterfactual(cf.AsObserved(), draws=2).risks()
    assert (unchanged[["difference", "lower", "upper"]] == 0).all().all()


def test_a_subjects_drawn_end_is_the_same_alone_and_in_company():
    data = cohort("not stated")[0].data
    some = np.flatnonzero(data.censoring.ended)[:20]
    np.testing.assert_array_equal(data.take(some).follow_until, data.follow_until[some])
    assert (data.follow_until >= data.end).all()


def test_the_reverse_kaplan_meier_and_the_score_test_by_hand():
    censoring = Censoring(np.array([1.0, 2, 2, 3, 5]), np.array([False, True, False, False, False]), 5.0)
    times, followed = censoring.curve
    assert times.tolist() == [1, 2, 3]
    assert followed == pytest.approx([4 / 5, 4 / 5 * 2 / 3, 4 / 5 * 2 / 3 / 2])
    # The first and the fourth are marked, from times 0 and 2.5.
    z = censoring.dependence(np.ones(5), np.array([0, np.inf, np.inf, 2.5, np.inf]))
    assert z == pytest.approx((4 / 5 + 0 + 1 / 2) / np.sqrt(4 / 25 + 0 + 1 / 4))
