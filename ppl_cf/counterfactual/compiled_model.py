"""A model's parameters, in the arrays that the simulator reads."""

import jax
import numpy as np

from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.timeline import joint_basis
from ppl_cf.simulator.charting import NO_VALUES, ValueModel
from ppl_cf.simulator.draws import Draws
from ppl_cf.simulator.intensity import NONE, Model


def stacked_draws(parameters: Parameters, basis: np.ndarray, paths: np.ndarray) -> Draws:
    """From `parameters` with a first axis of draws."""
    values, time_shift = parameters.values, np.zeros((len(paths), 0, 0))
    if values is None:
        values = jax.tree.map(lambda empty: np.zeros((len(paths), *empty.shape)), NO_VALUES.parameters)
    else:
        time_shift = basis @ values.timed.mT
    return Draws(parameters._replace(values=None), np.exp(basis @ parameters.timed.mT), values, time_shift, paths)


def value_model(problem: HawkesProblem, parameters: Parameters | None = None) -> ValueModel:
    """Without `parameters`, each draw brings its own."""
    structure = problem.structure
    source_of, sign = np.full(structure.types, NONE), np.ones(structure.types)
    source_of[list(structure.responses)] = np.arange(len(structure.responses))
    for start, stop in structure.infusions:
        source_of[stop], sign[stop] = source_of[start], -1
    sustained = np.isin(structure.responses, structure.sustained)
    model = NO_VALUES._replace(scales=problem.value_scales, source_of=source_of, sign=sign, sustained=sustained)
    if parameters is not None and (values := parameters.values) is not None:
        model = model._replace(parameters=values, time_shift=joint_basis(problem.timed) @ values.timed.T)
    return plain(model)


def watcher_model(problem: HawkesProblem, parameters: Parameters) -> Model:
    time_ratio, values = (
        np.exp(joint_basis(problem.timed) @ parameters.timed.T),
        parameters.values or NO_VALUES.parameters,
    )
    of_events, sources, gap = parameters._replace(values=None), sources_of(problem.structure), problem.value_scales.gap
    return plain(Model(of_events, *sources, time_ratio, values.switch_link, values.between, gap))


def sources_of(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Unsigned, which spares the simulator a test for a negative index at every use."""
    return np.array(structure.exciters, np.uint64), np.array(structure.exposures, np.uint64)


def plain[Fields](fields: Fields) -> Fields:
    """With its arrays contiguous and writable. Numba would compile again for any other layout."""
    return jax.tree.map(lambda one: np.require(one, None, ["C", "W"]) if isinstance(one, np.ndarray) else one, fields)
