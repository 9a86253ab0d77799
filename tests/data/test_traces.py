import numpy as np
import pandas as pd
import pytest

from ppl_cf.data.traces import read_traces
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

VALUES = pd.DataFrame({"subject": [2, 1, 1], "time": [0.5, 3.0, 1.0], "value": [4.0, 2.0, 1.0]})
DOSES = long((2, 9, "drug"), (1, 1, "Drug "), (1, 0, "dialysis"), (1, 2, "drug"))


def test_traces_are_sorted_and_can_be_split():
    traces = read_traces(VALUES, DOSES)
    assert traces.treatments == ("dialysis", "drug")
    assert rows_of(traces.measurements) == [(1, 1, 1), (1, 3, 2), (2, 0.5, 4)]
    swapped = traces.take(np.array([1, 0]))
    assert swapped.subject.tolist() == [0, 1, 1]
    assert rows_of(swapped.doses) == [(2, 9, "drug"), (1, 0, "dialysis"), (1, 1, "drug"), (1, 2, "drug")]


def test_repeats_are_averaged_on_the_log_scale_and_what_is_missing_is_counted():
    table = pd.DataFrame({"subject": [1, 2, 2, 2], "time": [0, 1, 1, 2], "value": ["NA", "2", "8", ""]})
    with pytest.warns(DataWarning):
        traces = read_traces(table, DOSES, transform="log")
    assert traces.value == pytest.approx([np.log(4)])
    assert traces.measurements.value.tolist() == pytest.approx([4])
    assert rows_of(traces.doses) == [(2, 9, "drug")]
    assert traces.notes == (
        "Left out 2 measurements with no value.",
        "Averaged 1 measurements into another of the same subject and time.",
        "Left out 1 subjects with no measured value: 1.",
        "Left out 3 doses to subjects with no measured value: 1.",
        "No value follows any dose, so these traces show no dose's effect.",
    )


def test_date_times_count_from_the_start_or_else_the_first_measurement():
    table = VALUES.assign(time=["2024-01-05", "2024-01-03", "2024-01-02"])
    doses = long((2, "2024-01-04", "drug"))
    traces = read_traces(table, doses, unit="days")
    assert (traces.time.tolist(), traces.dose_time.tolist()) == ([0, 1, 0], [-1])
    subjects = pd.DataFrame({"subject": [1, 2], "start": "2024-01-01", "patient": "a"})
    traces = read_traces(table, doses, subjects=subjects, group="patient")
    assert (traces.time.tolist(), traces.dose_time.tolist(), traces.group.tolist()) == ([24, 48, 96], [72], [0, 0])


@pytest.mark.usefixtures("untidy")
@pytest.mark.parametrize("seed", range(10))
def test_random_traces_match_a_grouped_mean_in_any_order_and_format(seed, write):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"subject": rng.integers(0, 5, 60), "time": rng.integers(0, 6, 60) / 4})
    table["value"] = np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60))
    traces = read_traces(table).measurements
    pd.testing.assert_frame_equal(traces, table.dropna().groupby(["subject", "time"], as_index=False).mean())
    saved = write(table.sample(frac=1, random_state=seed).to_csv(sep=";", decimal=",", index=False))
    pd.testing.assert_frame_equal(read_traces(saved).measurements, traces, check_exact=True)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (VALUES.assign(value=[1, 0, 2]), {"transform": "log"}, "row 1: value is '0'. transform='log' needs positive"),
        (VALUES, {"transform": "logs"}, "Did you mean 'log'"),
        (VALUES.assign(value=np.nan), {}, "no measurement with a value"),
        (VALUES.assign(value=np.inf), {}, "must be finite"),
        (VALUES, {"treatments": long(("x", 1, "drug"))}, "Use the same ids"),
        (VALUES.assign(event=[None, "drug", None]), {}, "mixes several kinds"),
        (VALUES.assign(itemid=[7, 7, 8]), {}, "mixes several kinds of measurement in its column 'itemid'"),
        (VALUES.assign(unit=["mg/dL", "mg/dL", "mmol/L"]), {}, "mixes several kinds"),
        (VALUES.assign(time=VALUES.time + 1.7e9), {}, "like Unix times"),
        (VALUES, {"treatments": DOSES.assign(time=1.7e9)}, "on one clock"),
        (VALUES, {"treatments": long((1, 1, "drip"), (1, 2, "drip stop"))}, "'drip stop' seems to end 'drip'"),
        (VALUES, {"treatments": long((1, 1, "START//drip"), (1, 2, "END//drip"))}, "seems to end"),
        (VALUES, {"treatments": long((1, 1, "drip", 5))}, "every dose is an instant"),
        (VALUES, {"treatments": pd.DataFrame({"x": []})}, "has no column 'subject'"),
        (VALUES, {"treatments": ["drug"]}, "it is in none"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, settings, message):
    with pytest.raises(InputError, match=message):
        read_traces(table, **settings)


