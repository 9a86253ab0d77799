"""What a study of events leaves behind: a short text, tables, plots, the fit and the report."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ppl_cf.report.page import Question, Section
from ppl_cf.report.tables import write_csv
from ppl_cf.report.wording import as_text, describe_whatif
from ppl_cf.study.answers import Answers
from ppl_cf.study.tables import result_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summary_of(answers: Answers) -> str:
    study, data = answers.study, answers.study.data
    size = f"{data.n_subjects:,} subjects, {data.scored.sum():,} events, {answers.fit.problem.components} state(s)"
    blocks = [f"{study.title}: {size}", "\n".join([*answers.failures, *answers.cautions])]
    whatifs = [describe_whatif(whatif, asked.among, asked.name).splitlines() for asked, whatif in answers.whatifs]
    for lines, (_, whatif) in zip(whatifs, answers.whatifs, strict=True):
        lines += [f"  {whatif.note}"] * bool(whatif.note and not whatif.verdict.answerable)
    # What holds for every what-if is said once.
    shared = [f"  {note}" for note in _shared_notes(answers)]
    blocks += ["\n".join(line for line in lines if line not in shared) for lines in whatifs]
    blocks += ["\n".join(["In all of these:", *shared])] * bool(shared)
    blocks.append("\n  ".join(_advice(answers)))
    blocks.append("\n  ".join(_warnings(answers)))
    return "\n\n".join(filter(None, blocks))


def _shared_notes(answers: Answers) -> list[str]:
    notes = [whatif.notes for _, whatif in answers.whatifs]
    shown = sum(whatif.verdict.answerable for _, whatif in answers.whatifs)
    return [note for note in notes[0] if all(note in own for own in notes)] if shown > 1 else []


def _advice(answers: Answers) -> list[str]:
    policy, value = answers.policy, answers.value
    if policy is None:
        return []
    title = f"Optimised rules, which see {policy.sees}"
    if policy.caveats:
        return [title, *policy.caveats, "So no advice is shown. policy.csv has what the model alone would say."]
    table = as_text(policy.bare_table().round(2), index=False).splitlines()
    return [
        title,
        value.headline if value else "They have not been scored on held-out subjects.",
        *table,
        *policy.notes,
    ]


def _warnings(answers: Answers) -> list[str]:
    found = [f"{one.check}: {one.figure}." for one in answers.fit.findings if one.verdict == "warn"]
    return ["Checks that warn", *found] if found else []


def write_outputs(answers: Answers, folder: Path, sections: Sequence[Section] = ()) -> None:
    fit = answers.fit
    for name, table in result_tables(answers).items():
        write_csv(table, folder / f"{name}.csv")
    for name, figure in _figures(answers):
        figure.savefig(folder / f"{name}.png", dpi=120)
    fit.save(folder / "fit.nc")
    if answers.policy is not None:
        answers.policy.save(folder / "policy.nc")
    fit.report(
        folder / "report.html",
        title=answers.study.title,
        whatifs=[Question(asked.name, whatif, asked.among) for asked, whatif in answers.whatifs],
        policy=answers.policy,
        value=answers.value,
        effects=answers.effects,
        sections=[*sections, *_sections(answers)],
    )


def _figures(answers: Answers) -> Iterator[tuple[str, Figure]]:
    if answers.effects is not None and len(answers.effects):
        yield "effects", answers.fit.plot_effects(answers.effects)
    for number, (asked, whatif) in enumerate(answers.whatifs, start=1):
        stem = "-".join(["whatif", str(number), *re.findall(r"\w+", asked.name.lower()[:40])])
        if whatif.verdict.answerable:
            yield stem, whatif.plot()
            if set(whatif.data.terminal) - set(whatif.verdict.thin):
                yield f"{stem}-incidence", whatif.plot_incidence(among=asked.among)
    if answers.policy is not None:
        yield "policy", answers.policy.plot()


def _sections(answers: Answers) -> Iterator[Section]:
    if answers.failures:
        yield Section("Steps that failed", answers.failures)
    for study in answers.sensitivity.values():
        yield Section(study.title, [*study.sentences, study.explanation], [study.table] if len(study.table) else [])
