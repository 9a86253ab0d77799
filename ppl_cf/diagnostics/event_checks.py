"""Checks on what a Hawkes fit has learned: its states, its stability, and what the data can identify."""

from itertools import combinations

import jax
import numpy as np

from ppl_cf.compute import in_float64
from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.structure import Parameters, Structure

LEAST_SHARE = 0.02


def listing(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def state_findings(fit: Fit[HawkesProblem]) -> list[Finding]:
    problem = fit.problem
    if problem.components == 1:
        return []
    timeline, reading = problem.timeline, problem.read(fit.centre)
    time = (timeline.width * timeline.inside) @ reading.responsibility
    events = (timeline.inside & (timeline.kind >= 0)) @ reading.responsibility
    share = np.maximum(time / time.sum(), events / max(events.sum(), 1))
    emptiest = int(np.argmin(share))
    # How unlike two states' rates are at the same moments, as a Poisson divergence over all the records.
    expected = reading.expected + 1e-100
    apart = {}
    for one, other in combinations(range(problem.components), 2):
        weight = reading.responsibility[:, [one, other]].sum(1, keepdims=True)
        first, second = expected[:, one], expected[:, other]
        divergence = (weight * (first - second) * np.log(first / second)).sum()
        apart[one, other] = float(np.exp(np.sqrt(2 * divergence / (weight * (first + second)).sum())))
    closest = min(apart, key=apart.__getitem__)
    return [
        finding(
            "empty states",
            f"state {emptiest} holds {time[emptiest] / time.sum():.1%} of the time and {events[emptiest]:.0f} events",
            "Fit fewer states, or use states='auto'.",
            warn=share[emptiest] < LEAST_SHARE or events[emptiest] + time[emptiest] / time.sum() * events.sum() < 20,
        ),
        finding(
            "distinct states",
            f"rates in states {closest[0]} and {closest[1]} typically differ {apart[closest]:.2f}-fold",
            "These states are hard to tell apart. Fit fewer, or use states='auto'.",
            warn=apart[closest] < 2,
        ),
    ]


def identifiability(fit: Fit[HawkesProblem]) -> Finding:
    """The paper's assumption 1: for each linked pair, the target somewhere comes straight after the source."""
    data, structure = fit.data, fit.problem.structure
    instant = np.cumsum((np.diff(data.subject, prepend=-1) != 0) | (np.diff(data.time, prepend=np.nan) != 0)) - 1
    present = np.zeros((instant.max(initial=-1) + 1, len(data.types)), np.float32)
    present[instant, data.kind] = 1
    owner, scored = np.zeros(len(present), int), np.zeros(len(present), bool)
    owner[instant], scored[instant] = data.subject, data.scored
    # Events that are tied with the source, or history, leave its own effect unseen.
    alone = (present[:-1].sum(1) == 1) & (owner[:-1] == owner[1:]) & scored[1:]
    follows = present[:-1][alone].T @ present[1:][alone]
    pairs = [(source, target) for source, target in structure.excite + structure.modulate if source != target]
    unseen = [
        f"{data.types[source]} -> {data.types[target]}" for source, target in pairs if not follows[source, target]
    ]
    figure = f"{len(pairs) - len(unseen)} of {len(pairs)} pairs are seen one straight after the other"
    advice = "Those links rest on their priors. Set them to 'nothing' in `pairs`, or merge rare types."
    return finding("identifiability", figure + (f"; not {listing(unseen)}" if unseen else ""), advice, warn=unseen)


def spectral_radii(parameters: Parameters, structure: Structure, covariates: np.ndarray) -> np.ndarray:
    """[state] of the matrix of expected children. Above 1, descendants grow without bound.

    It is taken with every harmful exposure full, for the subjects whose covariates raise the rates most.
    """
    modifier = parameters.modifier if parameters.modifier.size else np.zeros((1, 1, covariates.shape[1]))
    untreated = covariates @ parameters.covariate.T
    log_scale = np.hstack([untreated, untreated + covariates @ modifier.sum(1).T])
    worst = np.unique([*log_scale.argmax(0), untreated.sum(1).argmax()])
    effect = parameters.effect + np.einsum("tsc,wc->wts", modifier, covariates[worst])[:, None]
    log_scale = untreated[worst, None] + np.maximum(effect, 0).sum(-1)
    children = parameters.excitation / parameters.decay * np.exp(log_scale)[..., None]
    children = children @ np.eye(structure.types)[structure.sources]
    for start, stop in structure.spells:
        # Starts and stops take turns, so each occurs at the rate 1 / (1/u + 1/v) <= w^2 u + (1 - w)^2 v, for any w.
        starts, stops = children[..., start, :], children[..., stop, :]
        weight = stops.sum(-1, keepdims=True) / ((starts + stops).sum(-1, keepdims=True) + 1e-300)
        children[..., [start, stop], :] = (weight**2 * starts + (1 - weight) ** 2 * stops)[..., None, :]
    return np.abs(np.linalg.eigvals(children)).max((0, -1))


def stability(fit: Fit[HawkesProblem]) -> Finding:
    problem = fit.problem
    covariates = problem.covariates[: fit.data.n_subjects]
    radii, *drawn = (
        spectral_radii(problem.parameters(values), problem.structure, covariates)
        for values in (fit.centre, *fit.pick(100, 0))
    )
    unstable = np.mean(np.max(drawn, axis=1) >= 1)
    return finding(
        "stability",
        f"spectral radius {radii.max():.2f} in state {radii.argmax()}; 1 or more in {unstable:.0%} of draws",
        "Events can breed without bound. Tighten the `branching` prior, or read repeated readings as episodes.",
        warn=radii.max() >= 1 or unstable > 0.1,
    )


@in_float64
def prior_bound_effects(fit: Fit[HawkesProblem]) -> list[Finding]:
    problem, site = fit.problem, "log_rate_ratio"
    if site not in problem.priors or problem.flat or fit.options.method == "given":
        return []
    prior = np.asarray(problem.priors[site].sample(jax.random.key(0), (2000,)))
    prior_width, width = (np.ptp(np.quantile(draws, [0.1, 0.9], axis=0), axis=0) for draws in (prior, fit.used[site]))
    # The data have then supplied less than half of the precision.
    bound = [
        f"{problem.coords['effect'][effect]} in state {state}"
        for state, effect in np.argwhere(width > 0.7 * prior_width)
    ]
    figure = f"{len(bound)} of {width.size} effects are mostly prior" + (f": {listing(bound)}" if bound else "")
    return [finding("effects from data", figure, "Do not act on these. Pool rare treatments or add data.", warn=bound)]
