"""The frailty u, integrated out by the trapezoid rule on a standard normal.

    L(group) = sum_q weight[q] * prod_subjects L(subject | u = node[q])

The simulator draws from the same nodes, so both engines are exact for this discrete distribution.
"""

import jax
import jax.numpy as jnp
import numpy as np

from ppl_cf.arrays import Array
from ppl_cf.hawkes.amount_density import FRAILTY
from ppl_cf.hawkes.structure import Parameters

# Evenly spaced, since Gauss-Hermite nodes are too far apart in the middle for a subject with many events.
_EVEN = np.linspace(-3, 3, 11)
FRAILTY_WEIGHTS = np.exp(-(_EVEN**2) / 2) / np.exp(-(_EVEN**2) / 2).sum()
FRAILTY_NODES = _EVEN / np.sqrt(FRAILTY_WEIGHTS @ _EVEN**2)


def frail_excess(parameters: Parameters, node: Array) -> Array:
    """[state, type] the baseline at this frailty, less that at 0."""
    return parameters.baseline * jnp.expm1(parameters.frailty * node)


def with_frail_amounts(parameters: Parameters, node: Array) -> Parameters:
    return parameters._replace(amount_mean=parameters.amount_mean + parameters.amount_effect[:, FRAILTY] * node)


def integrate(evidence: Array, kin: Array | None) -> tuple[Array, Array]:
    """Each subject's log likelihood and posterior over the nodes, from its log likelihood at each, [subject, node].

    What a group's likelihood has beyond its members' own is shared evenly among them.
    """
    joint = evidence + np.log(FRAILTY_WEIGHTS)
    own = jax.nn.logsumexp(joint, axis=1)
    if kin is None:
        return own, jax.nn.softmax(joint, axis=1)

    def by_group(column: Array) -> Array:
        return jax.ops.segment_sum(column, kin, len(kin))[kin]

    joint = by_group(evidence) + np.log(FRAILTY_WEIGHTS)
    beyond = jax.nn.logsumexp(joint, axis=1) - by_group(own)
    return own + beyond / by_group(jnp.ones_like(own)), jax.nn.softmax(joint, axis=1)
