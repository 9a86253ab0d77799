"""Windows, roles, subjects and covariates."""

import numpy as np
import pandas as pd
import pytest

from ppl_cf import limits
from ppl_cf.data.events import read_events
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import assert_same_records, long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

EVENTS = long((2, 3.0, "crisis"), (1, 2.0, "drug"), (1, 2.0, "crisis"), (1, -1.0, "drug"))
ROLES = {"outcomes": ["crisis"], "treatments": ["drug"]}
SUBJECTS = pd.DataFrame({"subject": [10, 2, 1], "end": [5.0, 6.0, 7.0]})
MORTAL = {"outcomes": ["crisis"], "terminal": ["death", "discharge"], "horizon": 10}


def test_rows_are_sorted_and_subjects_without_events_count():
    data = read_events(EVENTS, subjects=SUBJECTS, **ROLES)
    assert rows_of(data.events) == [(1, -1, "drug"), (1, 2, "crisis"), (1, 2, "drug"), (2, 3, "crisis")]
    assert rows_of(data.subjects) == [(1, 0, 7), (2, 0, 6), (10, 0, 5)]
    assert data.scored.tolist() == [False, True, True, True]
    assert data.notes == ()


def test_a_subject_with_only_undeclared_events_still_counts():
    with pytest.warns(DataWarning, match=r"Left out 2 rows whose event was not declared: 'visit' \(2\)") as caught:
        data = read_events(long((1, 1, "crisis"), (2, 1, "visit"), (2, None, "visit")), outcomes="crisis", end=5)
    assert data.ids.tolist() == [1, 2]
    assert caught[0].filename == __file__


def test_exact_duplicates_are_kept_and_noted():
    data = read_events(long((1, 1, "crisis"), (1, 1, "crisis")), end=5, **ROLES)
    assert data.counts().tolist() == [[2, 0]]
    assert data.notes == (
        "1 rows repeat another exactly, and were kept as tied events.",
        "Declared, but with no events: 'drug'.",
    )


def test_renaming_merges_codes():
    data = read_events(long((1, 1, 7), (1, 2, 8)), outcomes=["crisis"], rename={7: "crisis", 8: "crisis"}, end=5)
    assert data.counts().tolist() == [[2]]


def test_a_terminal_event_sets_the_end_and_the_horizon_censors():
    events = long((1, 4, "death"), (1, 5, "crisis"), (2, 12, "death"), (2, 10, "crisis"), (3, 12, "discharge"))
    subjects = pd.DataFrame({"subject": [1, 2, 3, 4], "start": [0, 0, 3, 0], "end": [9, 12, 12, 6]})
    with pytest.warns(DataWarning) as caught:
        data = read_events(events, subjects=subjects, **MORTAL)
    assert [str(warning.message) for warning in caught] == [
        "Left out 1 events past the horizon: 'death' (1).",
        "Left out 1 events after their subject's end: 'crisis' (1).",
    ]
    assert data.end.tolist() == [4, 10, 12, 6]
    assert data.follow_until.tolist() == [9, 10, 13, 6]


@pytest.mark.parametrize(("death", "end"), [(0.1 + 0.2, 0.3), (0.3, 0.1 + 0.2), (np.float32(0.3), 0.3)])
def test_rounding_loses_neither_a_death_nor_an_event_beside_it(death, end):
    data = read_events(long((1, death, "death"), (1, end, "crisis")), end=end, **MORTAL)
    assert data.time.tolist() == [data.end[0]] * 2


def test_only_the_first_terminal_event_is_kept():
    events = long((1, 6, "death"), (1, 4, "discharge"), (1, 4, "discharge"))
    with pytest.warns(DataWarning, match="2 terminal events that follow another one, for subject 1"):
        data = read_events(events, end=9, **MORTAL)
    assert rows_of(data.events) == [(1, 4, "discharge")]


