"""The past replayed under another course of treatment.

Responses add to the value, so once the parameters and a subject's class are drawn, the rest of each observed value is
noise that is known exactly. The replay keeps it, and swaps the response to the real doses for that to the new ones.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.traces_plan import Plan, apply_plan, chunks, draw_classes, with_doses
from ppl_cf.data.rows import Rows
from ppl_cf.data.traces import TraceData
from ppl_cf.errors import InputError, require_known
from ppl_cf.fitting.fit import INTERVAL
from ppl_cf.gp.posterior import Triggers, follow, read
from ppl_cf.gp.problem import GPProblem, Values
from ppl_cf.gp.rows import doses_of
from ppl_cf.gp.structure import first_and_last

UNTOUCHED = 1e-12  # a change smaller than this share of the values' spread is rounding


@dataclass(frozen=True, eq=False, repr=False)
class TraceWhatIf:
    description: str
    data: TraceData
    values: pd.DataFrame
    change: np.ndarray  # [draw, subject] in the subject's mean value
    doses: np.ndarray  # [draw, subject] given before the last measurement
    touched: np.ndarray  # [subject] whether any value moved in any draw
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    def summary(self, among: str = "all") -> pd.DataFrame:
        """The mean value and the number of doses, averaged over `among`: "all", "treated" or "touched" subjects.

        `lower` and `upper` bound the difference, with 90% probability. Under a log transform the value's estimate is
        the median over draws, since a few large draws would decide the mean.

        Examples
        --------
        >>> table = gp.counterfactual(cf.Withhold("drug")).summary(among="treated")
        """
        data = self.data
        real_doses = _count_doses(data, doses_of(data))
        groups = {"all": np.ones(data.n_subjects, bool), "treated": real_doses > 0, "touched": self.touched}
        require_known(among, groups, "`among`")
        chosen = groups[among]
        if not chosen.any():
            raise InputError(f"No subject is {among}, so there is nothing to average. Use among='all'.")
        real_value = np.bincount(data.subject, data.to_original(data.value)) / np.bincount(data.subject)
        pairs = {"value": (real_value, self.change), "doses": (real_doses, self.doses - real_doses)}
        rows = {}
        for name, (real, change) in pairs.items():
            centre: Any = np.median if name == "value" and data.transform == "log" else np.mean
            replayed, difference = (real + change)[:, chosen].mean(1), change[:, chosen].mean(1)
            rows[name] = [real[chosen].mean(), centre(replayed), centre(difference), *np.quantile(difference, INTERVAL)]
        table = pd.DataFrame(rows, ["observed", "counterfactual", "difference", "lower", "upper"]).T
        table = table.assign(subjects=chosen.sum(), touched=(chosen & self.touched).sum()).rename_axis(
            "mean per subject"
        )
        return self._marked(table.assign(warning=" ".join(self.doubts)) if self.doubts else table)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """So that a verdict can be put on it."""
        return table


def _count_doses(data: TraceData, doses: Rows) -> np.ndarray:
    counted = doses.time < data.time[first_and_last(data)[1]][doses.subject]
    return np.bincount(doses.subject[counted], minlength=data.n_subjects)


def treatments_named(plan: Plan, data: TraceData) -> list[str]:
    held = apply_plan(plan, data, doses_of(data), data.time[first_and_last(data)[0]]).course.held
    return [data.treatments[kind] for kind in sorted(held)]


def counterfactual(problem: GPProblem, draws: list[Values], plan: Plan, seed: int, doubts: list[str]) -> TraceWhatIf:
    data = problem.data
    planned = apply_plan(plan, data, doses_of(data), data.time[first_and_last(data)[0]])
    edited = with_doses(data, planned.course.doses)
    observed = data.to_original(data.value)
    bands, changes, ruled, touched = [], [], [], []
    for positions, rows in chunks(data.subject, len(draws)):
        part = replace(problem, data=data.take(positions))
        rng = np.random.default_rng([seed, 4, positions[0]])
        moved, given = _replay(part, draws, doses_of(edited.take(positions)), planned.triggers, rng)
        first, last = first_and_last(part.data)
        change = data.to_original(data.value[rows] + moved) - observed[rows]
        given[:, last] = 0
        bands.append(np.vstack([change.mean(0), np.quantile(change, [*INTERVAL, 0.5], axis=0)]))
        changes.append(np.add.reduceat(change, first, axis=1) / (last - first + 1))
        ruled.append(np.add.reduceat(given, first, axis=1))
        touched.append(np.maximum.reduceat(np.abs(moved).max(0), first) > UNTOUCHED * problem.scales.spread)

    columns = dict(zip(("mean", "lower", "upper", "median"), observed + np.hstack(bands), strict=True))
    values = data.measurements.rename(columns={"value": "observed"}).assign(**columns)
    notes = ["Measurement times and all other doses are held as observed. Death and drop-out are ignored."]
    if any(getattr(step, "uses_hindsight", False) for step in planned.steps):
        notes.append("This uses hindsight: it gives doses before anyone had decided on them.")
    if planned.course.at_edge:
        notes.append(f"{planned.course.at_edge} shifted doses were held just after their subject's first measurement.")
    return TraceWhatIf(
        description=str(planned),
        data=data,
        values=values.assign(warning=" ".join(doubts)) if doubts else values,
        change=np.hstack(changes),
        doses=np.hstack(ruled) + _count_doses(data, planned.course.doses),
        touched=np.concatenate(touched),
        notes=tuple(notes),
        doubts=tuple(doubts),
    )


def _replay(
    problem: GPProblem, draws: list[Values], course: Rows, triggers: Triggers | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """How far each value moves on the model's scale, and the doses that rules give, both [draw, measurement]."""
    data, structure = problem.data, problem.structure
    factual, other = problem.pack(), problem.pack(course)
    rows = np.arange(len(data.time))
    moved, given = np.zeros((2, len(draws), len(rows)))
    for draw, values in enumerate(draws):
        real, classes = read(structure, values, factual, factual.measured)
        own = draw_classes(classes, rng)[data.subject]
        if triggers is None:
            shift = read(structure, values, other, other.measured)[0].response - real.response
        else:
            real = real._replace(value=np.broadcast_to(data.value[:, None], real.value.shape))
            value, doses = follow(structure, values, other, other.measured, problem.durations, triggers, real)
            shift, given[draw] = value - real.value, doses[rows, own]
        moved[draw] = shift[rows, own]
    return moved, given
