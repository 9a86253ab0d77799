"""Quick tests of whether the records call for a term that is costly to fit: a frailty, or a further half-life.

They only propose. The model with the term is then fitted, and kept if its likelihood bears the proposal out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.residuals import MOST_SUBJECTS
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.settings import HawkesSettings
from ppl_cf.hawkes.terms.term import names_of_pairs
from ppl_cf.hawkes.timeline import latest_before
from ppl_cf.hawkes.wiring import LEAST_GROUPS

LASTING = 2.0  # a z score
FEW = 3.0  # events in a record
LAGS = 2.0 ** np.arange(-1, 7)  # the edges of the bins, in steps
FALSE_ALARMS = 0.05  # over all pairs and bins
LEAST_MISFIT = 0.1  # a log ratio


def has_lasting_differences(data: EventData) -> bool:
    """Whether those with many events in the first third of their record have many in the last.

    Covariates and mean values are regressed out. Thirds of a record with few events show little, so there it is enough
    that the counts are overdispersed.
    """
    group, length = np.unique(data.group, return_inverse=True)[1], data.end - data.start
    unit = group if group.max() + 1 >= LEAST_GROUPS else np.arange(data.n_subjects)
    if unit.max() + 1 < LEAST_GROUPS:
        return False
    values = pd.DataFrame(data.measurements._asdict()).pivot_table("value", "subject", "variable")
    known = np.column_stack(
        [np.ones(data.n_subjects), data.covariates, values.reindex(range(data.n_subjects)).fillna(values.mean())]
    )
    design = np.hstack([known, known * length[:, None]])
    third = np.ceil(3 * (data.time - data.start[data.subject]) / length[data.subject])

    def residuals(counts: np.ndarray) -> np.ndarray:
        return np.bincount(unit, counts - design @ np.linalg.lstsq(design, counts)[0])

    for names in (data.outcomes, data.treatments):
        own = data.is_any(names)[data.kind]
        first, middle, last = (
            np.bincount(data.subject[own & (third == one)], minlength=len(unit)) for one in (1, 2, 3)
        )
        # Of roots, or one subject with very many would hide the rest.
        products = residuals(np.sqrt(first)) * residuals(np.sqrt(last))
        if products.sum() > LASTING * np.sqrt(products @ products) + 1e-9:
            return True
        counts, excess = np.bincount(unit, first + middle + last), residuals(first + middle + last)
        if (
            counts.mean() < FEW
            and excess @ excess - counts.sum() > LASTING * np.sqrt(2 * ((counts - excess) ** 2).sum()) + 1e-9
        ):
            return True
    return False


class Misfit(NamedTuple):
    z: float  # the largest in any bin
    pair: tuple[int, int]
    too_few_at_first: bool  # whether the earliest bin that misfits has fewer events than expected


def lag_terms(fit: Fit[HawkesProblem], asked: HawkesSettings) -> dict[str, tuple[str, ...]]:
    """The settings that would mend each source's worst misfit, among those that were left open; empty if none."""
    settings, structure, data = fit.problem.settings, fit.problem.structure, fit.data
    wanted: dict[str, list[str]] = {"onset": [], "own_half_life": [], "inhibition": []}
    mended = set()
    for _, pair, too_few_at_first in sorted(_misfits(fit), reverse=True):
        if pair[0] in mended:
            continue
        mended.add(pair[0])
        source, (name,) = structure.source_of(pair), names_of_pairs((pair,), data)
        alike, learned = (structure.excite, structure.learned_decay)
        if pair in structure.modulate:
            alike, learned = structure.modulate, structure.learned_fade
        is_drug = data.types[pair[0]] in data.treatments
        if source in learned and sum(structure.source_of(other) == source for other in alike) > 1:
            wanted["own_half_life"].append(name)
        if pair not in structure.modulate and too_few_at_first:
            wanted["inhibition"].append(name)
        if pair in structure.modulate and source in learned and is_drug and pair[0] not in structure.cumulative:
            wanted["onset"].append(data.types[pair[0]])
    return {
        keyword: (*getattr(settings, keyword), *names)
        for keyword, names in wanted.items()
        if names and getattr(asked, keyword) is None
    }


def _misfits(fit: Fit[HawkesProblem]) -> Iterator[Misfit]:
    """Martingale residuals of each target, summed by the time since the source's latest event as a row begins."""
    problem = fit.problem if fit.data.n_subjects <= MOST_SUBJECTS else fit.problem.on(fit.data.sample(MOST_SUBJECTS, 0))
    structure, timeline, bins = problem.structure, problem.timeline, len(LAGS) + 1
    pairs = sorted(pair for pair in {*structure.excite, *structure.modulate} if pair[1] not in structure.choices)
    if not pairs:
        return
    reading = problem.read(fit.estimate.values)
    expected = np.einsum("rk,rkm->mr", reading.responsibility, reading.expected)
    far = -ndtri(FALSE_ALARMS / 2 / len(pairs) / bins)
    for source in {source for source, _ in pairs}:
        lag = timeline.time - timeline.width - latest_before(timeline, source)
        counted = np.isfinite(lag) & timeline.inside
        cell = (timeline.subject * bins + np.searchsorted(LAGS * problem.step, lag))[counted]
        for target in (target for own, target in pairs if own == source):
            happened = (timeline.kind == target) & timeline.recorded[:, target]
            seen, due = (
                np.bincount(cell, column[counted], problem.data.n_subjects * bins).reshape(-1, bins)
                for column in (happened, expected[target])
            )
            # Each bin, and then all up to each, since a late start is spread thinly over the first few.
            seen, due = (np.hstack([cells, cells.cumsum(1)]) for cells in (seen, due))
            z = (seen - due).sum(0) / np.sqrt(np.maximum(((seen - due) ** 2).sum(0), due.sum(0)) + 1)
            misfits = (abs(z) > far) & (abs(np.log((seen.sum(0) + 1) / (due.sum(0) + 1))) > LEAST_MISFIT)
            if misfits.any():
                yield Misfit(float(abs(z[misfits]).max()), (source, target), bool(z[misfits][0] < 0))
