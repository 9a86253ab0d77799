import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf import cli
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.study import demo
from ppl_cf.study.answers import answer_in_full
from ppl_cf.study.document import read_document
from ppl_cf.study.folder import WORK
from ppl_cf.study.run import prepare
from ppl_cf.study.spec import study_from
from ppl_cf.study.steps import Steps

QUESTIONS = """
[[whatif]]
withhold = "drug"
among = "treated"
draws = 16
note = "Asked by the pharmacy."

[[whatif]]
withhold = "rare"
draws = 16
"""


def written(out):
    """The results, less the time of writing."""
    files = [file for file in out.glob("[!.]*.*") if file.suffix != ".nc"]
    return {file.name: re.sub(rb"written [-\d :]+UTC", b"", file.read_bytes()) for file in files}


def test_help_loads_nothing_heavy():
    script = "import sys, ppl_cf.cli; ppl_cf.cli.main([]); sys.exit(len({'jax', 'numpy', 'pandas'} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0
    assert "extract" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.toml"], "Cannot read the study file"),
        (["run", "events.csv"], "not valid TOML"),
        (["run", "study.toml", "--out", "events.csv"], "Cannot write in the folder"),
        (["run", "study.toml", "--out", "events.csv/deep", "--check"], "--out: Cannot write in the folder"),
        (["init", "events.csv"], "exists already"),
        (["init", "absent.csv", "--out", "new.toml"], "no file"),
        (["init", "events.csv", "--out", "new.toml", "--encoding", "utf-9"], "utf-9"),
        (["demo", "--subjects", "1"], "at least 20"),
        (["extract", "eicu", ".", "--out", "cohort", "--low-pressure", "-1"], "low_pressure must be"),
        (["extract", "eicu", ".", "--out", "cohort"], "Check the folder"),
        (["rnu"], "invalid choice"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(command, study, arguments, message):
    study()
    status, _, errors = command(*arguments)
    assert status == 2
    assert len(errors.splitlines()) == 1
    assert message in errors


def test_init_writes_a_study_that_finds_its_table_from_another_folder(command, study, tmp_path):
    assert command("init", "events.csv", "--out", "deep/first.toml")[0] == 0
    path = tmp_path / "deep/first.toml"
    assert "Terminal events ('death') need horizon" in command("run", path, "--check")[2]
    path.write_text(path.read_text().replace("# horizon = 72", "horizon = 48").replace("# end = 72", "end = 48"))
    status, shown, _ = command("run", path, "--check")
    assert status == 0
    assert "60 subjects" in shown


def test_a_table_with_a_results_name_is_refused_before_the_fit(command, study, tmp_path):
    path = study()
    path.write_text(path.read_text().replace("events.csv", "checks.csv"))
    (tmp_path / "events.csv").rename(tmp_path / "checks.csv")
    for flags in (["--check"], []):
        status, _, errors = command("run", path, "--out", ".", *flags)
        assert (status, errors.count("\n")) == (2, 1)
        assert "--out: The study reads checks.csv" in errors
    assert command("run", path, "--check")[0] == 0
    assert {file.name for file in tmp_path.iterdir()} == {"study.toml", "checks.csv"}


def test_compiled_code_is_kept_in_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    cli._keep_compiled_code()
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(tmp_path / "ppl-cf" / "jax")


def test_a_run_gives_pythons_numbers_and_none_where_the_records_cannot_answer(command, study, tmp_path):
    path, out = study(QUESTIONS, small=True), tmp_path / "out"
    status, shown, _ = command("run", path, "--out", out)
    assert status == 0
    assert "Asked by the pharmacy." in shown
    assert "What if: withhold rare\n  These records cannot answer" in shown
    assert "Asked by the pharmacy." in (out / "report.html").read_text()
    assert [plot.name for plot in out.glob("whatif-2*")] == []

    table = pd.read_csv(out / "whatifs.csv")
    assert table.columns[0] == "verdict"
    table = table.set_index(["whatif", "event"])
    refused = table.loc[[("withhold rare", "crisis"), ("withhold drug", "death")]]
    assert refused["verdict"].str.startswith("These records cannot answer").all()
    assert refused[["counterfactual", "difference", "lower", "upper"]].isna().all(axis=None)
    effects = pd.read_csv(out / "effects.csv").set_index(["treatment", "outcome"])
    assert effects.loc[("rare", "crisis"), "verdict"].startswith("These records cannot answer")

    fit = cf.Hawkes(states=1, excitation=False, half_life=3.0).fit(study_from(read_document(path), path).data)
    with pytest.warns(cf.FitWarning, match="death"):
        expected = fit.counterfactual(cf.Withhold("drug"), draws=16).summary("treated").loc["crisis", "difference"]
    assert table.loc[("withhold drug", "crisis"), "difference"] == pytest.approx(expected)
    assert cf.load(out / "fit.nc").log_likelihood == pytest.approx(fit.log_likelihood)

    first = written(out)
    assert {name for name in first if name.endswith(".csv")} <= {f"{name}.csv" for name in prepare(path).tables}
    status, shown_again, progress = command("run", path, "--out", out)
    assert (status, shown_again) == (0, shown)
    steps = re.findall(r"^\[ *\d+ s\] (.*)", progress, re.MULTILINE)
    assert [step for step in steps if "(kept" not in step] == ["Writing the results"]
    assert written(out) == first

    assert "is from an earlier run" in command("run", study("[modle]"), "--out", out)[2]


@pytest.mark.slow
def test_a_sweep_section_runs_resumes_and_sees_new_data(command, study, tmp_path):
    grid = "[sweep]\nworkers = 1\nmodel.priors.log_rate_ratio.scale = [0.02, 1.0]\n"
    path = study('priors.log_rate_ratio = { distribution = "Normal" }\n' + QUESTIONS + grid, small=True)
    assert command("run", path)[0] == 0
    table = pd.read_csv(tmp_path / "results/sweep.csv")
    tight, wide = table.query("question == 'withhold drug' and quantity.str.contains('crisis')")["estimate"]
    assert 0 <= tight < wide / 3
    assert table.query("question == 'withhold rare'")["estimate"].isna().all()
    assert (tmp_path / "results/sweep.png").exists()

    assert "2 of them had been stored" in command("run", path)[2]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results/sweep.csv"), table)
    with (tmp_path / "events.csv").open("a") as events:
        events.write("0,0.001,crisis\n")
    assert "0 of them had been stored" in command("run", path)[2]


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")
def test_a_sweep_writes_the_rest_of_a_setting_whose_step_fails_and_tries_it_again(
    command, study, monkeypatch, tmp_path
):
    path = study(QUESTIONS + "[sweep]\nworkers = 1\nwhatif.seed = [0, 1]\n", small=True)
    replay, asked = HawkesFit.counterfactual, []

    def fails_once(fit, changes, **keywords):
        asked.append((changes, keywords["seed"]))
        if len(asked) == 2:
            raise MemoryError
        return replay(fit, changes, **keywords)

    monkeypatch.setattr(HawkesFit, "counterfactual", fails_once)
    status, shown, _ = command("run", path)
    table = pd.read_csv(tmp_path / "results/sweep.csv")
    assert status == 1
    assert "whatif.seed = 0; failed: What if: withhold rare failed: it ran out of memory" in shown
    assert table.dropna(subset="estimate")["whatif.seed"].tolist() == [0, 1]
    assert table["error"].notna().sum() == 1
    assert len(list(tmp_path.rglob("fit*.nc"))) == 1  # the settings share it

    assert command("run", path)[0] == 0
    assert asked[4:] == [([cf.Withhold("rare")], 0)]


def test_a_sweep_mixes_no_two_versions_of_a_table(study, tmp_path):
    def edit(step):
        if step.startswith("Sweeping"):
            with (tmp_path / "events.csv").open("a") as events:
                events.write("0,0.001,crisis\n")

    path = study(QUESTIONS + "[sweep]\nworkers = 1\nseed = [0]\n", small=True)
    with pytest.warns(cf.FitWarning, match="changed after the sweep began"):
        assert not cf.run_study(path, tmp_path / "out", edit).complete


@pytest.mark.slow
def test_the_demo_shows_the_truth_beside_its_estimates(command, monkeypatch, tmp_path):
    def lighter(path):
        document = read_document(path)
        whatifs = [whatif | {"draws": 24} for whatif in document["whatif"]]
        optimize = {"steps": 15, "restarts": 1}
        return document | {"fit": {"robust": False}, "whatif": whatifs, "optimize": optimize, "evaluate": {"draws": 8}}

    monkeypatch.setattr(demo, "read_document", lighter)
    status, shown, _ = command("demo", "--subjects", 60)
    out = tmp_path / "results/demo"
    assert status == 0
    assert "The learned threshold is" in shown
    truth = pd.read_csv(out / "truth.csv").set_index("whatif")
    assert truth.loc["no pressor", "truth"] > 0
    assert truth.loc["no pressor", "lower"] > 0
    assert cf.load(out / "policy.nc").table()["probability"].tolist() == pytest.approx(
        pd.read_csv(out / "policy.csv")["probability"].tolist()
    )
    assert {"value.csv", "policy.png", "effects.png", "sensitivity-priors.csv"} <= {file.name for file in out.iterdir()}
    assert "Tipping points" in (out / "report.html").read_text()
    assert command("run", out / "ward/study.toml", "--check")[0] == 0

    path, steps = out / "ward/study.toml", Steps(out / WORK)
    kept = answer_in_full(study_from(lighter(path), path), steps)
    assert (steps.computed, steps.failures) == (0, [])
    assert " ".join(kept.value.headline.split()) in " ".join(shown.split())
    assert kept.policy.bare_table().equals(cf.load(out / "policy.nc").bare_table())
