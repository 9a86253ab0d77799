"""How each effect and each piece of advice moves across a sweep."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from ppl_cf.report.canvas import new_figure
from ppl_cf.study.tables import NO_OBJECTION

PANELS_ACROSS = 3


def plot_sweep(table: pd.DataFrame, names: list[str]) -> Figure:
    """One panel for each quantity of sweep.csv, and one row in it for each setting."""
    label = table[names].astype(str).agg(", ".join, axis=1)
    rows, settings = pd.factorize(label)
    drawn = table.assign(row=rows, sound=table["verdict"] == NO_OBJECTION).dropna(subset="estimate")
    panels = list(drawn.groupby(["question", "quantity"], sort=False))
    across = min(len(panels), PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = new_figure(2 + 3.2 * across, 0.6 + down * (1.2 + 0.22 * len(settings)))
    axes = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for panel, ((question, quantity), own) in zip(axes, panels, strict=False):
        colours = ["C0" if sound else "0.65" for sound in own["sound"]]
        panel.hlines(own["row"], own["lower"], own["upper"], colours)
        panel.scatter(own["estimate"], own["row"], c=colours, zorder=3)
        if own["lower"].isna().all():
            panel.set_xlim(-0.05, 1.05)
        else:
            panel.axvline(0, color="0.3", linewidth=0.8)
        panel.set_title(f"{question}\n{textwrap.fill(quantity, 42)}", fontsize=9, parse_math=False)
        panel.spines[["top", "right"]].set_visible(False)
    for panel in axes[len(panels) :]:
        panel.set_visible(False)
    axes[0].set_yticks(range(len(settings)), settings, parse_math=False)
    axes[0].set_ylim(len(settings) - 0.5, -0.5)
    figure.supylabel(", ".join(names), fontsize=9)
    figure.supxlabel("Bars are 90% intervals. Grey: a check stands against it.", fontsize=9)
    return figure
