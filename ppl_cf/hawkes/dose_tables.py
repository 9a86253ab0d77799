"""Rate ratios against the amount, and against time. `centre` is one set of parameters, and `draws` many."""

from collections.abc import Callable, Sequence

import jax
import numpy as np
import pandas as pd

from ppl_cf.hawkes.pharmacokinetics import DEPOTS, INFUSION_BEGINS, ONE_DOSE, Kinetics, carried, emax
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.structure import Parameters

POINTS = 41
HALF_LIVES = 4  # shown after a dose

type Curve = tuple[np.ndarray, np.ndarray]  # its points, and the exposure [draw, point]


def dose_response(
    problem: HawkesProblem, centre: Values, draws: Sequence[Values], interval: Sequence[float]
) -> pd.DataFrame:
    """From none up to the greatest amount that was given."""
    structure, scales = problem.structure, problem.amount_scales

    def curve(parameters: Parameters, source: int) -> Curve:
        kind = structure.sources[source]
        amount = np.linspace(0, scales.most[kind], POINTS)
        return amount, emax(amount / scales.typical[kind], parameters.plateau[:, source, None])

    return _table(problem, [centre, *draws], interval, structure.with_amounts, "amount", curve)


def time_course(
    problem: HawkesProblem, centre: Values, draws: Sequence[Values], interval: Sequence[float]
) -> pd.DataFrame:
    structure, data = problem.structure, problem.data

    def curve(parameters: Parameters, source: int) -> Curve:
        fade, onset, gain, plateau = (
            getattr(parameters, name)[:, source, None] for name in ("fade", "onset", "gain", "plateau")
        )
        reach = HALF_LIVES * parameters.exposure_half_life[0, source] + (DEPOTS / onset[0, 0] if onset.all() else 0)
        after = np.linspace(0, 1, POINTS) ** 2 * min(reach, (data.end - data.start).max())
        slow, fast = np.exp(-fade * after), np.exp(-onset * after)
        if source in structure.resetting:
            return after, emax(slow, plateau)
        if structure.is_held(source):
            return after, emax(
                1 + carried(INFUSION_BEGINS, Kinetics(onset, fade, gain), after, slow, fast).central, plateau
            )
        return after, emax(carried(ONE_DOSE, Kinetics(onset, fade, gain), after, slow, fast).central, plateau)

    return _table(problem, [centre, *draws], interval, list(map(data.types.index, data.treatments)), "after", curve)


def _table(
    problem: HawkesProblem,
    values: Sequence[Values],
    interval: Sequence[float],
    treatments: Sequence[int],
    along: str,
    curve: Callable[[Parameters, int], Curve],
) -> pd.DataFrame:
    """The first of the `values` is the estimate."""
    structure, data, rows = problem.structure, problem.data, []
    parameters: Parameters = jax.tree.map(lambda *parts: np.array(parts), *map(problem.parameters, values))
    for kind, target in structure.modulate:
        if kind in treatments and data.types[target] not in data.doses:
            source = structure.source_of((kind, target))
            points, exposure = curve(parameters, source)
            bend = parameters.curvature[:, target, source, None] * (exposure - 1)
            for state in range(structure.states):
                ratio = np.exp((parameters.effect[:, state, target, source, None] + bend) * exposure)
                columns = points, ratio[0], *np.quantile(ratio[1:], interval, axis=0)
                rows += [(data.types[kind], data.types[target], state, *row) for row in zip(*columns, strict=True)]
    return pd.DataFrame(rows, columns=["treatment", "outcome", "state", along, "rate_ratio", "lower", "upper"])
