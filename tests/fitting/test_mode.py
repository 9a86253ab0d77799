import math
from itertools import islice

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoDelta
from numpyro.optim import Adam

import ppl_cf as cf
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.maximise import EXACT, em_steps, maximise
from ppl_cf.hawkes.problem import HawkesProblem
from tests.support.shared import shared
from tests.support.ward import INTENSIVE_CARE, STAGED


@pytest.fixture(scope="module")
def table():
    return STAGED.table(40, seed=0)


@pytest.fixture(scope="module")
def data(table):
    return cf.read_events(table, **STAGED.reading(40, 0))


@pytest.fixture(scope="module")
def fit(data):
    return cf.Hawkes().fit(data)


@pytest.mark.parametrize("switching", ["time", "event", "subject"])
def test_em_never_lowers_the_posterior(data, switching):
    problem = HawkesProblem.bind(cf.Hawkes(switching=switching), data)
    density = Density(problem)
    start = density.point(problem.start(np.random.default_rng(0), 1))
    values = [density(point).value for point in [start, *(point for point, _ in islice(em_steps(density, start), 30))]]
    assert len(values) == 31
    assert (np.diff(values) > 0).all()
    assert values[-1] - values[0] > 100


def test_one_em_step_solves_a_poisson_model(data):
    priors = {"baseline": dist.Exponential(5.0)}
    model = cf.Hawkes(states=1, effects="additive", excitation=False, priors=priors)
    density = Density(HawkesProblem.bind(model, data))
    point, _ = next(em_steps(density, np.full(4, -1.0)))
    np.testing.assert_allclose(np.exp(point), (data.counts().sum(0) + 1) / (40 * 72 + 5))


def test_a_fit_climbs_to_a_stated_stop_and_orders_its_states(data):
    fit = cf.Hawkes(states=2, trend=False, frailty=False).fit(data)
    assert fit.estimate.stop == "converged"
    assert (np.diff(fit.estimate.trace) > -1e-6).all()
    assert len(fit.estimate.starts) == 4
    quiet, busy = fit.summary().loc[["baseline[0, crisis]", "baseline[1, crisis]"], "estimate"]
    assert quiet < 0.3 < 0.8 < busy
    assert "warning" not in fit.summary()


@pytest.mark.slow
def test_a_fit_that_stops_early_says_so_everywhere(data):
    with pytest.warns(cf.FitWarning, match="ran out of its 1 steps"):
        fit = cf.Hawkes(states=2, trend=False, frailty=False).fit(data, max_steps=1, starts=1, draws=10)
    whatif = fit.counterfactual(cf.Withhold("high"), draws=2)
    for table in (fit.summary(), fit.states(), fit.effects(average=False), whatif.summary()):
        assert table["warning"].str.contains("did not converge").all()
    assert "did not converge" in repr(fit)
    assert "did not converge" in repr(whatif)
    assert fit.check().loc["optimiser", "verdict"] == "fail"


def answers(fit):
    return fit.effects(average=False), fit.counterfactual(cf.Withhold("high"), draws=40).summary()


@pytest.mark.slow
def test_units_do_not_matter(fit, table):
    reading = STAGED.reading(40, 0) | {"subjects": None, "end": 3.0}
    days = cf.Hawkes().fit(cf.read_events(table.assign(time=table["time"] / 24), **reading))
    (effects, summary), (in_days, summary_in_days) = answers(fit), answers(days)
    pd.testing.assert_frame_equal(effects, in_days.assign(half_life=in_days["half_life"] * 24), rtol=1e-2)
    pd.testing.assert_frame_equal(summary, summary_in_days, rtol=1e-2, atol=0.03)


