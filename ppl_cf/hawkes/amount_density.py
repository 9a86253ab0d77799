"""The density of the amounts that clinicians chose, row by row. `terms/amounts.py` has the model."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from ppl_cf.arrays import Array
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.timeline import NO_EVENT, Timeline

# The columns of `amount_effect`. Covariates follow, then levels, and then each source's decayed count.
FIRST, PREVIOUS, FRAILTY, COVARIATES = range(4)


class AmountRows(NamedTuple):
    """Each is [titrated type, row], of log relative amounts. Those chosen at a visit belong to the visit's row."""

    doses: Array
    total: Array
    squares: Array
    is_first: Array
    previous: Array  # the largest at the treatment's latest earlier instant


class AmountTerms(NamedTuple):
    mean: Array  # [state, titrated type, row]
    log_density: Array  # [state, row]


def amount_rows(
    timeline: Timeline, data: EventData, structure: Structure, scales: AmountScales, by_choice: np.ndarray
) -> AmountRows:
    """With the rows on the first axis."""
    keys, events = timeline.subject + 1j * timeline.time, np.flatnonzero(timeline.kind != NO_EVENT)
    row = np.where(by_choice[events], np.searchsorted(keys, keys[events], side="right") - 1, events)
    logs, drugs, columns = np.log(scales.relative(data.rows)), np.array(structure.drugs), []
    sets_amount = ~np.isin(data.kind, [stop for _, stop in structure.spells])
    for kind in structure.titrated:
        own, same_drug = (
            (data.kind == kind) & ~np.isnan(data.rows.amounts),
            (drugs[data.kind] == drugs[kind]) & sets_amount,
        )
        earlier = np.flatnonzero(same_drug)
        earlier = earlier[np.lexsort((logs[earlier], data.time[earlier], data.subject[earlier]))]
        latest = np.searchsorted(keys[events[earlier]], keys) - 1
        is_first = np.append(data.subject[earlier], -1)[latest] != timeline.subject
        sums = (np.bincount(row[own], logs[own] ** power, len(keys)) for power in range(3))
        columns.append((*sums, is_first, np.where(is_first, 0, np.append(logs[earlier], 0)[latest])))
    return AmountRows(*map(np.column_stack, zip(*columns, strict=True)))


def amount_terms(
    structure: Structure, parameters: Parameters, own: AmountRows, at_risk: Array, rounding: Array, features: Array
) -> AmountTerms:
    """`features` is [feature, row]: the covariates, the levels and the exciters' saturated counts."""
    titrated, known = np.array(structure.titrated), COVARIATES + structure.covariates + structure.variables
    weights, spread = parameters.amount_effect[titrated], parameters.amount_sd[titrated]
    mean = (
        weights[:, np.array([*range(COVARIATES, known), *(known + one for one in structure.exciters)], int)] @ features
    )
    mean += weights[:, FIRST, None] * own.is_first + weights[:, PREVIOUS, None] * own.previous
    mean += parameters.amount_mean[:, titrated, None]
    variance = spread**2 + rounding[titrated, None]
    precision, log_scale = (
        jnp.where(own.is_first, one[:, :1], one[:, 1:]) for one in (1 / variance, jnp.log(2 * jnp.pi * variance))
    )
    squares = own.squares - 2 * mean * own.total + own.doses * mean**2
    return AmountTerms(mean, jnp.where(at_risk[titrated], -(squares * precision + own.doses * log_scale) / 2, 0).sum(1))
