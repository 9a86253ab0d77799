"""What a treatment does to each rate, against its amount and against time."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ppl_cf.data.records import EventData
from ppl_cf.report.canvas import CHANGE, finish, panel_grid, ratio_scale, state_colour, tidy, time_label


def plot_dose_response(
    by_amount: pd.DataFrame, by_time: pd.DataFrame, data: EventData, builds_up: Sequence[str], doubts: Sequence[str]
) -> Figure:
    """From the tables of `dose_response` and `time_course`. `builds_up` names the treatments whose doses add up."""
    panels = []
    for (treatment, outcome), course in by_time.groupby(["treatment", "outcome"], sort=False):
        since = "the dose" if treatment not in data.infusions else "it began" if treatment in builds_up else "its stop"
        title = f"{treatment} on {outcome}" + ("" if course["answerable"].all() else " (the records cannot answer)")
        curve = by_amount[(by_amount["treatment"] == treatment) & (by_amount["outcome"] == outcome)]
        if len(curve):
            panels.append((title, curve, "amount", "rate" if treatment in data.infusions else "amount of one dose"))
        panels.append((title, course, "after", time_label(data.unit, f"time since {since}")))
    figure, grid = panel_grid(len(panels), min(len(panels), 2))
    legend: dict[str, Artist] = {}
    has_states = by_time["state"].max() > 0
    for axes, (title, table, along, label) in zip(grid, panels, strict=True):
        for state, own in table.groupby("state"):
            colour = state_colour(int(str(state))) if has_states else CHANGE
            axes.fill_between(own[along], own["lower"], own["upper"], color=colour, alpha=0.2, linewidth=0)
            (legend[f"state {state}"],) = axes.plot(own[along], own["rate_ratio"], color=colour)
        ratio_scale(axes, table)
        axes.set_xlabel(label)
        tidy(axes, title, 28)
    figure.supylabel("rate ratio", fontsize="medium")
    note = "By time, for the median amount; by amount, at the effect's peak. Bands are 90% intervals."
    return finish(figure, "What one dose does", legend if has_states else {}, note, doubts)
