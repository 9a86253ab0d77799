import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.replay import Cohort
from ppl_cf.fitting.density import Density
from tests.support import reference
from tests.support.models import awkward_records, on_events, random_fit

MODES = [
    {"states": 1},
    {"states": 1, "effects": "additive"},
    {"states": 2, "switching": "time"},
    {"states": 3, "switching": "time"},
    {"states": 2, "switching": "time", "effects": "additive"},
    {"states": 2, "switching": "event"},
    {"states": 2, "switching": "event", "effects": "additive"},
    {"states": 3, "switching": "subject"},
    {"states": 2, "switching": "subject", "effects": "additive", "half_life": 0.5},
    {
        "states": 2,
        "half_life": {"pill": math.inf},
        "pairs": {("fever", "crisis"): "modulate", ("pill", "fever"): "excite"},
    },
]


@pytest.mark.parametrize("settings", MODES, ids=str)
def test_likelihood_equals_the_slow_reference(settings):
    fit = random_fit(cf.Hawkes(step=1.0, **settings), awkward_records(), seed=0)
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood(fit), abs=1e-6)


def test_a_short_lived_effect_gets_a_finer_quadrature():
    parameters = {"baseline": 0.5, "log_rate_ratio": 2.0, "exposure_half_life": 0.02}
    fit = on_events([(1.2, "pill"), (1.21, "crisis"), (5, "pill")], parameters, switching="subject")
    exact = reference.log_likelihood(fit)
    assert fit.log_likelihood == pytest.approx(exact, abs=1e-6)
    assert fit.problem.read(fit.centre).log_evidence.sum() == pytest.approx(exact, abs=1e-3)


@pytest.fixture(scope="module")
def fit():
    return random_fit(cf.Hawkes(step=1.0), awkward_records(), seed=1)


def test_the_numpyro_model_has_that_likelihood_and_its_gradient(fit):
    density = fit.density
    point = density.point(fit.estimate.values)
    here = density(point)
    assert here.by_subject.sum() == pytest.approx(reference.log_likelihood(fit), abs=1e-3)
    nudges = 1e-6 * np.eye(len(point))
    slopes = [(density(point + nudge).value - density(point - nudge).value) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(here.gradient, slopes, atol=1e-5)


def test_state_probabilities_equal_the_enumerated_ones(fit):
    paths = reference.subject_likelihood(fit, 0)[1]
    states = fit.states().query("subject == 'a'")
    assert states["end"].tolist() == [1, 2, 3, 4, 4.5]
    np.testing.assert_allclose(states["state_1"], np.array(list(paths.values())) @ np.array(list(paths)), atol=1e-4)


def test_abducted_paths_follow_the_joint_posterior(fit):
    cohort, draws = Cohort(fit.problem, seed=0), 3000
    cells = (cohort.timeline.subject == 0) & (cohort.timeline.switch > 0)
    paths = np.asarray(cohort.abduct([fit.centre] * draws, np.arange(draws)).paths)[:draws, np.flatnonzero(cells)]
    seen = Counter(map(tuple, paths.tolist()))
    for path, chance in reference.subject_likelihood(fit, 0)[1].items():
        assert abs(seen[path] - draws * chance) < 4 * math.sqrt(draws * chance) + 1


def test_subjects_share_nothing_however_they_are_packed(fit):
    many = fit.data.take(np.tile([0, 1, 2], 700))
    crowd = fit.problem.on(many)
    assert crowd.packing.blocks > 5
    alone = fit.problem.read(fit.centre).log_evidence.sum()
    assert crowd.read(fit.centre).log_evidence.sum() == pytest.approx(700 * alone, rel=1e-12)


def test_a_subjects_abducted_path_is_the_same_alone_as_in_company(fit):
    def paths(data):
        cohort = Cohort(fit.problem.on(data), seed=0)
        timeline = cohort.timeline
        drawn = np.asarray(cohort.abduct([fit.centre] * 64, np.arange(64)).paths)[:, : len(timeline.time)]
        return [drawn[:, (timeline.subject == one) & timeline.inside] for one in range(data.n_subjects)]

    for position, together in enumerate(paths(fit.data)):
        np.testing.assert_array_equal(paths(fit.data.take(np.array([position])))[0], together)


def test_rows_loaded_and_summed_in_parts_give_the_same_density(fit, monkeypatch):
    """A late subject has more events at one instant than a byte can count."""
    data = fit.data.take(np.tile([0, 1, 2], 200))
    repeats = np.ones(len(data.time), int)
    repeats[np.flatnonzero((data.kind == 0) & (data.time < data.end[data.subject]))[-1]] = 300
    data = replace(data, **{name: getattr(data, name).repeat(repeats) for name in ("subject", "time", "kind")})
    whole = Density(fit.problem.on(data))
    point = whole.point(fit.centre)
    expected = whole(point)
    monkeypatch.setattr("ppl_cf.hawkes.loading.PART_ROWS", 2500)
    monkeypatch.setattr("ppl_cf.hawkes.problem.SHARE_ROWS", 2048)
    parts = Density(fit.problem.on(data))
    assert len(parts.problem.shares(parts.records)) > 2
    assert int(parts.records.blocks) > int(whole.records.blocks)
    assert np.asarray(parts.records.rows.arrivals).max() >= 300
    for one, other in zip(parts(point), expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9)


def test_a_class_that_falls_far_behind_can_still_win():
    times = np.concatenate([np.linspace(0.001, 1, 1000), [2000.0]])
    parameters = {"baseline": [[0.5], [5.0]]}
    rows, roles = [(time, "crisis") for time in times], {"outcomes": ["crisis"]}
    fit = on_events(rows, parameters, end=2000.0, roles=roles, states=2, switching="subject")
    assert fit.log_likelihood == pytest.approx(math.log(0.5) + 1001 * math.log(0.5) - 1000)


def test_events_on_the_hour_stay_in_their_cell_in_any_unit():
    def likelihood(unit):
        rows = [(hour / unit, "crisis") for hour in (1, 2, 3, 5, 7, 7, 8, 11, 13)]
        parameters = {"baseline": [[0.1 * unit], [2.0 * unit]], "switch_rate": 0.3 * unit}
        fit = on_events(rows, parameters, end=14 / unit, roles={"outcomes": ["crisis"]}, states=2, step=1 / unit)
        return fit.log_likelihood - len(rows) * math.log(unit)

    assert likelihood(24.0) == pytest.approx(likelihood(1.0), abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"states": 0}, "whole number"),
        ({"states": 100}, "past the limit"),
        ({"switching": "times"}, "Did you mean 'time'"),
        ({"step": -1}, "above 0"),
        ({"step": 1e-9}, "grid cells"),
        ({"priors": {"basline": None}}, "Did you mean 'baseline'"),
        ({"priors": {"baseline": 1.0}}, "NumPyro distribution"),
        ({"half_life": {"pil": 1}}, "Did you mean 'pill'"),
        ({"half_life": {"crisis": math.inf}}, "Only an exposure"),
        ({"pairs": {("pill", "crisis"): "excites"}}, "Did you mean 'excite'"),
    ],
    ids=str,
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(cf.InputError, match=message):
        cf.Hawkes(**settings).fit(awkward_records())


def test_a_table_is_not_taken_for_records():
    with pytest.raises(cf.InputError, match="read_events"):
        cf.Hawkes().fit(pd.DataFrame())
