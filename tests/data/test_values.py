"""Measurements that go with event records."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf

EVENTS = pd.DataFrame({"subject": [1, 2], "time": [3.0, 4.0], "event": ["crisis", "drug"]})
ROWS = [[1, 0.0, "lactate", 2.5], [1, 0.0, "map", 70.0], [1, 2.0, "map", 61.0], [2, 1.5, "lactate", 1.0]]
LONG = pd.DataFrame(ROWS, columns=["subject", "time", "name", "value"])
WIDE = LONG.pivot(index=["subject", "time"], columns="name", values="value").reset_index()


def read(measurements, **keywords):
    return cf.read_events(
        EVENTS, outcomes=["crisis"], treatments=["drug"], end=10.0, measurements=measurements, **keywords
    )


def charted(values):
    return pd.DataFrame({"subject": 1, "time": np.linspace(0, 10, len(values)), "name": "map", "value": values})


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        WIDE,
        LONG[::-1],
        WIDE.iloc[:, ::-1],
        LONG.rename(columns={"name": "Parameter", "value": " Value"}),
        LONG.assign(name=["lactate", "map", " map ", "lactate"], unit=["mmol/L", "mmHg", "mm Hg", None]),
        LONG.assign(measured_at=LONG["time"], time=99.0),
    ],
)
def test_every_layout_gives_the_same_values(table, tmp_path):
    table.to_csv(tmp_path / "values.csv", index=False, sep=";", decimal=",")
    for source in (table, tmp_path / "values.csv"):
        assert read(source).values.to_numpy().tolist() == ROWS


def test_date_times_count_from_each_start():
    def dated(table):
        return table.assign(time=pd.Timestamp("2026-01-01") + pd.to_timedelta(table["time"], "h"))

    roles = {"outcomes": ["crisis"], "treatments": ["drug"]}
    data = cf.read_events(dated(EVENTS), start="2026-01-01", end=10.0, measurements=dated(LONG), **roles)
    assert data.values.to_numpy().tolist() == ROWS


def test_variables_choose_and_order():
    for table in (LONG, WIDE):
        assert read(table, variables=["map", "lactate"]).variables == ("map", "lactate")
        assert read(table, variables="map").values["value"].tolist() == [70, 61]
    assert "Measured, but not in variables=: 'lactate'." in read(LONG, variables="map").notes


def test_subjects_take_their_values_with_them():
    assert read(LONG).take(np.array([1])).values.to_numpy().tolist() == ROWS[3:]


@pytest.mark.parametrize(
    ("row", "keywords", "message"),
    [
        ([1, 5.0, "map", np.nan], {}, "1 measurements of 'map' with no value"),
        ([1, 11.0, "map", 80.0], {}, "1 rows of measurements after their subject's end"),
        ([1, 2.0, "map", 61.0], {}, "Averaged 1"),
        ([1, 5.0, "map", 0.0], {"limits": {"map": (20, 200)}}, "1 values of 'map' outside 20 to 200"),
    ],
)
def test_what_is_left_out_is_counted(row, keywords, message):
    with pytest.warns(cf.DataWarning, match=message):
        data = read(pd.DataFrame([*ROWS, row], columns=LONG.columns), **keywords)
    assert data.values.to_numpy().tolist() == ROWS


def test_impossible_values_are_found_without_limits():
    usual = np.random.default_rng(0).normal(80, 12, 500).round()
    with pytest.warns(cf.DataWarning, match="2 values of 'map' that are far beyond the rest"):
        assert read(charted([*usual, -27, 801])).values["value"].tolist() == usual.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_ordinary_values_are_all_kept(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.lognormal(0, 1.2, 3000), rng.exponential(1, 3000), rng.normal(0, 3, 3000), rng.integers(-5, 5, 3000)
    for values in (*shapes, rng.random(3000) < 0.005, rng.random(60)):
        assert len(read(charted(values)).values) == len(values)


def test_a_long_tail_may_pass_through_a_code():
    values = [*np.linspace(60, 140, 10_000), -20, -14, -9, -9, -5, 3]
    with pytest.warns(cf.DataWarning, match="Left out 5 values"):
        assert len(read(charted(values)).values) == len(values) - 5


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (LONG.assign(unit=["mmol/L", "mmHg", "mmHg", "mg/dL"]), {}, "'lactate' in several units"),
        (charted([*np.linspace(36, 40, 50), *np.linspace(97, 104, 30)]), {}, "up to 40 and from 97"),
        (charted([*np.linspace(50, 110, 50), 999, 999]), {}, "999 in 2 rows"),
        (charted([*np.linspace(0.3, 9, 50), -1, -1]), {}, "-1 in 2 rows"),
        (WIDE.assign(died=[1, 1, 0]), {}, "'died' never changes within a subject"),
        (LONG.assign(value=["2.5", "<5", "61", "1"]), {}, "<5"),
        (LONG.assign(value=np.inf), {}, "finite"),
        (LONG.assign(subject=7), {}, "not among the subjects"),
        (LONG.assign(name="drug"), {}, "both an event and a variable"),
        (LONG.drop(columns="name"), {}, "no column 'name'"),
        (LONG[:0], {}, "has no values"),
        (WIDE[:0], {}, "has no values"),
        (LONG, {"variables": ["mpa"]}, "Did you mean 'map'"),
        (LONG, {"limits": {"map": (200, 20)}}, r"are \(least, greatest\)"),
        (LONG, {"limits": {"pulse": (20, 200)}}, "pulse"),
        (None, {"variables": ["map"]}, "measurements="),
        (charted(np.arange(31.0)).assign(name=list(map(str, range(31)))), {}, "past the limit"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(table, keywords, message):
    with pytest.raises(cf.InputError, match=message):
        read(table, **keywords)


def test_limits_vouch_for_odd_values():
    values = [*np.linspace(36, 40, 50), *np.linspace(97, 104, 30)]
    assert len(read(charted(values), limits={"map": (0, 200)}).values) == 80
