"""Which steps are kept, and which are done again."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.diagnostics.finding import finding
from ppl_cf.report.blocks import Card, Fold, Text, table
from ppl_cf.storage.container import sealed
from ppl_cf.study import fingerprint
from ppl_cf.study.answers import answer_in_full, answer_questions
from ppl_cf.study.document import read_document
from ppl_cf.study.plain import load_plain, save_plain
from ppl_cf.study.spec import study_from
from ppl_cf.study.steps import Steps
from tests.study.conftest import DATA, SMALL_MODEL

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")
WHATIFS = """
[[whatif]]
name = "a"
withhold = "drug"
draws = 16
[[whatif]]
name = "b"
shift = "drug"
by = 1.0
draws = 8
"""
FIT = ["Fitting 60 subjects", "Drawing parameters", "Checking the fit"]
EVERYTHING = [*FIT, "What if: a", "What if: b"]


def answer(home):
    """The answers, the steps, and the names of those that were not found kept."""
    path, said = home / "study.toml", []
    steps = Steps(home / "work", said.append)
    answers = answer_questions(study_from(read_document(path), path), steps)
    return answers, steps, [step for step in said if "(kept" not in step]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_same_numbers(one, other):
    for (_, ours), (_, theirs) in zip(one.whatifs, other.whatifs, strict=True):
        pd.testing.assert_frame_equal(ours.tables["whatifs"], theirs.tables["whatifs"], check_exact=True)


@pytest.fixture(scope="module")
def first(tmp_path_factory, events):
    home = tmp_path_factory.mktemp("first")
    (home / "events.csv").write_text(events)
    (home / "study.toml").write_text(DATA + SMALL_MODEL + WHATIFS)
    answers, _, done = answer(home)
    assert done == EVERYTHING
    return home, answers


@pytest.fixture
def home(first, tmp_path):
    """The first run's folder, moved elsewhere."""
    return shutil.copytree(first[0], tmp_path / "home")


@pytest.fixture
def no_replays(monkeypatch):
    """For tests of which steps begin: all that follow the fit then fail at once."""
    monkeypatch.setattr(HawkesFit, "model_findings", lambda fit: 1 / 0)
    monkeypatch.setattr(HawkesFit, "counterfactual", lambda *_, **__: 1 / 0)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[data]", 'title = "Another"\n[sensitivity]\npriors = false\n[data]', []),
        ("[data]", "[fit]\nprogress = false\n[data]", []),
        ("by = 1.0", "by = 1.000000001", ["What if: b"]),
        ("draws = 16", "draws = 16\namong = 'treated'", ["What if: a"]),
        ("[data]", "seed = 1\n[fit]\nseed = 0\n[data]", ["What if: a", "What if: b"]),
        ("[data]", "[fit]\nseed = 1\n[data]", EVERYTHING),
        ("half_life = 3.0", "half_life = 3.1", EVERYTHING),
        ("end = 48.0", "end = 48.0\nunit = 'days'", EVERYTHING),
    ],
)
def test_a_setting_redoes_the_steps_that_it_bears_on(home, no_replays, old, new, expected):
    edit(home / "study.toml", old, new)
    assert answer(home)[2] == expected


def test_other_records_redo_everything_and_the_old_ones_are_forgotten(home, no_replays):
    events = pd.read_csv(home / "events.csv")
    events.loc[0, "time"] -= 1e-6
    events.to_csv(home / "events.csv", index=False)
    (old,) = home.rglob("fit*.nc")
    _, steps, done = answer(home)
    assert done == EVERYTHING
    steps.forget_other_records()
    assert not old.exists()
    assert len(list(home.rglob("fit*.nc"))) == 1


def test_another_library_redoes_everything(home, no_replays, monkeypatch):
    monkeypatch.setattr(fingerprint, "_library", lambda: b"the next release")
    assert answer(home)[2] == EVERYTHING


