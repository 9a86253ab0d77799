"""How each type's rate changes with time."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from ppl_cf.report.canvas import draw_band, finish, literal, panel_grid, ratio_scale, tidy


def plot_time_effects(table: pd.DataFrame, axis_labels: Mapping[str, str], doubts: Sequence[str]) -> Figure:
    """From the table of `time_effects`, and the label of each term's axis."""
    panels = list(table.groupby(["term", "event"], sort=False))
    figure, grid = panel_grid(len(panels), table["event"].nunique())
    for axes, ((term, event), own) in zip(grid, panels, strict=True):
        draw_band(axes, (own["start"] + own["end"]) / 2, own, "rate_ratio")
        ratio_scale(axes, own)
        axes.set_xlabel(literal(axis_labels[term], 28))
        tidy(axes, event)
    figure.supylabel("rate ratio", fontsize="medium")
    note = "Each rate over its typical value, other things being equal. Bands are 90% intervals."
    return finish(figure, "How rates change with time", {}, note, doubts)
