"""The shape in which a treatment wears off: an Emax curve of a concentration u that falls exponentially from 1.

    exposure = r u / (1 + (r - 1) u),    r = exp(saturation)

At 0 exposure is u itself. Above 0 it holds up and then falls quickly, and below 0 it drops and then lingers. u decays
at the rate log(1 + r) / exposure_half_life, so that exposure is a half after one half-life whatever the shape.
"""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, Term, source_names


class Saturation(Term):
    parameters = {"saturation": Parameter(("saturating",), "coefficient", "Normal(0.5, 1.5)")}

    @classmethod
    def labels(cls, context: Context) -> Labels:
        return {"saturating": source_names(context.structure, context.data, context.structure.saturating)}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        return {"saturation": Prior(dist.Normal(0.5, 1.5), 0.0)}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.saturating:
            return dense
        plateau = dense.plateau.at[np.array(structure.saturating)].set(jnp.exp(values["saturation"]))
        return dense._replace(plateau=plateau, fade=dense.fade * jnp.log2(1 + plateau))