@pytest.mark.parametrize(
    ("events", "settings", "message"),
    [
        (EVENTS, {}, "Say when each subject's record ends"),
        (EVENTS, {"end": 0}, "end is not after the start for subjects 1, 2"),
        (EVENTS, {"end": 5, "subjects": SUBJECTS}, "Keep one of them"),
        (EVENTS, {"end": [5, 6]}, "go in subjects="),
        (EVENTS, {"end": 5, "terminal": ["death"]}, "need horizon="),
        (EVENTS, {"end": 5, "horizon": np.inf}, "positive, finite"),
        (EVENTS, {"end": 5, "outcomes": ["crises"]}, "Did you mean 'crisis'"),
        (EVENTS, {"end": 5, "outcomes": ["drug"]}, "one role"),
        (EVENTS, {"end": 5, "outcomes": []}, r"outcomes= or terminal=.*'crisis' \(2\)"),
        (EVENTS, {"end": 5, "outcomes": ["fall"], "treatments": []}, "None of the events"),
        (EVENTS, {"end": 5, "columns": {"start": "admitted"}}, "which no table has"),
        (EVENTS, {"end": 5, "columns": {"day": "time"}}, "write {'time': 'day'}"),
        (EVENTS, {"end": 5, "group": "ward"}, "column of the subjects table"),
        (EVENTS, {"subjects": SUBJECTS.assign(subject=[7, 8, 9])}, "That subject is not among"),
        (EVENTS, {"subjects": SUBJECTS.iloc[[0, 1, 2, 2]]}, "has an earlier row"),
        (EVENTS.rename(columns={"time": "tme"}), {"end": 5}, "no column 'time'. Did you mean 'tme'"),
        (long((1, np.nan, "crisis")), {"end": 5}, "row 0: time is blank"),
        (long((1, np.inf, "crisis")), {"end": 5}, "must be finite"),
        (long((None, 1, "crisis")), {"end": 5}, "subject is blank"),
        (long((1e17, 1, "crisis")), {"end": 5}, "lost digits"),
        (long((1, 1.7e9, "crisis")), {"end": 5}, "on one clock"),
        (long((1, 0, "death")), {"end": 5, **MORTAL}, "'death' comes at or before the start for subject 1"),
        (long((1, 2, "death"), (1, 2, "discharge")), {"end": 5, **MORTAL}, "two different terminal events"),
    ],
)
def test_bad_input_is_refused_with_its_cause(events, settings, message):
    with pytest.raises(InputError, match=message):
        read_events(events, **ROLES | settings)


@pytest.mark.parametrize("what", ["events", "event types"])
def test_limits_are_checked(monkeypatch, write, what):
    monkeypatch.setitem(limits.LIMITS, what, 1)
    for source in (EVENTS, write(EVENTS.to_csv(index=False))):
        with pytest.raises(InputError, match=f"{what} is past the limit"):
            read_events(source, end=5, **ROLES)


def test_all_takes_every_further_column_but_the_group(write):
    subjects = SUBJECTS.assign(
        age=[50, 60.5, 70], sex=["F", "m", " M"], smoker=[True, False, True], patient=list("aba")
    )
    data = read_events(EVENTS, subjects=subjects, covariates="all", group="patient", **ROLES)
    assert data.covariate_names == ("age", "sex=M", "smoker")
    assert data.covariates.tolist() == [[70, 1, 1], [60.5, 1, 0], [50, 0, 1]]
    assert data.group.tolist() == [0, 1, 0]
    saved = write(subjects.to_csv())
    assert_same_records(read_events(EVENTS, subjects=saved, covariates="all", group="patient", **ROLES), data)
    assert read_events(EVENTS, subjects=subjects, covariates=["age"], **ROLES).covariate_names == ("age",)


def test_a_categorical_column_chooses_its_reference():
    subjects = SUBJECTS.assign(stage=pd.Categorical([1, 2, 3], categories=[3, 4, 2, 1]))
    assert read_events(EVENTS, subjects=subjects, covariates="stage", **ROLES).covariate_names == ("stage=2", "stage=1")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"age": [None] * 6}, "No subject has this covariate"),
        ({"age": ["50", "> 89", "70", "1", "2", "3"]}, "age is '> 89'. Other rows hold numbers"),
        ({"name": list("abcdef")}, "like an id"),
        ({"patient_id": range(6)}, "group='patient_id'"),
        ({"start_time": range(6)}, "columns={'start': 'start_time'}"),
        ({"born": ["1950-01-02"] * 6}, "A date cannot be a covariate"),
    ],
)
def test_unusable_covariates_are_refused(column, message):
    with pytest.raises(InputError, match=message):
        read_events(EVENTS, subjects=pd.DataFrame({"subject": range(6), "end": 5, **column}), covariates="all", **ROLES)


@pytest.mark.parametrize("ids", [["007", "NA"], ["7", "b"], [7, 10], ["1.1", "1.10"]])
def test_ids_survive_a_file(write, ids):
    events = long((ids[1], 1, "crisis"), (ids[0], 2, "drug"))
    assert read_events(write(events.to_csv(index=False)), end=5, **ROLES).ids.tolist() == ids


@pytest.mark.parametrize("in_events", [[7, 10], [7.0, 10.0], ["7", "10"], ["007", "010"]])
@pytest.mark.parametrize("in_subjects", [[10, 7], ["10", "7"], ["010", "007"]])
def test_ids_match_however_each_table_was_read(in_events, in_subjects):
    events = long((in_events[0], 1, "crisis"), (in_events[1], 2, "drug"))
    data = read_events(events, subjects=pd.DataFrame({"subject": in_subjects, "end": [5, 6]}), **ROLES)
    assert data.ids.tolist() == in_subjects[::-1]
    assert data.counts().tolist() == [[1, 0], [0, 1]]


def test_na_among_integer_ids_is_kept_with_a_warning(write):
    with pytest.warns(DataWarning, match="look like missing values: 'NA'"):
        data = read_events(write("subject,time,event\n1,1,crisis\nNA,2,drug\n"), end=5, **ROLES)
    assert data.ids.tolist() == ["1", "NA"]


