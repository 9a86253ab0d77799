"""Carry out a study of traces, and write its tables, fit and report."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import pandas as pd

from ppl_cf.report.page import Question, Section
from ppl_cf.report.tables import write_csv
from ppl_cf.report.wording import as_text
from ppl_cf.study.document import Document
from ppl_cf.study.job import Job, Outcome, Say
from ppl_cf.study.traces_spec import TraceStudy, trace_study_from

FORECASTS = "Means over subjects. Each subject's forecast and interval are in forecasts.csv. They ignore {}."


def trace_job(document: Document, path: Path) -> Job:
    study = trace_study_from(document, path)
    return Job(f"{study.data!r}\n{study.model!r}", partial(_run, study))


def _stacked(tables: dict[str, pd.DataFrame], label: str) -> pd.DataFrame:
    return pd.concat(tables, names=[label]).reset_index(level=0).reset_index(drop=True)


def _run(study: TraceStudy, folder: Path, say: Say) -> Outcome:
    say(f"Fitting {study.data.n_subjects:,} subjects")
    fit = study.model.fit(study.data, **vars(study.fit))
    say("Checking the fit")
    checks, effects = fit.check(), fit.effects()
    tables = {"parameters": fit.summary().reset_index(), "checks": checks.reset_index(), "effects": effects}
    if fit.problem.components > 1:
        tables["classes"] = fit.classes(seed=study.fit.seed).reset_index()
    failed = checks[checks["verdict"] == "fail"]["figure"]
    cautions = [*fit.doubts(), *(f"A check failed. {check}: {figure}." for check, figure in failed.items())]
    blocks = [f"{study.title}: {fit.family.size()}, {fit.problem.components} class(es)", "\n".join(cautions)]
    blocks += [f"The response to one dose, with 90% intervals\n{as_text(effects, index=False)}"] * len(effects[:1])

    questions, sections, forecasts = [], [], {}
    for name, plan, among, keywords in study.whatifs:
        say(f"What if: {name}")
        whatif = fit.counterfactual(plan, **keywords)
        questions.append(Question(name, whatif, among))
        blocks.append("\n".join([f"What if: {name} ({among} subjects)", as_text(whatif.summary(among)), *whatif.notes]))
    if questions:
        summaries = {str(one.name): one.whatif.summary(one.among).reset_index() for one in questions}
        tables["whatifs"] = _stacked(summaries, "whatif")
        tables["whatif-values"] = _stacked({str(one.name): one.whatif.values for one in questions}, "whatif")
    for name, traces, keywords in study.forecasts:
        say(f"Forecasting: {name}")
        forecasts[name] = table = fit.forecast(traces, **keywords)
        means = table.groupby("time")[list(table.columns.intersection(["mean", "risk", "risk_so_far", "doses"]))].mean()
        notes = [FORECASTS.format(table["ignores"].iloc[0])]
        notes += [text for text in dict.fromkeys(table.get("warning", ())) if text != " ".join(fit.doubts())]
        sections.append(Section(f"Forecast: {name}", notes, [means]))
        blocks.append("\n".join([f"Forecast: {name}", as_text(means), *notes]))
    if forecasts:
        tables["forecasts"] = _stacked(forecasts, "forecast")
    if len(warned := checks[checks["verdict"] == "warn"]["figure"]):
        blocks.append("\n  ".join(["Checks that warn", *(f"{check}: {figure}." for check, figure in warned.items())]))

    say("Writing the tables and report")
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    fit.save(folder / "fit.nc")
    fit.report(folder / "report.html", title=study.title, whatifs=questions, effects=effects, sections=sections)
    return Outcome("\n\n".join(filter(None, blocks)))
