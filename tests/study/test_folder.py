import itertools
import json
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

import ppl_cf as cf
from ppl_cf.progress import silent
from ppl_cf.storage.fileset import LAST_WHOLE
from ppl_cf.study.folder import MANIFEST, WORK, replacing_results, results_in, write_examples
from ppl_cf.study.job import Job, Results
from ppl_cf.study.run import carry_out


class Killed(BaseException):
    """Nothing catches it."""


def job(inputs=(), **files):
    """Writes each text as a CSV file. A function in its place does the writing itself."""

    def writer(text):
        return text if callable(text) else lambda path: path.write_text(text)

    results = Results(lambda: "Done.", {f"{name}.csv": writer(text) for name, text in files.items()})
    return Job("", lambda steps: results, tuple(files), tuple(inputs))


def run(folder, inputs=(), **files):
    return carry_out(job(inputs, **files), folder, silent)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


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


def test_an_input_stays_though_the_last_run_wrote_it(tmp_path):
    run(tmp_path, events="the records", policy="old")
    run(tmp_path, [tmp_path / "events.csv"], effects="new")
    run(tmp_path, effects="newer")
    assert contents(tmp_path) == {"events.csv": "the records", "effects.csv": "newer"}


def test_a_result_never_takes_the_name_of_an_input(tmp_path):
    out, link = tmp_path / "out", tmp_path / "link.csv"
    run(out, value="the records")
    link.symlink_to(out / "value.csv")
    with pytest.raises(cf.InputError, match="a result has that name"), replacing_results(out, [link]) as draft:
        (draft / "value.csv").write_text("a result")
    assert contents(out) == {"value.csv": "the records"}


def test_a_run_that_stops_leaves_the_earlier_results_and_no_draft(tmp_path, monkeypatch):
    out, temporary = tmp_path / "out", tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    run(out, effects="old")

    def stop(path):
        assert not list(temporary.iterdir())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(out, effects="new", policy=stop)
    assert [path.read_text() for path in tmp_path.rglob("*.csv")] == ["old"]


@pytest.mark.parametrize("stop", [Killed, KeyboardInterrupt])
@pytest.mark.parametrize("whole", [True, False])
def test_a_stop_at_any_move_leaves_one_set_listed_or_none_and_loses_neither(tmp_path, monkeypatch, stop, whole):
    old, new = {"a.csv": "old", "b.csv": "old"}, {"b.csv": "new", "c.csv": "new"}
    failing = {} if whole else {"d": raising(MemoryError)}

    def cut_short(move, moves, last):
        def counted(*arguments, **keywords):
            if next(moves) == last:
                raise stop
            return move(*arguments, **keywords)

        return counted

    for last in itertools.count():
        out, moves = tmp_path / str(last), itertools.count()
        run(out, a="old", b="old")
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink"):
                patch.setattr(Path, name, cut_short(getattr(Path, name), moves, last))
            try:
                run(out, b="new", c="new", **failing)
                break
            except stop:
                pass
        assert len(set(contents(out).values())) <= 1
        if stop is KeyboardInterrupt or (out / MANIFEST).exists():
            assert contents(out) in (old, new)
            assert set(contents(out)) <= set(json.loads((out / MANIFEST).read_text()))
        with results_in(out).sole_use():
            assert contents(out) in (old, new)
            assert whole or old in (contents(out), contents(out / WORK / LAST_WHOLE))
    assert last > 10


def test_the_next_run_removes_the_draft_of_one_that_was_killed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(shutil, "rmtree", raising(Killed))
        run(tmp_path, fit="the records", effects=raising(Killed))
    assert list(tmp_path.rglob("fit.csv"))
    run(tmp_path, effects="new")
    assert not list(tmp_path.rglob("fit.csv"))