def test_ids_that_could_be_two_subjects_are_not_merged():
    with pytest.raises(InputError, match=r"'007'\. That subject is not among"):
        read_events(long(("7", 1, "crisis"), ("007", 2, "drug")), subjects=SUBJECTS.assign(subject=[7, 8, 9]), **ROLES)
    with pytest.warns(DataWarning, match="kept apart: 'P1', 'p1'"):
        assert read_events(long(("P1", 1, "crisis"), ("p1", 2, "drug")), end=5, **ROLES).n_subjects == 2


@pytest.mark.usefixtures("untidy")
@pytest.mark.parametrize("seed", range(20))
def test_random_records_match_a_slow_reading_in_any_order_and_format(seed, tmp_path):
    rng = np.random.default_rng(seed)
    subjects = pd.DataFrame({"subject": range(12), "start": -rng.random(12), "end": rng.integers(3, 15, 12)})
    names = rng.choice(["crisis", "drug", "visit"], 80)
    events = pd.DataFrame({"subject": rng.integers(0, 12, 80), "time": rng.integers(-2, 16, 80) / 1, "event": names})
    deaths = pd.DataFrame({"subject": range(6), "time": rng.uniform(0, 14, 6), "event": "death"})
    events = pd.concat([events, deaths])
    settings = {**ROLES, "terminal": ["death"], "horizon": 10}
    before = events.copy(), subjects.copy()
    data = read_events(events, subjects=subjects, **settings)
    assert events.equals(before[0]) and subjects.equals(before[1])

    died = dict(zip(deaths.subject, deaths.time, strict=True))
    ends = [min(end, start + 10, died.get(who, np.inf)) for who, start, end in rows_of(subjects)]
    kept = [(who, time, name) for who, time, name in rows_of(events) if name != "visit" and time <= ends[who]]
    assert data.end.tolist() == ends
    assert sorted(rows_of(data.events)) == sorted(kept)
    counted = sum(int(note.split()[2]) for note in data.notes if note.startswith("Left out"))
    assert counted == len(events) - len(kept)

    events.sample(frac=1, random_state=seed).to_csv(tmp_path / "events.csv.gz", index=False)
    subjects.sample(frac=1, random_state=seed).to_parquet(tmp_path / "subjects.parquet")
    again = read_events(tmp_path / "events.csv.gz", subjects=tmp_path / "subjects.parquet", **settings)
    assert_same_records(again, data)
    assert again.notes == data.notes


def test_further_columns_must_be_named_or_declined():
    subjects = SUBJECTS.assign(age=[50, 60, 70], died=[0, 1, 0], all=[1, 1, 0])
    with pytest.raises(InputError, match=r"further columns 'age', 'died', 'all'\. Say which"):
        read_events(EVENTS, subjects=subjects, **ROLES)
    for chosen, names in [([], ()), ("age", ("age",)), (["all"], ("all",)), ("all", ("age", "died", "all"))]:
        assert read_events(EVENTS, subjects=subjects, covariates=chosen, **ROLES).covariate_names == names


@pytest.mark.parametrize(
    ("column", "told"),
    [("died", "who had 'death'"), ("status", "who had 'death'"), ("days", "when each record ended")],
)
def test_all_does_not_take_a_column_that_tells_the_outcome(column, told):
    rng = np.random.default_rng(0)
    end, died = rng.uniform(24, 240, 60), np.arange(60) < 25
    hindsight = {"died": np.where(died, "dead", "alive"), "status": 2 * died + (end > 200) * ~died, "days": end / 24}
    subjects = pd.DataFrame({"subject": range(60), "end": end, "age": rng.normal(60, 9, 60) + 9 * died})
    deaths = pd.DataFrame({"subject": range(25), "time": end[died], "event": "death"})
    settings = {"terminal": ["death"], "horizon": 240, "covariates": "all"}
    assert read_events(deaths, subjects=subjects, **settings).covariate_names == ("age",)
    with pytest.raises(InputError, match=rf"'{column}.*' says {told}"):
        read_events(deaths, subjects=subjects.assign(**{column: hindsight[column]}), **settings)


@pytest.mark.parametrize(("origin", "span", "count"), [(1.7e9, 1e5, 1), (8e8, 9e8, 9), (45_000, 365, 9), (2010, 9, 9)])
def test_a_clock_that_does_not_start_at_zero_needs_its_start(origin, span, count):
    times = origin + np.random.default_rng(0).uniform(0, span, count)
    with pytest.raises(InputError, match="Say when watching began"):
        read_events(times, outcomes="post", end=origin + span)
    for start in (origin, 0):
        data = read_events(times, outcomes="post", start=start, end=origin + span)
        assert (data.start.tolist(), data.scored.sum()) == ([start], count)


def test_a_few_late_events_and_a_fine_unit_need_no_start():
    assert read_events([8.0, 9.0, 9.5], outcomes="post", end=10).start.tolist() == [0]
    assert read_events([2e8, 5e9], outcomes="post", end=1e10).start.tolist() == [0]
