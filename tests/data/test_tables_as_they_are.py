"""A column for each event, person-periods, logs with no start, cohorts, Arrow tables, and missing covariates."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ppl_cf as cf
from ppl_cf.data.subgroups import subgroups
from tests.data.tables import assert_same_records, long, rows_of
from tests.support import published
from tests.support.shared import shared

pytestmark = pytest.mark.filterwarnings("error")

WIDE = """id,t,dead,t_rel,d_rel,f1,f2,arm,age
1,10,1,4,1,2,5,new,60
2,12,0,12,0,,,old,70
3,7,0,7,0,3,,new,50
"""
WIDE_READING = {
    "times": {"death": "t", "relapse": "t_rel", "fall": ["f1", "f2"]},
    "flags": {"death": "dead", "relapse": "d_rel"},
    "outcomes": ["relapse", "fall"],
    "terminal": ["death"],
    "treatments": ["new"],
    "horizon": 20,
}


def test_a_time_and_a_flag_for_each_event_or_a_column_for_each_recurrence(write):
    data = cf.read_events(write(WIDE), covariates="all", **WIDE_READING)
    first = [(1, 0, "new"), (1, 2, "fall"), (1, 4, "relapse"), (1, 5, "fall"), (1, 10, "death")]
    assert rows_of(data.events) == [*first, (3, 0, "new"), (3, 3, "fall")]
    assert rows_of(data.subjects) == [(1, 0, 10, 60), (2, 0, 12, 70), (3, 0, 7, 50)]


def test_an_event_that_is_censored_before_the_end_has_a_gap_from_then(write):
    data = cf.read_events(write(WIDE.replace("2,12,0,12,0", "2,12,0,8,0")), **WIDE_READING)
    assert np.transpose(data.gaps).tolist() == [[1, data.types.index("relapse"), 8, 12]]
    assert not len(cf.read_events(write(WIDE), **WIDE_READING).gaps.subject)


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (WIDE, {"flags": {"relapse": "d_rel"}}, "Say who had 'death'"),
        (WIDE, {"start_at": "fall"}, "Remove start_at="),
        (WIDE, {"period": 1}, "Remove period="),
        (WIDE, {"flags": {"death": "age"}}, "only 0 and 1"),
        (WIDE.replace("10,1,4,1", "10,1,,1"), {}, "time is blank"),
        (WIDE + "3,8,0,7,0,3,,new,50\n", {}, "'t' changes within a subject"),
    ],
)
def test_a_wide_table_that_does_not_say_when_is_refused(write, text, changes, message):
    with pytest.raises(cf.InputError, match=message):
        cf.read_events(write(text), **WIDE_READING | changes)


def test_a_table_of_visits_gives_its_events_and_its_values():
    reading = {
        "times": {"death": "Time"},
        "flags": {"death": "death"},
        "columns": {"subject": "patient", "measured_at": "obstime"},
    }
    roles = {"terminal": ["death"], "treatments": ["ddI"], "horizon": 22.0}
    data, reshaped = (
        cf.read_events(shared("aids") / "aids.csv", variables=["CD4"], **reading, **roles),
        published.aids(),
    )
    assert data.events.astype({"subject": int}).equals(reshaped.events)
    np.testing.assert_allclose(data.measurements, reshaped.measurements)


PERIODS = pd.DataFrame(
    [(1, 0, 0.5, 0, 0), (1, 1, 1.5, 1, 0), (1, 2, 0.7, 0, 1), (2, 0, -1.0, 1, 0), (2, 1, np.nan, 1, 0)],
    columns=["id", "t0", "L", "A", "Y"],
)


@pytest.mark.parametrize(
    ("table", "reading"),
    [
        (PERIODS, {"period": 1, "columns": {"time": "t0"}}),
        (PERIODS.rename(columns={"t0": "start"}).eval("stop = start + 1"), {}),
    ],
    ids=["person-periods", "start-stop rows"],
)
def test_covariates_that_change_are_measurements(table, reading):
    data = cf.read_events(
        table, terminal=["Y"], treatments=["A"], infusions=["A"], variables=["L"], horizon=3, **reading
    )
    assert rows_of(data.events) == [(1, 1, "A"), (1, 2, "A stop"), (1, 3, "Y"), (2, 0, "A")]
    assert rows_of(data.values) == [(1, 0, "L", 0.5), (1, 1, "L", 1.5), (1, 2, "L", 0.7), (2, 0, "L", -1)]
    assert data.end.tolist() == [3, 2]


LOG = pd.DataFrame(
    [
        *[
            (1, None, "GENDER//F", None),
            (1, "2024-03-01 06:00", "fall", None),
            (1, "2024-03-01 08:00", "ADMISSION//ER", None),
        ],
        *[
            (1, "2024-03-01 09:30", "map", 70),
            (1, "2024-03-01 11:00", "fall", None),
            (2, "2024-05-01 00:00", "fall", None),
        ],
    ],
    columns=["subject_id", "time", "code", "numeric_value"],
)


@pytest.mark.parametrize(
    ("start_at", "falls", "measured"), [("ADMISSION", [-2, 3], 1.5), ("first row", [0, 5, 0], 3.5)]
)
def test_a_log_starts_at_a_named_event_or_its_first_row(start_at, falls, measured):
    with pytest.warns(cf.DataWarning) as caught:
        data = cf.read_events(LOG, outcomes=["fall"], start_at=start_at, end=24, measurements=LOG, variables=["map"])
    assert (data.time.tolist(), data.measurements.time.tolist()) == (falls, [measured])
    assert any("1 subjects who have no" in str(one.message) for one in caught) == (start_at == "ADMISSION")


def test_a_subjects_table_may_list_only_a_cohort():
    events, cohort = long((1, 1, "fall"), (2, 1, "fall"), (2, 3, "fall")), pd.DataFrame({"subject": [1, 3], "end": 5})
    with pytest.warns(cf.DataWarning, match="Left out 2 rows of 1 subjects who are not in the cohort: 2"):
        data = cf.read_events(events, subjects=cohort, outcomes=["fall"])
    assert data.counts().tolist() == [[1], [0]]


@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas])
def test_arrow_and_polars_tables_read_as_a_frame_does(convert):
    events, subjects = long((1, 1.5, "fall"), (2, 3, "fall")), pd.DataFrame({"subject": [1, 2], "end": 5})
    expected = cf.read_events(events, subjects=subjects, outcomes=["fall"])
    assert_same_records(cf.read_events(convert(events), subjects=convert(subjects), outcomes=["fall"]), expected)


def test_a_missing_covariate_is_counted_marked_and_a_subgroup_of_its_own():
    subjects = pd.DataFrame({"subject": range(4), "end": 5, "age": [50, None, 70, 90], "sex": ["f", "m", "NA", "m"]})
    with pytest.warns(cf.DataWarning, match="1 subjects have no"):
        data = cf.read_events(long((1, 1, "fall")), subjects=subjects, covariates=["age", "sex"], outcomes=["fall"])
    assert data.covariate_names == ("age", "age missing", "sex=m", "sex missing")
    np.testing.assert_allclose(data.covariates[1:3], [[70, 1, 1, 0], [70, 0, 2 / 3, 1]])
    found = {
        by: {label: np.flatnonzero(who).tolist() for label, who in subgroups(data, by).items()} for by in ("age", "sex")
    }
    assert found["age"] == {"50": [0], "70": [2], "90": [3], "(missing)": [1]}
    assert found["sex"] == {"(reference)": [0], "m": [1, 3], "(missing)": [2]}


def test_periods_with_no_column_for_their_outcome_are_refused():
    with pytest.raises(cf.InputError, match="has no column 'Y'"):
        cf.read_events(PERIODS.drop(columns="Y"), terminal=["Y"], horizon=3, period=1, columns={"time": "t0"})


@pytest.mark.parametrize("arm", ["<b>new</b>", "**new**", "ne\tw", "\x1b[1mnew\x1b[0m"])
def test_an_arm_with_stray_marks_does_not_pass_as_untreated(write, arm):
    with pytest.raises(cf.InputError, match="stray marks"):
        cf.read_events(write(WIDE.replace("5,new", f"5,{arm}")), **WIDE_READING)
