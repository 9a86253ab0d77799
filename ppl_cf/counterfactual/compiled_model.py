"""A model's parameters, in the arrays that the simulator reads."""

import jax
import numpy as np

from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.quadrature import FRAILTY_NODES, FRAILTY_WEIGHTS
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.timeline import joint_basis
from ppl_cf.simulator.charting import NO_VALUES, ValueModel
from ppl_cf.simulator.draws import Draws
from ppl_cf.simulator.intensity import Model, Wiring


def stacked_draws(parameters: Parameters, basis: np.ndarray, paths: np.ndarray, frailty: np.ndarray) -> Draws:
    """From `parameters` with a first axis of draws."""
    values, time_shift = parameters.values, np.zeros((len(paths), 0, 0))
    if values is None:
        values = jax.tree.map(lambda empty: np.zeros((len(paths), *empty.shape)), NO_VALUES.parameters)
    else:
        time_shift = basis @ values.timed.mT
    return Draws(
        parameters._replace(values=None), np.exp(basis @ parameters.timed.mT), values, time_shift, paths, frailty
    )


def value_model(problem: HawkesProblem, parameters: Parameters | None = None) -> ValueModel:
    """Without `parameters`, each draw brings its own."""
    structure = problem.structure
    treatments, sustained = np.array(structure.responses, int), np.isin(structure.responses, structure.sustained)
    model = NO_VALUES._replace(scales=problem.value_scales, treatments=treatments, sustained=sustained)
    if parameters is not None and (values := parameters.values) is not None:
        model = model._replace(parameters=values, time_shift=joint_basis(problem.timed) @ values.timed.T)
    return plain(model)


def watcher_model(problem: HawkesProblem, parameters: Parameters) -> Model:
    time_ratio, values = (
        np.exp(joint_basis(problem.timed) @ parameters.timed.T),
        parameters.values or NO_VALUES.parameters,
    )
    shared = parameters._replace(values=None), wiring_of(problem.structure), problem.amount_scales
    return plain(Model(*shared, time_ratio, values.switch_link, values.between, problem.value_scales.gap))


def frailty_nodes(structure: Structure) -> np.ndarray:
    return np.array([FRAILTY_NODES, FRAILTY_WEIGHTS] if structure.frailty else [[0.0], [1.0]])


def wiring_of(structure: Structure) -> Wiring:
    lists = structure.exciters, structure.exposures, structure.resetting, structure.accumulating, structure.sources
    is_held = np.array([structure.is_held(source) for source in range(len(structure.sources))])
    return Wiring._make([*(np.array(one, np.uint64) for one in lists), is_held])


def plain[Fields](fields: Fields) -> Fields:
    """With its arrays contiguous and writable. Numba would compile again for any other layout."""
    return jax.tree.map(lambda one: np.require(one, None, ["C", "W"]) if isinstance(one, np.ndarray) else one, fields)
