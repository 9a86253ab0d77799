"""NumPyro's No-U-Turn trajectories, in coordinates where the posterior is nearly a standard normal."""

from collections import deque
from functools import partial
from itertools import count
from typing import Any

import jax
import numpy as np
from numpyro.infer.hmc_util import IntegratorState, build_tree, euclidean_kinetic_energy

from ppl_cf.compute import jit_by_device, stop_if_abandoned
from ppl_cf.fitting.density import Density, log_posterior
from ppl_cf.fitting.hamiltonian import Chain, ChainState, first_step, leapfrog, next_step, visit
from ppl_cf.fitting.laplace import Coordinates

DEEPEST = 10
# A U-turn takes a half turn, which only mirrors the last draw. Stopping soon after a quarter costs half as much.
REACH = 2.0
USUAL_SPREAD = 1.5
REMEMBERED = 1000  # turns of the warm-up, so that a long one takes no more memory


@partial(jit_by_device, static_argnums=(0, 1))
def _turn(
    model: Any, structure: Any, bound: Any, here: ChainState, momentum: Any, step: Any, depth: Any, seed: Any
) -> Any:
    priors, records, frame = bound

    def target(z: Any) -> tuple[Any, Any]:
        point, log_jacobian = frame.place(z)
        value, by_subject = log_posterior(model, structure, False, priors, records, point)
        return value + log_jacobian, (point, by_subject[: len(here.by_subject)])

    def look(z: Any) -> ChainState:
        (value, rest), slope = jax.value_and_grad(target, has_aux=True)(z)
        return ChainState(z, value, slope, *rest)

    # The whole state rides in the gradient's place, so that a draw needs no further pass over the data.
    def advance(step: Any, _: Any, state: Any) -> IntegratorState:
        there, momentum = leapfrog(look, state[3], state[1], step)
        return IntegratorState(there.z, momentum, -there.value, there)

    state, mass = IntegratorState(here.z, momentum, -here.value, here), np.ones(len(here.z))
    tree = build_tree(
        advance, euclidean_kinetic_energy, state, mass, step, jax.random.key(seed), max_tree_depth=(depth, DEEPEST)
    )
    return tree.z_proposal_grad, {
        "energy": tree.z_proposal_energy,
        "diverging": tree.diverging,
        "acceptance_rate": tree.sum_accept_probs / tree.num_proposals,
        "n_steps": tree.num_proposals,
        "step_size": step,
    }


def nuts_chain(
    density: Density, frame: Coordinates, rng: np.random.Generator, *, warmup: int, target_accept: float
) -> Chain:
    """The warm-up tunes the step, and lengthens the trajectories if some direction proves wider than expected."""
    problem, size = density.problem, len(density.site)
    take = partial(_turn[density.on_gpu], problem.model, problem.structure, (density.priors, density.records, frame))
    here = visit(density, frame, rng.normal(size=size))
    if not np.isfinite(here.value):
        here = visit(density, frame, np.zeros(size))
    step, reach = first_step(size), REACH
    seen: deque[np.ndarray] = deque(maxlen=REMEMBERED)
    for turn in count():
        stop_if_abandoned()
        depth = int(np.clip(np.ceil(np.log2(reach / step + 1)), 2, DEEPEST))
        here, stats = jax.device_get(take(here, rng.normal(size=size), np.float64(step), depth, rng.integers(2**31)))
        if turn < warmup:
            step = next_step(step, stats["acceptance_rate"] - target_accept, turn)
            seen.append(here.z)
            recent = list(seen)[(len(seen) - 1) // 4 :]
            reach = REACH * max(1, np.std(recent, axis=0).max() / USUAL_SPREAD)
        yield here, stats
