"""With one state, fixed half-lives and only excitation, the likelihood is concave and splits by target type."""

from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.optimize import nnls

from ppl_cf.compute import TUNED, in_float64
from ppl_cf.hawkes.blocks import Rows
from ppl_cf.hawkes.features import count_features
from ppl_cf.hawkes.loading import PART_ROWS
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.structure import Structure

MOST_STEPS = 50
LAST_GAIN = 1e-4  # in log likelihood; what is left after such a step is about its square
AT_BOUND = 1e-12  # expected events; a rate cannot be exactly 0 on the log scale


@partial(jax.jit, static_argnums=0, compiler_options=TUNED)
def _block_features(structure: Structure, decay: Any, rows: Rows, entering: Any) -> tuple[Any, Any, Any]:
    at_end, integral, *_ = count_features(decay[np.array(structure.exciters, int)], rows, False, entering)
    return at_end.table.T, (1.0 * rows.at_risk) @ integral.table.T, at_end.last


def _at_events(problem: HawkesProblem) -> tuple[list[np.ndarray], np.ndarray]:
    """For each type, the features [event, feature] at its events, and their integrals over its time at risk."""
    structure, rows, blocks = problem.structure, problem.packing.rows, problem.packing.blocks
    parts, counts = [], np.zeros(len(structure.exciters))
    for block in range(blocks):
        *found, counts = _block_features(structure, problem.decay, rows.block(block), counts)
        parts.append(found)
    parts = jax.device_get(parts)
    features = np.concatenate([part[0] for part in parts])
    scored = ((rows.kind[:blocks] == target) & rows.at_risk[:blocks, target] for target in range(structure.types))
    return [features.take(np.flatnonzero(one), axis=0) for one in scored], np.sum([part[1] for part in parts], axis=0)


@in_float64
def maximum_likelihood(problem: HawkesProblem) -> Values | None:
    """The maximum by Newton's method; None where the model is not of that kind, or the method fails."""
    structure = problem.structure
    if (
        not problem.flat
        or structure.states > 1
        or structure.modulate
        or structure.covariates
        or structure.timed
        or structure.variables
        or structure.coarse
        or structure.frailty
        or structure.apart
        or structure.titrated
        or structure.learned_decay
    ):
        return None
    parts = [_at_events(problem.of_subjects(group)) for group in problem.groups_of(PART_ROWS)]
    totals = np.sum([part[1] for part in parts], axis=0)
    baseline = []
    branching: dict[tuple[int, int], float] = {}
    for target in structure.modelled:
        sources = [source for source, other in structure.excite if other == target]
        columns = [0, *(1 + structure.exciters.index(source) for source in sources)]
        total = np.maximum(totals[target, columns], 1e-100)
        shares = _newton(np.concatenate([part[0][target] for part in parts]).T[columns] / total[:, None])
        if shares is None:
            return None
        rates = np.maximum(shares, AT_BOUND) / np.where(total > 1e-100, total, 1)
        baseline.append(rates[0])
        branching |= {
            (source, target): rate / problem.decay[source] for source, rate in zip(sources, rates[1:], strict=True)
        }
    values = {"baseline": np.array([baseline]), "branching": np.array([[branching[pair] for pair in structure.excite]])}
    return {name: values[name] for name in problem.priors}


def _newton(features: np.ndarray) -> np.ndarray | None:
    """Maximise sum(log(shares @ features)) - sum(shares) over shares >= 0: the events credited to each feature."""
    size, events = features.shape
    shares = np.full(size, events / size)
    for _ in range(MOST_STEPS if events else 0):
        scaled = features * (1 / (shares @ features))
        slope, information = scaled.sum(1) - 1, scaled @ scaled.T + 1e-12 / events * np.eye(size)
        root = np.linalg.cholesky(information)
        move = nnls(root.T, root.T @ shares + np.linalg.solve(root, slope))[0] - shares
        # No event's rate may fall by more than 90% in one step.
        shares = shares + move * min(1, 0.9 / max(-(move @ scaled).min(), 1e-100))
        if slope @ move < LAST_GAIN:
            break
    else:
        return None if events else shares
    return shares
