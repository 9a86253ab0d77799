"""Plots of a what-if: one subject's timeline, and the risk of each terminal event."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ppl_cf.data.ids import Among, Subject
from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_count
from ppl_cf.report.canvas import CHANGE, FACT, NEW, finish, literal, new_figure, state_colour, tidy, time_label
from ppl_cf.report.results import WhatIfResult
from ppl_cf.report.wording import group_of, quietly, reservations

MOST_DRAWS = 20
GAP = "#e4e4e4"
FACTUAL_LANE = 2.0  # its height, in lanes of a replay


def typical_subject(whatif: WhatIfResult, among: Among = "all") -> Subject:
    """Of those whom the change touched, the one with the median number of events. The replays have no say in it."""
    members = whatif.members(among)
    touched = members[whatif.plan.touched[members]] if whatif.plan.touched[members].any() else members
    by_size = touched[np.argsort(whatif.data.counts().sum(1)[touched], kind="stable")]
    return whatif.data.ids[by_size[len(by_size) // 2]]


def plot_timeline(whatif: WhatIfResult, subject: Subject | None, draws: int, title: str | None = None) -> Figure:
    require_count(draws, "draws")
    if draws > MOST_DRAWS:
        raise InputError(f"A timeline has room for {MOST_DRAWS} draws. `events_of(subject)` lists them all.")
    position, *others = whatif.data.positions(typical_subject(whatif) if subject is None else subject)
    if others:
        raise InputError("A timeline shows one subject. Pass one id.")
    own = whatif.data.take(np.array([position]))
    shown = quietly(whatif.differences).index[:draws]
    replayed = quietly(whatif.events_of, own.ids)
    records = [own.events, *(replayed[replayed["draw"] == draw] for draw in shown)]
    ends = [own.end[0], *(own.start[0] + quietly(whatif.times_at_risk, own.ids)[:draws])]
    occurring = set(pd.concat(records)["event"]) | {own.types[kind] for kind in whatif.plan.named}
    names = [*own.outcomes, *(name for name in own.treatments if name in occurring)] or [own.terminal[0]]

    has_states = whatif.fit.problem.components > 1
    heights = [0.9] * has_states + [1.4] * len(own.variables) + [0.3 + 0.11 * len(shown)] * len(names)
    figure = new_figure(9.5, max(sum(heights) + 1.5, 3.2))
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    legend = _draw_states(panels[0], whatif.fit.states(own)) if has_states else {}
    if own.variables:
        values = quietly(whatif.values_of, own.ids)
        for axes, name in zip(panels[int(has_states) :], own.variables, strict=False):
            legend |= _draw_values(axes, name, own.values, values[values["draw"].isin(shown)])
    legend |= {"as observed (top lane)": _mark("|", FACT), "replay: same time": _mark("|", CHANGE)}
    legend["replay: new"] = _mark("|", NEW)
    for axes, name in zip(panels[-len(names) :], names, strict=True):
        legend |= _draw_type(axes, own, name, records, ends)
    first = min(own.start[0], max(own.time.min(initial=np.inf), own.start[0] - 0.1 * (max(ends) - own.start[0])))
    margin = 0.015 * (max(ends) - first)
    panels[-1].set(xlim=(first - margin, max(ends) + margin), xlabel=time_label(own.unit))
    note = f"Below each observed lane are {len(shown)} of {whatif.draws} equally likely replays."
    heading = f"{title or f'Subject {own.ids[0]}'}. What if: {whatif.plan.label}"
    return finish(figure, heading, legend, note, reservations(whatif))


def _mark(marker: str, colour: str) -> Line2D:
    return Line2D([], [], marker=marker, color=colour, linestyle="", markersize=8, markeredgewidth=1.5)


def _name_panel(axes: Axes, name: str) -> None:
    tidy(axes)
    axes.set_ylabel(literal(name, 18), rotation=0, ha="right", va="center")


def _draw_states(axes: Axes, states: pd.DataFrame) -> dict[str, Artist]:
    shares = states.filter(like="state_").to_numpy()
    edges = np.append(states["start"], states["end"].iloc[-1])
    colours = [state_colour(state) for state in range(shares.shape[1])]
    bands = axes.stackplot(edges, np.vstack([shares, shares[-1]]).T, step="post", colors=colours, linewidth=0)
    axes.set(ylim=(0, 1), yticks=[0, 1])
    _name_panel(axes, "chance of each state, as treated")
    return {f"state {state}": band for state, band in enumerate(bands)}


def _draw_values(axes: Axes, name: str, observed: pd.DataFrame, replayed: pd.DataFrame) -> dict[str, Artist]:
    for _, replay in replayed[replayed["name"] == name].groupby("draw"):
        axes.plot(replay["time"], replay["value"], color=CHANGE, alpha=0.5, linewidth=0.9, marker=".", markersize=2)
    own = observed[observed["name"] == name]
    (line,) = axes.plot(own["time"], own["value"], color=FACT, linewidth=1, marker=".", markersize=4)
    _name_panel(axes, name)
    return {"values as observed": line, "values in a replay": Line2D([], [], color=CHANGE, alpha=0.5)}


def _draw_type(
    axes: Axes, own: EventData, name: str, records: list[pd.DataFrame], ends: list[float]
) -> dict[str, Artist]:
    """One lane for each record, the factual one first. Returns what the legend needs to add."""
    legend: dict[str, Artist] = {}
    unrecorded = own.gaps.kind == own.types.index(name)
    for start, stop in zip(own.gaps.start[unrecorded], own.gaps.stop[unrecorded], strict=True):
        axes.axvspan(start, stop, color=GAP, linewidth=0, zorder=0)
        legend["not recorded, or not at risk"] = Patch(color=GAP)
    observed = own.time[own.kind == own.types.index(name)]
    for lane, (record, end) in enumerate(zip(records, ends, strict=True)):
        centre, half = (lane, 0.38) if lane else (0.3 - FACTUAL_LANE / 2, 0.38 * FACTUAL_LANE)
        times = np.sort(record.loc[record["event"] == name, "time"].to_numpy())
        colours = np.where(np.isin(times, observed), CHANGE if lane else FACT, NEW).tolist()
        axes.hlines(centre, own.start[0], end, color="#c4c8ce", linewidth=0.5, zorder=1)
        if name in own.spells:
            stops = np.sort(record.loc[record["event"] == own.spells[name], "time"].to_numpy())
            lengths = np.append(stops, end)[: len(times)] - times
            axes.barh(centre, lengths, 2 * half, times, color=colours, edgecolor=colours, linewidth=0.5, zorder=2)
        elif len(times):
            axes.vlines(times, centre - half, centre + half, colors=colours, linewidth=1.2, zorder=2)
        for index, terminal in enumerate(own.terminal):
            if (record["event"] == terminal).any():
                marker = "XoDsP^"[index % 6]
                style: dict[str, Any] = {"color": FACT, "mfc": "white", "markersize": 6, "linestyle": ""}
                (legend[terminal],) = axes.plot(end, centre, marker=marker, zorder=3, **style)
    axes.set(ylim=(len(records) - 0.2, -FACTUAL_LANE), yticks=[])
    axes.spines["left"].set_visible(False)
    _name_panel(axes, name)
    return legend


def plot_incidence(whatif: WhatIfResult, among: Among) -> Figure:
    table, data = quietly(whatif.incidence, among), whatif.data
    figure = new_figure(2.5 + 3.5 * len(data.terminal), 5.2)
    grid = figure.subplots(2, len(data.terminal), sharex=True, squeeze=False, height_ratios=[3, 2])
    for (risk, change), name in zip(grid.T, data.terminal, strict=True):
        own = table[table["event"] == name]
        time, observed, replayed, difference, lower, upper = (
            np.append(0, own[column])
            for column in ("time", "observed", "counterfactual", "difference", "lower", "upper")
        )
        answered = whatif.verdict.answers(name)
        style: dict[str, Any] = {"color": CHANGE, "linestyle": "-" if answered else ":"}
        (fact,), (replay,) = risk.plot(time, observed, color=FACT), risk.plot(time, replayed, **style)
        risk.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        risk.set_ylim(bottom=0)
        change.axhline(0, color=FACT, linewidth=0.8)
        change.plot(time, 100 * difference, **style)
        band = change.fill_between(time, 100 * lower, 100 * upper, color=CHANGE, alpha=0.2, linewidth=0)
        change.set_xlabel(time_label(data.unit, "time since the start"))
        tidy(risk, name if answered else f"{name} (the records cannot answer)")
        tidy(change)
    grid[0, 0].set_ylabel("risk so far")
    grid[1, 0].set_ylabel("change (points)")
    legend = {"as observed": fact, "what if": replay, "90% interval": band}
    note = f"Among {group_of(whatif, among)}."
    return finish(figure, f"What if: {whatif.plan.label}", legend, note, reservations(whatif))
