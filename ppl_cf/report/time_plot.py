"""How each type's rate changes with time."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ppl_cf.report.canvas import CHANGE, MUTED, finish, literal, new_figure, tidy

PANELS_ACROSS = 4


def plot_time_effects(table: pd.DataFrame, axis_labels: Mapping[str, str], doubts: Sequence[str]) -> Figure:
    """From the table of `time_effects`, and the label of each term's axis."""
    panels = list(table.groupby(["term", "event"], sort=False))
    across = min(table["event"].nunique(), PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = new_figure(max(2.4 * across + 0.6, 6), 0.9 + 2.1 * down)
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes, ((term, event), own) in zip(grid, panels, strict=False):
        middle = (own["start"] + own["end"]) / 2
        axes.axhline(1, color=MUTED, linewidth=0.8)
        axes.fill_between(middle, own["lower"], own["upper"], color=CHANGE, alpha=0.2, linewidth=0)
        axes.plot(middle, own["rate_ratio"], color=CHANGE)
        low, high = min(own["lower"].min(), 0.5), max(own["upper"].max(), 2)
        base = 2.0 if high / low < 40 else 10.0
        ticks = base ** np.arange(np.ceil(np.log(low) / np.log(base)), np.log(high) / np.log(base) + 1e-9)
        axes.set(yscale="log", ylim=(low, high), xlabel=literal(axis_labels[term], 28))
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_yticks([], minor=True)
        tidy(axes, event)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    figure.supylabel("rate ratio", fontsize="medium")
    note = "Each rate over its typical value, other things being equal. Bands are 90% intervals."
    return finish(figure, "How rates change with time", {}, note, doubts)
