"""Amounts, changes of rate, episodes with a stop, and pharmacometric tables."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.data.history import read_history
from ppl_cf.data.totals import observed_totals, total_names
from tests.data.tables import long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

PILL = {"outcomes": ["fall"], "treatments": ["pill"], "end": 10}
DRIP = {"outcomes": ["fall"], "treatments": ["drip"], "infusions": ["drip"], "end": 10}
PILLS = long((1, 1, "pill"), (1, 2, "pill"), (1, 3, "pill"))


def events_of(data):
    return rows_of(data.events.fillna(-1).drop(columns="subject"))


def totals(data):
    return dict(zip(total_names(data), observed_totals(data).sum(0), strict=True))


@pytest.mark.parametrize(
    "cells",
    [[5, 2.5, 1000], ["5 mg", "2.5mg", "1000 MG"], ["5", "2,5", "1000"], [" 5 mg", 2.5, 1000], ["5", "2.5", "1,000"]],
)
def test_amounts_are_read_as_they_are_typed(cells):
    data = cf.read_events(PILLS.assign(dose=cells), **PILL)
    assert data.amount.tolist() == [5, 2.5, 1000]
    assert totals(data)["amount of pill"] == 1007.5


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"amount": ["5 mg", "1 g", "5 mg"]}, "several units"),
        ({"amount": [5, 1, 5], "unit": ["mg", "g", "mg"]}, "several units"),
        ({"amount": [5, -1, 5]}, "not negative"),
    ],
)
def test_amounts_that_do_not_compare_are_refused(columns, message):
    with pytest.raises(cf.InputError, match=message):
        cf.read_events(PILLS.assign(**columns), **PILL)
    assert cf.read_events(PILLS.assign(**columns), columns={"amount": ""}, **PILL).amount is None


def test_a_few_missing_amounts_are_counted_and_many_mean_none():
    with pytest.warns(cf.DataWarning, match="1 doses of 'pill' have no number"):
        assert events_of(cf.read_events(PILLS.assign(amount=[5, "prn", 2]), **PILL))[1] == (2, "pill", -1)
    assert cf.read_events(PILLS.assign(amount=[5, None, None]), **PILL).with_amounts == ()


def test_drugs_pooled_under_one_name_have_no_amounts():
    pooled = PILLS.assign(event=["morphine", "fentanyl", "morphine"], amount=[5, 0.05, 10])
    assert cf.read_events(pooled, rename={"morphine": "pill", "fentanyl": "pill"}, **PILL).amount is None


TITRATED = [(1, "drip", 2), (3, "drip change", 5), (4, "drip stop", -1), (6, "drip", 1)]


@pytest.mark.parametrize(
    "table",
    [
        long(*[(1, time, "drip") for time in (1, 2, 3, 4, 6)]).assign(rate=[2, 2, 5, 0, 1]),
        long((1, 1, "drip", 3), (1, 3, "drip", 4), (1, 6, "drip", np.inf)).assign(rate=[2, 5, 1], amount=[4, 5, 6]),
        long((1, 1, "drip", 4), (1, 3, "drip", 4), (1, 6, "drip", np.inf)).assign(amount=[2, 3, 1]),
        pd.DataFrame(TITRATED, columns=["time", "event", "amount"]).replace(-1, np.nan).assign(subject=1),
    ],
    ids=["charted rates", "pump runs", "two lines at once", "as we write it"],
)
def test_an_infusions_rate_changes(table):
    data = cf.read_events(table.sample(frac=1, random_state=0), **DRIP)
    assert events_of(data) == TITRATED
    assert totals(data)["amount of drip"] == 2 * 2 + 5 + 4
    assert read_history(table, data).kind.tolist()[:4] == data.kind.tolist()


def test_each_subject_has_its_own_rates():
    table = long((1, 1, "drip"), (1, 2, "drip"), (2, 1, "drip"), (2, 2, "drip"), (2, 3, "drip")).assign(
        rate=[2, 3, 3, 4, 0]
    )
    expected = [(1, "drip", 2), (2, "drip change", 3), (1, "drip", 3), (2, "drip change", 4), (3, "drip stop", -1)]
    assert events_of(cf.read_events(table, **DRIP)) == expected


@pytest.mark.parametrize(
    ("table", "episodes"),
    [
        (long((1, -1, "vent", 2), (1, 7, "vent", np.inf)), ["vent"]),
        (long((1, -1, "vent"), (1, 2, "vent stop"), (1, 7, "vent")), "vent"),
        (long((1, -1, "vent"), (1, 2, "extubated"), (1, 7, "vent")), {"vent": "extubated"}),
    ],
)
def test_episodes_are_spelt_as_infusions_are(table, episodes):
    data = cf.read_events(table, outcomes=["vent"], episodes=episodes, end=10)
    assert (data.time.tolist(), data.kind.tolist()) == ([-1, 2, 7], [0, 1, 0])
    assert totals(data)["time in vent"] == 5
    assert data.summary()["role"].tolist() == ["episode", "episode stop"]


READINGS = pd.DataFrame({"subject": 1, "time": [0, 1, 2, 3, 5, 9.5], "value": [72, 60, 58, 70, 50, 50]})


def test_episodes_from_measurements_stop_at_a_normal_or_stale_reading():
    people = pd.DataFrame({"subject": [1], "end": 10.0})
    low = cf.episodes(READINGS, name="low", below=65, valid_for=2, stops=True, subjects=people)
    data = cf.read_events(low.events, gaps=low.gaps, subjects=people, outcomes=["low"], episodes=["low"])
    assert events_of(data) == [(1, "low"), (3, "low stop"), (5, "low"), (7, "low stop"), (9.5, "low")]


@pytest.mark.parametrize("stops", [False, True])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
@pytest.mark.filterwarnings("ignore:.*no current reading")
def test_episodes_from_date_times_are_those_from_hours(stops, zone):
    start, found = pd.Timestamp("2026-03-28 22:20", tz=zone), []
    for clock in (lambda hours: hours, lambda hours: start + pd.to_timedelta(hours, "h")):
        people = pd.DataFrame({"subject": [1], "start": clock(0.0), "end": clock(10.0)})
        readings = READINGS.assign(time=clock(READINGS["time"]))
        low = cf.episodes(readings, name="low", below=65, valid_for=2, stops=stops, subjects=people)
        data = cf.read_events(low.events, gaps=low.gaps, subjects=people, outcomes=["low"], episodes=["low"] * stops)
        found.append((events_of(data), np.array(data.gaps).tolist()))
    assert found[0] == found[1]


NONMEM = """ID,TIME,AMT,DV,EVID,MDV,ADDL,II,WT
1,0,100,.,1,1,2,12,70
1,6,.,4.5,0,0,.,.,70
1,20,.,0,0,1,.,.,70
1,30,.,7.5,0,0,.,.,70
2,0,50,.,1,1,0,0,55
2,6,.,2.0,0,0,.,.,55
"""


def test_a_pharmacometric_table_is_read_as_it_is(write):
    data = cf.read_events(write(NONMEM), treatments=["drug"], covariates=["WT"])
    assert rows_of(data.events) == [(1, 0, "drug", 100), (1, 12, "drug", 100), (1, 24, "drug", 100), (2, 0, "drug", 50)]
    assert rows_of(data.values) == [(1, 6, "DV", 4.5), (1, 30, "DV", 7.5), (2, 6, "DV", 2)]
    assert rows_of(data.subjects) == [(1, 0, 30, 70), (2, 0, 6, 55)]


def test_its_doses_may_be_infusions():
    table = pd.DataFrame({"id": 1, "time": [0, 1, 9], "amt": [100, 0, 0], "rate": [25, 0, 0], "dv": [0, 3, 2]})
    data = cf.read_events(table, treatments=["drug"], infusions=["drug"])
    assert events_of(data) == [(0, "drug", 25), (4, "drug stop", -1)]


@pytest.mark.parametrize(("column", "cell"), [("evid", 4), ("ss", 1), ("cens", 1), ("rate", -2), ("addl", 3)])
def test_what_it_cannot_hold_is_refused(column, cell):
    table = pd.DataFrame({"id": 1, "time": [0, 1, 9], "amt": [100, 0, 0], "dv": [0, 3, 2], "evid": [1, 0, 0]})
    with pytest.raises(cf.InputError, match=f"{column} is"):
        cf.read_events(table.assign(**{column: [cell, 0, 0]}), treatments=["drug"])
