"""MEDS, lists of arrays and lone sequences."""

import numpy as np
import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.errors import DataWarning, InputError
from ppl_cf.hawkes.settings import HawkesSettings
from tests.data.tables import long, rows_of

pytestmark = pytest.mark.filterwarnings("error")


def test_the_retweets_read_alike_from_minutes_and_from_dates(public_data):
    path, settings = public_data("hawkes_classic/retweets_niwa.csv"), {"outcomes": ["retweet"], "end": 3144}
    minutes = read_events(path, columns={"time": "minutes"}, **settings)
    dated = read_events(path, columns={"time": "time_utc"}, start="2019-02-05 02:27:07", unit="minutes", **settings)
    assert (len(minutes.time), len(np.unique(minutes.time))) == (4890, 4772)
    np.testing.assert_allclose(dated.time, minutes.time)


def test_meds_shards(tmp_path):
    (tmp_path / "data").mkdir()
    for who in (1, 2):
        times = pd.to_datetime([None, f"2024-01-01 0{who}:00"])
        shard = pd.DataFrame({"subject_id": who, "time": times, "code": ["SEX//F", "LAB//1"], "numeric_value": 1.0})
        shard.to_parquet(tmp_path / "data" / f"{who}.parquet")
    with pytest.warns(DataWarning, match=r"'SEX//F' \(2\)"):
        data = read_events(tmp_path, outcomes=["test"], rename={"LAB//1": "test"}, start="2024-01-01", end=24)
    assert rows_of(data.events) == [(1, 1, "test"), (2, 2, "test")]


def test_lists_of_arrays():
    records = [[np.array([]), np.array([2.0])], [np.array([1.0, 3.0]), np.array([])], [np.array([]), np.array([])]]
    roles = {"outcomes": ["fall"], "treatments": ["drug"]}
    data = read_events(records, nodes=["drug", "fall"], end=[4, 5, 6], **roles)
    assert rows_of(data.events) == [(0, 2, "fall"), (1, 1, "drug"), (1, 3, "drug")]
    assert data.end.tolist() == [4, 5, 6]
    assert read_events(records[0], outcomes=["a", "b"], end=4).counts().tolist() == [[0, 1]]
    assert read_events(np.array([2.0, 1.0]), outcomes=["a"], end=4).time.tolist() == [1, 2]
    with pytest.raises(InputError, match="nodes="):
        read_events(records, end=6, **roles)
    with pytest.raises(InputError, match="Subject 0 has 2 arrays"):
        read_events(records, outcomes=["a"], end=6)


def test_a_lone_sequence_needs_only_times_but_unnamed_subjects_are_not_pooled():
    times = pd.DataFrame({"time": [1, 2]})
    lone = read_events(times, outcomes=["fall"], subjects=pd.DataFrame({"subject": ["a"], "end": 3}))
    assert rows_of(lone.events) == [("a", 1, "fall"), ("a", 2, "fall")]
    with pytest.raises(InputError, match=r"columns=\{'subject': 'patient'\}"):
        read_events(times.assign(patient=[1, 2]), outcomes=["fall"], end=3)
    with pytest.raises(InputError, match=r"columns=\{'event': 'what'\}"):
        read_events(times.assign(subject=1, what=["fall", "drug"]), outcomes=["fall"], end=3)
    pooled = read_events(times.assign(patient=[1, 2]), outcomes=["fall"], end=3, columns={"subject": "", "event": ""})
    assert pooled.counts().tolist() == [[2]]


def test_a_code_takes_the_role_of_its_narrowest_declared_family():
    codes = ["ADMISSION//URGENT//WARD", "ADMISSION//ELECTIVE", "ADMISSION", "ADMISSIONS_DESK", "MEDS_DEATH//CARDIAC"]
    events = long(*((1, time + 1, code) for time, code in enumerate(codes)))
    roles = {"outcomes": ["ADMISSION", "urgent"], "terminal": ["MEDS_DEATH"], "horizon": 9, "end": 9}
    with pytest.warns(DataWarning, match=r"not declared: 'ADMISSIONS_DESK' \(1\)\."):
        data = read_events(events, rename={"ADMISSION//URGENT": "urgent"}, **roles)
    assert data.events.event.tolist() == ["urgent", "ADMISSION", "ADMISSION", "MEDS_DEATH"]
    with pytest.raises(InputError, match="Did you mean 'MEDS_DEATH'"):
        read_events(events, **roles | {"terminal": ["MED_DEATH"]})


def test_a_row_for_each_sequence_keeps_the_empty_ones(tmp_path):
    table = pd.DataFrame({"time": [[1.0, 2.0], [], [3.0]], "event": [["a", "b"], [], ["b"]], "length": [2, 0, 1]})
    table.to_parquet(tmp_path / "sequences.parquet")
    for source in (table, table.assign(subject=[0, 1, 2]), tmp_path / "sequences.parquet"):
        data = read_events(source, outcomes=["a", "b"], end=4)
        assert (rows_of(data.events), data.n_subjects) == ([(0, 1, "a"), (0, 2, "b"), (2, 3, "b")], 3)


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (pd.DataFrame({"time": [[1, 2]], "event": [["a"]]}), {}),
        (long((1, 1, ["a", "b"])), {}),
        (long((1, 1, "a")), {"columns": pd.Series({"time": "time", "event": "event"})}),
        (long((1, 1, "a")), {"rename": {"a": ["a", "b"]}}),
        ([{"time": 1, "event": "a"}], {}),
        ([[[1.0]], 2.0], {}),
        (np.array(1.0), {}),
        ("subject,time,event\n" + "1,1,a\n" * 99, {}),
    ],
    ids=range(8),
)
def test_an_odd_shape_is_refused_as_input(source, settings):
    with pytest.raises(InputError):
        read_events(source, outcomes=["a"], end=4, **settings)


@pytest.mark.parametrize(
    "setting",
    [{"half_life": np.ones((2, 2))}, {"excitation_half_life": 2.0}, {"pairs": [("a", "b")]}, {"states": np.arange(2)}],
)
def test_a_models_setting_in_another_librarys_shape_is_refused_by_name(setting):
    with pytest.raises(InputError, match=f"`{next(iter(setting))}`"):
        HawkesSettings(**setting)
