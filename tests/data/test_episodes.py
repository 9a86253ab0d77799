import numpy as np
import pandas as pd
import pytest

from ppl_cf.data.episodes import episodes
from ppl_cf.data.events import read_events
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import rows_of

pytestmark = pytest.mark.filterwarnings("error")

SUBJECTS = pd.DataFrame({"subject": [1, 2], "end": 12.0})
LOW = {"name": "low", "below": 65, "valid_for": 2}


def readings(time, value):
    return pd.DataFrame({"subject": 1, "time": time, "value": value})


def test_onsets_and_gaps_of_a_worked_example():
    with pytest.warns(DataWarning, match="1 episodes of 'low' were first seen with no current reading"):
        found = episodes(readings([1, 2, 3, 4, 8, 9], [70, 60, 55, 65, 60, 80]), subjects=SUBJECTS, **LOW)
    assert rows_of(found.events) == [(1, 2, "low")]
    assert rows_of(found.gaps.drop(columns="event")) == [(1, 0, 1), (1, 2, 4), (1, 6, 9), (1, 11, 12), (2, 0, 12)]


def test_without_subjects_the_outer_gaps_are_endless():
    found = episodes(readings([1, 2], [70, 120]), above=110, **LOW)
    assert rows_of(found.gaps[["start", "stop"]]) == [(-np.inf, 1), (2, np.inf)]
    data = read_events(found.events, gaps=found.gaps, outcomes=["low"], end=5)
    assert (data.gaps.start.tolist(), data.gaps.stop.tolist()) == ([0, 2], [1, 5])


@pytest.mark.parametrize("per_hour", [1, 4, 60])
def test_measuring_more_often_finds_the_same_onsets(per_hour):
    time = np.arange(12 * per_hour) / per_hour
    found = episodes(readings(time, np.where(time % 6 >= 3, 50, 80)), **LOW | {"valid_for": 1 / per_hour})
    assert found.events.time.tolist() == [3, 9]
    assert len(found.gaps) == 3


def test_clear_for_makes_one_episode_of_a_hovering_value():
    hovering = readings(np.arange(8) / 2, [66, 64] * 4)
    assert len(episodes(hovering, **LOW).events) == 4
    assert len(episodes(hovering, clear_for=1, **LOW).events) == 1


def test_a_float32_value_at_the_threshold_is_normal():
    assert episodes(readings([0, 1], np.float32([0, 0.1])), name="high", above=0.1, valid_for=2).events.empty


def test_a_table_with_no_readings_is_all_gap():
    found = episodes(readings([], []), subjects=SUBJECTS, **LOW)
    assert found.events.empty and rows_of(found.gaps) == [(1, "low", 0, 12), (2, "low", 0, 12)]


@pytest.mark.usefixtures("untidy")
@pytest.mark.parametrize("clear_for", [0, 1.5])
@pytest.mark.parametrize("seed", range(10))
def test_risk_is_what_the_past_alone_says(seed, clear_for):
    rng = np.random.default_rng(seed)
    table = readings(rng.integers(-4, 28, 30) / 2, rng.normal(70, 10, 30)).assign(subject=rng.integers(1, 3, 30))
    found = episodes(table, subjects=SUBJECTS, clear_for=clear_for, **LOW)
    data = read_events(found.events, gaps=found.gaps, subjects=SUBJECTS, outcomes=["low"])
    for position, who in enumerate(data.ids):
        series = table[table.subject == who].groupby("time").value.mean()
        for moment in np.arange(1, 49) / 4:
            past = series[series.index < moment]
            recent_low = (past[past.index >= moment - clear_for] < 65).any()
            at_risk = len(past) > 0 and past.iloc[-1] >= 65 and moment - past.index[-1] <= 2 and not recent_low
            gaps = data.gaps
            assert ((gaps.subject == position) & (gaps.start < moment) & (moment <= gaps.stop)).any() != at_risk
            onset = at_risk and series.get(moment, 99) < 65
            assert ((data.subject == position) & (data.time == moment)).sum() == onset


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (readings([1], [70]), {"below": None}, "Give the threshold"),
        (readings([1], [70]), {"above": 60}, "every value is abnormal"),
        (readings([1], [70]), {"valid_for": 0}, "valid_for= is a positive"),
        (readings(["2024-01-01"], [70]), {}, "needs numeric times"),
        (readings([1], ["<5"]), {}, "value is '<5'. That is not a number"),
        (readings([1, 2], [70, 37]).assign(code=["pressure", "heat"]), {}, "several kinds of measurement"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, settings, message):
    with pytest.raises(InputError, match=message):
        episodes(table, **LOW | settings)
