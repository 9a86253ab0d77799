"""ArviZ's views of the draws, for the report."""

import warnings
from functools import partial

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib import pyplot

from ppl_cf.fitting.problem import Problem
from ppl_cf.report.blocks import Block, Text, picture
from ppl_cf.report.canvas import literal
from ppl_cf.report.results import FitResult

MOST_PARAMETERS = 6


def least_mixed(fit: FitResult[Problem]) -> xr.Dataset:
    """The parameters with the fewest effective draws, each as a variable whose name is safe to plot."""
    from arviz_stats.base import array_stats

    posterior = fit.draws.posterior
    shape = fit.draws.by_subject.shape[:2]
    draws = np.concatenate([posterior[name].reshape(*shape, -1) for name in fit.draws.used], axis=-1)
    names, varies = fit.summary().index, np.ptp(draws, axis=1).all(0)
    names, draws = names[varies], draws[..., varies]
    worst = np.argsort(array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk"))[:MOST_PARAMETERS]
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    # ArviZ keeps its artists in a tree, where a slash would start a branch.
    labels = [literal(name, 34).replace("/", "\N{DIVISION SLASH}") for name in names[worst]]
    return xr.Dataset(
        {label: (("chain", "draw"), draws[..., i]) for label, i in zip(labels, worst, strict=True)}, coords
    )


def arviz_pictures(fit: FitResult[Problem]) -> list[Block]:
    if fit.draws.by_subject.shape[1] < 8 or not len(worst := least_mixed(fit)):
        return []
    draws = xr.DataTree.from_dict({"posterior": worst})
    size = {"figsize": (9.5, 2.1 * -(-len(worst) // 3)), "layout": "constrained"}
    blocks: list[Block] = []
    for plot, caption in (
        (arviz_plots.plot_trace, "The draws of the parameters that mixed least well. The chains should overlap."),
        (partial(arviz_plots.plot_dist, ci_prob=0.9), "Their posterior distributions, with 90% intervals."),
    ):
        with pyplot.ioff(), pyplot.rc_context({"font.size": 8}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "At least one parameter has an ESS below")  # the checks report that
            figure = plot(draws, backend="matplotlib", col_wrap=3, figure_kwargs=dict(size)).viz["figure"].item()
            try:
                blocks += [Text(caption, "caption"), picture(figure, caption)]
            finally:
                pyplot.close(figure)
    return blocks
