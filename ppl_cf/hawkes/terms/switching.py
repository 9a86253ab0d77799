"""The hidden state: where it begins, and the rates at which it switches, which exposure may scale.

switch[k, j](t) = switch_rate[k -> j] * exp(sum_a switch_shift[k -> j, a] * e_a(t))
"""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from jax import Array

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import (
    Context,
    Labels,
    Parameter,
    Prior,
    Term,
    ends_of,
    exposure_traces,
    log_normal,
    names_of,
)


class Switching(Term):
    parameters = {
        "initial": Parameter(("state",), "share", "Dirichlet(2)"),
        "switch_rate": Parameter(("move",), "rate", "LogNormal around a few switches in a record, scale 1", True),
        "switch_shift": Parameter(("move", "treatment"), "log ratio", "StudentT(4, 0, 0.2)"),
    }

    @classmethod
    def labels(cls, context: Context) -> Labels:
        moves = [f"{origin} -> {goal}" for origin, goal in context.structure.moves]
        return {"move": moves, "treatment": names_of(context.structure.movers, context.data)}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        states = context.structure.states
        initial = {"initial": Prior(dist.Dirichlet(np.full(states, 2.0)), 1 / states)} if states > 1 else {}
        return initial | {
            "switch_rate": log_normal(1 / (2 * context.scale.between * max(states - 1, 1))),
            # Most drugs move no state and a few move one a lot; a normal prior would let noise into every answer.
            "switch_shift": Prior(dist.StudentT(4.0, 0.0, 0.2), 0.0),
        }

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        switch, shift, (origin, goal) = dense.switch, dense.shift, ends_of(structure.moves)
        if structure.has_chain:
            switch = switch.at[origin, goal].set(values["switch_rate"])
        if structure.movers:
            shift = shift.at[origin[:, None], goal[:, None], np.array(structure.movers)].set(values["switch_shift"])
        return dense._replace(initial=values.get("initial", dense.initial), switch=switch, shift=shift)

    @classmethod
    def traces(cls, structure: Structure) -> dict[str, np.ndarray]:
        return {"switch_shift": exposure_traces(structure, structure.movers)}

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return ["a hidden state"] if structure.states > 1 else []
