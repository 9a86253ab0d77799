"""Draws for a MAP fit: Laplace draws, corrected by a short Hamiltonian chain on the gradient that is compiled."""

from functools import partial
from itertools import count

import numpy as np

from ppl_cf.fitting.density import Density
from ppl_cf.fitting.hamiltonian import Chain, first_step, leapfrog, next_step, visit
from ppl_cf.fitting.laplace import Coordinates

WARMUP = 20
MOST_LEAPS = 24


def short_chain(density: Density, frame: Coordinates, rng: np.random.Generator) -> Chain:
    """A quarter turn in these coordinates gives a nearly independent draw."""
    size = len(density.site)
    look = partial(visit, density, frame)
    here, longest = look(np.zeros(size)), first_step(size)
    for turn in count():
        length = rng.uniform(1.3, 2.1)
        leaps = min(int(np.ceil(length / longest)), MOST_LEAPS)
        step = min(length / leaps, longest)
        momentum = rng.normal(size=size)
        energy = momentum @ momentum / 2 - here.value
        there, gain = here, 0.0
        for _ in range(leaps):
            there, momentum = leapfrog(look, there, momentum, step)
            with np.errstate(over="ignore", invalid="ignore"):
                gain = np.nan_to_num(energy - momentum @ momentum / 2 + there.value, nan=-np.inf)
            if gain < -1000:
                break
        acceptance = np.exp(min(gain, 0.0))
        here = there if rng.random() < acceptance else here
        # The adaptation fades but never stops: the warm-up is too short to meet every tight corner.
        longest = next_step(longest, acceptance - 0.8, turn)
        yield here, {"acceptance_rate": acceptance, "n_steps": leaps, "step_size": step}
