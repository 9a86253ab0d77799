from dataclasses import replace

import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.data.history import read_history, read_instant
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import long

pytestmark = pytest.mark.filterwarnings("error")

ROWS = long((1, 4, "crisis", None), (1, 1, "drip", 3))
STUDY = read_events(ROWS, outcomes=["crisis"], treatments=["drip"], infusions=["drip"], end=9, unit="days")


def test_a_history_reads_as_the_study_did(write):
    for history in (ROWS, ROWS.drop(columns="subject"), write(ROWS.to_csv())):
        _, time, kind, _ = read_history(history, STUDY)
        assert (time.tolist(), kind.tolist()) == ([1, 3, 4], [1, 2, 0])
    assert read_instant(2, STUDY) == 2


def test_a_history_may_be_empty_or_hold_other_events():
    assert len(read_history(pd.DataFrame(), STUDY)[0]) == 0
    with pytest.warns(DataWarning, match="'visit'"):
        assert len(read_history(long((1, 1, "visit")), STUDY)[0]) == 0


def test_date_times_go_on_the_study_clock():
    settings = {"start": "2024-01-01", "timezone": "Europe/Paris"}
    assert read_history(long((1, "2024-01-02 12:00", "crisis")), STUDY, **settings).time.tolist() == [1.5]
    assert read_instant(pd.Timestamp("2024-01-02 23:00Z"), STUDY, **settings) == 2


def test_unusable_histories_are_refused():
    with pytest.raises(InputError, match="2 subjects"):
        read_history(ROWS.assign(subject=[1, 2]), STUDY)
    with pytest.raises(InputError, match="Did you mean 'crises'"):
        read_history(long((1, 1, "crises")), STUDY)
    with pytest.raises(InputError, match="start="):
        read_history(long((1, "2024-01-02", "crisis")), STUDY)
    with pytest.raises(InputError, match="no stated unit"):
        read_instant("2024-01-02", replace(STUDY, unit=None), start="2024-01-01")
