"""Each variable's response to earlier doses: response[v, source] . c(t).

`response_features.py` defines the features c.
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.hawkes.response_features import response_features
from ppl_cf.hawkes.structure import Structure, ValueParameters
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, ValueTerm, names_of

MOST_SUBJECTS = 2000


class Response(ValueTerm):
    parameters = {
        "response": Parameter(("variable", "response_part"), "coefficient", "Normal(0, 1), or less if doses pile up")
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        sources, parts = names_of(context.structure.responses, context.data), len(context.value_scales.response_decay)
        return {"response_part": [f"{name} {part + 1}" for name in sources for part in range(parts)]}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        structure, decay = context.structure, context.value_scales.response_decay
        if not structure.responses:
            return {}
        data = context.data.sample(MOST_SUBJECTS, 0)
        subject, time = data.measurements[:2]
        features = response_features(data, structure, context.amount_scales, decay, subject, time, time)
        piled_up = np.maximum((features**2).sum(0) / (features.sum(0) + 1e-100), 1)
        return {"response": Prior(dist.Normal(0.0, 1 / piled_up), 0.0)}

    @classmethod
    def value_coefficients(
        cls, structure: Structure, values: Mapping[str, Array], dense: ValueParameters
    ) -> ValueParameters:
        if not structure.responses:
            return dense
        return dense._replace(response=values["response"].reshape(dense.response.shape))
