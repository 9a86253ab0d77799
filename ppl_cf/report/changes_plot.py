"""The report's what-ifs in one picture: what happened, and what would have."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ppl_cf.report.blocks import Change
from ppl_cf.report.canvas import CHANGE, FACT, finish, literal, new_figure, tidy

MOST_PANELS = 3


def plot_changes(changes: Sequence[Change]) -> Figure:
    measures = list(dict.fromkeys(change.measure for change in changes))[:MOST_PANELS]
    questions = list(dict.fromkeys(change.question for change in changes))
    figure = new_figure(5.5 + 1.5 * len(measures), 1.4 + 0.4 * len(questions))
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    legend: dict[str, Artist] = {}
    for axes, measure in zip(panels, measures, strict=True):
        for change in [change for change in changes if change.measure == measure]:
            row = questions.index(change.question)
            axes.hlines(row, change.lower, change.upper, color=CHANGE, linewidth=2)
            (legend["would have been"],) = axes.plot(change.counterfactual, row, "o", color=CHANGE)
            (legend["as it was"],) = axes.plot(change.observed, row, "|", color=FACT, markersize=14, mew=2)
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        axes.set(xlim=(0, None), xlabel=literal(measure, 30))
        tidy(axes)
    panels[0].set_yticks(range(len(questions)), [literal(question, 26) for question in questions])
    panels[0].set_ylim(len(questions) - 0.5, -0.5)
    return finish(figure, "What would have happened", legend, "Bars are 90% intervals.", ())
