"""The state-space likelihood against the dense one."""

import numpy as np
import pytest

from ppl_cf.fitting.density import Density
from ppl_cf.gp.responses import rise_and_fall
from tests.gp.conftest import MODELS
from tests.gp.dense import awkward_traces, log_likelihood, with_draws


def assert_matches_dense(fit, values):
    found = fit.density(fit.density.point(values)).by_subject
    expected = [log_likelihood(fit.problem, values, fit.data, subject) for subject in range(fit.data.n_subjects)]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_each_subjects_likelihood_is_the_dense_one(arbitrary):
    fit, draws = arbitrary
    for values in draws:
        assert_matches_dense(fit, values)


def test_the_gradient_is_that_of_finite_differences(arbitrary):
    fit, (values, _) = arbitrary
    density, point = fit.density, fit.density.point(values)
    slopes = [(density(point + move).value - density(point - move).value) / 2e-5 for move in 1e-5 * np.eye(len(point))]
    np.testing.assert_allclose(density(point).gradient, slopes, rtol=1e-6, atol=1e-6)


def test_traces_in_several_blocks():
    fit, (values,) = with_draws(MODELS["shared"], awkward_traces((70, 3) * 20), count=1)
    assert fit.problem.pack().blocks > 1
    assert_matches_dense(fit, values)


def test_one_long_trace_does_not_pad_the_others():
    fit, _ = with_draws(MODELS["shared"], awkward_traces((5000, *[5] * 1000)), count=1)
    assert fit.problem.pack().rows.time.size < 3 * (len(fit.data.time) + len(fit.data.dose_time))


def test_renumbering_the_classes_changes_no_likelihood(arbitrary):
    fit, (values, _) = arbitrary
    problem, density = fit.problem, Density(fit.problem)
    order = np.roll(np.arange(problem.components), 1)
    moved = problem.permute(values, order)
    np.testing.assert_allclose(density(density.point(moved)).by_subject, density(density.point(values)).by_subject)
    np.testing.assert_array_equal(problem.signature(moved), problem.signature(values)[order])


@pytest.mark.parametrize("apart", [0, 1e-13, 1e-9, -1e-9])
def test_the_short_response_reaches_its_limit_as_the_rates_meet(apart):
    since = np.array([0, 0.1, 3, 1e4])
    np.testing.assert_allclose(rise_and_fall(0.7 + apart, 0.7, since, np), 0.7 * since * np.exp(-0.7 * since), 1e-8)
