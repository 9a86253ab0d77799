import pytest

import ppl_cf as cf
from ppl_cf.study.folder import replacing_results


def run(folder, **files):
    with replacing_results(folder) as staging:
        for name, text in files.items():
            (staging / f"{name}.csv").write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


def test_a_run_replaces_the_last_and_leaves_other_files(tmp_path):
    (tmp_path / "events.csv").write_text("mine")
    run(tmp_path, policy="old", effects="old")
    run(tmp_path, effects="new")
    assert contents(tmp_path) == {"events.csv": "mine", "effects.csv": "new"}


def test_edited_results_and_files_in_the_way_are_kept_under_other_names(tmp_path):
    run(tmp_path, policy="old")
    for name in ("policy.csv", "effects.csv", "effects.kept.csv"):
        (tmp_path / name).write_text(f"my {name}")
    with pytest.warns(cf.DataWarning, match="is kept as"):
        run(tmp_path, effects="new")
    assert contents(tmp_path) == {
        "effects.csv": "new",
        "policy.kept.csv": "my policy.csv",
        "effects.kept.csv": "my effects.kept.csv",
        "effects.kept.kept.csv": "my effects.csv",
    }


def test_a_run_that_stops_leaves_no_results(tmp_path):
    run(tmp_path, effects="old")
    with pytest.raises(KeyboardInterrupt), replacing_results(tmp_path) as staging:
        (staging / "policy.csv").write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
