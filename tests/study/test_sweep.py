import gc
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import jax.extend
import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf

# No main guard, as people write scripts.
SCRIPT = """
import os, sys, time
import numpy as np
import ppl_cf as cf

def mean(seed):
    with open("calls.txt", "a") as calls:
        print(seed, file=calls)
    while seed >= 2 and os.environ.get("STALL"):
        time.sleep(0.1)
    return {"mean": np.random.default_rng(seed).normal(size=9).mean()}

cf.sweep(mean, {"seed": range(4)}, workers=2, store="runs").to_csv("table.csv")
"""


def defined(source):
    """The function `f`, as a notebook's cell would define it."""
    namespace = {"__name__": "__main__", "Path": Path, "pd": pd, "np": np}
    exec(source, namespace)
    return namespace["f"]


def test_each_setting_is_a_row_with_its_failure_or_warning():
    def ratio(top, bottom):
        if top == 2:
            warnings.warn("Take care.", cf.FitWarning, stacklevel=1)
        return {"ratio": np.float64(top / bottom)}

    with pytest.warns(cf.FitWarning, match="2 of 4 settings failed"):
        table = cf.sweep(ratio, {"top": [1, 2], "bottom": [0, 4]}, workers=1)
    assert table.columns.tolist() == ["top", "bottom", "ratio", "error", "warning"]
    np.testing.assert_array_equal(table["ratio"], [np.nan, 0.25, np.nan, 0.5])
    assert table["error"].tolist() == ["ZeroDivisionError: division by zero", ""] * 2
    assert table["warning"].tolist() == ["", "", "Take care.", "Take care."]


def test_a_table_gives_several_rows_and_keeps_its_index():
    table = cf.sweep(lambda n: pd.DataFrame({"count": [n, 2 * n]}, pd.Index(["a", "b"], name="event")), [{"n": 3}], 1)
    assert table[["n", "event", "count"]].to_numpy().tolist() == [[3, "a", 3], [3, "b", 6]]


@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
def test_a_killed_sweep_resumes_to_the_same_table(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command, calls = [sys.executable, "script.py"], tmp_path / "calls.txt"

    def two_stored_and_two_stalled():
        stored = [path for path in tmp_path.glob("runs/*.json") if path.stat().st_size]
        return len(stored) == 2 and len(calls.read_text().split()) == 4

    stalled = subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"STALL": "1"}, start_new_session=True)
    try:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not two_stored_and_two_stalled():
            time.sleep(0.05)
    finally:
        os.killpg(stalled.pid, signal.SIGKILL)
        stalled.wait()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert sorted(calls.read_text().split()) == ["0", "1", "2", "2", "3", "3"]
    expected = [np.random.default_rng(seed).normal(size=9).mean() for seed in range(4)]
    assert pd.read_csv(tmp_path / "table.csv")["mean"].tolist() == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x * {}",
        "def f(x, scale={}): return x * scale",
        "scale = {}\ndef f(x): return sum([x * scale for _ in 'a'])",
        "def helper(x): return x * {} if x < 9 else helper(0)\ndef f(x): return helper(x)",
        "f = (lambda scale: lambda x: x * scale)({})",
        "table = pd.DataFrame(dict(a=np.arange(5000) == 2500)) * {}\ndef f(x): return x * table.a.sum()",
        "class Scale:\n    def of(self, x): return x * {}\nscale = Scale()\ndef f(x): return scale.of(x)",
        "import functools\n@functools.cache\ndef scale(): return {}\ndef f(x): return x * scale()",
    ],
)
def test_rows_are_reused_until_anything_that_the_function_uses_changes(tmp_path, monkeypatch, source):
    monkeypatch.setattr(sys.modules["__main__"], "__file__", pytest.__file__, raising=False)  # as under `python -m`
    tables = [cf.sweep(defined(source.format(scale)), {"x": [1, 2]}, 1, tmp_path) for scale in (3, 3, 4)]
    assert [table.attrs["reused"] for table in tables] == [0, 2, 0]
    assert tables[2]["value"].tolist() == [4, 8]


def test_a_global_that_only_shares_an_attributes_name_does_not_matter(tmp_path):
    for real in (1, 2):
        table = cf.sweep(defined(f"real = {real}\ndef f(x): return x.real"), {"x": [1]}, 1, tmp_path)
    assert table.attrs["reused"] == 1


