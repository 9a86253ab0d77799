import json
from dataclasses import replace

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr

import ppl_cf as cf
from ppl_cf.hawkes import problem as hawkes_problem
from ppl_cf.storage.codec import Encoder, decode
from ppl_cf.storage.tags import PRIORS
from tests.report import studies
from tests.report.studies import CRISIS, DEATH, PILL, assert_same
from tests.support.models import awkward_records, random_fit

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(saved):
        saved.save(tmp_path / "saved.nc")
        return cf.load(tmp_path / "saved.nc")

    return save_and_load


@pytest.mark.parametrize("method", ["map", "nuts"])
def test_a_loaded_fit_gives_the_same_answers(reloaded, method):
    fit = studies.fitted(method)
    loaded = reloaded(fit)
    assert_same(*(one.counterfactual(cf.Withhold(PILL), draws=20, seed=3).events for one in (fit, loaded)))
    assert_same(fit.summary(), loaded.summary())
    assert (loaded.log_likelihood, loaded.options, repr(loaded)) == (fit.log_likelihood, fit.options, repr(fit))
    xr.testing.assert_identical(loaded.idata, fit.idata)


def test_given_parameters_keep_gaps_infusions_covariates_and_settings(reloaded):
    model = cf.Hawkes(step=0.5, half_life={"pill": np.inf}, pairs={("fever", "crisis"): "nothing"})
    fit = random_fit(model, awkward_records(), 0)
    loaded = reloaded(reloaded(fit))
    assert (loaded.problem.settings, loaded.problem.structure) == (model, fit.problem.structure)
    assert loaded.log_likelihood == fit.log_likelihood
    assert_same(*(one.counterfactual(cf.Withhold("drip"), draws=4).events for one in (fit, loaded)))


def test_doubts_and_the_choice_of_states_are_kept(reloaded):
    fit = studies.unconverged()
    fit.state_choice = pd.DataFrame({"elpd": [-1.5, -np.inf], "refitted": [0, 2]}, pd.Index([2, 1], name="states"))
    loaded = reloaded(fit)
    assert loaded.doubts() == fit.doubts() != []
    assert_same(loaded.state_choice, fit.state_choice)


def test_a_loaded_gp_gives_the_same_answers(reloaded):
    fit = studies.gp_fit()
    loaded = reloaded(fit)
    assert_same(*(one.counterfactual(cf.Withhold(PILL), draws=10).values for one in (fit, loaded)))
    assert_same(*(one.forecast(one.data, [20.0], at=12.0, draws=5) for one in (fit, loaded)))
    assert loaded.problem.settings.mean == cf.Splines()


def test_loading_consults_no_defaults(tmp_path, monkeypatch):
    fit = studies.fitted()
    fit.save(tmp_path / "fit.nc")
    for name in ("default_sites", "choose_structure", "TimeScale"):
        monkeypatch.delattr(hawkes_problem, name)
    assert cf.load(tmp_path / "fit.nc").log_likelihood == fit.log_likelihood


@pytest.mark.parametrize("ids", [[7, 2**62 + 1], ["007", "8"], ["a/b", "\N{GREEK SMALL LETTER BETA}"], range(400)])
def test_ids_and_dates_keep_their_type(reloaded, ids):
    table = pd.DataFrame({"subject": ids, "time": pd.Timestamp("2024-03-04 09:00"), "event": "crisis"})
    data = cf.read_events(table, outcomes=["crisis"], start="2024-03-04 08:00", end="2024-03-05 08:00")
    loaded = reloaded(cf.Hawkes(states=1, excitation=False).given({"baseline": 0.1}, data)).data
    for name in ("ids", "origin"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(data, name), strict=True)


def with_prior(prior):
    return replace(studies.MODEL, priors={"log_rate_ratio": prior}).given({"baseline": 0.1}, studies.records())


