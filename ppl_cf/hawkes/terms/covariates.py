"""Baseline covariates w, standardised, scale each type's rate: exp(covariate_effect[m] . w)."""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, Term


class Covariates(Term):
    parameters = {
        "covariate_effect": Parameter(("event", "covariate"), "log ratio", "Normal(0, 0.5) for each standard deviation")
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        return {"covariate": list(context.data.covariate_names)}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        return {"covariate_effect": Prior(dist.Normal(0.0, 0.5), 0.0)}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if "covariate_effect" not in values:
            return dense
        return dense._replace(
            covariate=dense.covariate.at[np.array(structure.modelled)].set(values["covariate_effect"])
        )

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return list(data.covariate_names)
