"""Write an extraction's files, so that a folder holds all of the earlier ones or all of the new."""

import hashlib
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ppl_cf.errors import DataWarning, InputError
from ppl_cf.extract.charts import TIME_DECIMALS

STUDY = "study.toml"
# Inside the user's folder, so that records go nowhere else and arrive by a rename. The name is fixed, so that the next
# extraction clears what a killed one left.
STAGING = ".extracting"


def make_folder(out: str | Path) -> Path:
    """Called before the tables are read, which may take an hour."""
    out = Path(out).expanduser()
    try:
        (out / STAGING).mkdir(parents=True, exist_ok=True)
        if not any((out / STAGING).iterdir()):
            (out / STAGING).rmdir()
    except OSError as error:
        raise InputError(f"Cannot write in the folder {out}: {error.strerror}. Choose another.") from error
    return out


def write_files(tables: Mapping[str, pd.DataFrame], study: str, out: Path) -> None:
    """Write each table as NAME.csv, and the study file. After an error or an interruption `out` is as it was."""
    staging, study_path = out / STAGING, _place_for_study(out)
    shutil.rmtree(staging, ignore_errors=True)
    try:
        (staging / "new").mkdir(parents=True)
        for name, table in tables.items():
            table.round(TIME_DECIMALS).to_csv(staging / "new" / f"{name}.csv", index=False)
        (staging / "new" / study_path.name).write_text(_sealed(study), encoding="utf-8")
        _swap_in(staging / "new", out, staging / "earlier")
    except OSError as error:
        raise InputError(
            f"Cannot write the extraction into {out}: {error}. Its earlier files are as they were. "
            "Free some space, close any program that has them open, or choose another folder."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    if study_path.name != STUDY:
        warnings.warn(
            f"{out / STUDY} has been edited, so it is kept and the new study is in {study_path.name}. The tables "
            "beside it were replaced: check that its horizon and event types still match them.",
            DataWarning,
            stacklevel=3,
        )


def _swap_in(new: Path, out: Path, earlier: Path) -> None:
    """Every earlier file leaves before any new one arrives, so that not even a killed process leaves a mixture."""
    names = sorted(path.name for path in new.iterdir())
    earlier.mkdir()
    try:
        for name in names:
            if (out / name).is_dir():
                raise InputError(f"{out / name} is a folder, where a file must go. Move it, or choose another --out.")
            if (out / name).exists():
                (out / name).replace(earlier / name)
        for name in names:
            (new / name).replace(out / name)
    except BaseException:
        for name in names:
            if (earlier / name).exists():
                (earlier / name).replace(out / name)
            elif not (new / name).exists():
                (out / name).unlink()
        raise


def _sealed(text: str) -> str:
    checksum = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"# Written by ppl-cf extract. Edit freely: an edited file is never overwritten. ({checksum})\n{text}"


def _place_for_study(out: Path) -> Path:
    """The first of study.toml, study.new.toml, study.new.new.toml, ... that holds none of the user's edits."""
    path = out / STUDY
    while path.exists():
        existing = path.read_text(encoding="utf-8", errors="replace")
        if existing == _sealed(existing.partition("\n")[2]):
            break
        path = path.with_suffix(".new.toml")
    return path
