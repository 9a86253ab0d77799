"""Which parameters a model has, and the dense arrays that the kernels read."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ppl_cf.arrays import Array
from ppl_cf.hawkes.values.scales import Scales

Pairs = tuple[tuple[int, int], ...]


class ValueParameters(NamedTuple):
    """The model of the standard values, and their links to the rates. See `value_filter.py` and `levels.py`."""

    mean: Any  # [state, variable]
    noise: Any  # [state, variable] a variance
    df: Any  # [variable] of Student's t
    robustness: Any  # [variable] of the filter
    timed: Any  # [variable, feature]
    covariate: Any  # [variable, covariate]
    response: Any  # [variable, source, half-life]
    subject_variance: Any  # [variable]
    drift_variance: Any
    process_variance: Any
    process_decay: Any
    cross: Any  # [variable, the one that pulls it]
    together: Any  # [variable, an earlier one of the same visit]
    link: Any  # [target, variable, shape]
    charted_link: Any
    switch_link: Any  # [from, to, variable]
    between: Any  # [target] the share of its rate that holds between visits


class Parameters(NamedTuple):
    """rate[m | k] = (baseline[k, m] + excitation[k, m] . x) * exp(effect[k, m] . e + covariate[m] . w + timed[m] . b).

    x holds the decayed counts, e the exposures, w the covariates and b the time terms' bases. For what a source is,
    see `Structure.sources`.
    """

    baseline: Any  # [state, target]
    excitation: Any  # [state, target, source]
    decay: Any  # [source] the rate at which x falls
    effect: Any  # [state, target, source]
    fade: Any  # [source] the rate at which the concentration behind e falls
    plateau: Any  # [source] r of `terms/saturation.py`; at 1, e is that concentration
    covariate: Any  # [target, covariate]
    modifier: Any  # [target, source, covariate] adds to `effect`; with no covariates where that term is off
    initial: Any  # [state]
    switch: Any  # [from, to] rates, with a zero diagonal
    shift: Any  # [from, to, source] change in the log of a switching rate at full exposure
    timed: Any  # [target, feature]
    onset: Any  # [source] the rate of transit, where doses add up; else 0. See `pharmacokinetics.py`
    gain: Any  # [source]
    curvature: Any  # [target, source] adds curvature * e * (e - 1) to the log rate
    frailty: Any  # [target] the log ratio of the baseline for one standard deviation
    amount_mean: Any  # [state, type] of the log of an amount over the typical one. See `terms/amounts.py`
    amount_sd: Any  # [type, first or later]
    amount_effect: Any  # [type, feature]
    values: ValueParameters | None = None

    @property
    def exposure_half_life(self) -> np.ndarray:
        """[source] after which half of a dose's exposure is left; infinite if it lasts."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log1p(np.where(self.onset > 0, 1, self.plateau)) / self.fade)


class VisitLanes(NamedTuple):
    """Visits in slots. A slot is step * lanes + lane, and a subject's are consecutive steps of one lane."""

    gap: Array  # [step, lane] since the visit before, or the start
    begins: Array  # [step, lane] a subject's first
    subject: Array  # [slot]
    inside: Array  # after the start
    seen: Array  # [variable, slot]
    value: Array  # standard; 0 unless seen
    log_jacobian: Array  # [slot] which puts the density in the user's units
    steps: Array  # [time term, slot]
    responses: Array  # [feature, slot]
    first: Array  # [subject] slot


class DoseTable(NamedTuple):
    """The inputs to each concentration, by source, subject and time. The first entry stands for no dose."""

    source: Array  # [entry]
    added: Array  # [compartment, entry] as in `pharmacokinetics.py`
    flow: Array  # [entry] an infusion's rate from then on
    lags: Array  # [round, entry] since the entry 2 ** round places before; negative if that is another subject's
    before: Array  # [concentration, subject] the entry before the subject's first


class Tables(NamedTuple):
    """Worked out for all subjects at once, and looked up by each row. See `tables.py`."""

    visits: Array | None = None  # [slot, column]
    doses: Array | None = None  # [entry, column]


class Known(NamedTuple):
    """What the rates read that no event changes."""

    covariates: Any  # [subject, covariate], standardised
    basis: Any  # [step, feature] the time terms' bases, as the blocks of one matrix
    step: Any  # of the state's grid
    tick: Any  # to which times were rounded
    scales: Scales
    amount_rounding: Array  # [type] as in `AmountScales`
    visits: VisitLanes | None = None
    doses: DoseTable | None = None
    kin: Array | None = None  # [subject] numbered by group, where a group shares its frailty
    # These two depend on the parameters.
    tables: Tables = Tables()
    frailty: Array | None = None  # [subject, node] its posterior


