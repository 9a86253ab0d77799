"""The [sweep] section: the same study again for each combination of settings."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_cf.errors import DataWarning, FitWarning, InputError, RunawayError, require_count
from ppl_cf.report.wording import as_text
from ppl_cf.study.answers import Answers, answer_questions
from ppl_cf.study.document import Document, checked, located, within
from ppl_cf.study.job import Job, Results
from ppl_cf.study.spec import Study, study_from
from ppl_cf.study.steps import Steps, records_key
from ppl_cf.study.sweep import settings_of, sweep
from ppl_cf.study.tables import NO_OBJECTION, answers_table, policy_rows, value_rows
from ppl_cf.study.writers import csv_of, png_of

OWN_KEYS = {"workers": int, "scheduler": str}
COLUMNS = ["verdict", "question", "quantity", "estimate", "lower", "upper"]
STORE = "sweep-store"
RULES = "optimised rules"


def sweep_job(document: Document, path: Path) -> Job:
    base = {name: table for name, table in document.items() if name != "sweep"}
    study, records = _study(base, path), set()
    with within("[sweep]"):
        if not isinstance(document["sweep"], dict):
            raise InputError("Write [sweep], with one bracket: there is only one.")
        own = checked({key: value for key, value in document["sweep"].items() if key in OWN_KEYS}, OWN_KEYS)
        require_count(own.get("workers", 2), "workers")
        grid = dict(_flattened({key: value for key, value in document["sweep"].items() if key not in OWN_KEYS}))
        settings = settings_of(grid)
        if study.contrasts:
            raise InputError("A sweep compares what-ifs and rules. Run the [[contrast]] in a study of its own.")
        if not study.whatifs and study.reward is None:
            raise InputError("There is nothing to compare. Add a [[whatif]], or a [[rule]] and a [reward].")
        for setting in settings:
            with within(_spelled(setting)), warnings.catch_warnings():
                warnings.simplefilter("ignore", DataWarning)  # said once already
                records.add(records_key(_study(_varied(base, setting), path).data))
        with _workers(own):
            pass  # a scheduler that cannot be reached is refused now

    def run(steps: Steps) -> Results:
        from ppl_cf.study.grid_plot import plot_sweep

        steps.say(f"Sweeping {len(settings)} settings")
        steps.records |= records
        home, names = path.parent.resolve(), list(grid)
        # A cluster's workers may be on other machines, where a kept fit would be a stray copy of the records. So
        # they keep no steps, and each finished setting is stored here.
        kept, store = steps.folder, None
        if "scheduler" in own and steps.folder is not None:
            kept, store = None, steps.folder / STORE
        # With paths in full, the store sees which files the study reads.
        function = partial(_rows_for, base | {"data": located(base["data"], home)}, home, kept, records)
        with _workers(own) as workers:
            found = sweep(function, [_located(setting, home) for setting in settings], workers, store)
        table = found.reindex(columns=[COLUMNS[0], *names, *COLUMNS[1:], "error", "warning", "failure", "reused"])
        reused = found.attrs["reused"] + len(table[table.pop("reused").eq(True)].drop_duplicates(names))
        steps.say(f"{reused} of them had been stored already")
        table["error"] = table.pop("failure").astype(object).fillna(table["error"])
        table["verdict"] = table["verdict"].astype(object).fillna("This setting failed.")
        if failed := len(table[table["error"] != ""].drop_duplicates(names)):
            steps.failures.append(f"In {failed} of {len(settings)} settings a step failed. See `error` in sweep.csv.")
        files = {"sweep.csv": csv_of(table.copy)}
        if table["estimate"].notna().any():
            files["sweep.png"] = png_of(partial(plot_sweep, table, names))
        return Results(partial(_summary, study.title, table, names), files)

    return Job(f"{study.data!r}\n{study.model!r}\nA sweep of {len(settings)} settings.", run, ("sweep",))


def _study(document: Document, path: Path) -> Study:
    """In a sweep, rules are scored only if [evaluate] asks."""
    if "rule" in document and "reward" in document:
        document = {"evaluate": {"skip": True}} | document
    return study_from(document, path)


def _flattened(table: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _spelled(setting: Any) -> str:
    return ", ".join(f"{name} = {value}" for name, value in setting.items())


def _located(setting: Document, home: Path) -> Document:
    data = {name.removeprefix("data."): value for name, value in setting.items() if name.startswith("data.")}
    return setting | {f"data.{name}": value for name, value in located(data, home).items()}


def _varied(base: Document, setting: Document) -> Document:
    """A key under `whatif` or `rule` is set in every one of them."""
    document = copy.deepcopy(base)
    for name, value in setting.items():
        *parents, last = name.split(".")
        tables = [document]
        for parent in parents:
            inner = [table.setdefault(parent, {}) for table in tables]
            tables = [table for one in inner for table in (one if isinstance(one, list) else [one])]
            if not all(isinstance(table, dict) for table in tables):
                raise InputError(f"`{parent}` is not a table in this study, so {name} cannot be set.")
        for table in tables:
            table[last] = copy.deepcopy(value)
    return document


def _workers(own: Document) -> AbstractContextManager[Any]:
    if "scheduler" not in own:
        return nullcontext(own.get("workers", 2))
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A `scheduler` needs Dask: pip install "ppl-cf[dask]".') from None
    try:
        return Client(own["scheduler"])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler {own['scheduler']!r}: {error}") from None


def _rows_for(base: Document, home: Path, kept: Path | None, records: set[str], /, **setting: Any) -> pd.DataFrame:
    """One setting's answers, and a row for each step that failed. `records` are the keys of those that were checked."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # said once already
        study = _study(_varied(base, setting), home / "study.toml")
    # A key takes in the libraries' versions, so it can be compared only on this machine.
    if kept is not None and records_key(study.data) not in records:
        raise InputError("A table was changed after the sweep began. Run it again.")
    steps = Steps(kept)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # the verdicts carry these
        parts = [part.reindex(columns=COLUMNS) for part in _answer_rows(answer_questions(study, steps))]
    if steps.failures and kept is None:
        raise RunawayError(" ".join(steps.failures))  # or the store would take this setting for finished
    parts += [pd.DataFrame({"verdict": ["This step failed."], "failure": [failure]}) for failure in steps.failures]
    return pd.concat(parts, ignore_index=True).assign(reused=not steps.computed)


