"""Files as people save them, and times as people write them."""

import datetime
import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from ppl_cf import limits
from ppl_cf.data.events import read_events
from ppl_cf.errors import InputError
from tests.data.tables import assert_same_records, long

pytestmark = pytest.mark.filterwarnings("error")

EVENTS = long(("007", 1.125, "crisis"), ("NA", 1250.5, "épi"), ("NA", 3.0, "crisis"))
CLEAN = "subject,time,event\n007,1.125,crisis\nNA,1250.5,épi\nNA,3,crisis\n"
SETTINGS = {"outcomes": ["crisis"], "treatments": ["épi"], "end": 2000}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "grouped with points": SEMICOLONS.replace("1250", "1.250"),
    "grouped with spaces": SEMICOLONS.replace("1250", "1\xa0250"),
    "grouped with commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "titles": 'Ward 3, "East", export of events, by time\n,,\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n , ,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.upper(),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "trailing commas": CLEAN.replace("crisis", "crisis,,"),
    "short rows": CLEAN.replace("event", "event,comment").replace("épi", 'épi,"two\nlines, quoted"'),
    "joined files": CLEAN.replace("NA,3", "subject,time,event\nNA,3"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_text_file_gives_the_clean_result(write, form):
    assert_same_records(read_events(write(SAVED[form]), **SETTINGS), read_events(EVENTS, **SETTINGS))


def test_other_formats_give_the_clean_result(write, tmp_path):
    clean = read_events(EVENTS, **SETTINGS)
    (tmp_path / "events.tsv.gz").write_bytes(gzip.compress(SAVED["tabs"].encode()))
    EVENTS.set_index("subject").to_parquet(tmp_path / "events.parquet")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"subject": ["NA", "007"], "age": 50}).to_excel(book, sheet_name="people", index=False)
        EVENTS.to_excel(book, sheet_name="rows", startrow=2, startcol=1, index=False)
    for name in ("events.tsv.gz", "events.parquet", "book.xlsx"):
        assert_same_records(read_events(tmp_path / name, **SETTINGS), clean)
    assert_same_records(read_events(tmp_path / "book.xlsx", decimal=",", **SETTINGS), clean)
    assert_same_records(read_events(EVENTS.convert_dtypes(dtype_backend="pyarrow"), **SETTINGS), clean)
    assert_same_records(read_events(EVENTS.astype("category").set_index("subject"), **SETTINGS), clean)
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match="encoding="):
            read_events(write(CLEAN, encoding=encoding), **SETTINGS)
        assert_same_records(read_events(write(CLEAN, encoding=encoding), encoding=encoding, **SETTINGS), clean)


@pytest.mark.parametrize("name", ["long.csv", "long.csv.gz"])
def test_a_table_past_the_limit_is_refused_before_it_is_held(monkeypatch, tmp_path, name):
    monkeypatch.setitem(limits.LIMITS, "events", 2_000_000)
    text = b"subject,time,event\n" + b"1001,12.5,crisis\n" * 2_500_000
    (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="past the limit of 2,000,000"):
            read_events(tmp_path / name, **SETTINGS)
        assert tracemalloc.get_traced_memory()[1] < len(text) / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("text", [CLEAN, CLEAN.strip(), SAVED["old mac"], SAVED["titles"]])
def test_the_limit_counts_rows_exactly(monkeypatch, write, text):
    monkeypatch.setitem(limits.LIMITS, "events", 3)
    assert len(read_events(write(text), **SETTINGS).time) == 3
    monkeypatch.setitem(limits.LIMITS, "events", 2)
    with pytest.raises(InputError, match="3 events is past the limit"):
        read_events(write(text), **SETTINGS)


def test_two_sheets_that_fit_are_not_chosen_between(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name in ("2023", "2024"):
            EVENTS.to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match=r"any of the sheets \['2023', '2024'\]"):
        read_events(tmp_path / "book.xlsx", **SETTINGS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of column names"),
        ("Title\n\n" + CLEAN + "\nNA\nNA,soon,crisis", "table.csv, row 8: event is blank"),
        ("Title\n\n" + CLEAN + "\nNA,soon,crisis", "table.csv, row 8: time is 'soon'"),
        (CLEAN + "NA,1,5,crisis", "row 5 has 4 cells"),
        (CLEAN.replace("épi", '"épi'), "row 3 opens a quote"),
        (CLEAN.replace("007", "1.23E+15"), "A spreadsheet has replaced the value"),
        ("subject,time,event,Time\n1,2,crisis,3", "2 columns called 'time'"),
        ('subject,time,event\n1,"1,250",crisis', "Set decimal="),
        ("subject;time;event\n1;1.250;crisis", "Set decimal="),
        ("subject;time;event\n1;1,5;crisis\n1;2.5;crisis", "row 3: time is '2.5'. The decimal mark here is ','"),
    ],
)
def test_a_broken_or_ambiguous_file_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_events(write(text), **SETTINGS)


