"""A study of traces, read and checked in full before anything is fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ppl_cf.api.gp import CounterfactualGP
from ppl_cf.counterfactual.traces import counterfactual
from ppl_cf.counterfactual.traces_forecast import Question, forecast
from ppl_cf.counterfactual.traces_plan import Threshold
from ppl_cf.data.traces import TraceData, read_traces
from ppl_cf.errors import require_known
from ppl_cf.fitting.options import FitOptions
from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.settings import Actions, Box, ShortLong, Splines
from ppl_cf.gp.simulate import simulate_traces
from ppl_cf.study.document import Document, build, checked, hints_of, located, read_each, within
from ppl_cf.study.questions import check_drawing, check_seed
from ppl_cf.study.spec import fit_options, require_own_names
from ppl_cf.study.spelling import CHANGE_KEYS, changes_from, priors_from

SHAPES: dict[str, Callable[..., Any]] = {"box": Box, "short_long": ShortLong}
OUTLINE = {"title": str, "seed": int, "data": Mapping, "model": Mapping, "fit": Mapping}
DRAWING = {"draws": int, "seed": int, "same_policy": bool}
PLAN_KEYS = (*(key for key in CHANGE_KEYS if key != "follow"), "threshold", *hints_of(Threshold, ["treatment"]))


class AskedWhatIf(NamedTuple):
    name: str
    plan: list[Any]
    among: str
    keywords: Document  # of `counterfactual`


class AskedForecast(NamedTuple):
    name: str
    traces: TraceData | None  # None for the fitted ones
    keywords: Document  # of `forecast`


@dataclass(frozen=True)
class TraceStudy:
    title: str
    data: TraceData
    model: CounterfactualGP
    fit: FitOptions
    whatifs: list[AskedWhatIf]
    forecasts: list[AskedForecast]


def trace_study_from(document: Document, path: Path) -> TraceStudy:
    """`path` names the study, and its folder is where the tables are looked for."""
    checked(document, OUTLINE | dict.fromkeys(("whatif", "forecast"), Sequence[Mapping]))
    seeded = {"seed": document.get("seed", 0)}
    check_seed(seeded["seed"])
    with within("[data]"):
        data = _data(document["data"], path.parent)
    with within("[model]"):
        model = _model(document.get("model", {}))
        problem = GPProblem.bind(model, data)
    with within("[fit]"):
        fit = fit_options(seeded | document.get("fit", {}), model.priors)
    whatifs = read_each(document, "whatif", lambda table: _whatif(seeded | table, problem))
    forecasts = read_each(document, "forecast", lambda table: _forecast(seeded | table, problem, path.parent))
    require_own_names("what-ifs", [asked.name for asked in whatifs])
    require_own_names("forecasts", [asked.name for asked in forecasts])
    return TraceStudy(document.get("title", path.stem), data, model, fit, whatifs, forecasts)


def _data(table: Document, home: Path) -> TraceData:
    if isinstance(table.get("measurements"), dict):
        checked(table, {"measurements": Mapping})
        simulated = simulate_traces(**checked(table["measurements"], hints_of(simulate_traces)))
        return read_traces(simulated.measurements, simulated.treatments)
    hints = hints_of(read_traces, without=["treatments"]) | {"measurements": str, "doses": str}
    keywords = located(checked(table, hints, required=["measurements"]), home)
    return read_traces(keywords.pop("measurements"), keywords.pop("doses", None), **keywords)


def _model(table: Document) -> CounterfactualGP:
    tables = {"response": Mapping[str, Mapping], "mean": str | Mapping, "actions": Mapping, "priors": str | Mapping}
    table = checked(table, {"classes": int, "covariance": Sequence[str], "covariance_by_class": bool} | tables)
    if "response" in table:
        table["response"] = {name: _response(written) for name, written in table["response"].items()}
    if isinstance(table.get("mean"), dict):
        table["mean"] = Splines(**checked(table["mean"], hints_of(Splines) | {"span": Sequence[float]}))
    if "actions" in table:
        table["actions"] = build(Actions, table["actions"])
    return CounterfactualGP(**table | {"priors": priors_from(table.get("priors"))})


def _response(table: Document) -> Any:
    shape, rest = str(table.get("shape")), {key: value for key, value in table.items() if key != "shape"}
    require_known(shape, (*SHAPES, "none"), "`shape` of a response")
    return build(SHAPES[shape], rest) if shape in SHAPES else None


def _plan(tables: list[Document]) -> list[Any]:
    plan: list[Any] = []
    for table in tables:
        table = checked(table, dict.fromkeys(PLAN_KEYS, Any) | {"threshold": str})
        if "threshold" in table:
            plan.append(build(Threshold, {"treatment": table.pop("threshold"), **table}))
        else:
            plan += changes_from(table, ())
    return plan


def _whatif(table: Document, problem: GPProblem) -> AskedWhatIf:
    hints = {"name": str, "among": str, "changes": Sequence[Mapping]} | DRAWING
    table = checked(table, hints | dict.fromkeys(PLAN_KEYS, Any))
    check_drawing(table, least=1)
    own, listed = {key: table[key] for key in PLAN_KEYS if key in table}, table.get("changes", [])
    plan, among = _plan([own] * bool(own or not listed) + listed), table.get("among", "all")
    rehearsal = counterfactual(problem, _any_parameters(problem), plan, 0, [])
    rehearsal.summary(among)
    keywords = {key: table[key] for key in DRAWING if key in table}
    return AskedWhatIf(table.get("name", rehearsal.description), plan, among, keywords)


def _forecast(table: Document, problem: GPProblem, home: Path) -> AskedForecast:
    hints = {"name": str, "data": Mapping, "times": Sequence[float], "at": float, "plan": Sequence[Mapping]}
    keywords = checked(table, hints | hints_of(Question) | DRAWING, required=["name", "times"])
    check_drawing(keywords, least=1)
    with within("`data`"):
        traces = _data(keywords.pop("data"), home) if "data" in keywords else None
    keywords["plan"] = _plan(keywords["plan"]) if keywords.get("plan") else None
    Question(**{key: keywords[key] for key in hints_of(Question) if key in keywords})
    rehearsal = Question(above=keywords.get("above"), below=keywords.get("below"), paths=1)
    times, at = keywords["times"], keywords.get("at")
    asked_of = problem if traces is None else problem.on(traces)
    forecast(asked_of, _any_parameters(problem), times, keywords["plan"], at, rehearsal)
    return AskedForecast(keywords.pop("name"), traces, keywords)


def _any_parameters(problem: GPProblem) -> list[dict[str, np.ndarray]]:
    """A question is checked by asking it once of these, so that no rule is written twice."""
    return [problem.start(np.random.default_rng(0), 0)]
