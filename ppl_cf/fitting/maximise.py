"""Maximise a log posterior from one point: steps of generalised EM, and preconditioned L-BFGS."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import diags_array

from ppl_cf.compute import in_parallel
from ppl_cf.fitting.density import NUDGE, Density

# Largest gradients allowed, in rough posterior standard deviations.
ROUGH, CONVERGED, EXACT = 3e-2, 1e-2, 1e-4
LEG = 15  # the fewest steps between two looks at a sample's information
SUBJECTS_PER_PARAMETER = 5  # with fewer, a sample's information is mostly noise
LIFT = 0.1  # in expected events


class Optimum(NamedTuple):
    point: np.ndarray
    stop: str  # "converged", or why not
    trace: np.ndarray  # the log posterior at the start and after each step


def em_steps(density: Density, point: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Generalised EM. Each rate is multiplied by the events credited to it over the events that it predicts.

    That is the exact M-step for one rate under an exponential prior. Other parameters wait for L-BFGS, and
    a joint step that overshoots is halved, so the posterior never falls.
    """
    movable = np.isin(density.site, density.problem.em_sites)
    here = density(point)
    while movable.any():
        ratio = 1 + here.gradient / _expected_counts(density, point)
        move = movable * np.log(np.clip(ratio, 0.05, 20))
        for share in 0.5 ** np.arange(10):
            there = density(point + share * move)
            if there.value >= here.value:
                break
        else:
            return
        point, here = point + share * move, there
        yield point, here.value


def _expected_counts(density: Density, point: np.ndarray) -> np.ndarray:
    return np.abs(density(point, density.problem.em_records).gradient) + 1


def _stiffness(density: Density, point: np.ndarray) -> np.ndarray:
    """A rough diagonal of the information, to put all parameters on one scale."""
    counted = np.isin(density.site, density.problem.em_sites)
    stiffness = _expected_counts(density, point) if counted.any() else np.ones(len(point))
    slope, others = density(point).gradient, np.flatnonzero(~counted)
    nudged = in_parallel(
        lambda index: density(point + NUDGE * (np.arange(len(point)) == index)).gradient[index], others
    )
    stiffness[others] = np.maximum(np.abs(nudged - slope[others]) / NUDGE, 1)
    return stiffness


def _sample_axes(sample: Density, point: np.ndarray, subjects: int) -> np.ndarray:
    """The inverse root of the information in so many `subjects`, judged by how the scores vary in a sample of them."""
    information, scores = sample.differences(point)
    from_records = np.atleast_2d(np.cov(scores.T)) * subjects
    # A tight prior shows in no subject's score, but it does in the sample's curvature.
    from_prior = np.maximum(np.diag(information) - np.diag(from_records), 1)
    strength, axes = np.linalg.eigh(from_records + np.diag(from_prior))
    return np.asarray(axes / np.sqrt(np.maximum(strength, 1)) @ axes.T)


def _rooted(density: Density) -> np.ndarray:
    """Rates move by their square roots: a count's information is then constant, and zero is within reach."""
    return np.asarray(density.on_log_scale & np.isin(density.site, density.problem.em_sites))


def _lifted(density: Density, point: np.ndarray) -> np.ndarray | None:
    """A root has no slope at zero, so a rate that a flat prior let fall there cannot rise again unless it is lifted."""
    if not (density.problem.flat and _rooted(density).any()):
        return None
    expected = np.abs(density(point, density.problem.em_records).gradient)
    stuck = _rooted(density) & (expected < LIFT / 10) & (density(point).gradient > 0)
    return point + stuck * np.log(LIFT / (expected + 1e-300)) if stuck.any() else None


def maximise(
    density: Density,
    point: np.ndarray,
    tolerance: float,
    max_steps: int,
    tick: Callable[[], Any],
    sample: Density | None = None,
) -> Optimum:
    """L-BFGS in the coordinates I^(1/2) theta, where I estimates the information.

    Given a `sample` with enough subjects, I is n Cov(their scores), the BHHH estimate, plus the priors' share. It is
    renewed as the search moves. Otherwise I is a diagonal.
    """
    trace, subjects = [density(point).value], density.problem.data.n_subjects
    if not np.isfinite(trace[0]):
        return Optimum(point, "began where the posterior is not finite", np.array(trace))

    def note(value: float) -> None:
        trace.append(value)
        tick()

    sampled = sample.problem.data.n_subjects if sample else 0
    guide = sample if sampled >= SUBJECTS_PER_PARAMETER * len(point) else None
    # A look at the sample never costs more than the steps that it guides.
    leg, slope = max(LEG, len(point) * sampled // subjects) if guide else max_steps, np.inf
    while len(trace) <= max_steps:
        axes = _sample_axes(guide, point, subjects) if guide else diags_array(_stiffness(density, point) ** -0.5)
        last = min(len(trace) + leg, max_steps + 1)
        point, slope = _lbfgs(density, point, trace[-1], axes, tolerance, last - len(trace), note)
        lifted = _lifted(density, point)
        if lifted is not None and (value := density(lifted).value) > trace[-1]:
            point, slope = lifted, np.inf
            note(value)
        elif len(trace) < last:
            break
    if slope <= max(tolerance, CONVERGED):
        stop = "converged"
    else:
        stop = f"ran out of its {max_steps} steps" if len(trace) > max_steps else "found no step that improved it"
    return Optimum(point, stop, np.array(trace))


def _lbfgs(
    density: Density,
    point: np.ndarray,
    base: float,
    axes: Any,
    tolerance: float,
    steps: int,
    note: Callable[[float], None],
) -> tuple[np.ndarray, float]:
    """From a `point` whose log posterior is `base`: the end, and its largest slope along the symmetric `axes`."""
    rooted = _rooted(density)

    def moved(move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        change = axes @ move
        root = 1 + rooted * change / 2
        return point + np.where(rooted, np.log(root**2 + 1e-30), change), root

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        there, root = moved(move)
        value, slope, _ = density(there)
        # The line search needs a finite value to back away from.
        return min(base - value, 1e10), axes @ (-slope / root)

    def stepped(intermediate_result: Any) -> None:
        note(base - intermediate_result.fun)

    options = {"maxiter": steps, "maxcor": 40, "gtol": tolerance, "ftol": 0.0, "maxls": 40}
    result = minimize(loss, np.zeros(len(point)), jac=True, method="L-BFGS-B", callback=stepped, options=options)
    return moved(result.x)[0], float(np.abs(result.jac).max())
