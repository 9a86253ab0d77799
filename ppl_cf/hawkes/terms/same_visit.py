"""The values of one visit err together. With u independent and Student's t, a value's standardised innovation is

    z[v] = (u[v] + sum_w same_visit[w & v] * u[w]) / sqrt(1 + sum_w same_visit[w & v]^2)

over the variables w before it that this visit measures. So its spread does not depend on which those are.
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.hawkes.structure import Structure, ValueParameters
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, ValueTerm


class SameVisit(ValueTerm):
    parameters = {"same_visit": Parameter(("variable_couple",), "coefficient", "Normal(0, 0.5)")}

    @classmethod
    def labels(cls, context: Context) -> Labels:
        names = context.data.variables
        return {"variable_couple": [f"{one} & {other}" for place, other in enumerate(names) for one in names[:place]]}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        return {"same_visit": Prior(dist.Normal(0.0, 0.5), 0.0)}

    @classmethod
    def value_coefficients(
        cls, structure: Structure, values: Mapping[str, Array], dense: ValueParameters
    ) -> ValueParameters:
        if structure.variables < 2:
            return dense
        earlier = np.tril_indices(structure.variables, -1)
        return dense._replace(together=dense.together.at[earlier].set(values["same_visit"]))
