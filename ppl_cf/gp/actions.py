"""The action half of the marked point process: when values are measured, and when doses are given.

Measurements are a Poisson process. A dose at a measurement's instant is a logistic choice, and doses between two
measurements are a Poisson process, both driven by the recent values. Traces have no stated window, so only the time
between a subject's first and last measurements counts.
"""

from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.arrays import Array, Arrays
from ppl_cf.data.traces import TraceData
from ppl_cf.gp.structure import Structure
from ppl_cf.gp.timing import EDGE, dose_timing, keys


class ActionRows(NamedTuple):
    """What follows each measurement."""

    recent: Array  # the mean of the recent values, less the model's level
    decided: Array  # whether the choice at this instant has been made
    interior: Array  # neither first nor last: given those two, the others are a Poisson process
    wait: Array  # until the next measurement
    at_measurement: Array  # [treatment] whether it was given
    between: Array  # [treatment] doses before the next measurement


def action_rows(data: TraceData, window: float, level: float, now: np.ndarray | None = None) -> ActionRows:
    """`now` is each subject's present, at which the choice of a dose is still open."""
    index = np.arange(len(data.time))
    oldest = np.searchsorted(keys(data.subject, data.time), keys(data.subject, data.time - window * EDGE))
    total = np.append(0, np.cumsum(data.value - level))
    has_next = np.diff(data.subject, append=-1) == 0
    at_measurement, between = dose_timing(data)
    return ActionRows(
        recent=(total[index + 1] - total[oldest]) / (index + 1 - oldest),
        decided=np.ones(len(index), bool) if now is None else data.time < now[data.subject],
        interior=has_next & np.roll(has_next, 1),
        wait=np.diff(data.time, append=0) * has_next,
        at_measurement=at_measurement > 0,
        between=between,
    )


def dose_predictors(
    structure: Structure, values: Arrays, recent: Array, xp: ModuleType = jnp
) -> tuple[Array | None, Array | None]:
    """Log odds at a measurement and log rates after it, [step, member, class, lane], from recent [step, lane]."""

    def line(axis: str, height: Array, slope: str) -> Array:
        slots = structure.slots(axis)
        return height[slots][..., None] + values[slope][slots][..., None] * recent[:, None, None]

    log_odds = log_rate = None
    if structure.at_measurement:
        log_odds = line("at_measurement", values["dose_log_odds"], "dose_log_odds_slope")
    if structure.between_measurements:
        log_rate = line("between_measurements", xp.log(values["dose_rate"]), "dose_log_rate_slope")
    return log_odds, log_rate


def action_log_density(structure: Structure, values: Arrays, rows: ActionRows) -> Array:
    """Each row's share, [step, class, lane]."""
    rate, wait = values["measurement_rate"][structure.slots("measuring")[0], None], rows.wait[:, None]
    total = rows.interior[:, None] * jnp.log(rate) - rate * wait
    log_odds, log_rate = dose_predictors(structure, values, rows.recent)
    if log_odds is not None:
        given = rows.at_measurement[:, structure.treatments("at_measurement"), None]
        total += rows.decided[:, None] * jax.nn.log_sigmoid(jnp.where(given, log_odds, -log_odds)).sum(1)
    if log_rate is not None:
        counts = rows.between[:, structure.treatments("between_measurements"), None]
        total += (counts * log_rate - jnp.exp(log_rate) * wait[:, None]).sum(1)
    return total
