"""Counterfactual thinning.

The noise is a unit Poisson measure on (time, height) for each type, and the events are its points under the rate.
Below the factual rate those are the observed events; above it they are still at their prior. With no factual record
this is Ogata's thinning.
"""

import math

import numpy as np

from ppl_cf.simulator.compiling import compiled, fill
from ppl_cf.simulator.inputs import Workspace
from ppl_cf.simulator.intensity import NONE, Model, Roles, is_possible, rate, rate_bound
from ppl_cf.simulator.noise import fold, gumbel_max, uniform

BOUND_SLACK = 1 + 1e-9


@compiled
def fill_bounds(work: Workspace, model: Model, state: int, pooled: int, time: float) -> float:
    """Each stream's bound for the `time` to come, and the largest. The pooled types share the first stream."""
    fill(work.bounds, 0.0)
    largest = 0.0
    for kind in range(len(work.bounds)):
        if work.at_risk[kind]:
            stream = 0 if kind < pooled else kind
            work.bounds[stream] += (
                rate_bound(work.replayed, model, state, kind, time) * work.at_risk[kind] * work.scale[kind]
            )
            largest = max(largest, work.bounds[stream]) if math.isfinite(work.bounds[stream]) else math.inf
    return largest


@compiled
def next_point(
    key: np.uint64, bounds: np.ndarray, row_end: float, width: float, after: float, before: float
) -> tuple[float, int, float]:
    """The time, stream and height of the row's first point under the bounds; or `before` and NONE.

    A row's points are generated from the bottom up, so they are the same points whatever the bound. Their `level`,
    exp(-height * width), is a running product of uniforms.
    """
    first_time, first_stream, first_level = before, NONE, 1.0
    for stream in range(len(bounds)):
        area = bounds[stream] * width
        if not area:
            continue
        stream_key = fold(key, stream)
        level = 1 - uniform(stream_key)
        if level <= 1 - area:  # which is under exp(-area), and rules out most streams without it
            continue
        lowest, index = math.exp(-area), 0
        while level > lowest:
            time = row_end - width * uniform(fold(stream_key, 2 * index + 1))
            if after < time < first_time:
                first_time, first_stream, first_level = time, stream, level
            level *= uniform(fold(stream_key, 2 * index + 2))
            index += 1
    if first_stream == NONE:
        return before, NONE, 0.0
    return first_time, first_stream, -math.log(first_level) / width


@compiled
def fill_rates(
    work: Workspace, model: Model, roles: Roles, real_state: int, state: int, stream: int, pooled: int, factual: bool
) -> tuple[float, float]:
    """The rates of a stream's types, and their totals in the real world and in the replay."""
    real_sum, replayed_sum = 0.0, 0.0
    for kind in range(stream, max(stream + 1, pooled)):
        work.rates[kind] = rate(work.replayed, model, state, kind) * work.at_risk[kind] * work.scale[kind]
        work.real_rates[kind] = 0.0
        if factual and is_possible(work.real, roles, kind):
            work.real_rates[kind] = rate(work.real, model, real_state, kind) * work.recorded[kind] * work.scale[kind]
        real_sum += work.real_rates[kind]
        replayed_sum += work.rates[kind]
    return real_sum, replayed_sum


@compiled
def pick_type(key: np.uint64, work: Workspace, pooled: int, observed: int, height: float) -> int:
    """Among the pooled types, by Gumbel-max. A new point is known by its height, and the observed one by 0."""
    point = np.float32(height).view(np.uint32)
    return gumbel_max(fold(key, int(point)), work.real_rates[:pooled], observed, work.rates[:pooled])
