"""Draws of the parameters, and the models that the simulator makes of one of them."""

from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.structure import Parameters, ValueParameters
from ppl_cf.simulator.charting import ValueModel
from ppl_cf.simulator.compiling import compiled
from ppl_cf.simulator.intensity import Model, Wiring


class Draws(NamedTuple):
    """Each array has a first axis of draws."""

    parameters: Parameters  # without their `values`
    time_ratio: np.ndarray
    values: ValueParameters
    time_shift: np.ndarray
    paths: np.ndarray  # [draw, row] states
    frailty: np.ndarray  # [draw, subject]


@compiled
def one_model(draws: Draws, draw: int, wiring: Wiring, amounts: AmountScales, visit_gap: float) -> Model:
    stacked = draws.parameters
    parameters = Parameters(
        stacked.baseline[draw],
        stacked.excitation[draw],
        stacked.decay[draw],
        stacked.effect[draw],
        stacked.fade[draw],
        stacked.plateau[draw],
        stacked.covariate[draw],
        stacked.modifier[draw],
        stacked.initial[draw],
        stacked.switch[draw],
        stacked.shift[draw],
        stacked.timed[draw],
        stacked.onset[draw],
        stacked.gain[draw],
        stacked.curvature[draw],
        stacked.frailty[draw],
        stacked.amount_mean[draw],
        stacked.amount_sd[draw],
        stacked.amount_effect[draw],
        None,
    )
    switch_link, between = draws.values.switch_link[draw], draws.values.between[draw]
    return Model(parameters, wiring, amounts, draws.time_ratio[draw], switch_link, between, visit_gap)


@compiled
def one_value_model(draws: Draws, draw: int, shared: ValueModel) -> ValueModel:
    stacked = draws.values
    parameters = ValueParameters(
        stacked.mean[draw],
        stacked.noise[draw],
        stacked.df[draw],
        stacked.robustness[draw],
        stacked.timed[draw],
        stacked.covariate[draw],
        stacked.response[draw],
        stacked.subject_variance[draw],
        stacked.drift_variance[draw],
        stacked.process_variance[draw],
        stacked.process_decay[draw],
        stacked.cross[draw],
        stacked.together[draw],
        stacked.link[draw],
        stacked.charted_link[draw],
        stacked.switch_link[draw],
        stacked.between[draw],
    )
    return ValueModel(parameters, shared.scales, draws.time_shift[draw], shared.treatments, shared.sustained)
