"""Each type's rate in each state, with no history: baseline[k, m]."""

from collections.abc import Mapping

import numpy as np
from jax import Array

from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Parameter, Prior, Term, log_normal, names_of
from ppl_cf.hawkes.timeline import build_timeline, exposure_and_risk


class Baseline(Term):
    parameters = {
        "baseline": Parameter(
            ("state", "event"), "rate", "LogNormal around half of each type's observed rate, scale 1.5", True
        )
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        structure = context.structure
        return {"state": list(range(structure.states)), "event": names_of(structure.modelled, context.data)}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        rate = context.counts / _time_at_risk(context)
        return {"baseline": log_normal(rate[list(context.structure.modelled)] / 2, 1.5)}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if not structure.modelled:
            return dense
        return dense._replace(baseline=dense.baseline.at[:, np.array(structure.modelled)].set(values["baseline"]))


def _time_at_risk(context: Context) -> np.ndarray:
    structure, data, least = context.structure, context.data, context.scale.window
    if not data.spells and not len(data.gaps.subject) and not structure.once:
        return np.full(structure.types, (data.end - data.start).sum())
    timeline = build_timeline(data, structure, least, grid=False)
    at_risk = exposure_and_risk(timeline, structure)[1]
    totals = np.array([timeline.width[column].sum() for column in at_risk.T])
    return np.where(totals > 0, totals, least)
