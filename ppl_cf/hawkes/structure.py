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

    x holds the decayed counts, e the exposures, w the covariates and b the time terms' bases.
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
    values: ValueParameters | None = None

    @property
    def exposure_half_life(self) -> np.ndarray:
        """[source] after which half of a dose's exposure is left; infinite if it lasts."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log1p(self.plateau) / self.fade)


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


class Known(NamedTuple):
    """What the rates read that no event changes."""

    covariates: Any  # [subject, covariate], standardised
    basis: Any  # [step, feature] the time terms' bases, as the blocks of one matrix
    step: Any  # of the state's grid
    tick: Any  # to which times were rounded
    scales: Scales
    visits: VisitLanes | None = None
    filtered: Array | None = None  # the one part that depends on the parameters: see `with_filter`


@dataclass(frozen=True)
class Structure:
    """The static shape of a model. Types are indices, and pairs are (source, target)."""

    types: int
    states: int
    switching: str
    modelled: tuple[int, ...]  # types that have a rate
    excite: Pairs
    modulate: Pairs
    movers: tuple[int, ...]  # treatments that may shift the switching rates
    learned_decay: tuple[int, ...]
    learned_fade: tuple[int, ...]
    infusions: Pairs  # (start, stop)
    covariates: int
    timed: tuple[str, ...] = ()  # the time terms that are on
    once: tuple[int, ...] = ()  # types that a subject can have only once
    coarse: bool = False  # whether times are rounded to a tick
    saturating: tuple[int, ...] = ()  # treatments whose exposure wears off in a learned shape
    modified: Pairs = ()  # those of `modulate` whose effect varies with the covariates
    variables: int = 0
    process: bool = False  # whether they have Gaussian processes, and so levels that the rates can read
    values_by_state: bool = False  # whether each state has its own means and noise
    responses: tuple[int, ...] = ()  # the treatments, which move the values
    sustained: tuple[int, ...] = ()  # those of them that act until their stop, or for good
    dosing: tuple[int, ...] = ()  # modelled types that also read the last charted values
    choices: tuple[int, ...] = ()  # those of them that are decided at visits

    @property
    def exciters(self) -> list[int]:
        return sorted({source for source, _ in self.excite})

    @property
    def modulators(self) -> list[int]:
        return sorted({source for source, _ in self.modulate})

    @property
    def exposures(self) -> list[int]:
        return sorted({*self.modulators, *self.movers})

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
