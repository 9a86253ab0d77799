"""Both samplers answer to posteriors that are known exactly."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import ppl_cf as cf
from tests.support.ward import STAGED


@pytest.fixture(scope="module")
def sparse():
    rows = [(0, time, "common") for time in np.linspace(0.1, 9.9, 30)] + [(0, 5.0, "rare")]
    return cf.read_events(
        pd.DataFrame(rows, columns=["subject", "time", "event"]), outcomes=["common", "rare", "unseen"], end=10.0
    )


@pytest.mark.parametrize("method", ["map", "nuts"])
def test_draws_match_a_conjugate_posterior_even_with_no_events(sparse, method):
    model = cf.Hawkes(states=1, excitation=False, trend=False, priors={"baseline": dist.Gamma(1.0, 2.0)})
    draws = model.fit(sparse, method=method, chains=2, draws=1500).used["baseline"][:, 0]
    for column, count in zip(draws.T, (30, 1, 0), strict=True):
        exact = stats.gamma(1 + count, scale=1 / 12)
        assert column.mean() == pytest.approx(exact.mean(), rel=0.1)
        assert stats.kstest(column, exact.cdf).statistic < 0.05


def test_groups_count_once_in_the_robust_spread():
    """Four copies of each subject tell no more than one."""
    table = STAGED.table(40, seed=0).query("event == 'crisis'")
    copies = pd.concat(table.assign(subject=table["subject"] + 40 * copy) for copy in range(4))
    subjects = pd.DataFrame({"subject": range(160), "end": 72.0, "patient": np.arange(160) % 40})
    data = cf.read_events(copies, outcomes=["crisis"], subjects=subjects, group="patient")
    spread = cf.Hawkes(states=1, excitation=False, trend=False).fit(data, draws=1000).summary()["sd"].item()
    assert spread == pytest.approx(data.counts()[:40].std(ddof=1) / 72 / np.sqrt(40), rel=0.08)


@pytest.mark.slow
def test_nuts_numbers_the_states_alike_in_every_chain_and_serves_the_same_calls():
    data = cf.read_events(STAGED.table(30, seed=0), **STAGED.reading(30, 0))
    model = cf.Hawkes(states=2, step=2.0, half_life=2.0, excitation=False, trend=False, frailty=False)
    fit = model.fit(data, method="nuts", chains=2)
    baseline = fit.idata["posterior"]["baseline"].sel(event="crisis")
    assert (baseline.sel(state=0) < baseline.sel(state=1)).all()
    assert fit.check().loc["divergences", "verdict"] == "ok"
    assert fit.check().loc["effective draws", "verdict"] == "ok"
    exact, quick = (one.counterfactual(cf.Withhold("high")).summary().loc["crisis"] for one in (fit, model.fit(data)))
    assert abs(exact["difference"] - quick["difference"]) < 0.15 * (exact["upper"] - exact["lower"])

    fit.predictive()
    idata = fit.predictive(prior=True, draws=10)
    assert idata["posterior_predictive"]["counts"].shape == (*fit.draws.by_subject.shape, 4)
    assert idata["prior_predictive"]["counts"].dims == ("chain", "draw", "subject", "type")
    simulated, observed = (idata[group]["counts"].mean() for group in ("posterior_predictive", "observed_data"))
    assert float(simulated) == pytest.approx(float(observed), rel=0.05)


def test_nuts_refuses_flat_priors(sparse):
    with pytest.raises(cf.InputError, match="improper"):
        cf.Hawkes(priors="flat").fit(sparse, method="nuts")
