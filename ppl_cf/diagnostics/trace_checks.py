"""Checks on a fit to traces: its classes, its one-step forecasts, and what the records say of each treatment."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import Fit
from ppl_cf.fitting.options import FitOptions
from ppl_cf.gp.mixture import Mixture
from ppl_cf.gp.posterior import read
from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.settings import Actions, GPSettings
from ppl_cf.gp.tables import class_probabilities, informants, overlap_table

FEW_SUBJECTS = 10
MOST_ONE_SIDED = 0.25


def one_step_forecasts(fit: Fit[GPProblem]) -> tuple[Mixture, np.ndarray]:
    """The law of each value after a subject's first, given all that came before it, and those values."""
    problem, data, packing = fit.problem, fit.data, fit.problem.pack()
    reading, _ = read(problem.structure, fit.centre, packing, packing.measured)
    earlier = pd.DataFrame(reading.log_density).groupby(data.subject).cumsum().to_numpy() - reading.log_density
    weight = softmax(earlier + np.log(fit.centre.get("share", 1.0)), axis=1)
    later = np.diff(data.subject, prepend=-1) == 0
    return Mixture(weight[later], reading.mean[later], np.sqrt(reading.variance[later])), data.value[later]


def overlap(fit: Fit[GPProblem]) -> pd.DataFrame:
    if not fit.data.treatments:
        raise InputError("These traces have no treatments, so there is no overlap to check.")
    if not fit.problem.settings.actions:
        # Actions that ignore the class are independent of the model for values, so the simplest one serves.
        plain = GPSettings(response=dict.fromkeys(fit.data.treatments), covariance=(), actions=Actions())
        fit = Fit.of(GPProblem.bind(plain, fit.data), FitOptions(progress=fit.options.progress))
    return overlap_table(fit.problem, fit.centre)


def trace_findings(fit: Fit[GPProblem]) -> list[Finding]:
    return [*_classes(fit), *_forecasts(fit), *_treatments(fit)]


def _classes(fit: Fit[GPProblem]) -> list[Finding]:
    if fit.problem.components == 1:
        return []
    shares = class_probabilities(fit.problem, [fit.centre])
    sizes, sureness, advice = shares.sum(0), shares.max(1).mean(), "Fit fewer classes, and `cf.compare` the fits."
    smallest = f"class {sizes.argmin()} holds {sizes.min():.1f} of {len(shares):,} subjects"
    distinct = f"a subject's likeliest class has probability {sureness:.2f} on average"
    return [
        finding("empty classes", smallest, advice, warn=sizes.min() < FEW_SUBJECTS),
        finding("distinct classes", distinct, advice, warn=sureness < 0.7),
    ]


def _forecasts(fit: Fit[GPProblem]) -> list[Finding]:
    law, value = one_step_forecasts(fit)
    tail = 1 - np.abs(2 * law.cdf(value) - 1)
    covered, outliers, due = np.mean(tail > 0.1), int(np.sum(tail < 1e-3)), 1e-3 * len(value)
    found = [
        finding(
            "one-step intervals",
            f"{covered:.1%} of {len(value):,} values lie in the 90% interval that their past gives",
            "Try other covariances or responses, more classes, or transform='log'.",
            warn=abs(covered - 0.9) > max(0.05, 3 * np.sqrt(0.09 / len(value))),
        ),
        finding(
            "outliers",
            f"{outliers} values lie outside their 99.9% interval, where {due:.1f} are due",
            "Extreme values are commoner than the model says, so small risks are understated. Look for typing errors.",
            warn=outliers > 3 * due + 3,
        ),
    ]
    if fit.data.transform is None and fit.data.value.min() > 0:
        negative = np.mean(law.cdf(0.0) > 0.05)
        figure = f"every value is positive, and {negative:.0%} of one-step intervals reach below 0"
        found.append(finding("scale", figure, "Read the traces with transform='log'.", warn=negative > 0.01))
    return found


def _treatments(fit: Fit[GPProblem]) -> list[Finding]:
    counts = informants(fit.problem)
    if not counts:
        return []
    table, found = overlap(fit), []
    for name, count in counts.items():
        figure = f"{count:,} of {fit.data.n_subjects:,} were measured under it"
        advice = "More treated subjects are needed."
        found.append(finding(f"{name}: subjects", figure, advice, fail=count < FEW_SUBJECTS))
        own = table[table["treatment"] == name]
        worst = own.loc[(own["almost_never"] + own["almost_always"]).idxmax()]
        never, always = worst["almost_never"], worst["almost_always"]
        where = "" if worst["class"] == "all" else f" in class {worst['class']}"
        figure = f"a dose almost never follows {never:.0%} of measurements{where}, and almost always {always:.0%}"
        advice = "There the other choice is known only through the model's form. Ask about subjects treated both ways."
        found.append(finding(f"{name}: overlap", figure, advice, warn=never + always > MOST_ONE_SIDED))
    return found
