"""Carry out a study of traces: its tables, fit and report."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from ppl_cf.api.gp_fit import GPFit
from ppl_cf.api.trace_results import TraceCounterfactual
from ppl_cf.report.page import Question, Section
from ppl_cf.report.wording import as_text, quietly
from ppl_cf.study.answered import Answered, cautions_of, warnings_of, write_report
from ppl_cf.study.document import Document
from ppl_cf.study.job import Job, Results
from ppl_cf.study.steps import Steps, records_key
from ppl_cf.study.traces_spec import AskedForecast, AskedWhatIf, TraceStudy, trace_study_from
from ppl_cf.study.writers import csv_of

FORECASTS = "Means over subjects. Each subject's forecast and interval are in forecasts.csv. They ignore {}."
WHATIF_TABLES = ("whatifs", "whatif-values")


def trace_job(document: Document, path: Path) -> Job:
    study = trace_study_from(document, path)
    names = ["parameters", "checks", "effects"]
    if study.model.classes > 1:
        names.append("classes")
    if study.whatifs:
        names += WHATIF_TABLES
    if study.forecasts:
        names.append("forecasts")
    return Job(f"{study.data!r}\n{study.model!r}", partial(_run, study), tuple(names))


def _run(study: TraceStudy, steps: Steps) -> Results:
    fit = steps.fit(study.model.fit, study.data, study.fit)
    tables: dict[str, Callable[[], pd.DataFrame]] = {"parameters": fit.summary, "checks": fit.check}
    effects = steps.run("Estimating the effects", (), partial(quietly, fit.effects))
    if effects is not None:
        tables["effects"] = effects.copy
    if fit.problem.components > 1:
        classes = steps.run("Finding the subjects' classes", (), partial(fit.classes, seed=study.fit.seed))
        if classes is not None:
            tables["classes"] = classes.reset_index

    whatifs = [one for asked in study.whatifs if (one := _answer(fit, asked, steps))]
    for name in WHATIF_TABLES if whatifs else ():
        tables[name] = partial(_stacked, {one.name: one.tables[name] for one in whatifs}, "whatif")

    forecasts = {one.name: table for one in study.forecasts if (table := _forecast(fit, one, steps)) is not None}
    if forecasts:
        tables["forecasts"] = partial(_stacked, forecasts, "forecast")

    def summary() -> str:
        size = f"{fit.family.size()}, {fit.problem.components} class(es)"
        blocks = [f"{study.title}: {size}", "\n".join(cautions_of(fit))]
        if effects is not None and len(effects):
            blocks.append(f"The response to one dose, with 90% intervals\n{as_text(effects, index=False)}")
        blocks += [one.text for one in whatifs]
        for title, notes, means in _digests(fit, forecasts):
            blocks.append("\n".join([title, as_text(means), *notes]))
        return "\n\n".join(filter(None, [*blocks, warnings_of(fit)]))

    def report(path: Path) -> None:
        sections = [Section(title, notes, [means]) for title, notes, means in _digests(fit, forecasts)]
        write_report(fit, whatifs, sections, steps.failures, path, title=study.title, effects=effects)

    files = {f"{name}.csv": csv_of(table) for name, table in tables.items()}
    return Results(summary, files | {"fit.nc": fit.save, "report.html": report})


def _digests(fit: GPFit, forecasts: dict[str, pd.DataFrame]) -> Iterator[tuple[str, list[str], pd.DataFrame]]:
    """Each forecast's title, its notes, and its means over subjects."""
    for name, table in forecasts.items():
        means = table.groupby("time")[list(table.columns.intersection(["mean", "risk", "risk_so_far", "doses"]))].mean()
        notes = [FORECASTS.format(table["ignores"].iloc[0])]
        notes += [text for text in dict.fromkeys(table.get("warning", ())) if text != " ".join(fit.doubts())]
        yield f"Forecast: {name}", notes, means


def _stacked(tables: dict[str, pd.DataFrame], label: str) -> pd.DataFrame:
    return pd.concat(tables, names=[label]).reset_index(level=0).reset_index(drop=True)


def _answer(fit: GPFit, asked: AskedWhatIf, steps: Steps) -> Answered | None:
    name, plan, among, keywords = asked

    @cache
    def question() -> Question:
        return Question(name, fit.counterfactual(plan, **keywords), among)

    def answer() -> Answered:
        whatif: TraceCounterfactual = question().whatif
        summary = quietly(whatif.summary, among)
        figures = [as_text(summary), *whatif.notes] if whatif.verdict.answerable else []
        text = "\n".join([f"What if: {name} ({among} subjects)", whatif.verdict.headline, *figures])
        tables = dict(zip(WHATIF_TABLES, (summary.reset_index(), whatif.values), strict=True))
        return Answered(name, tables, text, fit.family.whatif_card(question()), fit.family.whatif_settings(question()))

    if answered := steps.run(f"What if: {name}", asked, answer):
        details = steps.run(f"Plotting: {name}", asked, lambda: fit.family.whatif_details(question()))
        return replace(answered, details=details)
    return None


def _forecast(fit: GPFit, asked: AskedForecast, steps: Steps) -> pd.DataFrame | None:
    name, own, keywords = asked
    # Only the fit's own copy of its traces counts as the fitted ones, which settles the default of `same_policy`.
    traces, key = (fit.data, None) if own is None else (own, records_key(own))
    return steps.run(f"Forecasting: {name}", (key, keywords), partial(fit.forecast, traces, **keywords))