@pytest.mark.parametrize("name", ["table.parquet", "table.xlsx", "table.csv.gz", "table.xls"])
def test_a_file_that_is_not_what_its_name_says_is_refused(write, name):
    with pytest.raises(InputError, match=name):
        read_events(write(CLEAN, name), **SETTINGS)


@pytest.mark.parametrize(("decimal", "time"), [(",", 1.25), (".", 1250)])
def test_decimal_settles_an_ambiguous_number(write, decimal, time):
    data = read_events(write('subject,time,event\n1,"1,250",crisis'), decimal=decimal, **SETTINGS)
    assert data.time.tolist() == [time]


def read_dates(times, start="2024-03-01", **settings):
    events = pd.DataFrame({"subject": 1, "time": times, "event": "crisis"})
    return read_events(events, outcomes=["crisis"], start=start, end=5000, **settings)


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        (["2024-03-04 13:30", "2024-03-15"], {}),
        (pd.to_datetime(["2024-03-04 13:30", "2024-03-15 00:00"]).as_unit("s"), {}),
        ([datetime.datetime(2024, 3, 4, 13, 30), datetime.date(2024, 3, 15)], {}),
        (["04/03/2024 13:30", "15/03/2024"], {}),
        (["4.3.2024 13:30", "15.3.2024"], {}),
        (["3/4/2024 1:30 PM", "3/15/2024 12:00 AM"], {}),
        (["4 Mar 2024 13:30", "March 15, 2024"], {}),
        (["04/03/24 13:30", "15/03/24 00:00"], {"date_format": "%d/%m/%y %H:%M"}),
        ([202403041330, 202403150000], {"date_format": "%Y%m%d%H%M"}),
        (["2024-03-04T14:30+01:00", "2024-03-15 00:00Z"], {"timezone": "UTC"}),
        (["2024-03-04 15:30 GMT+02:00", "2024-03-15 00:00 UTC"], {"timezone": "UTC"}),
        (pd.to_timedelta([85.5, 336], unit="h"), {}),
        ([85.5, 336], {"unit": "hours"}),
    ],
)
def test_date_times_become_hours_since_the_start(times, settings):
    data = read_dates(times, **settings)
    assert (data.time.tolist(), data.unit, data.origin[0]) == ([85.5, 336], "hours", np.datetime64("2024-03-01"))


@pytest.mark.parametrize(("dayfirst", "days"), [(True, 33), (False, 3)])
def test_dayfirst_settles_an_ambiguous_date(dayfirst, days):
    assert read_dates(["03/04/2024"], dayfirst=dayfirst, unit="days").time.tolist() == [days]


def test_each_subject_counts_from_their_own_start_across_a_clock_change():
    starts, ends = ["2024-03-30 12:00", "2024-03-31 09:00"], ["2024-04-01 12:00"] * 2
    subjects = pd.DataFrame({"subject": [1, 2], "start": starts, "end": ends})
    events = long((1, "2024-03-31 12:00", "crisis"), (2, "2024-03-31 12:00", "crisis"))
    data = read_events(events, subjects=subjects, outcomes=["crisis"], timezone="Europe/London")
    assert (data.time.tolist(), data.start.tolist(), data.end.tolist()) == ([23, 3], [0, 0], [47, 27])
    assert data.origin[1] == np.datetime64("2024-03-31T08:00")


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [
        (["03/04/2024"], {}, "dayfirst=True or dayfirst=False"),
        (["13/04/2024", "04/13/2024"], {}, "Other rows put the day first"),
        (["04/13/2024 1:00 PM"], {"dayfirst": True}, "could not be read as a time"),
        (["2024-02-30"], {}, "could not be read as a time"),
        (["2024-03-04 10:00 EST"], {}, "could not be read as a time"),
        (["03/04/24"], {}, "date_format="),
        (["10:30"], {}, "four-digit year"),
        ([20240304], {}, "date_format='%Y%m%d'"),
        ([202403041330], {"unit": "hours"}, "date_format='%Y%m%d%H%M'"),
        ([45355.5], {}, "holds numbers, while the start is a date-time"),
        (["2024-03-04"], {"start": None}, "needs a date-time to count from"),
        (["2024-03-04 10:00Z"], {}, "only one of them has a time zone"),
        (["2024-03-04 10:00Z", "2024-03-04 11:00"], {}, "in every row, or in none"),
        (["2024-10-27 01:30"], {"timezone": "Europe/London"}, "repeated or skipped"),
        (["2024-03-04"], {"timezone": "London"}, "Unknown timezone"),
        (["2024-03-04"], {"unit": "hour"}, "Did you mean 'hours'"),
    ],
)
def test_a_time_that_cannot_be_settled_is_refused(times, settings, message):
    with pytest.raises(InputError, match=message):
        read_dates(times, **settings)
