"""Two strategies over time, and their difference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.errors import InputError
from ppl_cf.report.canvas import CHANGE, FACT, NEW, finish, new_figure, tidy, time_label
from ppl_cf.report.wording import outcome_rows


def plot_contrast(
    risks: pd.DataFrame,
    totals: pd.DataFrame,
    labels: Sequence[str],
    data: EventData,
    verdict: Verdict,
    prob: float,
    doubts: Sequence[str],
) -> Figure:
    """From the two tables of `Contrast.curves`."""
    panels = [(name, risks, 100, "risk (%)") for name in data.terminal]
    panels += [(name, totals, 1, "per subject") for name in outcome_rows(data)]
    if not panels:
        raise InputError("These records have no outcomes to plot.")
    figure = new_figure(2.8 + 3.2 * len(panels), 5.2)
    grid = figure.subplots(2, len(panels), sharex=True, squeeze=False, height_ratios=[3, 2])
    legend: dict[str, Artist] = {}
    for (above, below), (name, table, scale, unit) in zip(grid.T, panels, strict=True):
        own, is_answered = table[table["event"] == name], verdict.answers(name)
        time = np.append(0, own["time"])
        curves = [
            (above, "first", "first_", CHANGE),
            (above, "second", "second_", NEW),
            (below, "difference", "", FACT),
        ]
        for (axes, column, prefix, colour), label in zip(curves, [*labels, "first less second"], strict=True):
            mean, lower, upper = (
                scale * np.append(0, own[one]) for one in (column, f"{prefix}lower", f"{prefix}upper")
            )
            axes.fill_between(time, lower, upper, color=colour, alpha=0.15, linewidth=0)
            (legend[label],) = axes.plot(time, mean, color=colour, linestyle="-" if is_answered else ":")
        below.axhline(0, color=FACT, linewidth=0.6)
        above.set(ylabel=unit, ylim=(0, None))
        below.set(ylabel="difference", xlabel=time_label(data.unit, "time since the start"))
        tidy(above, name if is_answered else f"{name} (the records cannot answer)", 30)
        tidy(below)
    note = f"For new subjects like these, with nobody lost to follow-up. Bands are {100 * prob:g}% intervals."
    return finish(figure, "Two strategies", legend, note, doubts)
