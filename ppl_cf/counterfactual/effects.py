"""Treatment effects as rate ratios: just after a dose, and averaged over follow-up."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from ppl_cf.counterfactual.interventions import Withhold
from ppl_cf.counterfactual.replay import Cohort, Rollouts, Worlds, sound_draws
from ppl_cf.counterfactual.simulate import fresh_replay
from ppl_cf.fitting.fit import INTERVAL, Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.structure import Parameters

# Each draw simulates until the rarest outcome has this many events, or its budget of grid cells is spent.
WANTED_EVENTS, CELL_BUDGET = 1500, 120_000


def effects_table(fit: Fit[HawkesProblem], average: bool, draws: int, seed: int) -> pd.DataFrame:
    values = fit.pick(fit.n_draws, seed)  # first, since making the draws may move the estimate
    problem, data = fit.problem, fit.data
    structure = problem.structure
    centre = problem.parameters(fit.centre)
    drawn = jax.tree.map(lambda *parts: np.array(parts), *map(problem.parameters, values))
    averages = (
        average_ratios(fit, draws, seed) if average and data.treatments and data.outcomes + data.terminal else None
    )
    rows = []
    for column, treatment in enumerate(data.treatments):
        kind = data.types.index(treatment)
        for target, outcome in enumerate(data.outcomes + data.terminal):
            source, excites = structure.source_of((kind, target)), (kind, target) in structure.excite
            half_life = centre.exposure_half_life[source] if source in structure.exposures else np.nan
            if excites:
                half_life = np.log(2) / centre.decay[source]
            for state in range(structure.states):
                row: dict[str, Any] = {"treatment": treatment, "outcome": outcome, "state": state}
                ratios = (_just_after(parameters, state, target, source) for parameters in (centre, drawn))
                row |= _spread(("rate_ratio", "lower", "upper"), *ratios)
                row["half_life"] = half_life
                if averages is not None:
                    ratio = averages[:, column, target]
                    row |= _spread(("average_ratio", "average_lower", "average_upper"), np.median(ratio), ratio)
                if structure.movers:
                    ratios = (_leaving(parameters, state, kind) for parameters in (centre, drawn))
                    row |= _spread(("leave_state_ratio", "leave_state_lower", "leave_state_upper"), *ratios)
                rows.append(row)
    columns = None if rows else ["treatment", "outcome", "state", "rate_ratio", "lower", "upper", "half_life"]
    table = pd.DataFrame(rows, columns=columns)
    no_interval = table["treatment"].isin([name for name in data.treatments if fit.refusals(name)])
    table.loc[no_interval, table.columns.str.contains("lower|upper")] = np.nan
    return table


def _spread(names: tuple[str, str, str], estimate: Any, draws: Any) -> dict[str, float]:
    return dict(zip(names, (float(estimate), *np.quantile(draws, INTERVAL)), strict=True))


def _just_after(parameters: Parameters, state: int, target: int, source: int) -> Any:
    """An additive effect is taken against the baseline alone."""
    added = parameters.excitation[..., state, target, source] / (parameters.baseline[..., state, target] + 1e-300)
    return (1 + added) * np.exp(parameters.effect[..., state, target, source])


def _leaving(parameters: Parameters, state: int, source: int) -> Any:
    rates = parameters.switch[..., state, :] + 1e-300
    return (rates * np.exp(parameters.shift[..., state, :, source])).sum(-1) / rates.sum(-1)


def average_ratios(fit: Fit[HawkesProblem], draws: int, seed: int) -> np.ndarray:
    """[draw, treatment, outcome]: the rate from the first dose on, over the rate had the treatment been withheld.

    Both worlds are simulated afresh, with the same noise, so that the ratio is the population's and the chance
    counts of the subjects at hand do not narrow its interval.
    """
    problem, data = fit.problem, fit.data
    outcomes = len(data.outcomes + data.terminal)
    cells = ((data.follow_until - data.start) / problem.step).mean() + 1
    rarest = max(data.counts().mean(0)[:outcomes].min(initial=np.inf), 1e-9)
    size = int(max(min(WANTED_EVENTS / rarest, CELL_BUDGET / cells), min(data.n_subjects, 100)))
    cohort = Cohort(problem.on(data.sample(size, seed, repeat=True)), seed, factual=False)
    usual = fresh_replay(cohort)
    withheld = [fresh_replay(cohort, Withhold(name)) for name in data.treatments]

    def compare(worlds: Worlds) -> tuple[np.ndarray, np.ndarray]:
        given = usual.everyone(worlds)
        ratios, ran_away = [], given.lost_draws(size)
        for name, replay in zip(data.treatments, withheld, strict=True):
            first, doses = np.full(len(given.subject), np.inf), given.kind == data.types.index(name)
            np.minimum.at(first, given.rollout[doses], given.time[doses])
            first, without = np.maximum(first, given.start), replay.everyone(worlds)
            ratios.append(_rates(given, first, size, outcomes) / _rates(without, first, size, outcomes))
            ran_away |= without.lost_draws(size)
        return np.stack(ratios, axis=1), ran_away

    ratios, ran_away = map(np.concatenate, zip(*cohort.each_chunk(fit.pick(draws, seed), compare), strict=True))
    return ratios[sound_draws(ran_away)[0]]


def _rates(rollouts: Rollouts, since: np.ndarray, size: int, outcomes: int) -> np.ndarray:
    """[draw, outcome] events for each unit of time at risk. Half an event is added so that no ratio is 0/0."""
    counted = (rollouts.kind < outcomes) & (rollouts.time > since[rollouts.rollout])
    time = np.maximum(rollouts.end - since, 0).reshape(-1, size).sum(1)
    cells = (rollouts.rollout // size * outcomes + rollouts.kind)[counted]
    return (np.bincount(cells, minlength=len(time) * outcomes).reshape(-1, outcomes) + 0.5) / (time[:, None] + 1e-100)
