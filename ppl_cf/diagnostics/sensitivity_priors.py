"""How far the treatment effects follow their priors: power-scaling, with no further fit."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpyro.distributions import Independent
from scipy.special import softmax

from ppl_cf.compute import in_float64
from ppl_cf.data.tables import listing
from ppl_cf.diagnostics.finding import finding
from ppl_cf.diagnostics.sensitivity import Sensitivity
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem

POWERS = (0.99, 1.01)
SENSITIVE = 0.05  # ArviZ's threshold
SHUFFLES = 30
TITLE = "Sensitivity to the priors"
EXPLANATION = (
    "Each prior is raised to a power near 1, and ArviZ measures how fast an effect's posterior moves. From "
    f"{SENSITIVE} on, the effect leans on the prior. The noise is what so few draws can show for the other priors by "
    "chance alone; more draws lower it."
)


def prior_sensitivity(fit: Fit[HawkesProblem]) -> Sensitivity:
    """For each treatment effect and state, its sensitivity to its own prior and to all the others together.

    Examples
    --------
    >>> print(cf.prior_sensitivity(fit))
    """
    problem, data = fit.problem, fit.data
    if problem.flat or fit.options.method == "given":
        raise InputError("This fit has no priors to scale.")
    posterior = fit.draws.posterior
    total = np.sum(list(fit.idata["log_prior"].data_vars.values()), axis=0)
    effects = {f"{source} -> {target}" for source, target in product(data.treatments, data.outcomes + data.terminal)}
    rolls = np.linspace(0.2, 0.8, SHUFFLES) * total.size
    rows, noise = [], 0.0
    for site in [site for site in ("log_rate_ratio", "branching") if site in posterior]:
        own, labels = _log_density(problem.priors[site], posterior[site]), problem.coords[problem.sites[site].dims[1]]
        for column, state in product(range(len(labels)), range(problem.components)):
            if labels[column] not in effects:
                continue
            draws, mine = posterior[site][..., state, column], own[..., state, column]
            # Rolled against the draws, the weights keep their spread and autocorrelation but say nothing.
            noise = max(noise, *(_moved(draws, np.roll(total - mine, int(by))) for by in rolls))
            rows.append((labels[column], state, _moved(draws, mine), _moved(draws, total - mine)))
    table = pd.DataFrame(rows, columns=["effect", "state", "own_prior", "other_priors"]).assign(noise=noise)
    table["sensitive"] = (table["own_prior"] >= SENSITIVE) | (table["other_priors"] > max(SENSITIVE, noise))
    leaning = [f"{row.effect} in state {row.state}" for row in table[table["sensitive"]].itertuples()]
    figure = f"{len(leaning)} of {len(table)} effects lean on a prior" + (f": {listing(leaning)}" if leaning else "")
    advice = "Sweep the priors that you could defend, and report the range."
    return Sensitivity(
        TITLE, EXPLANATION, (finding("prior sensitivity", figure, advice, warn=leaning),), fit.flagged(table)
    )


@in_float64
def _log_density(prior: Any, draws: np.ndarray) -> np.ndarray:
    """Element by element where the prior factorises."""
    density = np.asarray((prior.base_dist if isinstance(prior, Independent) else prior).log_prob(draws))
    return np.broadcast_to(density.reshape(density.shape + (1,) * (draws.ndim - density.ndim)), draws.shape)


def _moved(draws: np.ndarray, log_prior: np.ndarray) -> float:
    from arviz_stats.base import array_stats

    weaker, stronger = (softmax((power - 1) * log_prior) for power in POWERS)
    return float(array_stats.power_scale_sense(draws, weaker, stronger, *POWERS))
