"""Levels scale every rate, through a line that may bend at each end. Dosing also reads the last charted value.

exp(sum_v link[m, v] . basis(level[v]) + charted_link[m, v] . basis(charted[v]))

They scale the switching rates by exp(switch_link . level).
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.hawkes.structure import Structure, ValueParameters
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, ValueTerm, ends_of, names_of
from ppl_cf.hawkes.values.formulas import LINK_SHAPES


class Links(ValueTerm):
    parameters = {
        "link": Parameter(("event", "link_shape"), "log ratio", "Normal(0, 1) for a line, Normal(0, 0.5) for a bend"),
        "charted_link": Parameter(("dosing", "link_shape"), "log ratio", "Twice as wide as `link`"),
        "switch_link": Parameter(("move", "process"), "log ratio", "Normal(0, 0.3)"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        names = context.data.variables if context.structure.process else ()
        return {
            "link_shape": [f"{name} {shape}" for name in names for shape in LINK_SHAPES],
            "dosing": names_of(context.structure.dosing, context.data),
        }

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        spread = np.tile([1.0, 0.5, 0.5], context.structure.variables)
        return {
            "link": Prior(dist.Normal(0.0, spread), 0.0),
            "charted_link": Prior(dist.Normal(0.0, 2 * spread), 0.0),
            "switch_link": Prior(dist.Normal(0.0, 0.3), 0.0),
        }

    @classmethod
    def value_coefficients(
        cls, structure: Structure, values: Mapping[str, Array], dense: ValueParameters
    ) -> ValueParameters:
        if not structure.process or not structure.modelled:
            return dense

        def spread(targets: tuple[int, ...], site: str) -> Array:
            return dense.link.at[np.array(targets)].set(values[site].reshape(-1, *dense.link.shape[1:]))

        filled = dense._replace(link=spread(structure.modelled, "link"))
        if structure.dosing:
            filled = filled._replace(charted_link=spread(structure.dosing, "charted_link"))
        if structure.has_chain:
            switch_link = dense.switch_link.at[ends_of(structure.moves)].set(values["switch_link"])
            filled = filled._replace(switch_link=switch_link)
        return filled