def _answer_rows(answers: Answers) -> list[pd.DataFrame]:
    """Each what-if's change in each outcome, the chance of each advice, and the rules' gains."""
    data, cautions, parts = answers.study.data, answers.cautions, []
    if answers.whatifs:
        rows = answers_table("whatifs", [whatif for _, whatif in answers.whatifs], cautions)
        rows = rows[rows["event"].isin(data.outcomes + data.terminal)]
        quantity = "change in " + rows["event"] + " (" + rows["measure"] + ")"
        parts.append(rows.assign(question=rows["whatif"], quantity=quantity, estimate=rows["difference"]))
    if answers.policy is not None:
        rows = policy_rows(answers.policy, answers.value, cautions)
        quantity = [f"chance of {row.treatment} after {row.when} in state {row.state}" for row in rows.itertuples()]
        parts.append(rows.assign(question=RULES, quantity=quantity, estimate=rows["probability"]))
    if answers.value is not None:
        rows = value_rows(answers.value, cautions)
        parts.append(rows.assign(question=RULES, quantity="gain over " + rows["against"], estimate=rows["gain"]))
    return parts


def _summary(title: str, table: pd.DataFrame, names: list[str]) -> str:
    """Objections first; then only the numbers that nothing stands against."""
    lines = [f"{title}: a sweep"]
    objection = table["error"].where(table["error"] != "", table["verdict"])
    question = table["question"].astype(object).fillna("failed")
    doubted = table.assign(objection=objection, question=question)[objection != NO_OBJECTION]
    for _, row in doubted.drop_duplicates([*names, "question", "objection"]).iterrows():
        lines.append(f"  {_spelled(row[names])}; {row['question']}: {row['objection']}")
    sound = table[objection == NO_OBJECTION]
    for (asked, quantity), rows in sound[sound["lower"].notna()].groupby(["question", "quantity"], sort=False):
        shown = as_text(rows[[*names, "estimate", "lower", "upper"]], index=False)
        lines += ["", f"{asked}: {quantity}", *(f"  {line}" for line in shown.splitlines())]
    if len(advised := sound[sound["lower"].isna() & (sound["estimate"] >= 0.5)]):
        shown = as_text(advised[[*names, "quantity", "estimate"]], index=False)
        lines += ["", f"{RULES}: the likeliest advice", *(f"  {line}" for line in shown.splitlines())]
    return "\n".join(lines)