@pytest.mark.slow
def test_a_hundred_fits_neither_recompile_nor_grow():
    model = cf.Hawkes(states=1, excitation=False, half_life=3.0, frailty=False)

    def rate(seed):
        rng = np.random.default_rng(seed)
        names = rng.choice(["crisis", "drug"], 300)
        table = pd.DataFrame({"subject": rng.integers(20, size=300), "time": rng.uniform(0, 9, 300), "event": names})
        return model.fit(cf.read_events(table, outcomes="crisis", treatments="drug", end=9.0)).centre["baseline"][0, 0]

    def held():
        gc.collect()
        return (
            len(jax.live_arrays()),
            len(jax.extend.backend.get_backend().live_executables()),
            sys.getallocatedblocks(),
        )

    cf.sweep(rate, {"seed": range(5)}, 1)
    arrays, programs, blocks = held()
    assert cf.sweep(rate, {"seed": range(100)}, 1)["value"].between(0.3, 2).all()
    assert held()[:2] == (arrays, programs)
    assert held()[2] - blocks < 100 * 100


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return pd.read_csv(f'site{x}.csv').a[0]",
        "from pyarrow import csv\ndef f(x): return csv.read_csv('site1.csv')['a'][0].as_py()",
    ],
)
def test_a_changed_file_is_seen_whether_it_is_opened_or_only_named(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    seen = []
    for value in (5, 5, 6):
        Path("site1.csv").write_text(f"a\n{value}\n")
        table = cf.sweep(defined(source), {"x": [1]}, 1, "runs")
        seen.append((table["value"][0], table.attrs["reused"]))
    assert seen == [(5, 0), (5, 1), (6, 0)]


def crises(count):
    return pd.DataFrame({"subject": 1, "time": np.arange(1, count + 1), "event": "crisis"})


def counts_as_tables_grow(source, save, **keywords):
    """A sweep's value, and whether it was reused, after saving 2 crises, then nothing, then 3."""
    seen = []
    for count in (2, None, 3):
        if count:
            save(count)
        table = cf.sweep(defined(f"import ppl_cf as cf, os\ndef f(x): return {source}"), {"x": [1]}, 1, **keywords)
        seen.append((table["value"][0], table.attrs["reused"]))
    return seen


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx"])
def test_a_table_that_the_reader_opens_by_a_computed_path_is_seen(tmp_path, suffix):
    writer = {"parquet": "to_parquet", "xlsx": "to_excel"}.get(suffix, "to_csv")
    source = f"len(cf.read_events(f'{tmp_path}/site{{x}}.{suffix}', outcomes='crisis', end=9).time)"

    def save(count):
        getattr(crises(count), writer)(tmp_path / f"site1.{suffix}")

    assert counts_as_tables_grow(source, save, store=tmp_path / "runs") == [(2, 0), (2, 1), (3, 0)]


@pytest.mark.parametrize(
    "source", ["len(cf.read_events(f'site{x}', outcomes='crisis', end=9).time)", "len(os.listdir(f'site{x}'))"]
)
def test_a_new_folder_of_shards_is_seen(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)

    def save(count):
        for part in range(count):
            Path(f"site1/{part}").mkdir(parents=True, exist_ok=True)
            crises(1).to_parquet(f"site1/{part}/rows.parquet")

    assert counts_as_tables_grow(source, save, store="runs") == [(2, 0), (2, 1), (3, 0)]


def test_a_relative_path_is_another_file_in_another_folder(tmp_path, monkeypatch):
    def save(count):
        (tmp_path / str(count)).mkdir()
        monkeypatch.chdir(tmp_path / str(count))
        crises(count).to_csv("site1.csv")

    source = "len(pd.read_csv(f'site{x}.csv'))"
    assert counts_as_tables_grow(source, save, store=tmp_path / "runs") == [(2, 0), (2, 1), (3, 0)]


def test_depends_on_covers_every_file_in_a_folder_but_the_store(tmp_path):
    source = f"__import__('pyarrow.csv').csv.read_csv(f'{tmp_path}/site{{x}}.csv').num_rows"
    seen = counts_as_tables_grow(
        source,
        lambda count: crises(count).to_csv(tmp_path / "site1.csv"),
        store=tmp_path / "runs",
        depends_on=[tmp_path],
    )
    assert seen == [(2, 0), (2, 1), (3, 0)]


def test_a_setting_that_kills_its_worker_takes_no_other_with_it():
    function = defined("import os\ndef f(x): return os._exit(1) if x == 1 else x")
    with pytest.warns(cf.FitWarning, match="1 of 3"):
        table = cf.sweep(function, {"x": [0, 1, 2]}, workers=2)
    np.testing.assert_array_equal(table["value"], [0, np.nan, 2])


def test_a_dask_cluster_gives_the_same_table(tmp_path):
    distributed = pytest.importorskip("distributed")
    function, grid = defined("def f(seed): return np.random.default_rng(seed).normal()"), {"seed": [0, 1, -1, 2]}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1, "threads_per_worker": 2}
    with pytest.warns(cf.FitWarning, match="1 of 4"), distributed.Client(**local) as client:
        remote = cf.sweep(function, grid, client, tmp_path)
    with pytest.warns(cf.FitWarning, match="1 of 4"):
        pd.testing.assert_frame_equal(remote, cf.sweep(function, grid, 1), check_exact=True)
        assert cf.sweep(function, grid, 1, tmp_path).attrs["reused"] == 3


@pytest.mark.parametrize("grid", [{"x": 1}, {"x": "ab"}, {"x": []}, {}, [1, 2], {"error": [1]}])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(cf.InputError):
        cf.sweep(lambda x: x, grid)
