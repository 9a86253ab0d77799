"""From a study file to a folder of results."""

import os
from pathlib import Path

from ppl_cf.errors import InputError
from ppl_cf.progress import Say, silent
from ppl_cf.storage.atomic import write_atomically
from ppl_cf.storage.fileset import FAILURES
from ppl_cf.study.answers import answer_in_full
from ppl_cf.study.document import Document, files_named, read_document, within
from ppl_cf.study.folder import SUMMARY, replacing_results, results_in
from ppl_cf.study.grid import sweep_job
from ppl_cf.study.job import Job, Outcome, Results
from ppl_cf.study.outputs import results_of, table_names
from ppl_cf.study.spec import study_from
from ppl_cf.study.steps import Steps


def run_study(study: str | os.PathLike[str], out: str | os.PathLike[str], say: Say = silent) -> Outcome:
    """What `ppl-cf run` does. The results replace an earlier run's once they are all made; other files are kept.

    Each finished step is kept in `out`, and is not done again while its data and settings are unchanged.

    Parameters
    ----------
    study
        The study file.
    out
        The folder for its results.
    say
        Is told each step as it begins.

    Examples
    --------
    >>> outcome = cf.run_study("cohort/study.toml", "results", say=print)
    """
    folder = Path(out).expanduser()
    try:
        return carry_out(prepare(Path(study).expanduser()), folder, say)
    except InputError as error:
        if results_in(folder).exists():
            raise InputError(f"{error} (What is in {folder} is from an earlier run.)") from None
        raise


def prepare(path: Path) -> Job:
    """Read and check a study and its data."""
    document = read_document(path)
    with within(path):
        return _job(document, path)._replace(inputs=(path, *files_named(document, path.parent)))


def check_folder(job: Job, folder: Path) -> None:
    with within("--out"):
        results_in(folder, job.inputs).require_usable([SUMMARY, FAILURES, *(f"{name}.csv" for name in job.tables)])


def carry_out(job: Job, folder: Path, say: Say) -> Outcome:
    check_folder(job, folder)
    place = results_in(folder, job.inputs)
    with place.sole_use(say):
        steps = Steps(place.work_folder, say)
        results = job.run(steps)
        say("Writing the results")
        with replacing_results(folder, job.inputs) as draft:
            outcome = _write(results, draft, steps)
        steps.forget_other_records()
        if spared := place.last_whole():
            return outcome._replace(text=f"{outcome.text}\n\nThe last whole results are in {spared}.")
    return outcome


def _job(document: Document, path: Path) -> Job:
    if isinstance(document.get("data"), dict) and document["data"].keys() & {"measurements", "events"} == {
        "measurements"
    }:
        from ppl_cf.study.traces import trace_job

        return trace_job(document, path)
    if "sweep" in document:
        return sweep_job(document, path)
    study = study_from(document, path)
    description = f"{study.data!r}\n{study.model!r}"
    return Job(description, lambda steps: results_of(answer_in_full(study, steps), steps), table_names(study))


def _write(results: Results, draft: Path, steps: Steps) -> Outcome:
    summary, written = "", []
    with steps.attempt("Summing up"):
        summary = results.summary()
    for name, write in results.files.items():
        with steps.attempt(f"Writing {name}"):
            write(draft / name)
            written.append(name)
        if name not in written:
            (draft / name).unlink(missing_ok=True)  # half a file is no result
    failures = "\n".join(steps.failures)
    text = f"{failures}\n\n{summary}".strip()
    for name, content in {SUMMARY: text, FAILURES: failures}.items():
        if content:
            write_atomically(draft / name, f"{content}\n".encode())
            written.append(name)
    if not all((draft / name).exists() for name in written):
        raise InputError(f"{draft} was removed while the results were written in it. Run the study again.")
    return Outcome(text, not steps.failures, tuple(sorted(written)))
