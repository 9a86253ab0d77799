"""One subject's trace, beside what the model says of it under several courses of treatment."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ppl_cf.data.traces import TraceData
from ppl_cf.report.canvas import literal, new_figure, tidy, time_label

DOSE_MARKS = "^sDvPX"


def plot_trace(trace: TraceData, bands: Mapping[str, pd.DataFrame], at: float | None = None) -> Figure:
    """`bands` are tables with the columns time, mean, median, lower, upper. Records after `at` are drawn hollow."""
    figure = new_figure(8.5, 4)
    axes = figure.subplots()
    centre = "median" if trace.transform == "log" else "mean"
    for name, band in bands.items():
        (line,) = axes.plot(band.time, band[centre], marker="." if at is None or len(band) < 12 else "")
        line.set_label(literal(name))
        axes.fill_between(band.time, band.lower, band.upper, color=line.get_color(), alpha=0.18, linewidth=0)
    present = np.inf if at is None else at
    value = trace.to_original(trace.value)
    for is_past, face, label in ((True, "black", "measured"), (False, "none", "measured later, as treated")):
        shown = (trace.time <= present) == is_past
        if shown.any():
            axes.plot(trace.time[shown], value[shown], "o", color="black", mfc=face, markersize=4, label=label)
        for kind in np.unique(trace.dose_kind):
            times = trace.dose_time[(trace.dose_kind == kind) & ((trace.dose_time <= present) == is_past)]
            if len(times):
                axes.plot(
                    times,
                    np.full(len(times), 0.025),
                    DOSE_MARKS[kind % len(DOSE_MARKS)],
                    color="dimgray",
                    mfc="dimgray" if is_past else "none",
                    transform=axes.get_xaxis_transform(),
                    label=literal(f"{trace.treatments[kind]} given{'' if is_past else ' later'}"),
                )
    if at is not None:
        axes.axvline(at, color="gray", linestyle=":", linewidth=1)
    axes.margins(y=0.1)
    axes.set(xlabel=time_label(trace.unit), ylabel="value")
    tidy(axes, f"Subject {trace.ids[0]}: {'counterfactuals' if at is None else 'forecasts'}")
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    doubts = {text for band in bands.values() if "warning" in band for text in band.warning if text}
    footnote = " ".join(
        [f"{centre.title()}s and 90% intervals. Death and drop-out are ignored.", max(doubts, key=len, default="")]
    )
    figure.supxlabel(literal(footnote, 130), fontsize="small", color="dimgray", x=0.01, ha="left")
    return figure
