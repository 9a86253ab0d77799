import pytest

from ppl_cf.api.gp import CounterfactualGP
from ppl_cf.data.traces import read_traces
from ppl_cf.gp.settings import Actions, Box, ShortLong, Splines
from ppl_cf.gp.simulate import simulate_traces
from tests.gp.dense import awkward_traces, with_draws

MODELS = {
    "shared": CounterfactualGP(3, {"a": Box(1.5, by_class=True), "b": Box(float("inf"))}, Splines(span=(0, 14))),
    "everything": CounterfactualGP(
        classes=2,
        response={"a": ShortLong(by_class=True), "b": Box(2.0)},
        mean="first",
        covariance=["matern", "integrated_ou", "intercept", "slope", "curvature"],
        actions=Actions(window=1.0, by_class=True, measurements_by_class=True),
    ),
    "mixed model": CounterfactualGP(1, {"a": None, "b": ShortLong()}, Splines(2, 1), ["intercept", "slope"]),
}


@pytest.fixture(scope="session", params=MODELS)
def arbitrary(request):
    """A model at two arbitrary sets of parameters, on awkward traces; the fullest is on the log scale."""
    return with_draws(MODELS[request.param], awkward_traces(transform="log" if request.param == "everything" else None))


@pytest.fixture(scope="session")
def model():
    return CounterfactualGP(classes=3, response={"drug": Box(2.0)}, mean=Splines())


@pytest.fixture(scope="session")
def fitted(model):
    return model.fit(read_traces(*simulate_traces(300, "A", seed=0)[:2]), seed=0)
