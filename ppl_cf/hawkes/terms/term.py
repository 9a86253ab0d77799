"""What a term of the model declares. Fitting, tables, storage and the report know a term by this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import Distribution

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.structure import Pairs, Parameters, Structure, ValueParameters
from ppl_cf.hawkes.timeline import Steps
from ppl_cf.hawkes.values.scales import Scales

type Labels = dict[str, list[str] | list[int]]


class Parameter(NamedTuple):
    """One sample site of the NumPyro model."""

    dims: tuple[str, ...]
    kind: Literal["rate", "log ratio", "half-life", "share", "coefficient", "scale"]
    prior: str  # the default, in words
    has_em_step: bool = False


class Prior(NamedTuple):
    distribution: Distribution
    start: np.ndarray | float  # where a search may begin


@dataclass(frozen=True, eq=False)
class Context:
    """What default priors are drawn from."""

    structure: Structure
    data: EventData
    scale: TimeScale
    steps: Mapping[str, Steps]  # of the time terms that are on
    value_scales: Scales
    amount_scales: AmountScales

    @property
    def counts(self) -> np.ndarray:
        """[type] events, and never none."""
        return np.maximum(self.data.counts().sum(0), 0.5)


class Term:
    """A part of the rates. A site with an axis of length 0 is left out, which is how a term is off."""

    parameters: ClassVar[Mapping[str, Parameter]]

    @classmethod
    def labels(cls, context: Context) -> Labels:
        """For each axis that it brings."""
        raise NotImplementedError

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        raise NotImplementedError

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        """`dense`, with this term's values put where the engines read them."""
        raise NotImplementedError

    @classmethod
    def traces(cls, structure: Structure) -> dict[str, np.ndarray]:
        """For each site, the decaying feature to which each entry of its last axis belongs. Counts come first."""
        return {}

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        """The confounders that it holds, in a reader's words."""
        return []


class ValueTerm(Term):
    """A part of the model of measured values, or of what they do to the rates."""

    @classmethod
    def value_coefficients(
        cls, structure: Structure, values: Mapping[str, Array], dense: ValueParameters
    ) -> ValueParameters:
        raise NotImplementedError

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if dense.values is None:
            return dense
        return dense._replace(values=cls.value_coefficients(structure, values, dense.values))


def log_normal(centre: np.ndarray | float, spread: np.ndarray | float = 1.0) -> Prior:
    return Prior(dist.LogNormal(np.log(centre), spread), centre)


def names_of(types: Sequence[int], data: EventData) -> list[str]:
    return [data.types[index] for index in types]


def names_of_pairs(pairs: Pairs, data: EventData) -> list[str]:
    return [" -> ".join(names_of(pair, data)) for pair in pairs]


def source_names(structure: Structure, data: EventData, sources: Sequence[int] | None = None) -> list[str]:
    """Of these sources, or of all."""
    names = [*data.types, *names_of_pairs(structure.apart, data)]
    return names if sources is None else [names[source] for source in sources]


def exposure_traces(structure: Structure, sources: Sequence[int] | np.ndarray) -> np.ndarray:
    """For `Term.traces`, where they are numbered after the counts."""
    return len(structure.sources) + np.array(sources, int)


def ends_of(pairs: Pairs | list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.array(pairs, int).reshape(-1, 2).T
    return first, second
