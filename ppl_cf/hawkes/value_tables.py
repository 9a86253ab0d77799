"""What a fit says of the measured values, in the user's units. `centre` is one set of parameters, and `draws` many."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.terms.term import names_of
from ppl_cf.hawkes.values.formulas import LINK_SHAPES, link_basis

MATERIAL = 0.25  # standard deviations of a variable
POINTS = 41
MOST_SUBJECTS = 2000

type Interval = Sequence[float]


def _links(problem: HawkesProblem, values: Values) -> np.ndarray:
    """[..., modelled type, variable, shape] for a level and its last charted value that move together."""
    structure, link = problem.structure, values["link"].copy()
    if structure.dosing:
        link[..., np.searchsorted(structure.modelled, structure.dosing), :] += values["charted_link"]
    return link.reshape(*link.shape[:-1], structure.variables, len(LINK_SHAPES))


def _basis(problem: HawkesProblem, level: np.ndarray, variable: int) -> np.ndarray:
    scales = problem.value_scales
    return np.array(link_basis(level, scales.low_knot[variable], scales.high_knot[variable]))


def associations(problem: HawkesProblem, centre: Values, draws: Values, interval: Interval) -> pd.DataFrame:
    """The slope of each link's best line, weighted by where events are expected. A Cox model estimates the same."""
    rows = []
    if problem.structure.process:
        reading = problem.on(problem.data.sample(MOST_SUBJECTS, 0)).read(centre)
        expected = np.einsum("rk,rkm->mr", reading.responsibility, reading.expected)[list(problem.structure.modelled)]
        at_centre, drawn = _links(problem, centre), _links(problem, draws)
        for variable, (name, level) in enumerate(zip(problem.data.variables, reading.level.T, strict=True)):
            basis, natural = _basis(problem, level, variable), problem.value_scales.natural(level, np.array(variable))
            for target, (event, weight) in enumerate(zip(problem.coords["event"], expected + 1e-300, strict=True)):
                centred = natural - np.average(natural, weights=weight)
                slopes = basis @ (weight * centred) / (weight @ centred**2)
                bounds = np.quantile(drawn[:, target, variable] @ slopes, interval)
                rows.append((name, event, at_centre[target, variable] @ slopes, *bounds))
    return pd.DataFrame(rows, columns=["name", "event", "log_rate_ratio", "lower", "upper"])


def link_curves(problem: HawkesProblem, centre: Values, draws: Values, interval: Interval) -> pd.DataFrame:
    """Over the middle 98% of each variable's values, and against its median."""
    rows, measured, scales = [], problem.data.measurements, problem.value_scales
    for variable, name in enumerate(problem.data.variables if problem.structure.process else ()):
        least, median, most = np.quantile(measured.value[measured.variable == variable], [0.01, 0.5, 0.99])
        natural = np.linspace(least, most, POINTS)
        basis = _basis(problem, scales.standard(np.append(natural, median), np.array(variable)), variable)
        at_centre, drawn = (
            _links(problem, one)[..., variable, :] @ (basis[:, :-1] - basis[:, -1:]) for one in (centre, draws)
        )
        curves = np.exp([at_centre, *np.quantile(drawn, interval, axis=0)])
        for target, event in enumerate(problem.coords["event"]):
            rows += [(name, event, *point) for point in zip(natural, *curves[:, target], strict=True)]
    return pd.DataFrame(rows, columns=["name", "event", "level", "rate_ratio", "lower", "upper"])


def _fading(decay: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times after a dose, and what is left at each of each part of a response, [part, time]."""
    after = np.log(2) / decay[-1] * np.linspace(0, 1, POINTS) ** 2
    return after, np.exp(-decay[:, None] * after)


def response_duration(problem: HawkesProblem, values: Values, kind: int) -> float:
    """How long one dose holds some variable at half its peak change or more; 0 unless it moves one materially."""
    structure, decay = problem.structure, problem.value_scales.response_decay
    if kind not in structure.responses or kind in structure.sustained:
        return 0.0
    after, fading = _fading(decay)
    parts = values["response"].reshape(structure.variables, -1, len(decay))[:, structure.responses.index(kind)]
    change = np.abs(parts @ fading)
    peak = change.max(1, keepdims=True)
    return float(after[((change >= peak / 2) & (peak >= MATERIAL)).any(0)].max(initial=0))


def responses(problem: HawkesProblem, centre: Values, draws: Values, interval: Interval) -> pd.DataFrame:
    """After one dose, or since the start of what is sustained; for a subject whose value would have been the mean."""
    structure, scales, rows = problem.structure, problem.value_scales, []
    after, fading = _fading(scales.response_decay)
    for position, treatment in enumerate(names_of(structure.responses, problem.data)):
        features = 1 - fading if structure.responses[position] in structure.sustained else fading
        own = slice(position * len(fading), (position + 1) * len(fading))
        for variable, name in enumerate(problem.data.variables):
            at_centre, drawn = (one["response"][..., variable, own] @ features for one in (centre, draws))
            moved = scales.natural(
                np.array([0 * after, at_centre, *np.quantile(drawn, interval, axis=0)]), np.array(variable)
            )
            rows += [(treatment, name, *point) for point in zip(after, *(moved[1:] - moved[0]), strict=True)]
    return pd.DataFrame(rows, columns=["treatment", "name", "after", "change", "lower", "upper"])