def test_pbcseq_has_its_published_size(public_data):
    columns = {"subject": "id", "time": "day", "value": "bili"}
    traces = read_traces(public_data("pbcseq/pbcseq.csv"), columns=columns, transform="log")
    assert (traces.n_subjects, len(traces.time)) == (312, 1945)


MIXED = pd.DataFrame({"subject": [1, 1, 1, 2], "time": [1.0, 2.0, 3.0, 0.5]})


@pytest.mark.parametrize(
    "columns",
    [
        {"value": [1, 500, 2, 4], "event": [None, "drug", None, None]},
        {"value": [1, None, 2, 4], "event": ["level", "Drug", "level", "level"]},
        {"value": [1, None, 2, 4], "drug": [None, 500, None, None]},
        {"value": [1, 0, 2, 4], "drug": [0, 500, 0, 0], "evid": [0, 1, 0, 0]},
    ],
)
def test_doses_in_the_table_of_values_are_not_values(columns):
    traces = read_traces(MIXED.assign(**columns), ["drug"])
    assert traces.measurements.equals(read_traces(VALUES).measurements)
    assert (rows_of(traces.doses), traces.notes) == ([(1, 2, "drug")], ())


def test_a_flag_beside_the_values_is_a_dose_there_unless_it_is_an_arm():
    assert rows_of(read_traces(VALUES.assign(drug=[0, 0, 1]), ["drug"]).doses) == [(1, 1, "drug")]
    for arm in ({"drug": [0, 1, 1]}, {"arm": ["placebo", "drug", "drug"]}):
        traces = read_traces(VALUES.assign(**arm), ["drug"])
        assert (rows_of(traces.doses), len(traces.value)) == ([(1, 0, "drug")], 3)


@pytest.mark.parametrize(
    ("given", "name"), [([True, False], "insulin"), (["yes", "No"], "insulin"), ([1, 0], "1"), (["a", "none"], "a")]
)
def test_not_given_is_no_drug(given, name):
    doses = pd.DataFrame({"subject": 1, "time": [1, 2], "insulin": given})
    with pytest.warns(DataWarning, match="nothing was given"):
        traces = read_traces(VALUES, doses, columns={"event": "insulin"})
    assert (traces.treatments, rows_of(traces.doses)) == ((name,), [(1, 1, name)])


@pytest.mark.parametrize("dated", [False, True])
def test_a_trace_ends_at_its_subjects_end(dated):
    def when(hours):
        return pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, unit="h") if dated else hours

    subjects = pd.DataFrame({"subject": [1, 2], "end": when(np.array([2.0, 8.0]))})
    with pytest.warns(DataWarning, match="after their subject's end"):
        traces = read_traces(*(t.assign(time=when(t.time)) for t in (VALUES, DOSES)), subjects=subjects)
    assert (traces.value.tolist(), traces.doses.subject.tolist()) == ([1, 4], [1, 1, 1])


def test_columns_that_play_no_part_are_named():
    traces = read_traces(
        VALUES.assign(unit=["ward", "ICU", "ICU"]), subjects=pd.DataFrame({"subject": [1, 2], "arm": 1})
    )
    assert traces.notes == (
        "The measurements table: the columns 'unit' are not modelled.",
        "The subjects table: the columns 'arm' are not modelled.",
    )