def test_a_stopped_run_goes_on_to_the_numbers_of_an_unbroken_one(home, first):
    shutil.rmtree(home / "work")

    def stop(step):
        if step == "What if: b":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        answer_questions(first[1].study, Steps(home / "work", stop))
    answers, _, done = answer(home)
    assert done == ["What if: b"]
    assert_same_numbers(answers, first[1])


def test_a_damaged_step_is_done_again(home, first):
    for path in home.glob("work/*/*"):
        path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
    answers, _, done = answer(home)
    assert done == EVERYTHING
    assert_same_numbers(answers, first[1])


def test_checks_that_could_not_run_stand_against_every_number_and_are_tried_again(home, monkeypatch):
    for path in home.glob("work/*/step-*"):
        path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(HawkesFit, "model_findings", lambda fit: 1 / 0)
        answers, steps, _ = answer(home)
    assert steps.failures == ["Checking the fit failed: ZeroDivisionError: division by zero"]
    assert answers.cautions == ["A check failed. the checks: they could not be run."]
    assert answer(home)[2] == ["Checking the fit", "What if: a", "What if: b"]


def test_an_optimiser_that_fails_costs_only_what_follows_its_rules(home, monkeypatch):
    rules = (
        '[[whatif]]\nname = "c"\nfollow = "policy"\n[[rule]]\nwhen = "crisis"\ngive = ["drug", "nothing"]\n'
        "[reward]\nweights = { crisis = -1, death = -9 }\n"
    )
    edit(home / "study.toml", "draws = 8\n", "draws = 8\n" + rules)
    monkeypatch.setattr(HawkesFit, "optimize", lambda *_, **__: np.empty(1 << 60, np.int8))
    answers, steps, done = answer(home)
    assert done == ["Optimising the rules", "What if: c"]
    assert [asked.name for asked, _ in answers.whatifs] == ["a", "b"]
    assert "out of memory" in steps.failures[0]


def test_a_step_that_cannot_be_kept_still_counts(tmp_path):
    (tmp_path / "full").write_text("a file, where the folder should be")
    steps = Steps(tmp_path / "full")
    with pytest.warns(cf.DataWarning, match="could not be kept"):
        assert steps.run("Adding", (), lambda: 1 + 1) == 2
    assert steps.failures == []


def test_tables_and_cards_come_back_exactly(tmp_path):
    columns = {"x": [0.1 + 0.2, np.nan, -np.inf], "n": [1, 2, 2**62], "id": ["007", None, "é"], "any": ["any", 0, 1]}
    frame = pd.DataFrame(columns).assign(flag=[True, False, True])
    frames = [frame, frame.set_index("id"), frame.set_index(["n", "flag"]), frame[:0]]
    others = [Card("title", [Text("words", "warn"), Fold("more", [table(frame)])]), finding("a", "b", "c"), b"\x89PNG"]
    save_plain((frames, others), tmp_path / "step")
    loaded_frames, loaded = load_plain(tmp_path / "step")
    for ours, theirs in zip(frames, loaded_frames, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert repr(loaded) == repr(others)


@pytest.mark.parametrize("body", [pickle.dumps([1]), b'{"Path": {"dict": []}}'])
def test_a_file_of_another_kind_is_no_step(tmp_path, body):
    (tmp_path / "step").write_bytes(sealed(body))
    with pytest.raises(cf.InputError, match="holds no step"):
        load_plain(tmp_path / "step")


def test_average_effects_that_run_away_are_not_possible_and_cost_no_other_result(home, monkeypatch):
    def run_away(*_):
        raise cf.RunawayError("events bred without bound")

    monkeypatch.setattr("ppl_cf.counterfactual.effects.average_ratios", run_away)
    path = home / "study.toml"
    for _ in range(2):  # and again from the kept step
        steps = Steps(home / "work", print)
        answers = answer_in_full(study_from(read_document(path), path), steps)
        assert steps.failures == []
        assert answers.fit.check().loc["average effects", "verdict"] == "not possible"
        assert "rate_ratio" in answers.effects
        assert "average_ratio" not in answers.effects
