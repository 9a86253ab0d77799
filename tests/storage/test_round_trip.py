import json
import re
import sys
from dataclasses import dataclass, replace

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr

import ppl_cf as cf
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.data.records import EventData
from ppl_cf.gp import problem as gp_problem
from ppl_cf.hawkes import problem as hawkes_problem
from ppl_cf.hawkes.terms import TIME_TERMS
from ppl_cf.storage import records
from ppl_cf.storage.container import from_netcdf, to_netcdf
from ppl_cf.storage.priors import FAMILIES, read_prior, write_prior
from tests.report import studies
from tests.report.studies import CRISIS, DEATH, PILL, assert_same
from tests.storage.make_fixtures import folder_of
from tests.storage.support import assert_alike, dated_clinic, parts_of, plain_form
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
    assert_alike(parts_of(loaded), parts_of(fit))
    assert_same(*(one.counterfactual(cf.Withhold(PILL), draws=20, seed=3).events for one in (fit, loaded)))
    assert_same(fit.summary(), loaded.summary())
    assert (loaded.log_likelihood, loaded.options, repr(loaded)) == (fit.log_likelihood, fit.options, repr(fit))
    xr.testing.assert_identical(loaded.idata, fit.idata)


def test_given_parameters_keep_gaps_infusions_covariates_and_settings(reloaded):
    model = cf.Hawkes(states=2, step=0.5, half_life={"pill": np.inf}, pairs={("fever", "crisis"): "nothing"})
    fit = random_fit(model, awkward_records(), 0)
    loaded = reloaded(fit)
    assert_alike(parts_of(loaded), parts_of(fit))
    assert loaded.log_likelihood == fit.log_likelihood
    assert_same(*(one.counterfactual(cf.Withhold("drip"), draws=4).events for one in (fit, loaded)))


def test_every_time_term_and_resolved_choice_is_kept(reloaded):
    data = dated_clinic(8)
    model = cf.Hawkes(states=2, tick=0.25, **dict.fromkeys(TIME_TERMS, True))
    fit = random_fit(model, replace(data, planned_end=data.end + 1, notes=("One row was left out.",)), 0)
    assert (len(fit.problem.timed), fit.data.timezone) == (len(TIME_TERMS), "Europe/London")
    assert_alike(parts_of(reloaded(fit)), parts_of(fit))


def test_what_happens_only_once_is_kept(reloaded):
    fit = random_fit(cf.Hawkes(states=1, once=["fever"]), awkward_records(), 0)
    assert reloaded(fit).problem.structure.once == (1,)


def test_open_limits_and_parameters_with_no_interval_are_kept(reloaded):
    fit = studies.fitted()
    first, second = fit.summary().index[:2]
    draws = fit.draws._replace(limits={first: np.array([0.1, 0.0, np.inf])}, unsupported={second: "has no interval."})
    assert_alike(reloaded(HawkesFit(fit.problem, fit.options, fit.estimate, draws)).draws, draws)


def test_a_field_that_storage_has_not_been_taught_fails_the_save(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class WithRoutes(EventData):
        route: np.ndarray | None = None

    monkeypatch.setattr(records, "EventData", WithRoutes)
    with pytest.raises(TypeError, match="route"):
        studies.fitted().save(tmp_path / "fit.nc")


@pytest.mark.parametrize("name", ["hawkes", "gp", "policy"])
def test_a_file_names_no_class(name):
    manifest, arrays = plain_form(cf.load(folder_of(2) / f"{name}.nc"))
    words = set(re.findall(r'"(\w+)"', json.dumps([manifest, {group: list(arrays[group]) for group in arrays}])))
    modules = [module for path, module in sys.modules.items() if path.startswith("ppl_cf.")]
    classes = {kind.__name__ for module in modules for kind in vars(module).values() if isinstance(kind, type)}
    assert {"HawkesProblem", "Policy", "Box"} <= classes
    assert not {word for word in words & classes if word[0].isupper()} - set(FAMILIES)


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
    assert_alike(parts_of(loaded), parts_of(fit) | {"problem": replace(fit.problem, settings=loaded.problem.settings)})
    resolved = {"mean": cf.Splines(5, 2), "covariance": ("matern",), "covariance_by_class": False}
    assert loaded.problem.settings == replace(fit.problem.settings, **resolved)


def test_loading_consults_no_defaults(tmp_path, monkeypatch):
    fits = {"hawkes.nc": studies.fitted(), "gp.nc": studies.gp_fit()}
    for name, fit in fits.items():
        fit.save(tmp_path / name)
    for name in ("default_sites", "choose_structure", "resolve_priors"):
        monkeypatch.delattr(hawkes_problem, name)
        monkeypatch.delattr(gp_problem, name)
    monkeypatch.delattr(hawkes_problem, "TimeScale")
    monkeypatch.delattr(gp_problem, "measure_scales")
    for term in TIME_TERMS.values():
        monkeypatch.setattr(term, "of", None)
    assert studies.fitted().problem.timed
    for name, fit in fits.items():
        assert cf.load(tmp_path / name).log_likelihood == fit.log_likelihood


@pytest.mark.parametrize(
    ("ids", "year"),
    [
        ([7, 2**62 + 1], 2024),
        (["007", "8"], 2400),
        (["a/b", "\N{GREEK SMALL LETTER BETA}"], 1969),
        ([f"bed {n}" for n in range(600)], 2024),
    ],
)
def test_ids_and_dates_keep_their_type(reloaded, ids, year):
    starts = pd.date_range(f"{year}-03-04 08:00:00.000001", periods=len(ids), freq="7min", unit="us")
    subjects = pd.DataFrame({"subject": ids, "start": starts, "end": starts + pd.Timedelta(days=1)})
    table = pd.DataFrame({"subject": ids, "time": starts + pd.Timedelta(hours=1), "event": "crisis"})
    data = cf.read_events(table, subjects=subjects, outcomes=["crisis"])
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
        *(kind(*(0.3, 1.7, 2.1)[: len(names)]) for kind, names in map(FAMILIES.get, on_numbers.split())),
        dist.MultivariateNormal(np.zeros(4), 0.5 + np.eye(4)),
        dist.TruncatedNormal(0.1, 0.7, low=0.0),
        dist.TruncatedCauchy(0.1, 0.7, high=2.0),
        dist.TruncatedNormal(0.1, 0.7, low=-1.0, high=2.0),
        dist.FoldedDistribution(normal),
        dist.MixtureSameFamily(dist.Categorical(np.array([0.3, 0.7])), pair),
        dist.MixtureSameFamily(dist.Categorical(logits=np.array([0.3, 0.7])), pair),
        normal.expand([4]).to_event(1),
        dist.ImproperUniform(dist.constraints.positive, (), (2,)),
    ]


