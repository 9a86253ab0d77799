"""A process that nothing excites: its half-life is unknown, and the posterior is a funnel in three dimensions."""

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import ppl_cf as cf
from ppl_cf.fitting.axes import shape_axes
from ppl_cf.fitting.funnels import straighten_funnels
from ppl_cf.fitting.laplace import curvature

HOURS, SUBJECTS = 20.0, 20
PRIORS = {"baseline": dist.LogNormal(0.0, 1.0), "branching": dist.Exponential(2.0), "half_life": dist.LogNormal(0, 1.5)}
MODEL = cf.Hawkes(states=1, trend=False, priors=PRIORS)
TIMES = np.sort(np.random.default_rng(0).uniform(0, HOURS, (SUBJECTS, 15)))


@pytest.fixture(scope="module")
def data():
    events = pd.DataFrame({"subject": np.repeat(range(SUBJECTS), 15), "time": TIMES.ravel(), "event": "tick"})
    return cf.read_events(events, outcomes=["tick"], end=HOURS)


@pytest.fixture(scope="module")
def exact():
    """Each parameter's distribution function on the log scale, by summing over a grid."""
    axes = {"baseline": np.linspace(-0.9, 0.1, 50), "branching": np.linspace(-12, 2, 90)}
    axes["half_life"] = np.linspace(-7, 8, 90)
    baseline, branching, half_life = map(np.exp, axes.values())
    lags, log_mass = TIMES[:, :, None] - TIMES[:, None], np.empty((50, 90, 90))
    for index, decay in enumerate(np.log(2) / half_life):
        pushes = (decay * np.exp(-decay * np.abs(lags)) * (lags > 0)).sum(-1).ravel()
        expected = baseline[:, None] * HOURS * SUBJECTS + branching * -np.expm1(-decay * (HOURS - TIMES)).sum()
        log_mass[..., index] = np.log(baseline[:, None, None] + branching[:, None] * pushes).sum(-1) - expected
    log_mass += -(axes["baseline"][:, None, None] ** 2) / 2 - (axes["half_life"] / 1.5) ** 2 / 2
    mass = np.exp(log_mass + (axes["branching"] - 2 * branching)[:, None] - log_mass.max())
    margins = [mass.sum(tuple({0, 1, 2} - {axis})) / mass.sum() for axis in range(3)]
    return {name: (at, np.cumsum(one) - one / 2) for (name, at), one in zip(axes.items(), margins, strict=True)}


@pytest.mark.parametrize("method", ["map", "nuts"])
def test_both_samplers_draw_the_funnel(data, exact, method):
    fit = MODEL.fit(data, method=method, chains=2, draws=1500)
    assert fit.mixing[1] > 1000
    for name, (at, below) in exact.items():
        shares = np.interp(np.log(fit.draws.posterior[name].ravel()), at, below)
        assert stats.kstest(shares, "uniform").statistic < 0.05


def test_the_log_jacobians_are_those_of_the_maps(data):
    fit = MODEL.fit(data)
    with cf.precision():
        funnels = straighten_funnels(fit.density, curvature(fit.density, fit.density.point(fit.centre)))
        for frame in (funnels, funnels._replace(given=shape_axes(fit.density, funnels.given))):
            places = np.random.default_rng(0).normal(0, 2.5, (40, 3))
            slopes, claimed = jax.jit(jax.vmap(jax.jacfwd(jax.device_put(frame).place, has_aux=True)))(places)
            assert np.ptp(np.linalg.slogdet(slopes)[1] - claimed) < 1e-8


def test_nuts_runs_on_until_it_has_enough_unless_told_how_long(data, monkeypatch):
    monkeypatch.setattr("ppl_cf.fitting.sampling.ENOUGH_DRAWS", 600)
    fit, told = (MODEL.fit(data, method="nuts", chains=1, draws=draws) for draws in (None, 200))
    assert fit.n_draws > 500 and fit.mixing[1] > 600
    assert told.n_draws == 200
    assert told.check().loc["effective draws", "verdict"] == "warn"
    np.testing.assert_array_equal(told.draws.posterior["branching"], fit.draws.posterior["branching"][:, :200])


def test_coordinates_stay_round_where_a_short_half_life_frees_an_effect_from_its_baseline():
    events = pd.DataFrame({"subject": np.repeat(range(30), 24), "event": np.tile(["tick"] * 20 + ["drug"] * 4, 30)})
    events["time"] = np.random.default_rng(0).uniform(0, HOURS, len(events))
    model = cf.Hawkes(states=1, excitation=False, priors={"exposure_half_life": dist.LogNormal(np.log(8.0), 1.5)})
    fit = model.fit(cf.read_events(events, outcomes=["tick"], treatments=["drug"], end=HOURS))
    density, half_life = fit.density, fit.density.site == "exposure_half_life"
    with cf.precision():
        funnels = straighten_funnels(density, curvature(density, density.point(fit.centre)))
        point = np.asarray(funnels.place(-2.5 * half_life)[0])
        axes = np.asarray(jax.jacfwd(funnels.place, has_aux=True)(-2.5 * half_life)[0])[:, ~half_life]
    assert point[half_life] < np.log(0.5)
    # If the effect carried the baseline along, this would be over 40.
    assert np.linalg.cond(axes.T @ density.differences(point).information @ axes) < 10
