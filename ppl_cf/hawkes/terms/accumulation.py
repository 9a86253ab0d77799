"""Doses that add up in a concentration c, as `pharmacokinetics.py` defines it. Exposure is an Emax curve of c:

    e = r c / (1 + (r - 1) c),    r = 1 + 1 / half_effect

`half_effect` is the concentration at which e is half of its greatest. c falls with `exposure_half_life`, and the depots
are passed at the rate fade + 3 log(2) / onset_half_life. e is 1 at the peak of one typical dose, where `log_rate_ratio`
holds. Where amounts vary, each outcome's log rate ratio also has the term curvature * e * (e - 1), so that a harm can
go on rising after a benefit has levelled off.
"""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax

from ppl_cf.hawkes.concentration import later
from ppl_cf.hawkes.pharmacokinetics import DEPOTS, ONE_DOSE, Kinetics
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import (
    Context,
    Labels,
    Parameter,
    Prior,
    Term,
    exposure_traces,
    log_normal,
    names_of_pairs,
    source_names,
)


class Accumulation(Term):
    parameters = {
        "onset_half_life": Parameter(("concentration",), "half-life", "LogNormal around an eighth of the exposure's"),
        "half_effect": Parameter(("concentration",), "scale", "LogNormal around 2 typical doses, scale 1"),
        "curvature": Parameter(("curved",), "log ratio", "StudentT(4, 0, 0.3)"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        structure, data = context.structure, context.data
        return {
            "concentration": source_names(structure, data, structure.accumulating),
            "curved": names_of_pairs(structure.curved, data),
        }

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        return {
            "onset_half_life": log_normal(max(context.scale.between / 16, context.scale.tick / 4)),
            "half_effect": log_normal(2.0),
            "curvature": Prior(dist.StudentT(4.0, 0.0, 0.3), 0.0),
        }

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.accumulating:
            return dense
        own, is_infused = np.array(structure.accumulating), np.array([*map(structure.is_held, structure.accumulating)])
        fade = dense.fade[own]
        onset = fade + DEPOTS * np.log(2) / values["onset_half_life"]
        if structure.curved:
            source, target = structure.wired(structure.curved)
            dense = dense._replace(curvature=dense.curvature.at[target, source].set(values["curvature"]))
        return dense._replace(
            onset=dense.onset.at[own].set(onset),
            gain=dense.gain.at[own].set(jnp.where(is_infused, fade, 1 / _peak(Kinetics(onset, fade, 1.0)))),
            plateau=dense.plateau.at[own].set(1 + 1 / values["half_effect"]),
        )

    @classmethod
    def traces(cls, structure: Structure) -> dict[str, np.ndarray]:
        return {
            "onset_half_life": exposure_traces(structure, structure.accumulating),
            "curvature": exposure_traces(structure, structure.wired(structure.curved)[0]),
        }


def _peak(rates: Kinetics) -> Array:
    """Of one dose's concentration. Its time is found by bisection, and has no first-order effect on it."""
    fixed: Kinetics = lax.stop_gradient(rates)

    def halve(turn: Array, time: Array) -> Array:
        then = later(ONE_DOSE, fixed, time)
        return time + jnp.where(then.third > fixed.fade * then.central, 16.0, -16.0) / 2.0**turn / fixed.onset

    peak: Array = later(ONE_DOSE, rates, lax.fori_loop(0, 26, halve, 32 / fixed.onset)).central
    return peak
