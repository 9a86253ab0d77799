"""Treatment effects with their intervals, for either family."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullLocator

from ppl_cf.report.canvas import FACT, MUTED, finish, literal, new_figure, state_colour, tidy

PANELS_ACROSS = 4
AVERAGE = "average over follow-up"
COLUMNS = ["panel", "treatment", "row", "series", "estimate", "lower", "upper"]


def plot_event_effects(
    effects: pd.DataFrame, unanswerable: Mapping[str, Sequence[str]], doubts: Sequence[str]
) -> Figure:
    """`unanswerable` lists, for each treatment, the outcomes of which the records cannot speak."""
    rows: list[tuple[object, ...]] = []
    for (treatment, outcome), own in effects.groupby(["treatment", "outcome"], sort=False):
        for one in own.itertuples():
            series = f"just after a dose, in state {one.state}" if len(own) > 1 else "just after a dose"
            rows.append((outcome, treatment, treatment, series, one.rate_ratio, one.lower, one.upper))
        if "average_ratio" in own:
            average = own[["average_ratio", "average_lower", "average_upper"]].iloc[0]
            rows.append((outcome, treatment, treatment, AVERAGE, *average))
    points = pd.DataFrame(rows, columns=COLUMNS)
    points["doubted"] = [one.panel in unanswerable.get(one.treatment, ()) for one in points.itertuples()]
    note = "Below 1, the treatment makes the event rarer. Lines are 90% intervals."
    return _forest(points, "rate ratio", note, doubts)


def plot_trace_effects(effects: pd.DataFrame, unanswerable: Sequence[str], doubts: Sequence[str]) -> Figure:
    size = "ratio" if "ratio" in effects else "effect"
    points = pd.DataFrame(
        {
            "panel": "",
            "treatment": effects["treatment"],
            "row": effects["treatment"] + ", " + effects["when"],
            "series": ["all classes" if label == "all" else f"class {label}" for label in effects["class"]],
            "estimate": effects[size],
            "doubted": effects["treatment"].isin(unanswerable),
        }
    ).join(effects[["lower", "upper"]])
    scale = "ratio of the value after one dose" if size == "ratio" else "change in the value after one dose"
    return _forest(points, scale, "Lines are 90% intervals.", doubts)


def _forest(points: pd.DataFrame, scale: str, note: str, doubts: Sequence[str]) -> Figure:
    panels, rows, series = (list(dict.fromkeys(points[column])) for column in ("panel", "row", "series"))
    across, down = min(len(panels), PANELS_ACROSS), -(-len(panels) // PANELS_ACROSS)
    figure = new_figure(max(3.5 + 1.9 * across, 8), 1.2 + down * (0.7 + len(rows) * (0.2 + 0.13 * len(series))))
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    styles: dict[str, dict[str, Any]] = {
        name: {"color": FACT, "marker": "D"} if name == AVERAGE else {"color": state_colour(index), "marker": "o"}
        for index, name in enumerate(series)
    }
    for axes, panel in zip(grid, panels, strict=False):
        own = points[points["panel"] == panel]
        for one in own.itertuples():
            height = rows.index(one.row) + 0.7 * ((series.index(one.series) + 0.5) / len(series) - 0.5)
            style = styles[one.series]
            line = {"linestyle": ":" if one.doubted else "-", "color": style["color"]}
            axes.plot([one.lower, one.upper], [height, height], **line)
            axes.plot(one.estimate, height, mfc="white" if one.doubted else None, markersize=5, **style)
        for row in range(1, len(rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", linewidth=0, zorder=0)
        _set_scale(axes, scale)
        tidy(axes, panel)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    grid[0].set_yticks(range(len(rows)), [literal(row, 24) for row in rows])
    grid[0].set_ylim(len(rows) - 0.5, -0.5)
    legend = {name: Line2D([], [], markersize=5, **style) for name, style in styles.items()}
    if points["doubted"].any():
        legend["the records cannot answer"] = Line2D([], [], marker="o", mfc="white", color=MUTED, linestyle=":")
    return finish(figure, "What each treatment does", legend, note, doubts)


def _set_scale(axes: Axes, scale: str) -> None:
    is_ratio = "ratio" in scale
    axes.axvline(float(is_ratio), color=MUTED, linewidth=0.8, zorder=1)
    axes.set_xlabel(scale)
    if is_ratio:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.set_xticks(_ratio_ticks(low, high))
        axes.xaxis.set(minor_locator=NullLocator(), major_formatter=FormatStrFormatter("%g"))


def _ratio_ticks(low: float, high: float) -> list[float]:
    """Two to four round numbers within the limits, 1 among them."""
    decades = np.log10(high / low)
    ticks = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
    if decades > 0.55:
        base = 2.0 if decades < 1.3 else 5.0 if decades < 2.6 else 10.0 ** np.ceil(decades / 4)
        ticks = base ** np.arange(-4, 5)
    return ticks[(ticks >= low) & (ticks <= high)].tolist()
