"""Each measured variable by itself, in standard deviations: its mean, its course, and its noise.

value = value_mean + state_shift[k] + value_trend . b(t) + value_covariate . w + subject's level + process + noise[k]

The subject's level begins with the spread `subject_sd`, and drifts by `drift_sd` in a unit of time. The process has the
spread `process_sd`, and relaxes with `process_half_life` towards sum_u `coupling`[u -> v] * (u's deviation).
"""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Structure, ValueParameters
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, ValueTerm, log_normal


class MeasuredValues(ValueTerm):
    parameters = {
        "value_mean": Parameter(("variable",), "coefficient", "Normal(0, 1)"),
        "state_shift": Parameter(("state", "variable_by_state"), "coefficient", "Normal(0, 1)"),
        "noise_sd": Parameter(("variable",), "scale", "LogNormal around 0.3, scale 1"),
        "state_noise": Parameter(("state", "variable_by_state"), "log ratio", "Normal(0, 0.5), of the noise's spread"),
        "noise_df": Parameter(("variable",), "scale", "LogNormal around 15, scale 1"),
        "value_trend": Parameter(("variable", "time_basis"), "coefficient", "Normal(0, 0.7)"),
        "value_covariate": Parameter(("variable", "covariate"), "coefficient", "Normal(0, 0.5)"),
        "subject_sd": Parameter(("process",), "scale", "LogNormal around 0.5, scale 0.7"),
        "drift_sd": Parameter(("process",), "scale", "LogNormal around 0.3 over a record, scale 1"),
        "process_sd": Parameter(("process",), "scale", "LogNormal around 0.5, scale 0.7"),
        "process_half_life": Parameter(("process",), "scale", "LogNormal between a visit's gap and a record, scale 1"),
        "robustness": Parameter(("process",), "coefficient", "Normal(0.5, 0.5)"),
        "coupling": Parameter(("variable_pair",), "coefficient", "Normal(0, 0.3)"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        names = context.data.variables
        with_process = names if context.structure.process else ()
        return {
            "variable": list(names),
            "variable_by_state": list(names if context.structure.values_by_state else ()),
            "process": list(with_process),
            "variable_pair": [f"{one} -> {other}" for other in with_process for one in with_process if one != other],
            "time_basis": [
                f"{name} {column + 1}"
                for name, steps in context.steps.items()
                for column in range(steps.basis.shape[1])
            ],
        }

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        window, gap = context.scale.window, context.value_scales.gap
        return {
            "value_mean": Prior(dist.Normal(0.0, 1.0), 0.0),
            "state_shift": Prior(dist.Normal(0.0, 1.0), 0.0),
            "noise_sd": log_normal(0.3),
            "state_noise": Prior(dist.Normal(0.0, 0.5), 0.0),
            "noise_df": log_normal(15.0),
            "value_trend": Prior(dist.Normal(0.0, 0.7), 0.0),
            "value_covariate": Prior(dist.Normal(0.0, 0.5), 0.0),
            "subject_sd": log_normal(0.5, 0.7),
            "drift_sd": log_normal(0.3 / np.sqrt(window)),
            "process_sd": log_normal(0.5, 0.7),
            "process_half_life": log_normal(np.sqrt(gap * window) / 2),
            "robustness": Prior(dist.Normal(0.5, 0.5), 0.5),
            "coupling": Prior(dist.Normal(0.0, 0.3), 0.0),
        }

    @classmethod
    def value_coefficients(
        cls, structure: Structure, values: Mapping[str, Array], dense: ValueParameters
    ) -> ValueParameters:
        alike = jnp.zeros_like(dense.mean)
        dense = dense._replace(
            mean=values["value_mean"] + values.get("state_shift", alike),
            noise=values["noise_sd"] ** 2 * jnp.exp(2 * values.get("state_noise", alike)),
            df=values["noise_df"],
            timed=values.get("value_trend", dense.timed),
            covariate=values.get("value_covariate", dense.covariate),
        )
        if not structure.process:
            return dense
        if structure.variables > 1:
            others = np.nonzero(~np.eye(structure.variables, dtype=bool))
            dense = dense._replace(cross=dense.cross.at[others].set(values["coupling"]))
        return dense._replace(
            robustness=values["robustness"],
            subject_variance=values["subject_sd"] ** 2,
            drift_variance=values["drift_sd"] ** 2,
            process_variance=values["process_sd"] ** 2,
            process_decay=np.log(2) / values["process_half_life"],
        )

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return [f"measured {name}" for name in data.variables if structure.process]
