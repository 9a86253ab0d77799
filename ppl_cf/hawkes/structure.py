"""Which parameters a model has, and the dense arrays that the kernels read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

Pairs = tuple[tuple[int, int], ...]


class Parameters(NamedTuple):
    """rate[m | k] = (baseline[k, m] + excitation[k, m] . x) * exp(effect[k, m] . e + covariate[m] . w)."""

    baseline: Any  # [state, target]
    excitation: Any  # [state, target, source]
    decay: Any  # [source] the rate at which x falls
    effect: Any  # [state, target, source]
    fade: Any  # [source] the rate at which e falls
    covariate: Any  # [target, covariate]
    initial: Any  # [state]
    switch: Any  # [from, to] rates, with a zero diagonal
    shift: Any  # [from, to, source] change in the log of a switching rate at full exposure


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


def assemble(structure: Structure, values: Mapping[str, Any], decay: Any, fade: Any) -> Parameters:
    """Spread the model's sample sites over dense arrays. `decay` and `fade` hold the rates that are fixed."""
    states, types = structure.states, structure.types

    def spread(site: str, shape: tuple[int, ...], *index: Any) -> Any:
        return jnp.zeros(shape).at[index].set(values[site]) if site in values else jnp.zeros(shape)

    def by_pair(site: str, pairs: Pairs) -> Any:
        source, target = np.array(pairs, int).reshape(-1, 2).T
        return spread(site, (states, types, types), slice(None), target, source)

    def rates(site: str, fixed: Any, learned: tuple[int, ...]) -> Any:
        return jnp.asarray(fixed).at[np.array(learned)].set(np.log(2) / values[site]) if learned else jnp.asarray(fixed)

    modelled = np.array(structure.modelled, int)
    origin, goal = np.array(structure.moves, int).reshape(-1, 2).T
    decay = rates("half_life", decay, structure.learned_decay)
    return Parameters(
        baseline=spread("baseline", (states, types), slice(None), modelled),
        excitation=by_pair("branching", structure.excite) * decay,
        decay=decay,
        effect=by_pair("log_rate_ratio", structure.modulate),
        fade=rates("exposure_half_life", fade, structure.learned_fade),
        covariate=spread("covariate_effect", (types, structure.covariates), modelled),
        initial=jnp.asarray(values.get("initial", np.ones(1))),
        switch=spread("switch_rate", (states, states), origin, goal),
        shift=spread(
            "switch_shift", (states, states, types), origin[:, None], goal[:, None], np.array(structure.movers, int)
        ),
    )


def step_probabilities(rates: Any, step: Any, stays: Any, axis: int) -> Any:
    """Chances of each goal after one step of the chain, from switching `rates` with the goal on `axis`.

    The state is left with chance 1 - exp(-step * total rate). `stays` marks the goal that is the origin.
    """
    total = rates.sum(axis, keepdims=True) + 1e-100
    leaving = -jnp.expm1(-step * total)
    return jnp.where(stays, 1 - leaving + 1e-100, rates * (leaving / total))
