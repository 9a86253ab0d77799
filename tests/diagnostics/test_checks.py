"""Each check fires where it should, and stays quiet on a sound fit."""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.diagnostics import event_checks, residuals
from ppl_cf.diagnostics.convergence import convergence_findings
from ppl_cf.diagnostics.finding import as_table
from ppl_cf.fitting.fit import Fit
from tests.support.models import CLINIC, clinic, on_events
from tests.support.ward import STAGED


@pytest.fixture(scope="module")
def sound():
    return cf.Hawkes().fit(cf.read_events(STAGED.table(100, seed=0), **STAGED.reading(100, 0)))


def fired(findings):
    return set(as_table(findings).query("verdict != 'ok'").index)


def test_a_sound_fit_passes_every_check(sound):
    table = sound.check()
    assert len(table) == 12
    assert (table["verdict"] == "ok").all(), table
    assert (table["next_step"] == "").all()


def test_starts_that_disagree(sound):
    estimate = sound.estimate._replace(starts=np.array([-100.0, -130, -130, -131]))
    assert fired(convergence_findings(Fit(sound.problem, sound.options, estimate, sound.draws))) == {"starts"}


def test_chains_that_disagree_or_diverge(sound):
    apart = sound.draws.posterior | {
        "baseline": sound.draws.posterior["baseline"] * np.array([1, 3])[:, None, None, None]
    }
    stats = sound.draws.stats | {"diverging": np.arange(200).reshape(2, 100) < 5}
    options = replace(sound.options, method="nuts")
    fit = Fit(sound.problem, options, sound.estimate, sound.draws._replace(posterior=apart, stats=stats))
    assert fired(convergence_findings(fit)) == {"R-hat", "effective draws", "divergences"}
    assert "did not converge" in fit.summary()["warning"].iloc[0]


def test_an_empty_state():
    fit = clinic(100, parameters=CLINIC | {"initial": [0.999, 0.001], "switch_rate": [1e-4, 0.15]})
    assert "empty states" in fired(event_checks.state_findings(fit))


def test_states_that_are_alike():
    fit = clinic(100, parameters=CLINIC | {"baseline": np.array([[0.2], [0.25]]), "log_rate_ratio": 0.0})
    assert fired(event_checks.state_findings(fit)) == {"distinct states"}


def test_a_pair_never_seen_in_sequence():
    result = event_checks.identifiability(on_events([(1, "crisis"), (2, "pill")], {"baseline": 1.0}))
    assert result.verdict == "warn"
    assert result.figure.endswith("not pill -> crisis")


@pytest.mark.parametrize(("effect", "verdict"), [(-1.0, "ok"), (1.0, "warn")])
def test_a_drug_can_make_excitation_unstable(effect, verdict):
    parameters = {"baseline": 1.0, "branching": {("crisis", "crisis"): 0.5}, "log_rate_ratio": effect}
    assert event_checks.stability(on_events([(1, "crisis"), (2, "pill")], parameters, half_life=1.0)).verdict == verdict


def test_a_model_too_simple_for_the_records(sound):
    table = cf.Hawkes(states=1, excitation=False).fit(sound.data).check()
    assert set(table.query("verdict != 'ok'").index) == {"time rescaling", "predicted counts", "predicted gaps"}


def test_rounding_and_short_records_do_not_fail_the_residuals():
    model, parameters = cf.Hawkes(states=1, excitation=False), {"baseline": 1.0}
    events = model.given(parameters, outcomes=["crisis"]).simulate(1000, 2.0)
    rounded = events.assign(time=np.ceil(events["time"] * 2) / 2)
    data = cf.read_events(rounded, outcomes=["crisis"], subjects=pd.DataFrame({"subject": range(1000), "end": 2.0}))
    assert residuals.rescaling(model.given(parameters, data)).verdict == "ok"
    assert residuals.rescaling(model.given({"baseline": 1.4}, data)).verdict == "warn"


@pytest.mark.slow
def test_effects_that_are_mostly_prior(sound):
    model = cf.Hawkes(states=1, excitation=False, priors={"log_rate_ratio": dist.Normal(0.0, 0.01)})
    assert fired(event_checks.prior_bound_effects(model.fit(sound.data, robust=False))) == {"effects from data"}


def radius(fit):
    return float(event_checks.stability(fit).figure.split()[2])


def frail_ward(parameters, rows, **roles):
    events = pd.DataFrame([(one, *row) for one in range(4) for row in rows], columns=["subject", "time", "event"])
    subjects = pd.DataFrame({"subject": range(4), "end": 50.0, "frail": [0, 1, 0, 1]})
    data = cf.read_events(events, subjects=subjects, covariates=["frail"], outcomes=["crisis"], **roles)
    return cf.Hawkes(states=1, half_life=0.5).given({"baseline": 0.2} | parameters, data)


def test_stability_allows_for_covariates_and_for_several_drugs():
    rows, breeds = [(1, "crisis"), (2, "a"), (2, "b")], {"branching": {("crisis", "crisis"): 0.5}}
    for parameters, factor in (({"covariate_effect": -1.0}, np.e), ({"log_rate_ratio": np.log(1.8)}, 1.8**2)):
        assert radius(frail_ward(breeds | parameters, rows, treatments=["a", "b"])) == round(0.5 * factor, 2)


@pytest.mark.parametrize(("stops", "expected"), [(0.0, 0.0), (3.0, 1.5)])
def test_an_infusions_restarts_breed_only_as_fast_as_it_stops(stops, expected):
    parameters = {"branching": {("drip", "drip"): 3.0, ("drip", "drip stop"): stops}}
    rows = [(1, "crisis"), (2, "drip"), (3, "drip stop")]
    assert radius(frail_ward(parameters, rows, treatments=["drip"], infusions=["drip"])) == expected


def test_predictive_checks_fail_where_every_simulated_study_runs_away():
    fit = frail_ward({"branching": 0.5, "covariate_effect": 2.0}, [(1, "crisis")])
    assert [one.verdict for one in residuals.predictive(residuals.Replicates(fit))] == ["fail", "fail"]


def test_residuals_of_a_few_events_are_no_pass():
    assert (
        residuals.rescaling(frail_ward({"baseline": 0.04}, [(5, "crisis"), (20, "crisis")])).verdict == "not possible"
    )