@pytest.mark.slow
def test_row_order_does_not_matter(fit, table):
    shuffled = cf.Hawkes().fit(cf.read_events(table.sample(frac=1, random_state=0), **STAGED.reading(40, 0)))
    for ours, theirs in zip(answers(fit), answers(shuffled), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.slow
def test_other_records_of_the_same_size_compile_nothing(fit, caplog):
    answers(fit)
    with jax.log_compiles():
        answers(cf.Hawkes().fit(cf.read_events(STAGED.table(43, seed=1), **STAGED.reading(43, 1))))
    assert [record.message for record in caplog.records if "Compiling" in record.message] == []


def test_priors_print_and_can_be_replaced(data):
    model = cf.Hawkes(states=1, priors={"log_rate_ratio": dist.Normal(2.0, 0.001), "half_life": dist.Uniform(8.0, 9.0)})
    assert "log_rate_ratio ~ Normal(loc=2, scale=0.001)" in repr(model)
    assert "branching ~ Exponential" in repr(model)
    values = model.fit(data).estimate.values
    np.testing.assert_allclose(values["log_rate_ratio"], 2.0, atol=0.01)
    assert ((values["half_life"] > 8) & (values["half_life"] < 9)).all()
    for prior, message in ((dist.Normal(), "cannot be negative"), (dist.LogNormal(np.zeros(7)), "shape")):
        with pytest.raises(cf.InputError, match=message):
            cf.Hawkes(priors={"baseline": prior}).fit(data)


def test_the_model_runs_under_numpyros_own_inference_in_float64_only(data):
    model = cf.Hawkes(states=1, half_life=2.0, excitation=False, effects="additive").numpyro_model(data)
    with pytest.raises(cf.InputError, match="precision"):
        model()
    with cf.precision():
        guide = AutoDelta(model)
        result = SVI(model, guide, Adam(0.03), Trace_ELBO()).run(jax.random.key(0), 400, progress_bar=False)
        rates = guide.median(result.params)["baseline"][0]
    np.testing.assert_allclose(rates, data.counts().sum(0) / (40 * 72), rtol=0.02)
    assert not jax.config.read("jax_enable_x64")


def test_the_published_hawkes_fit_comes_out():
    times = pd.read_csv(shared("hawkes_classic") / "retweets_niwa.csv")["minutes"].unique()
    events = pd.DataFrame({"subject": 1, "time": times, "event": "retweet"})
    data = cf.read_events(events, outcomes=["retweet"], start=-1e-9, end=times.max())
    fit = cf.Hawkes(states=1, priors="flat").fit(data)
    baseline, branching, half_life = fit.summary()["estimate"]
    decay = math.log(2) / half_life
    # From the documentation of the R package stelfi 1.0.2.
    assert [baseline, branching * decay, decay] == pytest.approx([0.06328099, 0.07596531, 0.07911346], rel=5e-4)
    assert fit.log_likelihood == pytest.approx(-1114.364, abs=1e-3)
    assert fit.summary()["sd"].iloc[0] == pytest.approx(0.01778, rel=0.15)


@pytest.fixture(scope="module")
def cgd():
    return cf.read_events(shared("cgd") / "cgd.csv", outcomes=["infection"], treatments=["rIFN-g"], covariates=[])


def spread(lower, upper):
    """The standard error on the log scale that a 90% interval implies."""
    return math.log(upper / lower) / (2 * 1.645)


def test_cgds_rate_ratio_comes_out_with_a_robust_interval(cgd):
    model = cf.Hawkes(states=1, priors="flat", excitation=False)
    robust, naive = (model.fit(cgd, robust=on, draws=1000).effects(average=False).iloc[0] for on in (True, False))
    assert robust["rate_ratio"] == pytest.approx((20 / 18953) / (56 / 18524), rel=1e-4)
    assert robust["half_life"] == math.inf
    assert spread(naive["lower"], naive["upper"]) == pytest.approx(0.26, abs=0.02)
    assert spread(robust["lower"], robust["upper"]) == pytest.approx(0.32, abs=0.025)


@pytest.mark.slow
def test_cgds_average_ratio_holds_under_the_default_model(cgd):
    # From the default 100 draws, the interval's width varies by a tenth from seed to seed.
    row = cf.Hawkes().fit(cgd, draws=500).effects(draws=400).iloc[0]
    assert 0.28 < row["average_ratio"] < 0.45
    assert spread(row["average_lower"], row["average_upper"]) == pytest.approx(0.32, rel=0.2)


def test_newtons_maximum_is_the_one_that_the_general_search_finds():
    data = cf.read_events(INTENSIVE_CARE.table(40, seed=0), **INTENSIVE_CARE.reading(40, 0))
    model = cf.Hawkes(states=1, effects="additive", priors="flat", half_life=1.5)
    quick = model.fit(data)
    general = type(quick).of(quick.problem, quick.options)
    assert len(quick.estimate.trace) == 0 < len(general.estimate.trace)
    assert 0 <= quick.log_likelihood - general.log_likelihood < 0.01
    np.testing.assert_allclose(quick.centre["baseline"], general.centre["baseline"], rtol=1e-3, atol=1e-9)
    assert np.isfinite(quick.summary()).all().all()


def test_under_flat_priors_a_rate_at_its_bound_has_an_upper_limit():
    times = np.arange(1.0, 200)
    data = cf.read_events(pd.DataFrame({"subject": 0, "time": times, "event": "tick"}), outcomes=["tick"], end=200.0)
    summary = cf.Hawkes(states=1, priors="flat", half_life=0.3).fit(data).summary()
    # From 0 the log likelihood falls in a line, and the limit is where the likelihood is down to 5%.
    decay = math.log(2) / 0.3
    slope = 199 * (decay / math.expm1(decay) - 1)
    limits = summary.loc["branching[0, tick -> tick]", ["estimate", "lower", "upper"]]
    assert limits.tolist() == pytest.approx([0, 0, math.log(0.05) / slope], rel=0.05)
    assert summary.loc["baseline[0, tick]", "sd"] == pytest.approx(199**0.5 / 200, rel=0.15)


@pytest.fixture(scope="module")
def crowd():
    return cf.Hawkes(states=2, excitation=False, trend=False).fit(
        cf.read_events(cf.simulate_ward(400), **STAGED.reading(400, 0))
    )


@pytest.mark.parametrize("subjects", [30, 150], ids=["too few to guide the search", "enough"])
def test_starts_compared_on_a_sample_lead_to_the_mode_of_all_the_subjects(crowd, subjects, monkeypatch):
    monkeypatch.setattr("ppl_cf.hawkes.problem.SEARCH_ROWS", 1)
    monkeypatch.setattr("ppl_cf.hawkes.problem.SEARCH_SUBJECTS", subjects)
    sampled = cf.Hawkes(states=2, excitation=False, trend=False).fit(crowd.data)
    assert sampled.estimate.stop == "converged"
    assert sampled.estimate.starts.max() > crowd.estimate.starts.max() / 2
    assert (np.diff(sampled.estimate.trace) > -1e-6).all()
    for name, value in crowd.centre.items():
        np.testing.assert_allclose(sampled.centre[name], value, rtol=1e-3, atol=1e-3)


def test_a_samples_information_shortens_the_climb_on_all_the_subjects(crowd):
    density, sample = crowd.density, Density(crowd.problem.on(crowd.data.sample(150, 0)))
    start = maximise(sample, sample.point(crowd.centre), EXACT, 500, int).point
    plain, guided = (maximise(density, start, EXACT, 500, int, guide) for guide in (None, sample))
    assert guided.trace[-1] == pytest.approx(plain.trace[-1], abs=1e-4)
    assert len(guided.trace) < len(plain.trace)
    cut_short = maximise(density, start, EXACT, 3, int, sample)
    assert (cut_short.stop, len(cut_short.trace)) == ("ran out of its 3 steps", 4)


def test_a_tight_prior_does_not_stall_a_guided_search(crowd):
    model = cf.Hawkes(states=1, excitation=False, priors={"trend": dist.Normal(0.0, np.geomspace(1e-5, 1e-2, 6))})
    density = Density(model._bind(crowd.data))
    sample = Density(density.problem.on(crowd.data.sample(200, 0)))
    start = density.point(density.problem.start(np.random.default_rng(0), 0))
    assert maximise(density, start, EXACT, 150, int, sample).stop == "converged"


@pytest.mark.parametrize("route", ["refit", 30, 150], ids=["from another fit", "from a sample", "guided by one"])
def test_under_flat_priors_a_rate_that_began_at_zero_can_rise(route, monkeypatch):
    roles = {"outcomes": ["crisis"], "treatments": ["low", "high", "inert"]}
    parameters = {"baseline": [0.5, 0.2, 0.2, 0.2], "branching": 0.03, "log_rate_ratio": -0.3}
    model = cf.Hawkes(states=1, priors="flat", half_life=1.0)
    data = cf.read_events(model.given(parameters, **roles).simulate(1500, 24.0), end=24.0, **roles)
    direct, few = model.fit(data), model.fit(data.sample(30 if route == "refit" else route, 0))
    assert few.centre["branching"].min() < 1e-6 < 0.01 < direct.centre["branching"].min()
    if route != "refit":
        monkeypatch.setattr("ppl_cf.hawkes.problem.SEARCH_ROWS", 1)
        monkeypatch.setattr("ppl_cf.hawkes.problem.SEARCH_SUBJECTS", route)
    fit = few.refit(data) if route == "refit" else model.fit(data)
    assert fit.estimate.stop == "converged"
    assert fit.log_likelihood == pytest.approx(direct.log_likelihood, abs=1e-3)
