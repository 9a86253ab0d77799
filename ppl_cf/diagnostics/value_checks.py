"""Does the model describe the measured values, and may the times of visits be taken as given?"""

import numpy as np
from scipy import stats

from ppl_cf.compute import in_float64
from ppl_cf.diagnostics.event_checks import listing
from ppl_cf.diagnostics.finding import Finding, finding, not_possible
from ppl_cf.diagnostics.residuals import FAR, MOST_SUBJECTS
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.value_filter import standard_innovations

LEAST_PAIRS = 50
LARGE = 0.2  # a rank correlation


@in_float64
def value_findings(fit: Fit[HawkesProblem]) -> list[Finding]:
    if not fit.data.variables:
        return []
    problem = fit.problem.on(fit.data.sample(MOST_SUBJECTS, 0))
    measured = problem.data.measurements
    innovation = standard_innovations(problem.structure, problem.parameters(fit.centre), problem.known)
    memory, urgency = {}, {}
    for variable, name in enumerate(fit.data.variables):
        own = measured.where(measured.variable == variable)
        follows = np.diff(own.subject) == 0
        if follows.sum() >= LEAST_PAIRS:
            memory[name] = _correlation(innovation[variable][:-1][follows], innovation[variable][1:][follows])
            urgency[name] = _correlation(own.value[:-1][follows], np.diff(own.time)[follows].round(9))
    return [
        _judged(
            "predicted values",
            memory,
            "from one error to the next",
            "The filter misses a pattern in {}. Try `log_scale`, `limits` or more states.",
        ),
        _judged(
            "times of visits",
            urgency,
            "of a value with the wait for the next",
            "When {} is measured depends on its value, while what-ifs keep the times as they were.",
        ),
    ]


def _correlation(one: np.ndarray, other: np.ndarray) -> tuple[float, bool]:
    """Spearman's, and whether it is both large and certain."""
    correlation = float(stats.spearmanr(one, other).statistic) if np.ptp(one) and np.ptp(other) else 0.0
    return correlation, abs(correlation) > max(LARGE, FAR / np.sqrt(len(one)))


def _judged(check: str, found: dict[str, tuple[float, bool]], of: str, advice: str) -> Finding:
    if not found:
        return not_possible(check, "too few values are measured again", "More records are needed.")
    worst, poor = max(found, key=lambda name: abs(found[name][0])), [name for name in found if found[name][1]]
    figure = f"worst is {worst}: a rank correlation of {found[worst][0]:.2f} {of}"
    return finding(check, figure, advice.format(listing(poor)), warn=poor)
