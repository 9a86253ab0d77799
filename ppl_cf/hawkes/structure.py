"""Which parameters a model has, and the dense arrays that the kernels read."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp

Pairs = tuple[tuple[int, int], ...]


class Parameters(NamedTuple):
    """rate[m | k] = (baseline[k, m] + excitation[k, m] . x) * exp(effect[k, m] . e + covariate[m] . w + timed[m] . b).

    x holds the decayed counts, e the exposures, w the covariates and b the time terms' bases.
    """

    baseline: Any  # [state, target]
    excitation: Any  # [state, target, source]
    decay: Any  # [source] the rate at which x falls
    effect: Any  # [state, target, source]
    fade: Any  # [source] the rate at which e falls
    covariate: Any  # [target, covariate]
    initial: Any  # [state]
    switch: Any  # [from, to] rates, with a zero diagonal
    shift: Any  # [from, to, source] change in the log of a switching rate at full exposure
    timed: Any  # [target, feature]


class Known(NamedTuple):
    """What the rates read that no event changes."""

    covariates: Any  # [subject, covariate], standardised
    basis: Any  # [step, feature] the time terms' bases, as the blocks of one matrix
    step: Any  # of the state's grid
    tick: Any  # to which times were rounded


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
