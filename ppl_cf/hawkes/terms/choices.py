"""Doses that are decided at visits. Each visit is a choice, made once its values are known:

    odds of a dose = rate * (the typical gap between visits)

Between visits such a treatment has that rate times `between_visits`.
"""

from collections.abc import Mapping

import numpy as np
from jax import Array

from ppl_cf.hawkes.structure import Structure, ValueParameters
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, ValueTerm, log_normal, names_of
from ppl_cf.hawkes.values.visits import is_at_visit


class Choices(ValueTerm):
    parameters = {
        "between_visits": Parameter(("choice",), "scale", "LogNormal around doses between visits over those at them")
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        return {"choice": names_of(context.structure.choices, context.data)}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        data, choices = context.data, list(context.structure.choices)
        if not choices:
            return {}
        at_visits = np.bincount(data.kind[data.scored & is_at_visit(data)], minlength=len(data.types))[choices]
        return {"between_visits": log_normal((context.counts[choices] - at_visits + 0.1) / (at_visits + 1))}

    @classmethod
    def value_coefficients(
        cls, structure: Structure, values: Mapping[str, Array], dense: ValueParameters
    ) -> ValueParameters:
        if not structure.choices:
            return dense
        return dense._replace(between=dense.between.at[np.array(structure.choices)].set(values["between_visits"]))
