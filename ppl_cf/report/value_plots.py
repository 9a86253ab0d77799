"""What measured values do to the rates, and what treatments do to the values."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ppl_cf.report.canvas import MUTED, draw_band, finish, literal, panel_grid, ratio_scale, tidy, time_label


def plot_links(table: pd.DataFrame, doubts: Sequence[str]) -> Figure:
    """From the table of `link_curves`."""
    panels = list(table.groupby(["name", "event"], sort=False))
    figure, grid = panel_grid(len(panels), table["event"].nunique())
    for axes, ((name, event), own) in zip(grid, panels, strict=True):
        draw_band(axes, own["level"], own, "rate_ratio")
        ratio_scale(axes, own)
        axes.set_xlabel(literal(name, 28))
        tidy(axes, event)
    figure.supylabel("rate ratio", fontsize="medium")
    note = "Each rate over that at the median value, other things being equal. Bands are 90% intervals."
    return finish(figure, "How rates go with measured values", {}, note, doubts)


def plot_responses(table: pd.DataFrame, unit: str | None, doubts: Sequence[str]) -> Figure:
    """From the table of `responses`."""
    panels = list(table.groupby(["name", "treatment"], sort=False))
    figure, grid = panel_grid(len(panels), table["treatment"].nunique())
    for axes, ((name, treatment), own) in zip(grid, panels, strict=True):
        axes.axhline(0, color=MUTED, linewidth=0.8)
        draw_band(axes, own["after"], own, "change")
        axes.set(xlabel=time_label(unit, "time since it began"), ylabel=literal(f"change in {name}", 22))
        tidy(axes, treatment)
    note = "After one dose, or while an infusion or a lasting treatment goes on. Bands are 90% intervals."
    return finish(figure, "How values respond to treatment", {}, note, doubts)
