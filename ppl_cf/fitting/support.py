"""Where the records give a parameter no interval: the reasons, in words that follow its label."""

import numpy as np

from ppl_cf.fitting.density import Density
from ppl_cf.fitting.problem import labels_of
from ppl_cf.fitting.profile import Profile
from ppl_cf.fitting.sandwich import LEAST_CLUSTERS, LEAST_DF, Jackknife


def too_few_clusters(density: Density, estimates: list[Jackknife]) -> dict[str, str]:
    """The parameters that rest on too few groups, or subjects, to show how those differ."""
    if not estimates:
        return {}
    coarsest, problem = estimates[-1], density.problem
    unit, waiver = ("group", "leave `group` out") if len(estimates) > 1 else ("subject", "fit with robust=False")
    if len(coarsest.moves) < LEAST_CLUSTERS:
        labels = [label for site in problem.priors for label in labels_of(problem, site)]
        cause = f"two {unit}s cannot show how {unit}s differ. Add {unit}s"
    else:
        labels = density.labels[coarsest.df < LEAST_DF].tolist()
        cause = f"one or two {unit}s carry most of the evidence. Add {unit}s on each side of the comparison"
    return dict.fromkeys(labels, f"has no interval: {cause}, or {waiver} if you can assume that {unit}s are alike.")


def profile_limits(
    density: Density, mode: np.ndarray, profiled: list[Profile]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Each profiled parameter's estimate and limits in its own units; and why some of them are not identified."""
    limits, unidentified = {}, {}
    counted = np.isin(density.site, density.problem.em_sites)
    for profile in profiled:
        index, moves = profile.place, profile.limits()
        if density.on_simplex[index]:
            continue  # a share is bounded, so its draws reach both ends
        label, own = str(density.labels[index]), np.arange(len(mode)) == index
        values = (density.values(mode + np.where(own, move, 0))[density.site[index]] for move in moves)
        place = index - np.argmax(density.site == density.site[index])
        limits[label] = np.array([value.ravel()[place] for value in values])
        # A rate or a rate ratio of 0 is an answer like any other.
        is_open = {"lower": np.isinf(moves[1]) and not counted[index], "upper": np.isinf(moves[2])}
        if sides := [side for side in is_open if is_open[side]]:
            unidentified[label] = (
                f"is not identified: the likelihood sets no {' or '.join(sides)} limit. Fix it, leave it out of the "
                "model, or use proper priors."
            )
    return limits, unidentified
