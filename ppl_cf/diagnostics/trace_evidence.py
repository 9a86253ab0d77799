"""Can these traces answer a question? If their classes hold the confounding, one more changes nothing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ppl_cf.diagnostics.finding import Finding, finding, not_possible
from ppl_cf.diagnostics.spare_state import OF_THE_EFFECT
from ppl_cf.diagnostics.states_supported import gain_by_chance
from ppl_cf.diagnostics.verdict import Verdict, interval_findings
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import INTERVAL, Fit
from ppl_cf.fitting.mode import find_mode
from ppl_cf.gp.problem import GPProblem, Values
from ppl_cf.gp.tables import effect_table

BEARING = ("optimiser", "R-hat", "divergences", "one-step intervals", "scale")
STARTS = 2


class TraceEvidence:
    def __init__(self, fit: Fit[GPProblem]) -> None:
        self.fit = fit

    def verdict(self, treatments: Sequence[str], fit_checks: Sequence[Finding]) -> Verdict:
        reasons = {
            one: f"the fit failed its check of {one.check}"
            for one in fit_checks
            if one.check in BEARING and one.verdict != "ok"
        }
        for name in treatments:
            own = [one for one in fit_checks if one.check.rpartition(": ")[0] == name]
            reasons |= {one: f"{name}: {one.figure}" for one in own}
            if own:  # or else it has no response
                reasons[self._spare_class(name)] = (
                    f"the effect of {name} changes with one more class, a sign of confounding"
                )
            reasons |= {one: one.figure for one in interval_findings(name, self.fit.refusals(name))}
        return Verdict(tuple(reasons), tuple(why for one, why in reasons.items() if one.verdict == "fail"))

    @cached_property
    def _richer(self) -> tuple[GPProblem, Values, float, float] | None:
        """The model with one more class at its mode, its gain in log likelihood, and the gain that chance allows."""
        fit = self.fit
        try:
            settings = replace(fit.problem.settings, classes=fit.problem.components + 1, priors=None)
            problem = GPProblem.bind(settings, fit.data)
        except InputError:
            return None
        density, mode, _ = find_mode(problem, 0, STARTS, 300, fit.options.progress)
        gain = float(density(mode.point).by_subject.sum() - fit.log_likelihood)
        chance = gain_by_chance(len(mode.point) - len(fit.density.site))
        if not gain > -chance or (gain <= chance and mode.stop != "converged"):
            return None
        return problem, density.values(mode.point), gain, chance

    def _spare_class(self, treatment: str) -> Finding:
        check, advice = f"{treatment}: one more class", "Fit more classes, until the effect settles."
        if self._richer is None:
            return not_possible(check, "a model with one more class could not be fitted", "Rely on the design.")
        (problem, values, gain, chance), fit = self._richer, self.fit
        figure = f"gains {gain:.0f} in log likelihood (up to {chance:.0f} could be chance)"
        if gain <= chance:
            return finding(check, figure, advice)
        before, after = _mean_effects(fit.problem, fit.centre, treatment), _mean_effects(problem, values, treatment)
        drawn = [_mean_effects(fit.problem, one, treatment) for one in fit.pick(100, 0)]
        allowed = np.maximum(OF_THE_EFFECT * np.abs(before), np.ptp(np.quantile(drawn, INTERVAL, axis=0), axis=0) / 2)
        worst = np.argmax(np.abs(after - before) / (allowed + 1e-100))
        figure += f", and moves the response from {before[worst]:+.2g} to {after[worst]:+.2g}"
        return finding(check, figure, advice, fail=abs(after - before)[worst] > allowed[worst])


def _mean_effects(problem: GPProblem, values: Values, treatment: str) -> np.ndarray:
    """At each lag of `effects()`, on the model's scale and averaged over the classes."""
    table = effect_table(problem, [values], None, INTERVAL).query("treatment == @treatment")
    effect = np.log(table["ratio"]) if "ratio" in table else table["effect"]
    share = [1.0 if label == "all" else values["share"][label] for label in table["class"]]
    return np.asarray((effect * share).groupby(table["after"]).sum())
