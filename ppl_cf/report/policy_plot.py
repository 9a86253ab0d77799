"""The optimiser's progress."""

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ppl_cf.policy.policy import TunedRules
from ppl_cf.report.canvas import MUTED, finish, new_figure, state_colour, tidy

SMOOTHING = 9  # steps


def plot_progress(policy: TunedRules) -> Figure:
    figure = new_figure(9.5, 3.6)
    value, signal = figure.subplots(1, 2, sharex=True)
    legend: dict[str, Artist] = {}
    for restart, run in policy.progress().groupby("restart"):
        for axes, column in ((value, "value"), (signal, "signal_to_noise")):
            smooth = run[column].rolling(SMOOTHING, center=True, min_periods=1).mean()
            axes.plot(run["step"], run[column], color=state_colour(restart), alpha=0.3, linewidth=0.8)
            (legend[f"restart {restart + 1}"],) = axes.plot(run["step"], smooth, color=state_colour(restart))
    legend["pure noise"] = signal.axhline(1, color=MUTED, linestyle="--", linewidth=1)
    signal.set_ylim(bottom=0)
    for axes, title in ((value, "mean reward"), (signal, "signal to noise of the gradient")):
        axes.set_xlabel("step")
        tidy(axes, title)
    note = (
        "The reward is on the records being tuned to, so it flatters the rules. Signal to noise falls to about 1 "
        "when nothing more can be learned."
    )
    warning = ["The records cannot vouch for these rules."] if policy.caveats else []
    return finish(figure, "Tuning the rules", legend, note, [*policy.doubts, *warning])