def every_kind_of_prior():
    normal, pair = dist.Normal(0.1, 0.7), dist.Normal(np.array([0.0, 1.0]), 0.5)
    on_numbers = "Beta Cauchy Chi2 Exponential Gamma Gumbel HalfCauchy HalfNormal InverseGamma Laplace Logistic"
    on_numbers += " LogNormal LogUniform Normal Pareto SoftLaplace StudentT Uniform Weibull"
    return [
        *(kind(*(0.3, 1.7, 2.1)[: len(names)]) for kind, names in map(PRIORS.get, on_numbers.split())),
        dist.MultivariateNormal(np.zeros(4), 0.5 + np.eye(4)),
        dist.TruncatedNormal(0.1, 0.7, low=0.0),
        dist.TruncatedCauchy(0.1, 0.7, high=2.0),
        dist.TruncatedNormal(0.1, 0.7, low=-1.0, high=2.0),
        dist.FoldedDistribution(normal),
        dist.MixtureSameFamily(dist.Categorical(np.array([0.3, 0.7])), pair),
        dist.MixtureSameFamily(dist.Categorical(logits=np.array([0.3, 0.7])), pair),
        normal.expand([4]).to_event(1),
    ]


def test_every_kind_of_prior_is_rebuilt_with_the_same_parameters():
    with cf.precision():
        for prior in every_kind_of_prior():
            rebuilt = decode(json.loads(json.dumps(Encoder({}).encode(prior, "prior"))), {}.get)
            assert type(rebuilt) is type(prior)
            assert rebuilt.shape() == prior.shape()
            for before, after in zip(jax.tree.leaves(prior), jax.tree.leaves(rebuilt), strict=True):
                np.testing.assert_array_equal(after, before)


def test_a_custom_prior_keeps_its_density(reloaded):
    fit = with_prior(dist.TruncatedNormal(jax.numpy.array([0.1, 0.2, 0.3, 0.4]), 0.7, high=2.0))
    loaded = reloaded(fit)
    with cf.precision():
        before, after = (float(one.priors["log_rate_ratio"].log_prob(np.ones((1, 4)))) for one in (fit, loaded))
    assert after == pytest.approx(before, rel=1e-6)
    assert repr(loaded.problem.settings) == repr(fit.problem.settings)


def test_flat_priors_round_trip(reloaded):
    fit = random_fit(cf.Hawkes(step=0.5, priors="flat"), awkward_records(), 0)
    loaded = reloaded(fit)
    assert loaded.problem.flat
    assert {name: repr(p.support) for name, p in loaded.priors.items()} == {
        name: repr(p.support) for name, p in fit.priors.items()
    }


def test_a_prior_with_code_of_its_own_is_refused_before_anything_is_overwritten(tmp_path):
    class Mine(dist.Normal):
        pass

    (tmp_path / "fit.nc").write_text("earlier work")
    with pytest.raises(cf.InputError, match=r"priors\['log_rate_ratio'\].*Mine.*Nothing was written"):
        with_prior(Mine(0.0, 1.0)).save(tmp_path / "fit.nc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier work"]


def test_a_loaded_policy_gives_the_same_advice_and_holds_no_records(reloaded):
    policy = studies.policy()
    loaded, history = reloaded(policy), studies.records().events.query("subject == 'bed-001'")
    assert repr(loaded) == repr(policy)
    assert_same(loaded.recommend(history, at=5.0), policy.recommend(history, at=5.0))
    assert_same(loaded.progress(), policy.progress())
    assert_same(*(studies.fitted().counterfactual(one, draws=2).events for one in (policy, loaded)))
    data = loaded.problem.data
    assert (loaded.fit, data.ids.tolist(), len(data.time), data.notes) == (None, [0], 0, ())
    with pytest.raises(cf.InputError, match=r"fit\.evaluate"):
        loaded.evaluate()


@pytest.mark.parametrize(
    "reward",
    [cf.GoodShare("a", ["b"]), cf.SquaredLoss({CRISIS: 1}), cf.SurvivalTime(DEATH), cf.Custom(len, {DEATH: -1})],
)
def test_rewards_are_kept_but_not_their_functions(reloaded, reward):
    expected = replace(reward, function=None) if isinstance(reward, cf.Custom) else reward
    assert reloaded(replace(studies.policy(), reward=reward)).reward == expected


def test_xarray_opens_the_file_and_finds_the_posterior(tmp_path):
    studies.fitted().save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert tree.attrs["ppl_cf_format"] == 1
        xr.testing.assert_equal(tree["posterior"].dataset, studies.fitted().idata["posterior"].dataset)
