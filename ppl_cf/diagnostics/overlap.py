"""Positivity: in each kind of situation, some time must have been spent on a treatment and some off it."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.timeline import choices_made, last_full
from ppl_cf.hawkes.value_tables import response_duration

LEAST_OVERLAP = 0.05
LEAST_SUBJECTS = 10
MATTERS = 0.1  # a stratum with less of the time in question is not judged


class Stratum(NamedTuple):
    words: str  # for a reader
    share: np.ndarray  # [row] the chance of being in it
    is_baseline: bool = False  # whether a subject is in it throughout


class Reach(NamedTuple):
    """Where a change may give a treatment. By default nowhere new, as when it is withheld."""

    extends: bool = False
    spared: Collection[int] = ()  # states in which it gives none
    conditions: Sequence[Past] = ()  # it gives none unless one of these is met


class Overlap:
    def __init__(self, fit: Fit[HawkesProblem]) -> None:
        self.fit, self.data, self.timeline = fit, fit.data, fit.problem.timeline
        self.time = self.timeline.width * self.timeline.inside
        self.exposed = cache(self._exposed)  # each stratum of each question asks for it

    def _exposed(self, kind: int) -> np.ndarray:
        """Rows in which at least half of a dose's effect is left, on a rate or on a measured value."""
        problem = self.fit.problem
        since = self.timeline.time - last_full(self.timeline, problem.structure, kind)
        lasts = max(problem.half_life_of(kind, self.fit.centre), response_duration(problem, self.fit.centre, kind))
        return np.asarray(np.isfinite(since) & (since <= lasts))

    def share_of_visits(self, kind: int, weight: np.ndarray) -> float:
        """At which it was chosen, with visits counted by `weight` [row]. NaN unless it is decided at visits."""
        timeline, structure = self.timeline, self.fit.problem.structure
        weight = weight * (timeline.is_visit & timeline.inside & timeline.recorded[:, kind])
        if kind not in structure.choices or not weight.any():
            return np.nan
        return float(weight[self._chosen[:, structure.choices.index(kind)]].sum() / weight.sum())

    @cached_property
    def _chosen(self) -> np.ndarray:
        return choices_made(self.timeline, self.fit.problem.structure)[1]

    @cached_property
    def strata(self) -> dict[str, Stratum]:
        """Each state, and the lowest and highest third of each covariate and level."""
        data, time, subject = self.data, self.time, self.timeline.subject
        reading = self.fit.problem.read(self.fit.centre)
        shares = reading.responsibility.T
        strata = {
            f"in state {state}": Stratum(f"state {state}" if len(shares) > 1 else "all the time", share)
            for state, share in enumerate(shares)
        }
        for name, values in zip(data.covariate_names, data.covariates.T, strict=True):
            low, high = np.quantile(values, [1 / 3, 2 / 3])
            lowest, highest = (values <= low) & (values < values.max()), (values >= high) & (values > values.min())
            if set(values) <= {0, 1}:
                below, above = f"not {name}", name
            else:
                below = f"{name} up to {values[lowest].max(initial=values.min()):.4g}"
                above = f"{name} from {values[highest].min(initial=values.max()):.4g}"
            strata[f"at low {name}"] = Stratum(below, lowest[subject], is_baseline=True)
            strata[f"at high {name}"] = Stratum(above, highest[subject], is_baseline=True)
        for name, level in zip(data.variables, reading.level.T, strict=True):
            low, high = np.quantile(level, [1 / 3, 2 / 3], weights=time, method="inverted_cdf")
            strata[f"at low {name}"] = Stratum(f"low {name}", level < low)
            strata[f"at high {name}"] = Stratum(f"high {name}", level > high)
        return strata

    def table(self) -> pd.DataFrame:
        rows = []
        for name in self.data.treatments:
            kind = self.data.types.index(name)
            watched, exposed = self.timeline.recorded[:, kind], self.exposed(kind)
            for words, share, _ in self.strata.values():
                time = self.time * share * watched
                if total := time.sum():
                    rows.append((name, words, total, time[exposed].sum() / total, self.share_of_visits(kind, share)))
        return pd.DataFrame(rows, columns=["treatment", "stratum", "time", "share_on_treatment", "share_of_visits"])

    def finding(self, kind: int, reach: Reach) -> Finding:
        shares = self._shares(kind, reach, self.timeline.inside)
        worst = min(shares, key=shares.__getitem__, default=None)
        figure = "never given" if worst is None else f"at the least, {shares[worst]:.0%} of time is {worst}"
        advice = "The effect there is extrapolated. Ask about subjects who were treated both ways."
        fails = not _overlaps(shares)
        remedy = self._narrower(kind, reach) if fails else ""
        return finding(f"{self.data.types[kind]}: overlap", figure, advice, fail=fails, remedy=remedy)

    def _shares(self, kind: int, reach: Reach, among: np.ndarray) -> dict[str, float]:
        """Of the rows `among`. A change that extends treatment needs treated time wherever it may give a dose, too."""
        timeline, exposed, shares = self.timeline, self.exposed(kind) & among, {}
        spared = [f"in state {state}" for state in reach.spared]
        extends = reach.extends and len(spared) < self.fit.problem.components
        watched = timeline.recorded[:, kind] & among
        time, may_give, where = self.time * watched, watched, ""

        def treated(share: np.ndarray) -> float:
            """A drug that soon lifts a level leaves little treated time at a low one, however often it is given."""
            of_time = (time * share)[exposed].sum() / ((time * share).sum() + 1e-100)
            return float(np.fmax(of_time, self.share_of_visits(kind, share)))

        if reach.conditions:
            middle = timeline.time - timeline.width / 2
            is_met = [one.holds_at(self.data, timeline.subject, middle) for one in reach.conditions]
            may_give, where = watched & np.any(is_met, 0), f", with {' or '.join(map(str, reach.conditions))}"
            shares[f"on treatment{where}"] = treated(may_give)
        for label, (_, share, _) in self.strata.items():
            weight = time * share
            on, total = weight[exposed & watched].sum(), weight[watched].sum()
            if on > MATTERS * time[exposed].sum():
                shares[f"off treatment {label}"] = 1 - on / total
            if extends and label not in spared and weight[may_give].sum() > MATTERS * time[may_give].sum():
                shares[f"on treatment {label}{where}"] = treated(share * may_give)
        return shares

    def _narrower(self, kind: int, reach: Reach) -> str:
        """The largest stratum of subjects that passes the same check; or else the same subjects with less treatment."""
        name, subject, exposed = self.data.types[kind], self.timeline.subject, self.exposed(kind)
        for words, share, is_baseline in sorted(self.strata.values(), key=lambda stratum: -(self.time @ stratum.share)):
            among = self.time * share > 0
            sides = [len(np.unique(subject[among & side])) for side in (exposed, ~exposed)]
            if is_baseline and min(sides) >= LEAST_SUBJECTS and _overlaps(self._shares(kind, reach, share)):
                count = len(np.unique(subject[among]))
                return f"{name} has overlap among the {count:,} subjects with “{words}”: fit them alone, and ask again."
        if reach.extends and _overlaps(self._shares(kind, Reach(), self.timeline.inside)):
            return f"Withholding {name}, or giving it less often, has overlap: ask that instead."
        return f"No narrower question about {name} was found to have overlap. It takes like subjects treated both ways."


def _overlaps(shares: dict[str, float]) -> bool:
    return bool(shares) and min(shares.values()) >= LEAST_OVERLAP
