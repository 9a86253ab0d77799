"""Infusions and recording gaps."""

import numpy as np
import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.errors import DataWarning, InputError
from tests.data.tables import assert_same_records, long, rows_of

pytestmark = pytest.mark.filterwarnings("error")

INFUSED = {"outcomes": ["crisis"], "treatments": ["drip"], "infusions": ["drip"], "end": 20}


def gap_table(*rows):
    return pd.DataFrame(rows, columns=["subject", "event", "start", "stop"])


def random_spells(rng):
    start = rng.integers(-2, 22, 25)
    return pd.DataFrame({"subject": rng.integers(0, 4, 25), "start": start, "stop": start + rng.integers(0, 6, 25)})


def test_stop_events_named_stops_and_a_stop_column_agree():
    data = read_events(long((1, 1, "drip"), (1, 3, "drip stop")), **INFUSED)
    assert_same_records(read_events(long((1, 1, "drip", 3)), **INFUSED), data)
    named = read_events(long((1, 1, "drip"), (1, 3, "off")), **INFUSED | {"infusions": {"drip": "off"}})
    assert rows_of(named.events) == [(1, 1, "drip"), (1, 3, "off")]


@pytest.mark.parametrize(
    ("starts", "stops", "switches", "message"),
    [
        ([1, 3], [3, 5], [1, 5], "Merged away 2"),
        ([1, 2, 4], [3, 5, 10], [1, 10], "Merged away 4"),
        ([1, 2, 8], [3, 4], [1, 4, 8], "Merged away 2"),
        ([1, 2, 3], [4], [1, 4], "Merged away 2"),
        ([1, 12], [3, 10, 14], [1, 3, 12, 14], "Merged away 1"),
        ([5, 8, 9], [5, 10], [8, 10], "Merged away 3"),
        ([5], [2, 7], [5, 7], "1 infusion stops that come before any start"),
        ([5], [25], [5], "1 events after their subject's end"),
    ],
)
def test_starts_and_stops_are_made_to_alternate(starts, stops, switches, message):
    events = long(*[(1, time, "drip") for time in starts], *[(1, time, "drip stop") for time in stops])
    with pytest.warns(DataWarning, match=message):
        data = read_events(events, **INFUSED)
    assert data.time.tolist() == switches
    assert data.kind.tolist() == [1, 2, 1, 2][: len(switches)]


def test_stops_that_are_blank_ignored_or_backwards_are_reported():
    with pytest.warns(DataWarning, match="1 infusions have a blank stop"):
        assert read_events(long((1, 1, "drip", 2), (1, 4, "drip", None)), **INFUSED).time.tolist() == [1, 2, 4]
    with pytest.warns(DataWarning, match="Ignored the stop of 1 doses"):
        read_events(long((1, 1, "drip", 2)), **INFUSED | {"infusions": []})
    with pytest.raises(InputError, match="before the infusion starts"):
        read_events(long((1, 3, "drip", 2)), **INFUSED)
    with pytest.raises(InputError, match="Did you mean 'drip_stop'"):
        read_events(long((1, 1, "drip"), (1, 3, "drip_stop")), **INFUSED)


@pytest.mark.usefixtures("untidy")
@pytest.mark.parametrize("seed", range(20))
def test_an_infusion_runs_exactly_while_any_of_its_spells_does(seed):
    spells = random_spells(np.random.default_rng(seed))
    starts = spells.rename(columns={"start": "time"}).assign(event="drip")
    data = read_events(starts, **INFUSED)
    stops = starts.assign(time=starts.stop, event="drip stop")
    assert_same_records(read_events(pd.concat([stops, starts]).drop(columns="stop"), **INFUSED), data)
    for position, who in enumerate(data.ids):
        time, kind = data.time[data.subject == position], data.kind[data.subject == position]
        assert (np.diff(time) > 0).all() and (kind == 1 + np.arange(len(kind)) % 2).all()
        for moment in np.arange(0.5, 20):
            covered = any(start < moment < stop for owner, start, stop in rows_of(spells) if owner == who)
            assert (time < moment).sum() % 2 == covered


@pytest.mark.parametrize("seed", range(20))
def test_gaps_are_merged_without_changing_what_they_cover(seed):
    rng = np.random.default_rng(seed)
    given = random_spells(rng).assign(event=rng.choice(["a", "b"], 25))
    events = long(*[(who, 1, "c") for who in range(4)])
    gaps = read_events(events, outcomes=["a", "b", "c"], end=20, gaps=given).gaps
    same = (np.diff(gaps.subject) == 0) & (np.diff(gaps.kind) == 0)
    assert (gaps.start[1:] > gaps.stop[:-1])[same].all()
    got = [(who, "ab"[kind], t) for who, kind, a, b in zip(*gaps, strict=True) for t in range(int(a), int(b))]
    assert got == sorted({(who, name, t) for who, a, b, name in rows_of(given) for t in range(max(a, 0), min(b, 20))})


@pytest.mark.parametrize(("start", "stop"), [(4, 5), (-np.inf, 6), (4, np.inf)])
def test_an_event_inside_its_own_gap_is_refused(start, stop):
    with pytest.raises(InputError, match="'crisis' was recorded at 5 for subject 1, inside one of its own gaps"):
        read_events(long((1, 5, "crisis")), gaps=gap_table((1, "crisis", start, stop)), **INFUSED)


def test_a_gap_leaves_out_its_start_and_binds_one_subject_and_type():
    gaps = gap_table((1, "crisis", 5, 6), (1, "drip", 0, 9), (2, "crisis", 2, np.inf))
    data = read_events(long((1, 5, "crisis"), (2, 1, "crisis")), gaps=gaps, **INFUSED)
    assert list(zip(*data.gaps, strict=True)) == [(0, 0, 5, 6), (0, 1, 0, 9), (1, 0, 2, 20)]


def test_an_empty_table_of_gaps_is_no_gaps(write):
    for gaps in (gap_table(), write("subject,event,start,stop\n")):
        assert len(read_events(long((1, 5, "crisis")), gaps=gaps, **INFUSED).gaps.start) == 0
