"""From a study file to a folder of results."""

from __future__ import annotations

import os
from pathlib import Path

from ppl_cf.errors import InputError
from ppl_cf.study.answers import answer_in_full
from ppl_cf.study.document import read_document, within
from ppl_cf.study.folder import holds_results, replacing_results
from ppl_cf.study.grid import sweep_job
from ppl_cf.study.job import Job, Outcome, Say, silent
from ppl_cf.study.outputs import summary_of, write_outputs
from ppl_cf.study.spec import Study, study_from

STORE = "sweep-store"


def run_study(study: str | os.PathLike[str], out: str | os.PathLike[str], say: Say = silent) -> Outcome:
    """What `ppl-cf run` does. The results replace an earlier run's; any other file in `out` is kept."""
    folder = Path(out).expanduser()
    try:
        job = prepare(Path(study).expanduser(), folder / STORE)
    except InputError as error:
        if holds_results(folder):
            raise InputError(f"{error} (What is in {folder} is from an earlier run.)") from None
        raise
    return carry_out(job, folder, say)


def prepare(path: Path, store: Path | None = None) -> Job:
    """Read and check a study and its data. A sweep keeps its finished settings in `store`."""
    document = read_document(path)
    with within(path):
        if isinstance(document.get("data"), dict) and "measurements" in document["data"]:
            from ppl_cf.study.traces import trace_job

            return trace_job(document, path)
        if "sweep" in document:
            return sweep_job(document, path, store)
        return _event_job(study_from(document, path))


def carry_out(job: Job, folder: Path, say: Say) -> Outcome:
    with replacing_results(folder) as staging:
        outcome = job.run(staging, say)
        (staging / "summary.txt").write_text(outcome.text + "\n", encoding="utf-8")
        return outcome._replace(files=tuple(sorted(file.name for file in staging.iterdir())))


def _event_job(study: Study) -> Job:
    def run(folder: Path, say: Say) -> Outcome:
        answers = answer_in_full(study, say)
        say("Writing the tables, plots and report")
        write_outputs(answers, folder)
        return Outcome(summary_of(answers), not answers.failures)

    return Job(f"{study.data!r}\n{study.model!r}", run)
