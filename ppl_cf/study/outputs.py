"""What a study of events leaves behind: a short text, tables, plots, the fit and the report."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from ppl_cf.data.names import as_names
from ppl_cf.report.page import Section
from ppl_cf.report.wording import as_text, quietly
from ppl_cf.storage.atomic import write_atomically
from ppl_cf.study.answered import warnings_of, write_report
from ppl_cf.study.answers import Answers
from ppl_cf.study.job import Results, Writer
from ppl_cf.study.spec import Study
from ppl_cf.study.steps import Steps
from ppl_cf.study.tables import answers_table, effect_rows, parameter_rows, policy_rows, value_rows
from ppl_cf.study.writers import csv_of, png_of


def results_of(answers: Answers, steps: Steps, sections: Sequence[Section] = ()) -> Results:
    files = {f"{name}.csv": csv_of(table) for name, table in _tables(answers).items()} | _plots(answers)
    files["fit.nc"] = answers.fit.save
    if answers.policy is not None:
        files["policy.nc"] = answers.policy.save
    # Last, so that it can name any file that could not be written.
    files["report.html"] = partial(_report, answers, steps, sections)
    return Results(partial(_summary, answers), files)


def table_names(study: Study) -> tuple[str, ...]:
    """Known before the fit, so that none can take the name of an input."""
    names = ["parameters", "effects", "checks", "sensitivity-priors", "sensitivity-tipping"]
    names += [f"sensitivity-placebo-{index + 1}" for index in range(len(as_names(study.sensitivity.placebo)))]
    if study.whatifs:
        names.append("whatifs")
    if study.contrasts:
        names.append("contrasts")
    if study.reward is not None:
        names += ["policy", "policy-support", "value"]
    return tuple(names)


def _summary(answers: Answers) -> str:
    study, data = answers.study, answers.study.data
    size = f"{data.n_subjects:,} subjects, {data.scored.sum():,} events, {answers.fit.problem.components} state(s)"
    blocks = [f"{study.title}: {size}", "\n".join(answers.cautions)]
    for _, both in answers.contrasts:
        blocks.append("\n".join(line for line in both.text.splitlines() if line.strip() not in answers.cautions))
    whatifs = [whatif.text.splitlines() for _, whatif in answers.whatifs]
    # What holds for every what-if is said once.
    shared = [f"  {note}" for note in _shared_notes(answers)]
    blocks += ["\n".join(line for line in lines if line not in shared) for lines in whatifs]
    if shared:
        blocks.append("\n".join(["In all of these:", *shared]))
    blocks.append("\n  ".join(_advice(answers)))
    blocks.append(warnings_of(answers.fit))
    return "\n\n".join(filter(None, blocks))


def _shared_notes(answers: Answers) -> list[str]:
    notes = [whatif.notes for _, whatif in answers.whatifs]
    shown = sum(whatif.answerable for _, whatif in answers.whatifs)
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


def _tables(answers: Answers) -> dict[str, Callable[[], pd.DataFrame]]:
    """By file name, without the suffix."""
    fit, cautions = answers.fit, answers.cautions
    tables: dict[str, Callable[[], pd.DataFrame]] = {"parameters": partial(parameter_rows, fit, cautions)}
    for name, found in (("whatifs", answers.whatifs), ("contrasts", answers.contrasts)):
        if found:
            tables[name] = partial(answers_table, name, [one for _, one in found], cautions)
    if answers.effects is not None:
        tables["effects"] = partial(effect_rows, fit, answers.effects, cautions)
    if answers.policy is not None:
        tables["policy"] = partial(policy_rows, answers.policy, answers.value, cautions)
        tables["policy-support"] = answers.policy.support
    if answers.value is not None:
        tables["value"] = partial(value_rows, answers.value, cautions)
    tables["checks"] = fit.check
    return tables | {f"sensitivity-{name}": study.table.copy for name, study in answers.sensitivity.items()}


def _plots(answers: Answers) -> dict[str, Writer]:
    plots = {}
    if answers.effects is not None and len(answers.effects):
        plots["effects.png"] = png_of(partial(answers.fit.plot_effects, answers.effects))
    for asked, whatif in answers.whatifs:
        number = [one.name for one in answers.study.whatifs].index(asked.name) + 1
        for ending, content in whatif.plots.items():
            plots[f"whatif-{number}{ending}.png"] = partial(write_atomically, content=content)
    for contrasted, both in answers.contrasts:
        for content in both.plots.values():
            number = answers.study.contrasts.index(contrasted) + 1
            plots[f"contrast-{number}.png"] = partial(write_atomically, content=content)
    if answers.policy is not None:
        plots["policy.png"] = png_of(answers.policy.plot)
    return plots


def _report(answers: Answers, steps: Steps, first: Sequence[Section], path: Path) -> None:
    fit, sections = answers.fit, list(first)
    for study in answers.sensitivity.values():
        tables = [study.table] if len(study.table) else []
        sections.append(Section(study.title, [*study.sentences, study.explanation], tables))
    # Where the simulations behind the average effects failed, those just after a dose need none.
    effects = quietly(partial(fit.effects, average=False)) if answers.effects is None else answers.effects
    write_report(
        fit,
        [whatif for _, whatif in answers.whatifs],
        sections,
        steps.failures,
        path,
        title=answers.study.title,
        effects=effects,
        policy=answers.policy,
        value=answers.value,
        contrasts=[both for _, both in answers.contrasts],
    )
