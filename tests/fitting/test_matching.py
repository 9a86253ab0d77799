"""A draw's components are told apart by whichever parameter separates them."""

from itertools import permutations

import numpy as np
import pytest

import ppl_cf as cf
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import Frame
from ppl_cf.fitting.matching import Reference
from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.settings import Box, ShortLong
from ppl_cf.gp.simulate import simulate_traces
from ppl_cf.hawkes.problem import HawkesProblem
from tests.gp.dense import awkward_traces
from tests.support.ward import STAGED


@pytest.fixture(scope="module")
def densities():
    events = cf.read_events(STAGED.table(5, seed=0), **STAGED.reading(5, 0))
    traces = cf.read_traces(*simulate_traces(12, "A", seed=0)[:2])
    gp = cf.CounterfactualGP(classes=3, response={"drug": Box(2.0, by_class=True)})
    return {
        "hawkes": Density(HawkesProblem.bind(cf.Hawkes(states=3), events)),
        "gp": Density(GPProblem.bind(gp, traces)),
    }


@pytest.mark.parametrize(
    ("family", "site"),
    [("hawkes", site) for site in ("baseline", "branching", "log_rate_ratio", "switch_rate", "switch_shift")]
    + [("gp", site) for site in ("mean", "effect", "share")],
)
def test_components_that_differ_in_one_site_are_put_back_in_order(densities, family, site):
    density, rng = densities[family], np.random.default_rng(0)
    problem, size = density.problem, len(density.site)
    alike = {name: np.full(prior.shape(), problem.sites[name].centre, float) for name, prior in problem.priors.items()}
    mode = density.point(alike) + rng.normal(size=size) * (density.site == site)
    reference = Reference.of(density, Frame(mode, 0.02 * np.eye(size), density.on_log_scale))
    for order in permutations(range(3)):
        draw = density.values(mode + 0.02 * rng.normal(size=size))
        matched = reference.match(problem, problem.permute(draw, np.array(order)))
        for name, value in draw.items():
            np.testing.assert_array_equal(matched[name], value)


def test_each_response_of_a_gp_is_put_down_to_its_own_treatment():
    model = cf.CounterfactualGP(classes=2, response={"a": ShortLong(by_class=True), "b": Box(2.0)})
    effects = GPProblem.bind(model, awkward_traces()).treatment_of
    assert sorted((label.split("[")[0], name) for label, name in effects.items()) == [
        ("effect", "b"),
        *[("long_height", "a")] * 2,
        *[("short_height", "a")] * 2,
    ]
