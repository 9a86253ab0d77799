"""How much clinicians give. With y the log of an amount over the treatment's typical one,

    y | k ~ Normal(amount_mean + amount_shift[k] + amount_effect . z, amount_sd)

z holds whether it is the subject's first, the y before it, the frailty, the covariates, the levels, and x / (1 + x) for
each decayed count x. A first dose, which may be a loading dose, has its own spread.
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_density import COVARIATES, FIRST, FRAILTY, PREVIOUS
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, Term, log_normal, names_of, source_names


class Amounts(Term):
    parameters = {
        "amount_mean": Parameter(("titrated",), "coefficient", "Normal(0, 1)"),
        "amount_shift": Parameter(("state", "titrated_by_state"), "coefficient", "Normal(0, 0.3)"),
        "amount_effect": Parameter(("titrated", "amount_feature"), "coefficient", "Normal(0, 0.5)"),
        "amount_sd": Parameter(("titrated", "turn"), "scale", "LogNormal around 0.3, scale 1"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        structure, data = context.structure, context.data
        titrated, recent = (
            names_of(structure.titrated, data),
            (f"recent {name}" for name in source_names(structure, data)),
        )
        features = ["first", "previous", "frailty", *data.covariate_names, *data.variables, *recent]
        return {
            "titrated": titrated,
            "titrated_by_state": titrated if structure.states > 1 else [],
            "amount_feature": [features[column] for column in _columns(structure)],
            "turn": ["first", "later"],
        }

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        return {
            "amount_mean": Prior(dist.Normal(0.0, 1.0), 0.0),
            "amount_shift": Prior(dist.Normal(0.0, 0.3), 0.0),
            "amount_effect": Prior(dist.Normal(0.0, 0.5), 0.0),
            "amount_sd": log_normal(0.3),
        }

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.titrated:
            return dense
        own = np.array(structure.titrated)
        return dense._replace(
            amount_mean=dense.amount_mean.at[:, own].set(values["amount_mean"] + values.get("amount_shift", 0.0)),
            amount_effect=dense.amount_effect.at[np.ix_(own, _columns(structure))].set(values["amount_effect"]),
            amount_sd=dense.amount_sd.at[own].set(values["amount_sd"]),
        )

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return ["how much they had before"] if structure.titrated else []


def _columns(structure: Structure) -> list[int]:
    """Those of the dense array that are in use."""
    known = COVARIATES + structure.covariates + structure.variables
    frailty = [FRAILTY] if structure.frailty else []
    return [FIRST, PREVIOUS, *frailty, *range(COVARIATES, known), *(known + source for source in structure.exciters)]
