"""A lasting frailty u ~ Normal(0, 1), one for each subject or group. It scales every baseline by exp(loading[m] * u).

The commonest outcome's loading is `frailty_sd`, which is positive, since u and -u fit alike. Excitation is not scaled,
or the frailest subjects' events would breed without bound. `quadrature.py` integrates u out.
"""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, Term, names_of


class Frailty(Term):
    parameters = {
        "frailty_sd": Parameter(("frail",), "scale", "HalfNormal(1)"),
        "frailty_loading": Parameter(("also_frail",), "log ratio", "Normal(0, 0.75)"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        names = names_of(context.structure.frailty, context.data)
        return {"frail": names[:1], "also_frail": names[1:]}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        return {"frailty_sd": Prior(dist.HalfNormal(1.0), 0.5), "frailty_loading": Prior(dist.Normal(0.0, 0.75), 0.1)}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.frailty:
            return dense
        loadings = jnp.concatenate([values["frailty_sd"], values.get("frailty_loading", jnp.zeros(0))])
        return dense._replace(frailty=dense.frailty.at[np.array(structure.frailty)].set(loadings))

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return ["a lasting frailty"] if structure.frailty else []
