"""Subjects cut across blocks give the same answers as subjects in one block."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.replay import Cohort
from ppl_cf.fitting.density import Density
from ppl_cf.hawkes import blocks
from tests.support.models import random_fit


@pytest.fixture(scope="module")
def data():
    """Times are rounded, so that some cuts fall among tied events."""
    rng, ends = np.random.default_rng(0), np.array([5.0, 2200.0, 9.0, 700.0])
    subject = np.repeat(range(4), (3 * ends).astype(int))
    times, names = np.ceil(rng.uniform(0, ends[subject])), rng.choice(["crisis", "pill"], len(subject), p=[0.6, 0.4])
    events = pd.DataFrame({"subject": subject, "time": times + rng.choice([0, -0.4], len(times)), "event": names})
    subjects = pd.DataFrame({"subject": range(4), "end": ends})
    return cf.read_events(events.drop_duplicates(), subjects=subjects, outcomes=["crisis"], treatments=["pill"])


def both_ways(answer, monkeypatch):
    cut = answer(True)
    monkeypatch.setattr(blocks, "block_size", lambda *_: 1 << 14)
    for one, other in zip(cut, answer(False), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("settings", [{"states": 1}, {"states": 3}, {"switching": "event", "half_life": 2.0}], ids=str)
def test_the_density_the_states_and_the_abducted_paths(data, settings, monkeypatch):
    fit = random_fit(cf.Hawkes(step=1.0, **settings), data, seed=0)

    def answer(cut):
        problem = fit.problem.on(data)
        assert problem.packing.rows.cut_subjects == cut
        density, cohort = Density(problem), Cohort(problem, 0)
        paths = np.asarray(cohort.abduct([fit.centre] * 24, np.arange(24)).paths)
        inside = np.flatnonzero(cohort.timeline.inside)
        return *density(density.point(fit.centre)), *problem.read(fit.centre), paths[:, inside]

    both_ways(answer, monkeypatch)


def test_newtons_maximum(data, monkeypatch):
    model = cf.Hawkes(states=1, effects="additive", half_life=3.0, priors="flat")

    def answer(cut):
        fit = model.fit(data)
        assert fit.problem.packing.rows.cut_subjects == cut
        return fit.centre.values()

    both_ways(answer, monkeypatch)
