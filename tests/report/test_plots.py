import base64
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection

import ppl_cf as cf
from ppl_cf.report.blocks import picture
from tests.report import studies
from tests.report.studies import CRISIS, DEATH, PILL, RARE
from tests.support.models import awkward_records, random_fit


def drawn_text(figure):
    """All that the figure really draws, with line breaks as spaces."""
    svg = ElementTree.fromstring(base64.b64decode(picture(figure).source.partition(",")[2]))
    return " ".join(node.text for node in svg.iterfind(".//{*}text") if node.text)


def panel(figure, name):
    return next(axes for axes in figure.axes if axes.get_ylabel() == name)


@pytest.fixture(scope="module")
def shifted():
    fit = random_fit(cf.Hawkes(step=0.5), awkward_records(), 0)
    return fit.counterfactual(cf.Shift("drip", -0.5), draws=4)


def test_the_timeline_draws_the_record_above_its_replays(shifted):
    figure = shifted.plot("a", draws=3)
    lines = [one.get_segments() for one in panel(figure, "crisis").collections if isinstance(one, LineCollection)]
    lanes = [[tick[0, 0] for tick in lane] for lane in lines if lane[0][0, 0] == lane[0][1, 0]]
    replayed = shifted.events.query("subject == 'a' and event == 'crisis'")
    assert lanes == [[0, 0.4, 1, 1, 3.6], *(sorted(replayed.time[replayed.draw == draw]) for draw in range(3))]


def test_the_timeline_shows_infusions_gaps_states_and_deaths(shifted):
    def spans(axes):
        return [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in axes.patches]

    figure = shifted.plot("a", draws=1)
    assert spans(panel(figure, "drip"))[0] == pytest.approx((1.7, 3))
    assert spans(panel(figure, "drip"))[1][0] == pytest.approx(1.2)
    assert spans(panel(figure, "fever")) == [pytest.approx((0.2, 1.5))]
    assert "state 1" in drawn_text(figure)
    running_at_death = shifted.plot("b", draws=1)
    assert spans(panel(running_at_death, "drip"))[0] == pytest.approx((0.5, 3.4))
    assert "death" in drawn_text(running_at_death)
    assert "Subject c" in drawn_text(shifted.plot("c"))  # who had no events


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"subject": "z"}, "Unknown subject"), ({"subject": ["a", "b"]}, "one subject"), ({"draws": 99}, "room for")],
)
def test_the_timeline_refuses_what_it_cannot_draw(shifted, keywords, message):
    with pytest.raises(cf.InputError, match=message):
        shifted.plot(**keywords)


def test_the_default_subject_was_touched_and_the_verdict_is_on_the_plot():
    whatif = studies.withheld(RARE)
    text = drawn_text(whatif.plot())
    assert any(f"Subject {one}" in text for one in whatif.data.ids[whatif.plan.touched])
    assert "These records cannot answer this question" in text


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")
def test_the_incidence_plot_ends_at_the_risks():
    whatif = studies.withheld(PILL)
    figure, risks = whatif.plot_incidence("treated"), whatif.risks("treated").loc[DEATH]
    ends = [line.get_ydata()[-1] for line in figure.axes[0].lines]
    assert ends == pytest.approx([risks["observed"], risks["counterfactual"]])
    assert f"{DEATH} (the records cannot answer)" in drawn_text(figure)


def test_effects_are_drawn_as_tabled_and_unanswerable_ones_are_dotted():
    effects = studies.fitted().effects(average=False)
    figure = studies.fitted().plot_effects(effects)
    lines = [line for axes in figure.axes for line in axes.lines if len(set(line.get_xdata())) == 2]
    styles = {tuple(line.get_xdata()): line.get_linestyle() for line in lines}
    answered = (effects.treatment == PILL) & (effects.outcome == CRISIS)
    assert styles == dict(
        zip(zip(effects.lower, effects.upper, strict=True), np.where(answered, "-", ":"), strict=True)
    )
    assert all(label in drawn_text(figure) for label in (CRISIS, PILL, RARE, DEATH))
    assert "did not converge" in drawn_text(studies.unconverged().plot_effects(effects))


def test_a_plot_shows_in_a_notebook_without_pyplot():
    before, figure = pyplot.get_fignums(), studies.policy().plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert pyplot.get_fignums() == before
    first = studies.policy().progress().query("restart == 0")
    np.testing.assert_array_equal(figure.axes[1].lines[0].get_ydata(), first["signal_to_noise"])
