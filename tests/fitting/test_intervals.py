"""Intervals with few groups, under flat priors and after a poor search, on Poisson counts where the answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_cf as cf
from ppl_cf.fitting.laplace import curvature
from ppl_cf.fitting.sandwich import jackknives

MODEL = cf.Hawkes(states=1, excitation=False, trend=False, frailty=False)
FLAT = cf.Hawkes(states=1, excitation=False, priors="flat")
EFFECT, BASELINE = "log_rate_ratio[0, drug -> crisis]", "baseline[0, crisis]"
SUBJECTS = np.arange(48)
TREATED = SUBJECTS % 2 == 1
COUNTS = np.random.default_rng(0).poisson(20 * np.random.default_rng(1).lognormal(0, 0.5, 48))


def trial(counts=COUNTS, treated=TREATED, site=None, **covariates):
    owner = np.repeat(np.arange(len(counts)), counts)
    crises = pd.DataFrame({"subject": owner, "time": np.random.default_rng(2).uniform(0, 100, len(owner))})
    doses = pd.DataFrame({"subject": np.flatnonzero(treated), "time": 0.0, "event": "drug"})
    columns = covariates if site is None else covariates | {"site": site}
    return cf.read_events(
        pd.concat([crises.assign(event="crisis"), doses]),
        subjects=pd.DataFrame({"subject": range(len(counts)), "end": 100.0, **columns}),
        outcomes=["crisis"],
        treatments=["drug"],
        covariates=list(covariates),
        group=None if site is None else "site",
    )


def test_the_jackknife_of_a_cluster_trial_is_that_of_its_totals():
    site = SUBJECTS % 6
    fit = FLAT.fit(trial(site=site))
    mode = fit.density.point(fit.centre)
    _, by_group = jackknives(fit.density, curvature(fit.density, mode), fit.density.differences(mode).scores)
    totals = np.bincount(site, COUNTS).reshape(3, 2)  # [site, arm]
    left_out = (totals.sum(0) - totals) / 2
    moves = (left_out / totals.mean(0) - 1) * [-1, 1]
    effect = fit.density.labels == EFFECT
    np.testing.assert_allclose(by_group.moves[:, effect].ravel(), moves.ravel(), atol=1e-3)
    assert by_group.df[effect] == pytest.approx(4, rel=0.02)  # Welch's, for two like arms of three
    half_width = stats.t(4).ppf(0.95) * np.linalg.norm(moves)
    assert np.sqrt(by_group.covariance[effect, effect]) * 1.645 == pytest.approx(half_width, rel=0.02)


def test_a_large_models_shortcut_keeps_the_effect_and_is_close_elsewhere(monkeypatch):
    fit = FLAT.fit(trial())
    mode = fit.density.point(fit.centre)
    arguments = fit.density, curvature(fit.density, mode), fit.density.differences(mode).scores
    (full,) = jackknives(*arguments)
    monkeypatch.setattr("ppl_cf.fitting.sandwich.MOST_PLANES", 0)
    (short,) = jackknives(*arguments)
    effect = fit.density.labels == EFFECT
    assert np.array_equal(short.moves[:, effect], full.moves[:, effect])
    assert not np.array_equal(short.moves, full.moves)
    np.testing.assert_allclose(np.sqrt(np.diag(short.covariance)), np.sqrt(np.diag(full.covariance)), rtol=0.1)
    assert short.covariance[0, 1] == pytest.approx(full.covariance[0, 1], rel=0.2)


def test_groups_that_happen_to_agree_do_not_narrow_an_interval():
    counts, site = np.tile(COUNTS[:12], 4), SUBJECTS // 12
    alone, grouped = (MODEL.fit(trial(counts, site=one)).summary() for one in (None, site))
    np.testing.assert_allclose(grouped[["lower", "upper"]], alone[["lower", "upper"]], rtol=0.01, atol=1e-3)


def test_widening_stops_short_of_the_prior():
    counts = np.array([2, 300, 200, 3, 5, 9])
    row = MODEL.fit(trial(counts, TREATED[:6]), draws=500).summary().loc[EFFECT]
    assert 0.7 < row["sd"] < 1.05


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"site": SUBJECTS // 24}, "two groups cannot show.*leave `group` out"),
        ({"site": SUBJECTS % 8, "treated": SUBJECTS % 8 == 0}, "one or two groups carry.*Add groups"),
        ({"treated": SUBJECTS == 0}, "one or two subjects carry.*robust=False"),
    ],
)
def test_a_comparison_that_too_few_carry_is_refused(data, words, tmp_path):
    fit = MODEL.fit(trial(**data))
    assert pd.Series(fit.refusals("drug")).str.contains(words).tolist() == [True]
    assert fit.doubts() == fit.refusals("drug")
    row = fit.summary().loc[EFFECT]
    assert row[["sd", "lower", "upper"]].isna().all()
    assert fit.refusals("drug")[0] in row["warning"]
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(cf.load(tmp_path / "fit").summary(), fit.summary())


def test_a_baseline_that_two_groups_carry_is_refused_without_the_effect():
    fit = MODEL.fit(trial(site=SUBJECTS % 4))
    table = fit.summary()
    assert table["lower"].isna().to_dict() == {BASELINE: True, EFFECT: False}
    assert (table["warning"] != "").to_dict() == {BASELINE: True, EFFECT: False}
    assert fit.doubts() == fit.refusals("drug") == []


def test_an_arm_with_no_events_has_the_exact_upper_limit(tmp_path):
    fit = FLAT.fit(trial(np.where(TREATED, 0, 5)))
    row, exact = fit.summary().loc[EFFECT], 0.05 ** (-1 / 120) - 1  # all 120 events fall among the controls
    assert row["estimate"] == row["lower"] == -np.inf
    assert np.exp(row["upper"]) == pytest.approx(exact, rel=0.05)
    assert fit.effects(average=False)["upper"].item() == pytest.approx(exact, rel=0.3)
    assert fit.doubts() == []
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(cf.load(tmp_path / "fit").summary(), fit.summary())


def test_an_effect_that_a_covariate_mimics_is_not_identified():
    fit = FLAT.fit(trial(arm=1.0 * TREATED))
    row = fit.summary().loc[EFFECT]
    assert (row["lower"], row["upper"]) == (-np.inf, np.inf)
    assert row[["estimate", "sd"]].isna().all()
    assert "not identified" in fit.refusals("drug")[0]


def test_the_estimate_moves_to_a_better_mode_that_the_draws_find():
    sound = MODEL.fit(trial())
    poor = sound.estimate._replace(values=sound.centre | {"log_rate_ratio": sound.centre["log_rate_ratio"] + 0.4})
    fit = type(sound)(sound.problem, sound.options, poor)
    assert fit.log_likelihood < sound.log_likelihood - 10
    with pytest.warns(cf.FitWarning, match="better mode"):
        table = fit.summary()
    pd.testing.assert_frame_equal(table, sound.summary(), atol=0.01)
    assert fit.log_likelihood == pytest.approx(sound.log_likelihood, abs=0.01)

    kept_apart = type(sound)(sound.problem, sound.options, poor, sound.draws)
    assert "outside its own interval" in kept_apart.doubts()[0]
