"""The covariance functions as one linear state-space model: x' = A x + N(0, Q), and value = H . x + noise."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from ppl_cf.arrays import Array, Arrays
from ppl_cf.gp.rows import Rows
from ppl_cf.gp.structure import Structure

Matrix = list[list[Any]]


class Dynamics(NamedTuple):
    """The class axis has length 1 where the classes share a covariance."""

    transition: Array  # [step, state, state, class, lane]; 0 where a trace begins
    disturbance: Array  # the same shape; the state's prior where a trace begins
    noise: Array  # [class, 1] variance


class _Part(NamedTuple):
    transition: Matrix
    disturbance: Matrix
    prior: Matrix


def _matern(sd: Array, length: Array, gap: Array) -> _Part:
    """sd^2 (1 + u) exp(-u), with u = sqrt(3) |t - t'| / length. The state is the value and its scaled slope."""
    u = 3**0.5 / length * gap
    fall, variance = jnp.exp(-u), sd**2
    left = variance * fall**2
    shared = 2 * left * u**2
    return _Part(
        [[fall * (1 + u), fall * u], [-fall * u, fall * (1 - u)]],
        [[variance - left * (1 + 2 * u) - shared, shared], [shared, variance - left * (1 - 2 * u) - shared]],
        [[variance, 0.0], [0.0, variance]],
    )


def _integrated_ou(sd: Array, memory: Array, gap: Array) -> _Part:
    """The integral, from the first measurement, of a stationary drift with covariance sd^2 exp(-|t - t'| / memory)."""
    u = gap / memory
    lost, variance = -jnp.expm1(-u), sd**2
    shared = variance * memory * lost**2
    return _Part(
        [[1.0, memory * lost], [0.0, 1 - lost]],
        [[variance * memory**2 * (2 * (u - lost) - lost**2), shared], [shared, variance * lost * (2 - lost)]],
        [[0.0, 0.0], [0.0, variance]],
    )


def _polynomial(sd: Array, correlation_z: Any) -> _Part:
    """Random coefficients that never change. Partial correlations keep their covariance positive definite."""
    size = sd.shape[1]
    root, pair = [], 0
    for row in range(size):
        left, entries = sd[:, row, None], []
        for _ in range(row):
            z, pair = correlation_z[:, pair, None], pair + 1
            entries.append(left * jnp.tanh(z))
            left = left / jnp.cosh(z)
        root.append([*entries, left])
    prior = [[sum(a * b for a, b in zip(one, other, strict=False)) for other in root] for one in root]
    identity = [[float(row == column) for column in range(size)] for row in range(size)]
    return _Part(identity, [[0.0] * size] * size, prior)


def dynamics(structure: Structure, values: Arrays, rows: Rows) -> Dynamics:
    gap, begun, noise = rows.gap[:, None], rows.begun[:, None], values["noise_sd"][:, None] ** 2
    parts = []
    if structure.matern:
        parts.append(_matern(values["matern_sd"][:, None], values["matern_length"][:, None], gap))
    if structure.integrated_ou:
        parts.append(_integrated_ou(values["drift_sd"][:, None], values["drift_time"][:, None], gap))
    if structure.powers:
        parts.append(_polynomial(values["polynomial_sd"], values.get("polynomial_correlation_z")))
    parts = parts or [_Part([[0.0]], [[0.0]], [[0.0]])]
    zero = jnp.zeros((len(gap), len(noise), gap.shape[-1]))

    def block_diagonal(later: list[Matrix], at_first: list[Matrix] | None) -> Array:
        size, entries, used = sum(map(len, later)), {}, 0
        for index, block in enumerate(later):
            for row, line in enumerate(block):
                for column, entry in enumerate(line):
                    first = at_first[index][row][column] if at_first else 0.0
                    entries[used + row, used + column] = jnp.where(begun, entry, first) + zero
            used += len(block)
        flat = [entries.get((row, column), zero) for row in range(size) for column in range(size)]
        return jnp.stack(flat, 1).reshape(len(gap), size, size, *zero.shape[1:])

    transitions, disturbances, priors = map(list, zip(*parts, strict=True))
    return Dynamics(block_diagonal(transitions, None), block_diagonal(disturbances, priors), noise)


def loadings(structure: Structure, rows: Rows) -> Array:
    """H, as [step, state, 1, lane]."""
    steps, lanes = rows.gap.shape
    fixed = [1.0, 0.0] * (structure.matern + structure.integrated_ou) or ([] if structure.powers else [0.0])
    leading = jnp.broadcast_to(jnp.array(fixed)[:, None], (steps, len(fixed), lanes))
    return jnp.concatenate([leading, rows.terms], 1)[:, :, None]
