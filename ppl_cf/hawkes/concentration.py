"""Concentrations in the likelihood: once for each dose, by a doubling scan, and from there within each row."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from ppl_cf.arrays import Array
from ppl_cf.compute import bucket, padded
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_scales import AmountScales, Inputs
from ppl_cf.hawkes.pharmacokinetics import INFUSION_BEGINS, ONE_DOSE, Compartments, Kinetics, carried, emax
from ppl_cf.hawkes.structure import DoseTable, Parameters, Structure
from ppl_cf.hawkes.timeline import Timeline


class DoseRows(NamedTuple):
    """Each is [concentration, row], as the row ends."""

    entries: Array  # how many the subject has had in the `DoseTable`
    since: Array  # the latest of them


def _inputs(data: EventData, structure: Structure, scales: AmountScales) -> list[Inputs]:
    return [Inputs.of(data, structure, scales, structure.sources[source]) for source in structure.accumulating]


def dose_table(data: EventData, structure: Structure, scales: AmountScales, subjects: int) -> DoseTable | None:
    """With room for so many `subjects`."""
    if not structure.accumulating:
        return None
    inputs = _inputs(data, structure, scales)
    sizes = np.array([len(one.time) for one in inputs])
    subject, time, jump, flow = (np.concatenate([[0], *column]) for column in zip(*inputs, strict=True))
    source = np.repeat([structure.accumulating[0], *structure.accumulating], [1, *sizes])
    run = np.append(-1, (source * subjects + subject)[1:])
    is_infused = np.isin(source, [one for one in structure.accumulating if structure.is_held(one)])
    longest, room = int(np.unique(run, return_counts=True)[1].max()), bucket(len(run), least=256)
    lags = np.full((bucket((longest - 1).bit_length(), least=4), room), -1.0)
    for lag, reach in zip(lags, 2 ** np.arange(len(lags)), strict=True):
        lag[reach : len(run)] = np.where(run[reach:] == run[:-reach], time[reach:] - time[:-reach], -1)
    before = [np.searchsorted(one.subject, np.arange(subjects)) for one in inputs] + (np.cumsum(sizes) - sizes)[:, None]
    added = jump[:, None] * np.where(is_infused[:, None], INFUSION_BEGINS, ONE_DOSE)
    return DoseTable(padded(source, room, source[0]), padded(added, room).T, padded(flow, room), lags, before)


def dose_rows(timeline: Timeline, data: EventData, structure: Structure, scales: AmountScales) -> DoseRows:
    """With the rows on the first axis."""
    count, since = [], []
    for one in _inputs(data, structure, scales):
        entry = one.latest(timeline.subject, timeline.time)
        count.append(np.where(entry < 0, 0, entry + 1 - np.searchsorted(one.subject, timeline.subject)))
        since.append(np.where(entry < 0, 0, timeline.time - np.append(one.time, 0)[entry]))
    return DoseRows(np.column_stack(count).astype(np.int32), np.column_stack(since))


def later(now: Compartments, rates: Kinetics, time: Array) -> Compartments:
    return carried(now, rates, time, jnp.exp(-rates.fade * time), jnp.exp(-rates.onset * time))


def _kinetics(parameters: Parameters, source: Array) -> Kinetics:
    return Kinetics(*(jnp.asarray(column)[source] for column in (parameters.onset, parameters.fade, parameters.gain)))


def after_doses(parameters: Parameters, table: DoseTable | None) -> Array | None:
    """[entry, column] the compartments and the flow just after each entry."""
    if table is None:
        return None

    def double(sums: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        lag, reach = step
        earlier = Compartments(*jnp.where(lag >= 0, jnp.roll(sums, reach, axis=1), 0))
        return sums + jnp.stack(later(earlier, _kinetics(parameters, table.source), jnp.maximum(lag, 0))), None

    sums, _ = lax.scan(double, table.added, (table.lags, 2 ** np.arange(len(table.lags))))
    return jnp.vstack([sums, table.flow]).T


def exposures_at(
    structure: Structure, parameters: Parameters, rows: DoseRows, latest: Array, leads: Sequence[Array | float]
) -> list[Array]:
    """[concentration, row] at each of the `leads` before the row's end, from its `latest` entries of `after_doses`."""
    source, (*compartments, flow) = np.array(structure.accumulating)[:, None], jnp.moveaxis(latest, -1, 0)
    now, rates = Compartments(*compartments), _kinetics(parameters, source)
    return [
        emax(flow + later(now, rates, jnp.maximum(rows.since - lead, 0)).central, parameters.plateau[source])
        for lead in leads
    ]
