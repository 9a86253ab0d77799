"""What all plots share: a figure outside pyplot, colours, and labels that stay text."""

import io
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

FACT, CHANGE, NEW, MUTED, ALARM = "#222222", "#0072b2", "#d55e00", "#8a8f98", "#b3261e"
STATE_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#f0e442", "#999999")
PANELS_ACROSS = 4


class NotebookFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def panel_grid(panels: int, across: int) -> tuple[Figure, list[Axes]]:
    across = min(across, PANELS_ACROSS)
    down = -(-panels // across)
    figure = new_figure(max(2.4 * across + 0.6, 6), 0.9 + 2.1 * down)
    grid = figure.subplots(down, across, squeeze=False).ravel().tolist()
    for axes in grid[panels:]:
        axes.set_visible(False)
    return figure, grid[:panels]


def draw_band(axes: Axes, along: pd.Series, table: pd.DataFrame, estimate: str) -> None:
    """A column of the table, between its columns lower and upper."""
    axes.fill_between(along, table["lower"], table["upper"], color=CHANGE, alpha=0.2, linewidth=0)
    axes.plot(along, table[estimate], color=CHANGE)


def ratio_scale(axes: Axes, table: pd.DataFrame) -> None:
    """A log scale that holds 1, and the table's lower and upper."""
    axes.axhline(1, color=MUTED, linewidth=0.8, zorder=0)
    low, high = min(table["lower"].min(), 0.5), max(table["upper"].max(), 2)
    base = 2.0 if high / low < 128 else 10.0
    ticks = base ** np.arange(np.ceil(np.log(low) / np.log(base)), np.log(high) / np.log(base) + 1e-9)
    axes.set(yscale="log", ylim=(low, high))
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks([], minor=True)


def literal(label: object, width: int | None = None) -> str:
    """Text that matplotlib neither reads as mathematics nor drops from a legend, wrapped at `width` characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    text = (textwrap.fill(text, width) if width else text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def state_colour(state: int) -> str:
    return STATE_COLOURS[state % len(STATE_COLOURS)]


def time_label(unit: str | None, what: str = "time") -> str:
    return literal(f"{what} ({unit})" if unit else what)


def tidy(axes: Axes, title: str = "", width: int = 45) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(literal(title, width), loc="left", fontsize="medium")


def finish(figure: Figure, title: str, legend: Mapping[str, Artist], note: str, doubts: Sequence[str]) -> Figure:
    """Doubts are printed on the figure, so that a plot that is passed on alone still shows them."""
    width = figure.get_figwidth()
    figure.suptitle(literal(title, int(9 * width)), x=0.01, ha="left", fontweight="bold")
    if legend:
        labels = [literal(label, 22) for label in legend]
        figure.legend(legend.values(), labels, loc="outside right center", frameon=False, fontsize="small")
    footnote = literal(" ".join([*doubts, note]), int(15 * width))
    figure.supxlabel(footnote, x=0.01, ha="left", fontsize="small", color=ALARM if doubts else "#555555")
    figure.set_figheight(figure.get_figheight() + 0.15 * footnote.count("\n"))
    return figure