def test_a_second_run_waits_for_the_first(tmp_path):
    waiting = threading.Event()
    hear = lambda step: step.startswith("Waiting") and waiting.set()  # noqa: E731
    second = threading.Thread(target=carry_out, args=(job(b="second"), tmp_path, hear))

    def slowly(path):
        second.start()
        assert waiting.wait(30)
        path.write_text("first")

    assert run(tmp_path, a="first", b=slowly).complete
    second.join()
    assert contents(tmp_path) == {"b.csv": "second"}


def test_a_file_that_fails_costs_no_other_and_the_last_whole_set_stays_until_the_next(tmp_path):
    run(tmp_path, effects="old", policy="old")
    for text in ("new", "newer"):
        outcome = run(tmp_path, policy=raising(OSError("No space left")), effects=text)
        assert not outcome.complete
        assert contents(tmp_path) == {"effects.csv": text}
        assert contents(tmp_path / WORK / LAST_WHOLE) == {"effects.csv": "old", "policy.csv": "old"}
    assert (tmp_path / "failures.txt").read_text() == "Writing policy.csv failed: OSError: No space left\n"
    assert outcome.text.startswith("Writing policy.csv failed")
    assert str(tmp_path / WORK / LAST_WHOLE) in outcome.text
    assert run(tmp_path, effects="whole").text == "Done."
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, WORK, "effects.csv", "summary.txt"}
    assert not (tmp_path / WORK / LAST_WHOLE).exists()


def test_a_folder_that_is_removed_during_the_run_is_made_again(tmp_path):
    def remove(steps):
        shutil.rmtree(tmp_path / "out")
        return job(effects="new").run(steps)

    carry_out(Job("", remove), tmp_path / "out", silent)
    assert contents(tmp_path / "out") == {"effects.csv": "new"}


def test_the_demos_files_are_no_results_and_an_edited_one_is_kept(tmp_path):
    write_examples(tmp_path, {"events.csv": b"first", "study.csv": b"first"})
    run(tmp_path, effects="new")
    (tmp_path / "study.csv").write_text("mine")
    with pytest.warns(cf.DataWarning, match="study.kept.csv"):
        write_examples(tmp_path, {"events.csv": b"second", "study.csv": b"second"})
    expected = {"events.csv": "second", "study.csv": "second", "study.kept.csv": "mine", "effects.csv": "new"}
    assert contents(tmp_path) == expected


def test_half_a_file_is_no_result_and_a_summary_that_fails_costs_no_file(tmp_path):
    def half(path):
        path.write_text("the first rows")
        raise OSError("No space left")

    files = job(effects="new", policy=half).run(None).files
    outcome = carry_out(Job("", lambda _: Results(raising(MemoryError), files)), tmp_path, silent)
    assert contents(tmp_path) == {"effects.csv": "new"}
    assert [line.partition(" failed")[0] for line in outcome.text.splitlines()] == ["Summing up", "Writing policy.csv"]


def test_a_file_that_another_program_holds_loses_nothing_and_the_next_run_finishes_the_move(tmp_path, monkeypatch):
    run(tmp_path, effects="old")
    unlink = Path.unlink

    def held(path, **keywords):
        if path == tmp_path / "effects.csv":
            raise PermissionError("It is open elsewhere")
        unlink(path, **keywords)

    with monkeypatch.context() as patch, pytest.raises(cf.InputError, match=r"Close any program.*incoming"):
        patch.setattr(Path, "unlink", held)
        run(tmp_path, effects="new")
    assert not (tmp_path / MANIFEST).exists()
    with results_in(tmp_path).sole_use():
        assert contents(tmp_path) == {"effects.csv": "new"}


def test_an_input_called_as_the_summary_is_refused_before_any_step(tmp_path):
    (tmp_path / "summary.txt").write_text("the records")
    with pytest.raises(cf.InputError, match=r"--out: The study reads .*summary\.txt"):
        carry_out(Job("", raising(Killed), inputs=(tmp_path / "summary.txt",)), tmp_path, silent)
