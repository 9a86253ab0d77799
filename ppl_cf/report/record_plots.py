"""What the records themselves show: their curves beside the model's, and where each treatment was given."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.overlap import LEAST_OVERLAP
from ppl_cf.report.canvas import (
    ALARM,
    CHANGE,
    FACT,
    NEW,
    PANELS_ACROSS,
    finish,
    literal,
    new_figure,
    state_colour,
    tidy,
    time_label,
)

MOST_STRATA = 8
MARKERS = "osD^vP"


def plot_observed_curves(curves: pd.DataFrame, data: EventData, doubts: Sequence[str]) -> Figure:
    events = curves.groupby("event", sort=False)
    across = min(len(events), PANELS_ACROSS)
    down = -(-len(events) // across)
    figure = new_figure(min(4 + 2.5 * across, 9.5), 0.7 + 1.9 * down)
    legend: dict[str, Artist] = {"observed": Line2D([], [], color=FACT), "model": Patch(color=FACT, alpha=0.2, lw=0)}
    for place, (name, own) in enumerate(events, start=1):
        axes, arms = figure.add_subplot(down, across, place), own.groupby("arm", sort=False)
        scale, unit = (100, "risk (%)") if name in data.terminal else (1, "per subject")
        for (arm, curve), colour in zip(arms, (CHANGE, NEW), strict=False):
            axes.fill_between(curve["time"], *(scale * curve[["lower", "upper"]].T.to_numpy()), fc=colour, alpha=0.2)
            (line,) = axes.plot(curve["time"], scale * curve["observed"], color=colour if len(arms) > 1 else FACT)
            if len(arms) > 1:
                legend[f"{arm} "] = line  # the space keeps it apart from the two keys above
            else:
                legend["model"] = Patch(color=colour, alpha=0.2, lw=0)
        axes.set(xlabel=time_label(data.unit), ylabel=unit, ylim=(0, None))
        tidy(axes, str(name), 24)
    note = "Bands hold 90% of the studies simulated under observed care."
    if curves.attrs["subjects"] < data.n_subjects:
        note += f" For a sample of {curves.attrs['subjects']:,} subjects."
    return finish(figure, "The records beside the model", legend, note, doubts)


def plot_overlap(overlap: pd.DataFrame, doubts: Sequence[str]) -> Figure:
    shares, chosen = (
        100 * overlap.groupby(["stratum", "treatment"], sort=False)[column].first().unstack(sort=False)
        for column in ("share_on_treatment", "share_of_visits")
    )
    shares = shares[shares.index.isin((shares - 50).abs().max(axis=1).nlargest(MOST_STRATA).index)]
    figure = new_figure(8, 1.3 + 0.2 * max(len(shares), shares.shape[1] + 1))
    axes, margin = figure.subplots(), 100 * LEAST_OVERLAP
    legend: dict[str, Artist] = {}
    chosen = chosen.loc[shares.index].where(lambda often: often > shares)
    for place, (name, share) in enumerate(shares.items()):
        dots = partial(axes.plot, color=state_colour(place + 4), marker=MARKERS[place % len(MARKERS)], linestyle="")
        (legend[str(name)],) = dots(share, range(len(share)), clip_on=False)
        dots(chosen[name], range(len(share)), clip_on=False, fillstyle="none")
    for edge in (0, 100 - margin):
        axes.axvspan(edge, edge + margin, color=ALARM, alpha=0.12, linewidth=0)
    axes.set_yticks(range(len(shares)), [literal(name) for name in shares.index], fontsize="small")
    axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5), xlabel="time on treatment (%)")
    axes.grid(axis="y", alpha=0.3)
    tidy(axes)
    note = "In the left band there is too little to learn of giving more, and in the right band of giving less."
    if chosen.notna().any(axis=None):
        note += " Hollow marks are the shares of visits at which it was chosen, which count for giving more."
    return finish(figure, "Were like subjects treated both ways?", legend, note, doubts)
