"""ArviZ must work on `fit.idata` as it is."""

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