@dataclass(frozen=True)
class Structure:
    """The static shape of a model. Types are indices, and pairs are of types: (source, target)."""

    types: int
    states: int
    switching: str
    modelled: tuple[int, ...]  # types that have a rate
    excite: Pairs
    modulate: Pairs
    movers: tuple[int, ...]  # treatments that may shift the switching rates
    learned_decay: tuple[int, ...]  # these two and `saturating` are of sources
    learned_fade: tuple[int, ...]
    spells: Pairs  # (start, stop) of each episode and infusion
    covariates: int
    timed: tuple[str, ...] = ()  # the time terms that are on
    once: tuple[int, ...] = ()  # types that a subject can have only once
    coarse: bool = False  # whether times are rounded to a tick
    saturating: tuple[int, ...] = ()  # treatments whose exposure wears off in a learned shape
    modified: Pairs = ()  # those of `modulate` whose effect varies with the covariates
    changes: Pairs = ()  # (start, change of rate) of infusions
    apart: Pairs = ()  # those with half-lives of their own
    with_amounts: tuple[int, ...] = ()  # treatments whose amounts count
    cumulative: tuple[int, ...] = ()  # treatments whose doses add up in a concentration
    curved: Pairs = ()  # those of `modulate` with a dose-response curve of their own
    frailty: tuple[int, ...] = ()  # the types on which it loads, with the one that fixes its sign first
    shares_frailty: bool = False  # within a group
    variables: int = 0
    process: bool = False  # whether they have Gaussian processes, and so levels that the rates can read
    values_by_state: bool = False  # whether each state has its own means and noise
    responses: tuple[int, ...] = ()  # the treatments, which move the values
    sustained: tuple[int, ...] = ()  # those of them that act until their stop, or for good
    dosing: tuple[int, ...] = ()  # modelled types that also read the last charted values
    choices: tuple[int, ...] = ()  # those of them that are decided at visits

    @property
    def sources(self) -> list[int]:
        """Each source's type. A source has its own half-lives: there is one for each type, and each pair `apart`."""
        return [*range(self.types), *(source for source, _ in self.apart)]

    def source_of(self, pair: tuple[int, int]) -> int:
        return self.types + self.apart.index(pair) if pair in self.apart else pair[0]

    def wired(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The source and the target of each pair."""
        return np.array([self.source_of(pair) for pair in pairs], int), np.array([pair[1] for pair in pairs], int)

    def is_held(self, source: int) -> bool:
        """Whether it acts for as long as a spell runs. On the spell's own stop it acts from the start instead."""
        if source >= self.types and self.apart[source - self.types] in self.spells:
            return False
        return self.sources[source] in dict(self.spells)

    @property
    def exciters(self) -> list[int]:
        return sorted(set(map(self.source_of, self.excite)))

    @property
    def modulators(self) -> list[int]:
        return sorted(set(map(self.source_of, self.modulate)))

    @property
    def accumulating(self) -> list[int]:
        """The exposures that follow a concentration."""
        sources = self.sources
        return sorted(source for source in {*self.modulators, *self.movers} if sources[source] in self.cumulative)

    @property
    def resetting(self) -> list[int]:
        """The others, which each event sets to 1."""
        return sorted({*self.modulators, *self.movers} - set(self.accumulating))

    @property
    def exposures(self) -> list[int]:
        return self.resetting + self.accumulating

    @property
    def drugs(self) -> list[int]:
        """[type] itself; or for a stop or a change of rate, the start."""
        starts = {later: start for start, later in self.spells + self.changes}
        return [starts.get(kind, kind) for kind in range(self.types)]

    @property
    def titrated(self) -> list[int]:
        """The types whose amounts have a model."""
        drugs, stops = self.drugs, dict(self.spells).values()
        return [kind for kind in self.modelled if drugs[kind] in self.with_amounts and kind not in stops]

    @property
    def modulated(self) -> list[int]:
        return sorted({target for _, target in self.modulate})

    @property
    def has_chain(self) -> bool:
        return self.states > 1 and self.switching == "time"

    @property
    def moves(self) -> list[tuple[int, int]]:
        states = range(self.states if self.has_chain else 0)
        return [(origin, goal) for origin in states for goal in states if origin != goal]


def step_probabilities(rates: Any, step: Any, stays: Any, axis: int) -> Any:
    """Chances of each goal after one step of the chain, from switching `rates` with the goal on `axis`.

    The state is left with chance 1 - exp(-step * total rate). `stays` marks the goal that is the origin.
    """
    total = rates.sum(axis, keepdims=True) + 1e-100
    leaving = -jnp.expm1(-step * total)
    return jnp.where(stays, 1 - leaving + 1e-100, rates * (leaving / total))
