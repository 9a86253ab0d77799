"""Counting-process rows, and what their status columns mean."""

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
        covariates=["age"],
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


def test_readmission_gives_its_published_totals(public_data):
    roles = {"outcomes": ["readmission"], "terminal": ["death"], "treatments": ["Treated"], "horizon": 2200}
    data = read_events(public_data("readmission/readmission.csv"), **roles)
    assert (data.n_subjects, *data.counts().sum(0)[:2]) == (403, 458, 109)


# Subject 1 falls and dies, 2 falls twice and is censored, and 3 dies.
ROWS = pd.DataFrame({"id": [1, 1, 2, 2, 2, 3], "start": [0, 2, 0, 1, 4, 0], "stop": [2, 5, 1, 4, 9, 3]})
FALL, DEATH = np.array([1, 0, 1, 1, 0, 0]), np.array([0, 1, 0, 0, 0, 1])
NAMES = ["fall", "death", "fall", "fall", "censored", "death"]
MORTAL = {"outcomes": ["fall"], "terminal": ["death"], "horizon": 10}
HAPPENED = [(1, 2, "fall"), (1, 5, "death"), (2, 1, "fall"), (2, 4, "fall"), (3, 3, "death")]
CODINGS = {
    "a column for death": ({"event": FALL, "death": DEATH}, {}),
    "a column for each": ({"Fall": FALL == 1, "death": np.where(DEATH, "yes", "no")}, {}),
    "renamed columns": ({"event": FALL, "status": DEATH}, {"rename": {"event": "fall", "status": "death"}}),
    "death copied into every row": ({"status": FALL, "death": [1, 1, 0, 0, 0, 1]}, {}),
    "names beside a status": ({"status": FALL + DEATH, "event": NAMES}, {}),
    "names in the status": ({"event": FALL + DEATH, "status": NAMES}, {}),
    "blank when censored": ({"status": FALL + DEATH, "event": [*NAMES[:4], None, "death"]}, {}),
    "one code renamed": ({"status": FALL + 2 * DEATH}, {"rename": {2: "death"}}),
    "a spare time": ({"event": NAMES, "time": ROWS.stop - ROWS.start}, {}),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_each_coding_of_the_same_records_gives_the_same_events(coding, write):
    columns, settings = CODINGS[coding]
    table = ROWS.assign(**columns)
    for source in (table, write(table[::-1].to_csv(index=False))):
        data = read_events(source, **MORTAL, **settings)
        assert (rows_of(data.events), data.end.tolist()) == (HAPPENED, [5, 9, 3])


@pytest.mark.parametrize("coding", ["a column for death", "names beside a status"])
def test_an_undeclared_event_is_counted_and_not_taken_for_the_declared_one(coding):
    with pytest.warns(DataWarning, match="Left out 3 undeclared events"):
        data = read_events(ROWS.assign(**CODINGS[coding][0]), terminal=["death"], horizon=10)
    assert rows_of(data.events) == [(1, 5, "death"), (3, 3, "death")]


def test_a_status_of_0_says_that_the_named_event_did_not_happen():
    table = ROWS.assign(status=FALL + DEATH, event=[*NAMES[:4], "death", "death"])
    with pytest.warns(DataWarning, match="Left out 1 events in 'event' whose 'status' is 0"):
        assert rows_of(read_events(table, **MORTAL).events) == HAPPENED


def test_a_status_that_is_1_at_every_death_means_any_event_unless_it_is_renamed():
    table = ROWS.assign(status=FALL + DEATH, death=DEATH)
    with pytest.warns(DataWarning, match="read as 'any event'"):
        assert rows_of(read_events(table, **MORTAL).events) == HAPPENED
    assert read_events(table, rename={1: "fall"}, **MORTAL).counts().sum(0).tolist() == [5, 2]


def test_a_fall_and_a_death_can_end_one_row():
    data = read_events(ROWS.assign(event=[1, 1, 1, 1, 0, 0], death=DEATH), **MORTAL)
    assert sorted(rows_of(data.events)) == sorted([*HAPPENED, (1, 5, "fall")])


def test_a_treatment_among_the_statuses_is_given_at_the_stop():
    table = ROWS.assign(event=["graft", *NAMES[1:]])
    assert rows_of(read_events(table, treatments=["graft"], **MORTAL).events) == [(1, 2, "graft"), *HAPPENED[1:]]


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"status": FALL + DEATH, "event": NAMES}, {"outcomes": ["injury"], "terminal": []}, r"holds 'fall' \(3\)"),
        ({"status": DEATH, "event": NAMES}, {}, "'event' says otherwise"),
        ({"status": DEATH, "event": FALL}, {}, "'event' says otherwise"),
        ({"status": DEATH, "death": [1, 1, 1, 1, 1, 1]}, {"outcomes": []}, "came after the row's stop"),
        ({"status": DEATH, "fall": [1, 1, 1, 1, 1, 0]}, {"terminal": []}, "No status bears that out"),
        ({"status": FALL, "death": DEATH}, {"outcomes": [], "terminal": ["died"]}, "or the column 'death'"),
        ({"status": FALL, "death": 5 * DEATH}, {}, "must hold only 0 and 1"),
        ({"status": FALL, "death": np.where(FALL, np.nan, DEATH)}, {}, "A blank would pass as 0"),
        ({"status": FALL, "death": DEATH}, {"covariates": ["death"]}, "cannot be a covariate too"),
    ],
)
def test_statuses_that_disagree_or_do_not_say_when_are_refused(columns, settings, message):
    with pytest.raises(InputError, match=message):
        read_events(ROWS.assign(**columns), **MORTAL | settings)


def test_rows_that_stop_at_a_column_called_time_are_not_read_as_a_long_table():
    table = ROWS.assign(status=FALL).rename(columns={"id": "subject", "start": "entry", "stop": "time"})
    with pytest.raises(InputError, match="'start': 'entry', 'stop': 'time'"):
        read_events(table, outcomes=["fall"], end=10)


def test_all_leaves_out_the_columns_that_play_another_part():
    table = TRIAL.assign(death=[1, 0, 0, 0], time=TRIAL.tstop - TRIAL.tstart)
    assert read_events(table, treatments=["drug"], covariates="all", **MORTAL).covariate_names == ("age",)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_round_off_between_rows_is_neither_a_gap_nor_an_overlap(precision):
    rng = np.random.default_rng(0)
    length = rng.integers(1, 400, (40, 4))
    day = rng.integers(18_000, 28_000, (40, 1)) + np.cumsum(length, axis=1) - length
    day[0, -1] += 1  # a real hole of one day
    start, length = (precision(days.ravel() / 365.25) for days in (day, length))
    table = pd.DataFrame({"id": np.repeat(range(40), 4), "start": start, "stop": start + length, "status": 1})
    assert (table.groupby("id").stop.shift() > table.start).any()
    data = read_events(table, outcomes=["fall"])
    assert len(data.time) == 160
    assert 365.25 * (data.gaps.stop - data.gaps.start) == pytest.approx([1], rel=0.01)
