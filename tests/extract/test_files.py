"""Reading tables, refusing bad ones, and writing the study."""

import gzip
import signal
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from ppl_cf.errors import DataWarning, InputError
from ppl_cf.extract.files import STAGING, write_files
from ppl_cf.extract.run import extract
from ppl_cf.extract.settings import Settings
from ppl_cf.extract.tables import Tables

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* not declared:ppl_cf.errors.DataWarning")


@pytest.mark.parametrize("name", ["o'brien's \"data\"; --", "copy [1] *", "age=3"])
def test_a_folder_name_is_only_a_name(eicu, name):
    plain = eicu.extract().events
    eicu.folder = eicu.folder.with_name(name)
    pd.testing.assert_frame_equal(eicu.extract().events, plain)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no vitalaperiodic.csv or vitalaperiodic.csv.gz"),
        (b"not compressed", "Cannot read .*vitalaperiodic"),
        (gzip.compress(b"patientunitstayid,observationoffset\n"), "lacks the column noninvasivemean"),
        (gzip.compress(b"patientunitstayid,observationoffset,noninvasivemean\n99,noon,70\n"), "vitalaperiodic.*noon"),
        (gzip.compress(b"patientunitstayid,observationoffset,noninvasivemean\n99,5\n"), "Cannot read .*vitalaperiodic"),
    ],
    ids=["absent", "not gzip", "column", "time", "short row"],
)
def test_a_bad_table_is_named_and_nothing_is_written(eicu, content, message):
    eicu.write()
    (eicu.folder / "vitalaperiodic.csv").unlink()
    if content:
        (eicu.folder / "vitalaperiodic.csv.gz").write_bytes(content)
    with pytest.raises(InputError, match=message):
        extract("eicu", eicu.folder, eicu.out)
    assert not list(eicu.out.iterdir())


def test_a_table_that_was_cut_short_is_refused(eicu):
    eicu.pressures(99, {minute / 60: 60 + minute % 37 for minute in range(50_000)})
    eicu.write()
    plain = eicu.folder / "vitalaperiodic.csv"
    packed = gzip.compress(plain.read_bytes())
    plain.rename(f"{plain}.gz").write_bytes(packed[: len(packed) // 2])
    with pytest.raises(InputError, match=r"Cannot read .*vitalaperiodic"):
        extract("eicu", eicu.folder, eicu.out)


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, PermissionError])
def test_an_earlier_extraction_outlives_trouble_in_writing(eicu, monkeypatch, trouble):
    def contents():
        return {path: path.read_bytes() for path in eicu.out.rglob("*") if path.is_file()}

    def fail(*_, **__):
        raise trouble

    eicu.extract()
    earlier = contents()
    monkeypatch.setattr(Path, "write_text", fail)
    with pytest.raises((KeyboardInterrupt, InputError)):
        write_files({"events": pd.DataFrame({"subject": [1]})}, "seed = 1", eicu.out)
    assert contents() == earlier


def test_what_a_killed_extraction_left_is_cleared_and_a_users_table_is_kept(eicu):
    (eicu.out / STAGING / "draft-killed").mkdir(parents=True)
    (eicu.out / STAGING / "draft-killed" / "stays.csv").write_text("subject")
    (eicu.out / "events.csv").write_text("mine")
    with pytest.warns(DataWarning, match="is kept as"):
        eicu.extract()
    names = sorted(path.stem for path in eicu.out.rglob("*.csv"))
    assert names == ["events", "events.kept", "events_with_amounts", "exclusions", "gaps", "subjects", "values"]
    assert (eicu.out / "events.kept.csv").read_text() == "mine"


def test_ctrl_c_during_a_query_is_ctrl_c(eicu):
    eicu.write()
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        Tables(eicu.folder, 1).query("patient", "age", "SELECT sum(hash(n)) FROM range(20000000000) AS counter(n)")


def test_impossible_requests_say_why(eicu):
    with pytest.raises(InputError, match="Did you mean 'mimic4'"):
        extract("mimic-4", eicu.folder, eicu.out)
    with pytest.raises(InputError, match="is not a folder"):
        extract("eicu", eicu.folder, eicu.out)
    with pytest.raises(InputError, match=r"No ICU stay is left.*age under 95"):
        eicu.extract(min_age=95)
    with pytest.raises(InputError, match=r"dopamine, went to 1 subjects. Lower min_subjects"):
        eicu.extract(min_subjects=2)
    with pytest.raises(InputError, match="Nobody had an outcome within 5 hours"):
        eicu.extract(horizon=5)
    eicu.stay(99)
    with pytest.raises(InputError, match="stay 99 is listed twice"):
        eicu.extract()


@pytest.mark.parametrize(
    "bad", [{"horizon": 0}, {"horizon": float("nan")}, {"threads": 1.5}, {"low_urine": "1"}, {"urine_window": 20}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)


def test_settings_load_without_the_heavy_libraries():
    code = "import sys, ppl_cf.extract.settings; print({'pandas', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_study_models_the_commonest_treatments_that_fit(eicu):
    for stay in (1, 2, 3):
        eicu.stay(stay, age=60 + stay)
        eicu.pressures(stay, {1: 80, 2: 50})
        for drug in ("Norepinephrine", "Vasopressin")[: 1 + (stay > 1)]:
            eicu.rates(stay, drug, {2: 5})
    found = eicu.extract(min_subjects=2)
    assert found.study["data"]["infusions"] == ["norepinephrine", "vasopressin"]
    assert found.study["data"]["covariates"] == ["age"]
    assert found.study["rule"] == [
        {"when": "low_pressure", "give": ["norepinephrine", "vasopressin", "nothing"], "delay": [0.1, 2.0]}
    ]
    assert found.times(99, "dopamine") == [1]
    assert "# Left out: dopamine (subjects: 1)" in (eicu.out / "study.toml").read_text()
    assert eicu.extract(max_types=5).data.types == (
        "low_pressure",
        "discharge",
        "norepinephrine",
        "norepinephrine stop",
    )


def test_only_an_unedited_study_is_replaced(eicu):
    eicu.extract()
    assert eicu.extract(horizon=120).study["data"]["horizon"] == 120
    study = eicu.out / "study.toml"
    edited = study.read_text().replace("states = 2", "states = 3")
    study.write_text(edited)
    with pytest.warns(DataWarning, match=r"edited, so it is kept .* study\.new\.toml"):
        extract("eicu", eicu.folder, eicu.out, Settings(horizon=240, min_subjects=1))
    assert study.read_text() == edited
    assert tomllib.loads((eicu.out / "study.new.toml").read_text())["data"]["horizon"] == 240
