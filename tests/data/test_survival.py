"""One row for each subject, with a time and a status."""

import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import assert_same_records, long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

TRIAL = pd.DataFrame({"id": [1, 2, 3], "time": [4, 6, 9], "status": [1, 0, 1], "drug": [0, 1, 1], "age": [60, 70, 80]})
ROLES = {"terminal": ["death"], "treatments": ["drug"], "horizon": 10, "covariates": ["age"]}
DAY = pd.Timestamp("2024-01-01")


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (TRIAL, {}),
        (TRIAL.rename(columns={"status": "death"}), {}),
        (TRIAL.rename(columns={"time": "futime"}), {"columns": {"time": "futime"}}),
        (TRIAL.assign(status=["death", "censored", "death"]), {}),
        (TRIAL.assign(status=["Y", "N", "Y"]), {}),
        (TRIAL.assign(time=pd.to_timedelta(TRIAL.time, "h")), {}),
        (TRIAL.assign(time=DAY + pd.to_timedelta(TRIAL.time, "h")), {"start": "2024-01-01"}),
    ],
)
def test_each_subject_is_followed_until_its_own_time(table, settings):
    expected = read_events(
        long((1, 4, "death"), (2, 0, "drug"), (3, 0, "drug"), (3, 9, "death")),
        subjects=pd.DataFrame({"subject": [1, 2, 3], "end": [4, 6, 9], "age": [60, 70, 80]}),
        **ROLES,
    )
    assert_same_records(read_events(table, **ROLES, **settings), expected)


@pytest.mark.parametrize("died", [0, 2])
def test_a_status_in_which_1_means_censored_is_read_by_rename(died):
    with pytest.warns(DataWarning, match="Left out 1 undeclared"):
        data = read_events(TRIAL.assign(status=[died, 1, died]), rename={died: "death"}, **ROLES)
    assert data.end.tolist() == [4, 6, 9]
    assert rows_of(data.events.query("event == 'death'")) == [(1, 4, "death"), (3, 9, "death")]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TRIAL.assign(time=DAY + pd.to_timedelta(TRIAL.time, "h")), "needs a start"),
        (TRIAL.assign(time=TRIAL.time + 1.7e9), "not to start at 0"),
        (TRIAL.assign(entry=1), "seems to hold start-stop rows"),
    ],
)
def test_a_start_is_not_assumed_against_the_evidence(table, message):
    with pytest.raises(InputError, match=message):
        read_events(table, **ROLES)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"subject": "id", "event": "status"}, "rename": {1: "death"}}, "seems to end the record"),
        ({"columns": {"subject": "id", "event": ""}}, "If that means censored"),
    ],
)
def test_one_end_for_all_cannot_override_censoring(settings, message):
    with pytest.raises(InputError, match=message):
        read_events(TRIAL, terminal=["death"], horizon=10, end=10, **settings)


@pytest.mark.usefixtures("untidy")
@pytest.mark.parametrize("row", [(1, 9, "censored"), (1, 2, "0"), (2, 0, "none"), (2, None, "none")])
def test_a_row_that_ends_nothing_early_is_only_left_out(row):
    data = read_events(long((1, 4, "fall"), row), outcomes=["fall"], end=9)
    assert rows_of(data.events) == [(1, 4, "fall")]
    assert (data.end == 9).all()
