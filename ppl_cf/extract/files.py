"""Write an extraction's files, so that a folder holds all of the earlier ones or all of the new."""

import hashlib
import warnings
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ppl_cf.errors import DataWarning, InputError
from ppl_cf.extract.charts import TIME_DECIMALS
from ppl_cf.storage.fileset import FileSet

STUDY = "study.toml"
MANIFEST, STAGING = ".ppl-cf-extracted.json", ".extracting"


def make_folder(out: str | Path) -> Path:
    """Called before the tables are read, which may take an hour."""
    out = Path(out).expanduser()
    FileSet(out, MANIFEST, STAGING).require_usable()
    out.mkdir(parents=True, exist_ok=True)
    return out


def write_files(tables: Mapping[str, pd.DataFrame], study: str, out: Path) -> None:
    """Write each table as NAME.csv, and the study file. A study that the user has edited stays where it is."""
    study_path = _place_for_study(out)
    edited = [path for path in out.glob("study*.toml") if path != study_path]
    files = FileSet(out, MANIFEST, STAGING, inputs=edited)
    with files.sole_use(), files.replacing() as draft:
        try:
            for name, table in tables.items():
                table.round(TIME_DECIMALS).to_csv(draft / f"{name}.csv", index=False)
            (draft / study_path.name).write_text(_sealed(study), encoding="utf-8")
        except OSError as error:
            raise InputError(
                f"Cannot write the extraction into {out}: {error}. Its earlier files are as they were. "
                "Free some space, or choose another folder."
            ) from error
    if study_path.name != STUDY:
        warnings.warn(
            f"{out / STUDY} has been edited, so it is kept and the new study is in {study_path.name}. The tables "
            "beside it were replaced: check that its horizon and event types still match them.",
            DataWarning,
            stacklevel=3,
        )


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
