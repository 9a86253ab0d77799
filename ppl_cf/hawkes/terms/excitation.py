"""Hawkes excitation: each event adds to later rates, and what it adds decays.

    sum_n branching[k, n -> m] * decay[n] * sum_{events of type n at s < t} exp(-decay[n] (t - s))

So `branching` is the expected number of children of one event, and decay = log(2) / half_life.
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import (
    Context,
    Labels,
    Parameter,
    Prior,
    Term,
    ends_of,
    log_normal,
    names_of_pairs,
    source_names,
)


class Excitation(Term):
    parameters = {
        "branching": Parameter(
            ("state", "pair"),
            "rate",
            "Exponential; all sources together are expected to explain at most half of a type's events",
            has_em_step=True,
        ),
        "half_life": Parameter(("source",), "half-life", "LogNormal around the mean gap between events, scale 1"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        structure, data = context.structure, context.data
        return {
            "pair": names_of_pairs(structure.excite, data),
            "source": source_names(structure, data, structure.learned_decay),
        }

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        counts, (source, target) = context.counts, ends_of(context.structure.excite)
        # A rare target gets a small prior, or each of its many possible parents would claim a share of it.
        children = np.minimum(counts[target] / counts[source], 1) * 0.5 / np.bincount(target, minlength=1)[target]
        return {
            "branching": Prior(dist.Exponential(1 / children), children / 2),
            "half_life": log_normal(context.scale.gap),
        }

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.excite:
            return dense
        decay, (source, target) = dense.decay, structure.wired(structure.excite)
        if structure.learned_decay:
            decay = decay.at[np.array(structure.learned_decay)].set(np.log(2) / values["half_life"])
        return dense._replace(
            decay=decay, excitation=dense.excitation.at[:, target, source].set(values["branching"]) * decay
        )

    @classmethod
    def traces(cls, structure: Structure) -> dict[str, np.ndarray]:
        return {"half_life": np.array(structure.learned_decay, int), "branching": structure.wired(structure.excite)[0]}

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return ["their earlier events"] if structure.excite else []
