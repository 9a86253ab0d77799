"""Checks on the fitting itself, the same for every model family."""

from typing import Any

import numpy as np

from ppl_cf.diagnostics.finding import Finding, finding, not_possible
from ppl_cf.fitting.fit import Fit
from ppl_cf.fitting.sampling import ENOUGH_DRAWS, GOOD_R_HAT, SHORT_R_HAT

SAME_MODE = 1.0  # log posteriors this close are one answer
LEAST_LENGTH = 25  # of a chain whose R-hat means anything


def convergence_findings(fit: Fit[Any]) -> list[Finding]:
    if fit.options.method == "given":
        return []
    draws, estimate = fit.draws, fit.estimate  # in this order, since making the draws may move the estimate
    found = [
        finding(
            "optimiser",
            estimate.stop + f" after {len(estimate.trace) - 1} steps" * (len(estimate.trace) > 0),
            "Raise `max_steps`, tighten the priors, or simplify the model.",
            fail=estimate.stop != "converged",
        )
    ]
    if len(estimate.starts) > 1:
        behind = np.sort(estimate.starts.max() - estimate.starts)
        agreeing = int((behind < SAME_MODE).sum())
        figure = f"{agreeing} of {len(behind)} reached the best mode"
        if agreeing < len(behind):
            figure += f"; the next is {behind[agreeing]:.1f} lower in log posterior"
        advice = "The posterior has several modes. Raise `starts`, or fit fewer states, and see if the answer holds."
        found.append(finding("starts", figure, advice, warn=agreeing <= len(behind) / 2))
    if "acceptance_rate" not in draws.stats:
        return found
    if (length := draws.by_subject.shape[1]) < LEAST_LENGTH:
        return [*found, not_possible("R-hat", f"chains of {length} draws are too short to judge", "Raise `draws`.")]
    r_hat, ess, divergences = fit.mixing
    if fit.options.method == "nuts":
        limits, advice = (
            (GOOD_R_HAT, ENOUGH_DRAWS),
            "Raise `draws` and `warmup`. If that does not help, fit fewer states.",
        )
    else:
        # A few hundred draws are meant only for the ends of a 90% interval.
        limits, advice = (SHORT_R_HAT, 10), "The short chain mixed poorly. Raise `draws`, or use method='nuts'."
    found += [
        finding("R-hat", f"largest {r_hat:.3f}", advice, warn=r_hat > limits[0], fail=r_hat > fit.r_hat_limit),
        finding("effective draws", f"smallest bulk ESS {ess:.0f} of {fit.n_draws}", advice, warn=ess < limits[1]),
    ]
    if fit.options.method == "nuts":
        figure, advice = f"{divergences} of {fit.n_draws}", "Raise `target_accept`, or tighten the priors."
        found.append(finding("divergences", figure, advice, warn=divergences, fail=divergences > 0.01 * fit.n_draws))
    return found
