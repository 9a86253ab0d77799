"""Start-stop rows, MEDS, lists of arrays and lone sequences."""

import numpy as np
import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import assert_same_records, long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

TRIAL = pd.DataFrame(
    [(1, 5, 9, 0, "drug", 60), (1, 0, 5, 1, "drug", 60), (2, 1, 4, 1, "placebo", 70), (2, 6, 8, 1, "placebo", 70)],
    columns=["id", "tstart", "tstop", "status", "arm", "age"],
)


def test_start_stop_rows_equal_the_long_table():
    roles = {"outcomes": ["fall"], "treatments": ["drug"]}
    expected = read_events(
        long((1, 0, "drug"), (1, 5, "fall"), (2, 4, "fall"), (2, 8, "fall")),
        subjects=pd.DataFrame({"subject": [1, 2], "start": [0, 1], "end": [9, 8], "age": [60, 70]}),
        gaps=pd.DataFrame({"subject": [2], "event": "fall", "start": 4, "stop": 6}),
        **roles,
    )
    assert_same_records(read_events(TRIAL, covariates=["age"], **roles), expected)
    flagged = TRIAL.assign(drug=[1, 1, 0, 0]).rename(columns={"tstart": "entry", "tstop": "time", "status": "event"})
    columns = {"subject": "id", "start": "entry", "stop": "time"}
    assert_same_records(read_events(flagged, covariates=["age"], columns=columns, **roles), expected)


def test_status_codes_and_a_treatment_that_comes_and_goes():
    table = TRIAL.assign(status=[2, 1, 0, 0], drip=[0, 1, 0, 1])
    data = read_events(
        table,
        outcomes=["fall"],
        terminal=["death"],
        horizon=10,
        treatments=["drip"],
        infusions=["drip"],
        rename={1: "fall", 2: "death"},
    )
    assert rows_of(data.events) == [
        (1, 0, "drip"),
        (1, 5, "fall"),
        (1, 5, "drip stop"),
        (1, 9, "death"),
        (2, 6, "drip"),
    ]


def test_start_stop_rows_of_dates():
    dates = {name: pd.Timestamp("2024-01-01") + pd.to_timedelta(TRIAL[name], unit="D") for name in ("tstart", "tstop")}
    data = read_events(TRIAL.assign(**dates), outcomes=["fall"], unit="days")
    assert (data.time.tolist(), data.end.tolist(), data.gaps.start.tolist()) == ([5, 3, 7], [9, 7], [3])


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"status": [1, 2, 2, 1]}, {}, "Say which event each status means"),
        ({}, {"outcomes": ["fall", "fit"]}, "Say which event each status means"),
        ({"tstart": [4, 0, 1, 6]}, {}, "Correct the overlap"),
        ({"tstart": [9, 0, 1, 6]}, {}, "must stop after it starts"),
        ({"drip": [0, 1, 0, 0]}, {"treatments": ["drip"]}, "List it in infusions="),
        ({}, {"treatments": ["arm"]}, "put the treated arm's name"),
        ({"arm": ["drug", "drug", "NA", "NA"]}, {"treatments": ["drug"]}, "would pass as untreated"),
        ({}, {"treatments": ["durg"]}, "it is in none"),
        ({"age": [61, 60, 70, 70]}, {"covariates": ["age"]}, "not a baseline value"),
    ],
)
def test_unclear_start_stop_rows_are_refused(changes, settings, message):
    with pytest.raises(InputError, match=message):
        read_events(TRIAL.assign(**changes), **{"outcomes": ["fall"]} | settings)


def test_named_spells_are_not_taken_for_start_stop_rows():
    spells = pd.DataFrame({"subject": 1, "event": ["fall", "drip"], "start": [1, 3], "stop": [2, 4]})
    settings = {"outcomes": ["fall"], "treatments": ["drip"], "infusions": ["drip"], "end": 5}
    with pytest.raises(InputError, match="no column 'time'"):
        read_events(spells, **settings)
    assert read_events(spells, columns={"time": "start"}, **settings).time.tolist() == [1, 3, 4]


def test_cgd_gives_its_published_totals(public_data):
    data = read_events(public_data("cgd/cgd.csv"), outcomes=["infection"], treatments=["rIFN-g"])
    treated = np.isin(np.arange(128), data.subject[data.kind == 1])
    infections, days = data.counts()[:, 0], data.end - data.start
    assert [(infections[arm].sum(), days[arm].sum()) for arm in (treated, ~treated)] == [(20, 18_953), (56, 18_524)]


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