def test_every_kind_of_prior_is_rebuilt_with_the_same_parameters():
    with cf.precision():
        priors = every_kind_of_prior()
        manifest = from_netcdf(to_netcdf({"priors": [write_prior(prior, "mine") for prior in priors]}, {})).manifest
        assert_alike([read_prior(section) for section in manifest["priors"]], priors)


def test_a_custom_prior_keeps_its_density(reloaded):
    fit = with_prior(dist.TruncatedNormal(jax.numpy.array([0.1, 0.2, 0.3, 0.4]), 0.7, high=2.0))
    loaded = reloaded(fit)
    with cf.precision():
        before, after = (float(one.priors["log_rate_ratio"].log_prob(np.ones((1, 4)))) for one in (fit, loaded))
    assert after == pytest.approx(before, rel=1e-6)
    assert repr(loaded.problem.settings) == repr(fit.problem.settings)


def test_flat_priors_round_trip(reloaded):
    fit = random_fit(cf.Hawkes(states=2, step=0.5, priors="flat"), awkward_records(), 0)
    loaded = reloaded(fit)
    assert loaded.problem.flat
    assert {name: repr(p.support) for name, p in loaded.priors.items()} == {
        name: repr(p.support) for name, p in fit.priors.items()
    }


def test_a_prior_with_code_of_its_own_is_refused_before_anything_is_overwritten(tmp_path):
    class Mine(dist.Normal):
        pass

    (tmp_path / "fit.nc").write_text("earlier work")
    with pytest.raises(cf.InputError, match=r"nothing was written.*Mine in priors\['log_rate_ratio'\]"):
        with_prior(Mine(0.0, 1.0)).save(tmp_path / "fit.nc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier work"]


def test_a_loaded_policy_gives_the_same_advice_and_holds_no_records(reloaded):
    policy = studies.policy()
    loaded, history = reloaded(policy), studies.records().events.query("subject == 'bed-001'")
    assert_alike(loaded, policy)
    assert_same(loaded.recommend(history, at=5.0), policy.recommend(history, at=5.0))
    assert_same(loaded.progress(), policy.progress())
    assert_same(*(studies.fitted().counterfactual(one, draws=2).events for one in (policy, loaded)))
    data = loaded.problem.data
    assert (loaded.fit, data.ids.tolist(), len(data.time), data.notes) == (None, [0], 0, ())
    with pytest.raises(cf.InputError, match=r"fit\.evaluate"):
        loaded.evaluate()


def test_a_policy_that_was_bound_to_records_is_saved_without_them(reloaded):
    policy = replace(studies.policy(), problem=studies.fitted().problem, cautions=("Overlap is thin.",))
    loaded = reloaded(policy)
    assert_alike(loaded.problem.data, studies.policy().problem.data)
    assert loaded.cautions == policy.cautions


@pytest.mark.parametrize(
    "reward",
    [cf.GoodShare("a", ("b",)), cf.SquaredLoss({CRISIS: 1}), cf.SurvivalTime(DEATH), cf.Custom(len, {DEATH: -1})],
)
def test_rewards_are_kept_but_not_their_functions(reloaded, reward):
    expected = replace(reward, function=None) if isinstance(reward, cf.Custom) else reward
    assert reloaded(replace(studies.policy(), reward=reward)).reward == expected


def test_xarray_and_arviz_open_the_file_and_find_the_draws_and_records_labelled(tmp_path):
    from arviz_stats import summary

    fit = studies.fitted()
    fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert tree.attrs["ppl_cf_format"] == 2
        xr.testing.assert_equal(tree["posterior"].dataset, fit.idata["posterior"].dataset)
        assert_same(*(summary(one, var_names="baseline", kind="stats") for one in (tree, fit.idata)))
        data = tree["data"].dataset
        rows = {"subject": data["id"][data["event_subject"]], "time": data["event_time"]}
        rows["event"] = data["type"][data["event_type"]]
        assert {name: column.values.tolist() for name, column in rows.items()} == fit.data.events.to_dict("list")
