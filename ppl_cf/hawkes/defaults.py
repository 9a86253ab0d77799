"""Default priors and grid, all drawn from the data's own time scale so that units do not matter."""

from typing import Any, NamedTuple

import numpy as np
import numpyro.distributions as dist

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Pairs, Structure
from ppl_cf.hawkes.timeline import build_timeline, exposure_and_risk
from ppl_cf.priors import Site


class TimeScale(NamedTuple):
    window: float  # the length of the record in which a typical moment lies
    gap: float  # the mean time between a subject's events, at most a tenth of that

    @classmethod
    def of(cls, data: EventData) -> TimeScale:
        lengths = data.end - data.start
        window = float(lengths @ lengths / lengths.sum())
        return cls(window, min(float(lengths.sum() / max(data.scored.sum(), 1)), window / 10))

    @property
    def step(self) -> float:
        """The bias from holding the state fixed within a cell is in proportion to the step."""
        return min(self.gap / 2, self.window / 64)

    @property
    def between(self) -> float:
        return float(np.sqrt(self.gap * self.window))


def coordinates(structure: Structure, data: EventData) -> dict[str, list[Any]]:
    def named(indices: tuple[int, ...]) -> list[str]:
        return [data.types[index] for index in indices]

    def linked(pairs: Pairs) -> list[str]:
        return [" -> ".join(named(pair)) for pair in pairs]

    return {
        "state": list(range(structure.states)),
        "event": named(structure.modelled),
        "pair": linked(structure.excite),
        "effect": linked(structure.modulate),
        "source": named(structure.learned_decay),
        "exposure": named(structure.learned_fade),
        "covariate": list(data.covariate_names),
        "move": [f"{origin} -> {goal}" for origin, goal in structure.moves],
        "treatment": named(structure.movers),
    }


def default_sites(structure: Structure, data: EventData) -> dict[str, Site]:
    scale = TimeScale.of(data)
    counts = np.maximum(data.counts().sum(0), 0.5)
    rate = (counts / _time_at_risk(structure, data, scale.window))[list(structure.modelled)]
    source, target = np.array(structure.excite, int).reshape(-1, 2).T
    # A rare target gets a small prior, or each of its many possible parents would claim a share of it.
    children = np.minimum(counts[target] / counts[source], 1) * 0.5 / np.bincount(target, minlength=1)[target]
    switching = 1 / (2 * scale.between * max(structure.states - 1, 1))

    def around(dims: tuple[str, ...], centre: Any, spread: float = 1.0) -> Site:
        return Site(dims, dist.LogNormal(np.log(centre), spread), centre)

    sites = {
        "baseline": around(("state", "event"), rate / 2, 1.5),
        "branching": Site(("state", "pair"), dist.Exponential(1 / children), children / 2),
        "log_rate_ratio": Site(("state", "effect"), dist.Normal(0.0, 1.0), 0.0),
        "half_life": around(("source",), scale.gap),
        "exposure_half_life": around(("exposure",), scale.between / 2),
        "covariate_effect": Site(("event", "covariate"), dist.Normal(0.0, 0.5), 0.0),
        "switch_rate": around(("move",), switching),
        # Most drugs move no state and a few move one a lot; a normal prior would let noise into every answer.
        "switch_shift": Site(("move", "treatment"), dist.StudentT(4.0, 0.0, 0.2), 0.0),
    }
    if structure.states > 1:
        sites["initial"] = Site(("state",), dist.Dirichlet(np.full(structure.states, 2.0)), 1 / structure.states)
    return sites


def _time_at_risk(structure: Structure, data: EventData, least: float) -> np.ndarray:
    if not data.infusions and not len(data.gaps.subject):
        return np.full(structure.types, (data.end - data.start).sum())
    timeline = build_timeline(data, structure, least, grid=False)
    at_risk = exposure_and_risk(timeline, structure)[1]
    totals = np.array([timeline.width[column].sum() for column in at_risk.T])
    return np.where(totals > 0, totals, least)
