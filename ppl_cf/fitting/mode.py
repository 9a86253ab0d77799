"""The posterior mode: EM from several starts, each finished by L-BFGS."""

from itertools import islice

import numpy as np

from ppl_cf.compute import in_parallel, one_blas_thread
from ppl_cf.errors import InputError
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.maximise import EXACT, ROUGH, Optimum, em_steps, maximise
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.progress import progress_bar

EM_STEPS = 6


def find_mode(
    problem: Problem, seed: int, starts: int, max_steps: int, progress: bool | None, initial: Values | None = None
) -> tuple[Density, Optimum, np.ndarray]:
    """The best of several searches (or one from `initial`), with its components put in order; and what each reached.

    On very many subjects the starts are run on a sample, and only the best goes on to all of them.
    """
    few = problem.sampled(seed)
    searched = problem if initial else few
    density, guide = Density(searched), None if few is searched else Density(few)
    guesses = [initial] if initial else [problem.start(np.random.default_rng([seed, i]), i) for i in range(starts)]
    # A start outside a bounded prior's support moves to the middle of it.
    points = [np.nan_to_num(density.point(guess), nan=0, posinf=0, neginf=0) for guess in guesses]
    density(points[0])  # compile once, before the threads
    with progress_bar("Fitting", None, progress) as bar, one_blas_thread:

        def search(point: np.ndarray) -> Optimum:
            steps = [(point, density(point).value), *islice(em_steps(density, point), 0 if initial else EM_STEPS)]
            tolerance = EXACT if len(points) == 1 and searched is problem else ROUGH
            found = maximise(density, steps[-1][0], tolerance, max_steps, bar.update, guide)
            return found._replace(trace=np.concatenate([[value for _, value in steps[:-1]], found.trace]))

        optima = in_parallel(search, points)
        reached = np.array([found.trace[-1] for found in optima])
        if not np.isfinite(reached.max()):
            raise InputError("The posterior is not finite at any start. Check the priors and the scale of the data.")
        # The first of the starts that tie, so that rounding cannot change the choice.
        best = optima[int(np.argmax(reached > reached.max() - 0.1))]
        values = density.values(best.point)
        if problem.components > 1 and not initial:
            values = problem.permute(values, searched.order(values))
        whole = problem.refined(values) or problem
        if whole is searched and len(points) == 1 and problem.components == 1:
            return density, best, reached
        # A lone start on all the subjects has no search left to guide.
        sample = None if searched is problem and len(points) == 1 else density
        density = density if whole is searched else Density(whole)
        final = maximise(density, density.point(values), EXACT, max_steps, bar.update, sample)
    if searched is problem:
        final = final._replace(trace=np.concatenate([best.trace, final.trace[1:]]))
    return density, final, reached
