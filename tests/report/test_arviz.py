"""ArviZ must work on `fit.idata` as it is."""

import subprocess
import sys

import arviz_plots
import arviz_stats
import numpy as np
import pytest
from matplotlib import pyplot

from tests.report import studies

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


@pytest.fixture(scope="module", params=["map", "nuts", "gp"])
def fit(request):
    return studies.gp_fit() if request.param == "gp" else studies.fitted(request.param)


def test_summary_names_and_means_are_ours(fit):
    summary = arviz_stats.summary(fit.idata, round_to="none")
    assert list(summary.index) == list(fit.summary().index)
    means = np.concatenate([draws.mean((0, 1)).ravel() for draws in fit.draws.posterior.values()])
    np.testing.assert_allclose(summary["mean"], means)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_leaves_out_subjects(fit):
    loo = arviz_stats.loo(fit.idata, pointwise=True)
    assert loo.elpd_i["subject"].values.tolist() == fit.data.ids.tolist()
    assert fit.log_likelihood - 60 < loo.elpd < fit.log_likelihood


def test_psense_scores_every_parameter(fit):
    table = arviz_stats.psense_summary(fit.idata)
    assert len(table) == len(fit.summary())
    assert np.isfinite(table[["prior", "likelihood"]].to_numpy(float)).all()


@pytest.mark.parametrize(
    ("method", "plot"), [("map", "plot_forest"), ("map", "plot_psense_dist"), ("nuts", "plot_trace_dist")]
)
def test_plots_draw_from_it(method, plot):
    idata = studies.fitted(method).idata
    # ArviZ leaves matplotlib to read `$` as mathematics, unless the user turns that off.
    with pyplot.rc_context({"text.parse_math": False}):
        drawn = getattr(arviz_plots, plot)(idata, var_names=["baseline"], backend="matplotlib")
        figure = drawn.viz["figure"].item()
        figure.canvas.draw()
    assert sum(len(axes.lines) for axes in figure.axes) >= idata["posterior"].sizes["event"]
    pyplot.close(figure)


@pytest.mark.skipif(arviz_stats.__version__.startswith("0."), reason="only ArviZ 1 imports NumPyro lazily")
def test_a_fit_works_after_arviz_was_imported_first():
    script = """
import arviz_base, pandas, ppl_cf as cf
events = pandas.DataFrame({"subject": 1, "time": [1.0, 2.0], "event": "x"})
fit = cf.Hawkes(states=1, excitation=False, priors="flat").fit(cf.read_events(events, outcomes=["x"], end=4.0))
print(fit.centre["baseline"].item())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert float(printed) == pytest.approx(0.5, rel=1e-3)
