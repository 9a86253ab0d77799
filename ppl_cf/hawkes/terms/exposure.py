"""Exposure scales rates up or down: exp(sum_a log_rate_ratio[k, a -> m] * e_a(t)).

e_a is 1 just after a dose, or while an infusion or an episode runs, and then halves in every `exposure_half_life`.
Where doses add up, see `accumulation.py`.
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import (
    Context,
    Labels,
    Parameter,
    Prior,
    Term,
    exposure_traces,
    log_normal,
    names_of_pairs,
    source_names,
)


class Exposure(Term):
    parameters = {
        "log_rate_ratio": Parameter(("state", "effect"), "log ratio", "Normal(0, 1)", has_em_step=True),
        "exposure_half_life": Parameter(
            ("exposure",), "half-life", "LogNormal between that gap and the length of a record, scale 1"
        ),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        structure, data = context.structure, context.data
        return {
            "effect": names_of_pairs(structure.modulate, data),
            "exposure": source_names(structure, data, structure.learned_fade),
        }

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        scale, structure = context.scale, context.structure
        half_life = log_normal(max(scale.between / 2, scale.tick))
        if structure.once:  # what happens only once, such as an operation, may well last
            is_once = np.isin([structure.sources[source] for source in structure.learned_fade], structure.once)
            half_life = log_normal(np.where(is_once, scale.window, half_life.start), np.where(is_once, 1.5, 1.0))
        return {"log_rate_ratio": Prior(dist.Normal(0.0, 1.0), 0.0), "exposure_half_life": half_life}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        effect, fade, (source, target) = dense.effect, dense.fade, structure.wired(structure.modulate)
        if structure.modulate:
            effect = effect.at[:, target, source].set(values["log_rate_ratio"])
        if structure.learned_fade:
            fade = fade.at[np.array(structure.learned_fade)].set(np.log(2) / values["exposure_half_life"])
        return dense._replace(effect=effect, fade=fade)

    @classmethod
    def traces(cls, structure: Structure) -> dict[str, np.ndarray]:
        return {
            "exposure_half_life": exposure_traces(structure, structure.learned_fade),
            "log_rate_ratio": exposure_traces(structure, structure.wired(structure.modulate)[0]),
        }
