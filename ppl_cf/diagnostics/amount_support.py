"""Were the amounts that a change asks for ever given in like situations?"""

from collections.abc import Sequence

import numpy as np

from ppl_cf.counterfactual.plan import AskedAmount
from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.amount_density import PREVIOUS, amount_rows
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.timeline import choices_made

TAIL = 0.01  # of the residuals, on each side
SOME_OUTSIDE, TOO_MANY_OUTSIDE = 0.1, 0.25  # shares of the doses


def amount_finding(fit: Fit[HawkesProblem], kind: int, asked: Sequence[AskedAmount]) -> Finding:
    """Each real dose stands for a situation. An amount is outside if it, or its residual there, is extreme."""
    scales, name = fit.problem.amount_scales, fit.data.types[kind]
    given, usual = _given_and_usual(fit, kind)
    low, high = np.quantile(given - usual, [TAIL, 1 - TAIL])
    least, most = np.log(np.array([scales.least[kind], scales.most[kind]]) / scales.typical[kind])
    slack = np.sqrt(scales.rounding[kind])
    lowest, highest = np.maximum(usual + low, least) - slack, np.minimum(usual + high, most) + slack

    def outside(one: AskedAmount) -> float:
        wanted = np.log(one.factor) + (given if one.amount is None else np.log(one.amount / scales.typical[kind]))
        return float(np.mean((wanted < lowest) | (wanted > highest)))

    worst = max(asked, key=outside)
    share = outside(worst)
    what = f"{worst.factor:g} times each amount" if worst.amount is None else f"{worst.amount * worst.factor:.3g}"
    figure = (
        f"{what} is outside what like situations had for {share:.0%} of doses "
        f"(all amounts: {scales.least[kind]:.3g} to {scales.most[kind]:.3g})"
    )
    advice = "The effect of such amounts is extrapolated. Ask about amounts nearer to those that were given."
    return finding(f"{name}: amounts", figure, advice, warn=share > SOME_OUTSIDE, fail=share > TOO_MANY_OUTSIDE)


def _given_and_usual(fit: Fit[HawkesProblem], kind: int) -> tuple[np.ndarray, np.ndarray]:
    """[dose] log relative amounts, and their means but for the amount before, which a change would alter too."""
    problem, data, structure = fit.problem, fit.data, fit.problem.structure
    columns = [column for column, own in enumerate(structure.titrated) if structure.drugs[own] == kind]
    if columns:
        timeline, weights = problem.timeline, problem.parameters(fit.centre).amount_effect[structure.titrated, PREVIOUS]
        rows = amount_rows(timeline, data, structure, problem.amount_scales, choices_made(timeline, structure)[0])
        usual = problem.read(fit.centre).amount_mean - weights * rows.previous
        dosed = (rows.doses > 0) & timeline.inside[:, None] & np.isin(range(len(weights)), columns)
        if dosed.any():
            return np.asarray(rows.total[dosed] / rows.doses[dosed]), usual[dosed]
    given = np.log(problem.amount_scales.relative(data.rows.where(data.kind == kind)))
    return given, np.zeros_like(given)
