"""What a fit says of its responses, its subjects' classes and who gets treated, as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from ppl_cf.errors import require_number
from ppl_cf.gp.actions import action_rows, dose_predictors
from ppl_cf.gp.posterior import read
from ppl_cf.gp.problem import GPProblem, Values
from ppl_cf.gp.responses import Curves
from ppl_cf.gp.structure import first_and_last

LAGS = (0.05, 0.25, 1.0)  # in typical traces
NEAR_CERTAIN = 0.02


def informants(problem: GPProblem) -> dict[str, int]:
    """For each treatment with a response, the number of subjects who were measured while it could act."""
    data, structure, boxes = problem.data, problem.structure, problem.boxes
    followed = data.dose_time < data.time[first_and_last(data)[1]][data.dose_subject]
    subjects = {kind: data.subject[boxes[:, index]] for index, kind in enumerate(structure.treatments("box"))}
    subjects |= {kind: data.dose_subject[followed & (data.dose_kind == kind)] for kind in structure.treatments("curve")}
    return {data.treatments[kind]: len(np.unique(own)) for kind, own in subjects.items()}


def effect_table(
    problem: GPProblem, draws: list[Values], lags: Sequence[float] | None, interval: tuple[float, float]
) -> pd.DataFrame:
    data, structure, counts = problem.data, problem.structure, informants(problem)
    for lag in () if lags is None else lags:
        require_number(lag, "Each time in `after`", above=0)
    after = problem.scales.length * np.array(LAGS) if lags is None else np.array(lags, float)
    rows = []
    for axis in ("box", "curve"):
        for member, (kind, by_class) in enumerate(getattr(structure, axis)):
            if axis == "box":
                times = problem.durations[[member]]
                effects = np.array([values["effect"][structure.slots(axis)[member], None] for values in draws])
            else:
                times, effects = after, np.array([Curves.of(structure, v).at(after, np)[member] for v in draws])
            bands = data.to_original(np.quantile(effects, [0.5, *interval], axis=0))
            name = data.treatments[kind]
            for index, label in enumerate(range(structure.classes) if by_class else ["all"]):
                rows += [(name, label, time, *bands[:, index, step], counts[name]) for step, time in enumerate(times)]
    size = "ratio" if data.transform == "log" else "effect"
    return pd.DataFrame(rows, columns=["treatment", "class", "after", size, "lower", "upper", "subjects"])


def class_probabilities(problem: GPProblem, draws: list[Values]) -> np.ndarray:
    """[subject, class]."""
    packing = problem.pack()
    total = sum(read(problem.structure, values, packing, packing.asked)[1] for values in draws)
    return np.asarray(total) / len(draws)


def overlap_table(problem: GPProblem, values: Values) -> pd.DataFrame:
    """The spread, over measurements, of the chance of a dose before the next one. Needs an action model."""
    data, structure, actions = problem.data, problem.structure, problem.settings.actions
    assert actions is not None
    rows = action_rows(data, actions.window, problem.scales.level)
    log_odds, log_rate = dose_predictors(structure, values, rows.recent[:, None], np)
    spared = np.ones((len(data.time), len(data.treatments), structure.classes))
    if log_odds is not None:
        spared[:, structure.treatments("at_measurement")] *= expit(-log_odds[..., 0])
    if log_rate is not None:
        expected = np.exp(log_rate[..., 0]) * rows.wait[:, None, None]
        spared[:, structure.treatments("between_measurements")] *= np.exp(-expected)
    followed = rows.wait > 0
    chance, given = 1 - spared[followed], (rows.at_measurement | (rows.between > 0))[followed]
    weights: dict[int | str, np.ndarray] = {"all": np.ones(len(chance))}
    if actions.by_class:
        weights = dict(enumerate(class_probabilities(problem, [values])[data.subject[followed]].T + 1e-12))
    table = []
    for kind, name in enumerate(data.treatments):
        for index, (label, weight) in enumerate(weights.items()):
            own = chance[:, kind, index]
            spread = np.quantile(own, [0.05, 0.5, 0.95], weights=weight, method="inverted_cdf")
            shares = (given[:, kind], own < NEAR_CERTAIN, own > 1 - NEAR_CERTAIN)
            table.append((name, label, *spread, *(np.average(share, weights=weight) for share in shares)))
    columns = ["treatment", "class", "low", "median", "high", "observed", "almost_never", "almost_always"]
    return pd.DataFrame(table, columns=columns)
