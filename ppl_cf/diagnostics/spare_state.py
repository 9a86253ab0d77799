"""Do the states hold the confounding? If they do, one more state changes nothing."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppl_cf.counterfactual.interventions import Withhold
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.replay import Cohort, Replay, Worlds
from ppl_cf.diagnostics.finding import Finding, finding, not_possible
from ppl_cf.diagnostics.residuals import MOST_SUBJECTS
from ppl_cf.diagnostics.states_supported import can_show_states, gain_by_chance
from ppl_cf.errors import InputError, RunawayError
from ppl_cf.fitting.fit import Fit
from ppl_cf.fitting.mode import find_mode
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.limits import LIMITS

REPLAYS = 16
OF_THE_EFFECT, OF_THE_COUNT = 0.2, 0.03  # a smaller change would not alter a decision


class Richer(NamedTuple):
    """The model with one more state, at its mode."""

    problem: HawkesProblem
    values: Values
    gain: float  # in log likelihood
    chance: float  # the gain that chance allows
    converged: bool


class SpareState:
    def __init__(self, fit: Fit[HawkesProblem]) -> None:
        self.fit = fit
        self.own = fit.problem.on(fit.data.sample(MOST_SUBJECTS, 0))

    @cached_property
    def _richer(self) -> Richer:
        own = self.own
        settings = replace(own.settings, states=own.components + 1, step=own.step)
        modelled = np.isin(np.arange(own.structure.types), own.structure.modelled)
        try:
            richer = HawkesProblem.bind(replace(settings, priors=None) if own.flat else settings, own.data, modelled)
        except InputError:  # the user's priors are written for their number of states
            richer = HawkesProblem.bind(replace(settings, priors=None), own.data, modelled)
        density, mode, _ = find_mode(richer, 0, 1, 300, self.fit.options.progress)
        gain = density(mode.point).by_subject.sum() - own.read(self.fit.estimate.values).log_evidence.sum()
        # On a sample of the subjects, all of the richer model's parameters are free to gain by chance.
        extra = len(mode.point) - len(self.fit.density.site) * (own.data is self.fit.data)
        chance = gain_by_chance(extra)
        return Richer(richer, density.values(mode.point), float(gain), chance, mode.stop == "converged")

    def finding(self, treatment: str, outcomes: list[str]) -> Finding:
        check, advice = f"{treatment}: one more state", "Fit more states, or add covariates, until the answer settles."
        if self.own.components == LIMITS["states"]:
            return not_possible(check, "the model has the most states allowed", "Rely on the other checks.")
        if not can_show_states(self.own.data, self.own.structure.once):
            return not_possible(check, "too few events recur to show a state", "Rely on the design and the covariates.")
        if not outcomes:
            return not_possible(check, "no outcome has enough events", "More records are needed.")
        richer, values, gain, chance, converged = self._richer
        if not gain > -chance or (gain <= chance and not converged):
            return not_possible(check, "the fit with one more state failed", "Make that fit yourself, and compare.")
        figure = f"gains {gain:.0f} in log likelihood (up to {chance:.0f} could be chance)"
        if gain <= chance:
            return finding(check, figure, advice)
        data = self.own.data
        columns = [data.types.index(name) for name in outcomes]
        observed = data.counts().mean(0)[columns]
        try:
            before, after = (
                _withheld(*model, treatment)[:, columns] - observed
                for model in ((self.own, self.fit.estimate.values), (richer, values))
            )
        except RunawayError:
            return finding(check, f"{figure}, and the replay runs away", advice, fail=True)
        noise = 3 * np.sqrt((before.var(0) + after.var(0)) / (REPLAYS - 1))
        before, after = before.mean(0), after.mean(0)
        allowed = np.max([OF_THE_EFFECT * np.abs(before), OF_THE_COUNT * observed, noise], axis=0)
        moved = np.abs(after - before) / (allowed + 1e-100)
        worst = int(np.argmax(moved))
        figure += f", and moves the effect of withholding on {outcomes[worst]} by {after[worst] - before[worst]:+.2g}"
        return finding(check, figure, advice, fail=moved[worst] > 1)


def _withheld(problem: HawkesProblem, values: Values, treatment: str) -> np.ndarray:
    """Mean counts [replay, type] without the treatment, at one set of values."""
    cohort = Cohort(problem, 0)
    replay, types = Replay(cohort, make_plan(Withhold(treatment), problem)), problem.structure.types

    def count(worlds: Worlds) -> np.ndarray:
        counts = cohort.require_sound(replay.everyone(worlds)).counts(types)
        return np.asarray(counts.reshape(len(worlds.numbers), -1, types).mean(1))

    return np.concatenate(cohort.each_chunk([values] * REPLAYS, count))
