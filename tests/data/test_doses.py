"""Arms, and doses that were not given: both readers take them alike."""

import numpy as np
import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.data.history import read_history
from ppl_cf.data.traces import read_traces
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

FALLS = long((1, 4, "fall"), (2, 5, "fall"))
VALUES = pd.DataFrame({"subject": [1, 1, 2, 2, 3, 3], "time": [0, 8] * 3, "value": np.arange(6.0)})
SUBJECTS = pd.DataFrame({"subject": [3, 2, 1], "start": [1, 0, 0], "end": 9})
DOSES = long((1, 1, "drug"), (1, 2, "drug"), (2, 3, "drug"))


def doses_among_events(doses=None, subjects=SUBJECTS, **settings):
    roles = {"outcomes": ["fall"], "treatments": ["drug"]}
    data = read_events(pd.concat([FALLS, doses]), subjects=subjects, **roles | settings)
    return rows_of(data.events.query("event != 'fall'").iloc[:, :3])


def doses_among_traces(doses=None, subjects=SUBJECTS, **settings):
    return rows_of(read_traces(VALUES, ["drug"] if doses is None else doses, subjects=subjects, **settings).doses)


both_readers = pytest.mark.parametrize("read", [doses_among_events, doses_among_traces])


@both_readers
@pytest.mark.parametrize(
    "arm",
    [
        {"drug": [1, 0, 1]},
        {"Drug": ["yes", "no", "yes"]},
        {"drug": ["Y", "N", "Y"]},
        {"arm": ["drug", "placebo", "Drug "]},
        {"arm": ["drug.", "placebo", "drug"]},
    ],
)
def test_an_arm_among_the_subjects_is_a_dose_at_the_start(read, arm):
    assert read(subjects=SUBJECTS.assign(**arm)) == [(1, 0, "drug"), (3, 1, "drug")]


@both_readers
@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ({"drug": [1, 2, 1]}, "holds 0 and 1"),
        ({"drug": [1, None, 0]}, "A blank would pass as 0"),
        ({"arm": ["drug", None, "placebo"]}, "would pass as untreated"),
        ({"assigned": "drug", "received": ["drug", "none", "drug"]}, "Say which holds the arms"),
    ],
)
def test_an_unclear_arm_is_refused(read, arm, message):
    with pytest.raises(InputError, match=message):
        read(subjects=SUBJECTS.assign(**arm))


def test_timed_doses_outrank_a_column_that_says_who_was_ever_treated():
    assert doses_among_events(DOSES, SUBJECTS.assign(drug=[0, 1, 1]), covariates=[]) == rows_of(DOSES)


def test_a_drugs_code_is_not_looked_for_among_the_subjects_numbers():
    assert doses_among_events(subjects=SUBJECTS.assign(sex=[1, 2, 1]), covariates=["sex"], rename={1: "drug"}) == []


def test_a_column_that_stands_for_an_event_is_not_passed_over():
    with pytest.raises(InputError, match="has a column 'death', but no event is called 'death'"):
        doses_among_events(DOSES, SUBJECTS.assign(death=[0, 1, 0]), covariates=[], terminal=["death"], horizon=9)
    with pytest.raises(InputError, match="move the column to the subjects table"):
        read_events(FALLS.assign(drug=[1, 0]), outcomes=["fall"], treatments=["drug"], end=9)
    with pytest.raises(InputError, match="cannot be a covariate too"):
        doses_among_events(subjects=SUBJECTS.assign(drug=[1, 0, 1]), covariates=["drug"])


@both_readers
@pytest.mark.parametrize(
    "amount",
    [
        {"amount": [5, 0, None]},
        {"dose": ["0.5 mg", "0,0 mg", "some"]},
        {"dose": ["5 mg", "Held (low pulse)", "5 mg"]},
        {"value": 5, "given": [True, False, True]},
        {"given": ["Y", "N", "Y"]},
        {"given": ["t", "f", "t"]},
    ],
)
def test_a_dose_of_nothing_was_not_given(read, amount):
    with pytest.warns(DataWarning, match="Left out 1 doses whose"):
        assert read(DOSES.assign(**amount)) == [(1, 1, "drug"), (2, 3, "drug")]
    assert read(DOSES.assign(**amount), columns={"amount": ""}) == rows_of(DOSES)


@both_readers
def test_a_status_cancels_a_dose_only_in_so_many_words(read):
    charted = DOSES.assign(status=["F", "Not Given", "completed"])
    with pytest.warns(DataWarning, match="Left out 1 doses whose 'status'"):
        assert read(charted) == [(1, 1, "drug"), (2, 3, "drug")]
    assert read(charted, columns={"status": ""}) == rows_of(DOSES)


@both_readers
@pytest.mark.parametrize(
    ("column", "message"), [({"value": 0}, "nothing was given in every row"), ({"status": [1, 0, 1]}, "did not happen")]
)
def test_a_column_that_may_or_may_not_cancel_doses_is_refused(read, column, message):
    with pytest.raises(InputError, match=message):
        read(DOSES.assign(**column))


def test_an_infusion_stops_at_a_rate_of_zero_in_a_study_and_in_a_history():
    rates = DOSES[:2].assign(rate=[4, 0])
    roles = {"outcomes": ["fall"], "treatments": ["drug"], "infusions": ["drug"]}
    data = read_events(rates, end=9, **roles)
    assert rows_of(data.events.iloc[:, :3]) == [(1, 1, "drug"), (1, 2, "drug stop")]
    np.testing.assert_array_equal(read_history(rates, data), data.rows)


@pytest.mark.usefixtures("untidy")
def test_round_off_does_not_interrupt_an_infusion():
    spells = long((1, 0.1, "drug", 0.3), (1, 0.1 + 0.2, "drug", 2))
    assert doses_among_events(spells, infusions=["drug"]) == [(1, 0.1, "drug"), (1, 2, "drug stop")]
