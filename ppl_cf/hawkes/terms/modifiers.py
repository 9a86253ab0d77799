"""Effect modification: a treatment's log rate ratio on an outcome varies with the standardised covariates w.

    exp(sum_a (log_rate_ratio[k, a -> m] + modifier[a -> m] . w) * e_a(t))

So `log_rate_ratio` is that of a subject whose covariates are all at their means.
"""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, Term, exposure_traces, names_of_pairs

SCALE = 0.2  # of all covariates together, so that many of them do not add up to noise


class Modifiers(Term):
    parameters = {
        "modifier": Parameter(
            ("covariate", "modified"), "log ratio", "StudentT(3, 0, 0.2 / sqrt(covariates)) for each standard deviation"
        )
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        return {"modified": names_of_pairs(context.structure.modified, context.data)}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        # Most covariates change no effect, and a few change one a lot.
        return {"modifier": Prior(dist.StudentT(3.0, 0.0, SCALE / np.sqrt(max(context.structure.covariates, 1))), 0.0)}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.modified:
            return dense
        source, target = structure.wired(structure.modified)
        nothing = jnp.zeros((structure.types, len(structure.sources), structure.covariates))
        return dense._replace(modifier=nothing.at[target, source].set(values["modifier"].T))

    @classmethod
    def traces(cls, structure: Structure) -> dict[str, np.ndarray]:
        return {"modifier": exposure_traces(structure, structure.wired(structure.modified)[0])}
