"""What rules read beside the state, between the user's units and the standard ones that they were tuned in."""

from collections.abc import Iterator

import numpy as np

from ppl_cf.counterfactual.rules import readable
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.simulator.decisions import Agent


def examples(problem: HawkesProblem, agent: Agent, rule: int) -> Iterator[tuple[str, np.ndarray]]:
    """Standard readings in words. Each in turn is low and then high, while the others are at their means."""
    names, covariates = readable(problem.data), len(problem.covariate_centre)
    if not agent.is_read[rule].any():
        yield "", np.zeros(len(agent.reads))
    for reading in np.flatnonzero(agent.is_read[rule]):
        place = agent.reads[reading]
        standard = shown = np.array([-1.0, 1.0])
        if place < covariates:
            centre, spread = problem.covariate_centre[place], problem.covariate_spread[place]
            shown = np.array([0.0, 1.0]) if np.isclose(spread**2, centre * (1 - centre)) else centre + spread * standard
            standard = (shown - centre) / spread
        elif place < len(names) - 1:
            shown = problem.value_scales.natural(standard, np.array(place - covariates))
        for value, own in zip(shown, standard, strict=True):
            yield f"{names[place]} {value:.3g}", own * (np.arange(len(agent.reads)) == reading)


def present_readings(problem: HawkesProblem, agent: Agent, frailty: float) -> np.ndarray:
    """Those of the problem's first subject, at its end."""
    measured, latest = problem.data.measurements, np.zeros(len(problem.data.variables))
    own = measured.where(measured.subject == 0)
    latest[own.variable] = problem.value_scales.standard(own.value, own.variable)
    return np.concatenate([problem.covariates[0], latest, [frailty]])[agent.reads]
