"""Format 1 opens through one migration.

The release that wrote version_1 also wrote version_1_more, and gave the figures below. Never write either again.
"""

from dataclasses import replace

import h5netcdf
import numpy as np
import pytest

import ppl_cf as cf
from ppl_cf.hawkes.terms import TIME_TERMS
from ppl_cf.storage.container import checked_body, from_netcdf
from ppl_cf.storage.format_1 import migrate
from tests.storage.make_fixtures import folder_of
from tests.storage.support import assert_alike, plain_form
from tests.support.models import awkward_records

FIRST, MORE = folder_of(1), folder_of("1_more")


@pytest.mark.parametrize("path", sorted([*FIRST.glob("*.nc"), *MORE.glob("*.nc")]), ids=lambda path: path.stem)
def test_the_migration_gives_what_format_2_holds_for_the_same_result(path):
    version, *old = from_netcdf(checked_body(path))
    (manifest, arrays), (expected_manifest, expected_arrays) = migrate(*old), plain_form(cf.load(path))
    assert version == 1
    # A keyword that is newer than the file has the value that its absence means.
    if "trend" in manifest["configuration"]:
        of_values = {"log_scale": None, "at_visits": None, "process": True, "values_by_state": None}
        of_doses = {"amounts": False, "frailty": False, "onset": [], "own_half_life": [], "inhibition": []}
        manifest["configuration"] = dict.fromkeys(TIME_TERMS, False) | of_values | of_doses | manifest["configuration"]
        manifest["choices"] |= {"own_half_life": [], "amounts": {}, "shares_frailty": False}
        manifest["data"] |= {"with_amounts": [], "episodes": {}}
        for rule in manifest.get("rules", ()):
            rule |= {"amount": None, "reads": []}
    elif isinstance(manifest["configuration"]["mean"], dict):
        manifest["configuration"]["mean"]["knots"] = None
    assert manifest == expected_manifest
    np.testing.assert_equal(arrays, expected_arrays)


@pytest.mark.parametrize(("name", "third"), [("hawkes", "kind"), ("gp", "value")])
def test_the_records_and_draws_are_those_in_the_file(name, third):
    fit = cf.load(FIRST / f"{name}.nc")
    draws = {"posterior": fit.draws.posterior, "robust_posterior": fit.draws.used, "sample_stats": fit.draws.stats}
    records = {"subject_0": fit.data.subject, "time_1": fit.data.time, f"{third}_2": getattr(fit.data, third)}
    with h5netcdf.File(FIRST / f"{name}.nc") as file:
        for group, found in (draws | {"log_likelihood": {"records": fit.draws.by_subject}, "arrays": records}).items():
            held = file[group]
            assert_alike(found, {name: held[name][...] for name in held.variables if name not in held.dimensions})


@pytest.mark.parametrize("name", ["hawkes", "policy"])
def test_every_later_term_is_off(name):
    problem = cf.load(FIRST / f"{name}.nc").problem
    settings, structure = problem.settings, problem.structure
    assert (settings.trend, settings.daily, settings.tick, settings.once) == (False, False, 0, ())
    assert (settings.saturation, settings.modifiers, structure.saturating, structure.modified) == (False, False, (), ())
    assert (problem.timed, structure.timed, structure.once, structure.coarse) == ((), (), (), False)
    assert (problem.data.planned_end, problem.data.timezone) == (None, None)
    assert type(problem).bind(settings, cf.load(FIRST / "hawkes.nc").data).structure == structure


def test_a_policys_belief_has_no_time_terms():
    assert cf.load(FIRST / "policy.nc").tuned.agent.model.timed.shape == (6, 0)


def test_given_parameters_keep_gaps_covariates_and_lasting_exposure():
    fit = cf.load(MORE / "given.nc")
    assert_alike(fit.data, replace(awkward_records(), planned_end=None, notes=fit.data.notes))
    assert fit.problem.settings.half_life == {"pill": np.inf}
    assert fit.log_likelihood == pytest.approx(-30.771424765213805, rel=1e-9)


def test_text_ids_dates_and_the_choice_of_states_are_kept():
    fit = cf.load(MORE / "dated.nc")
    assert_alike(fit.data.ids, np.array(["007", "\N{GREEK SMALL LETTER BETA}"], object))
    assert_alike(fit.data.origin, np.full(2, np.datetime64("2024-03-04T08:00", "us")))
    expected = {"states": [2, 1], "elpd": [-1.5, -np.inf], "refitted": [0, 2], "warning": ["", "x"]}
    assert fit.state_choice.reset_index().to_dict("list") == expected


def test_what_a_gp_left_to_the_defaults_is_written_out():
    fit = cf.load(MORE / "gp_first.nc")
    covariance = ("integrated_ou", "intercept", "slope", "curvature")
    assert fit.problem.settings == cf.CounterfactualGP(1, {"drug": cf.ShortLong()}, "first", covariance, True)
    assert fit.log_likelihood == pytest.approx(-40.490905941713535, rel=1e-9)


def test_blind_rules_keep_their_options_and_reward():
    policy = cf.load(MORE / "blind.nc")
    assert policy.rules == (
        cf.Rule("crisis", ["pill", "drip", None], (0.1, 2.0), max_doses=2),
        cf.Rule("fever", "pill"),
    )
    assert (policy.reward, policy.tuned.agent.model) == (cf.Custom(None, {"death": -5}), None)
    table = policy.bare_table()
    assert table["treatment"].tolist() == ["pill", "drip", "nothing", "pill"]
    np.testing.assert_allclose(table["probability"], [0.24670861, 0.50593389, 0.24735749, 1.0], rtol=1e-6)
