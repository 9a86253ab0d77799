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
from ppl_cf.hawkes.amount_scales import Inputs
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.response_features import decayed_sums
from ppl_cf.hawkes.settings import HawkesSettings
from ppl_cf.hawkes.terms.term import names_of_pairs
from ppl_cf.hawkes.timeline import joint_basis, latest_before
from ppl_cf.hawkes.wiring import LEAST_GROUPS

LASTING = 2.0  # a z score
FEW = 3.0  # events in a record
LAGS = 2.0 ** np.arange(-1, 5)  # in steps
HALF_LIVES = 4.0 ** np.arange(1, 4)
FALSE_ALARMS = 0.05  # over all pairs and features
LEAST_MISFIT = 0.03  # the root mean square of the change in a log rate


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
    z: float  # the largest of any feature
    pair: tuple[int, int]
    too_few_at_first: bool  # whether the shortest lag that misfits has fewer events than expected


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
    """Score tests for adding to a target's log rate a feature of the source's past, as each row begins.

    The features are whether its latest event is within each of `LAGS`, and its count decayed at each of `HALF_LIVES`.
    What the baseline and the time terms could take up is regressed out of them.
    """
    problem = fit.problem if fit.data.n_subjects <= MOST_SUBJECTS else fit.problem.on(fit.data.sample(MOST_SUBJECTS, 0))
    structure, timeline = problem.structure, problem.timeline
    pairs = sorted(pair for pair in {*structure.excite, *structure.modulate} if pair[1] not in structure.choices)
    if not pairs:
        return
    reading, began = problem.read(fit.estimate.values), timeline.time - timeline.width
    expected = np.einsum("rk,rkm->mr", reading.responsibility, reading.expected)
    known = np.column_stack([np.ones(len(began)), joint_basis(problem.timed)[timeline.steps].sum(1)])
    far = -ndtri(FALSE_ALARMS / 2 / len(pairs) / (len(LAGS) + len(HALF_LIVES)))
    for source in sorted({source for source, _ in pairs}):
        inputs, rates = (
            Inputs.of(problem.data, structure, problem.amount_scales, source),
            np.log(2) / HALF_LIVES / problem.step,
        )
        counts = decayed_sums(
            inputs._replace(jump=np.maximum(inputs.jump, 0)), rates, timeline.subject, timeline.time, began
        )
        is_recent = (began - latest_before(timeline, source))[:, None] <= LAGS * problem.step
        features = np.hstack([is_recent, np.log1p(counts)])
        for target in (target for own, target in pairs if own == source):
            due, seen = expected[target], (timeline.kind == target) & timeline.recorded[:, target] & timeline.inside
            own = features - known @ np.linalg.lstsq((known.T * due) @ known, (known.T * due) @ features)[0]
            scores = np.add.reduceat(own * (seen - due)[:, None], timeline.first[:-1])
            z = scores.sum(0) / np.sqrt(np.maximum(scores.var(0) * len(scores), due @ own**2) + 1)
            misfits = abs(z) > max(far, LEAST_MISFIT * np.sqrt(due.sum()))
            if misfits.any():
                yield Misfit(float(abs(z).max()), (source, target), bool(z[misfits][0] < 0))
