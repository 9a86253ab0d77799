"""Wards in which a noisy sign drives dosing and outcomes. They share neither code nor form with the model.

They run in small discrete steps. The sign is smooth or jumps, outcomes follow the true sign and not an estimate of it,
and a dose's effect rises and wears off in straight lines.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tests.support.timed import Study, table_of

HOURS, WIDTH = 24.0, 0.05
STEPS = round(HOURS / WIDTH)
CHART_CENTRE, CHART_UNIT = 100.0, 15.0


@dataclass(frozen=True)
class SignWard:
    lowers: float  # the sign, at a dose's peak
    protects: float  # the share of the outcome's rate that a dose takes away, whatever the sign
    rate: Callable[[np.ndarray], np.ndarray]  # of the outcome, from the true sign
    subjects: int
    outcome: str = "crisis"
    at_visits: bool = True  # or else doses come at any time, going by the last chart
    jumps: bool = False  # and then the charts have outliers too

    def course(self, seed, subjects, decide=None):
        """[step, subject] outcomes, doses and charts. `decide(charted)` replaces practice at each visit."""
        rng, shape = np.random.default_rng(seed), (STEPS, subjects)
        untreated, (outcome_noise, dose_noise) = self._untreated(rng, subjects), rng.random((2, *shape))
        error = 0.4 * (rng.standard_t(3, shape) * 0.7 if self.jumps else rng.normal(size=shape))
        visits = np.zeros((STEPS + 60, subjects), bool)
        visits[np.minimum(rng.integers(15, 46, (32, subjects)).cumsum(0) - 15, STEPS), np.arange(subjects)] = True
        wearing = np.interp(np.arange(1, STEPS + 1) * WIDTH, [0, 0.5, 5], [0, 1, 0])
        drug, charts = np.zeros(shape), np.full(shape, np.nan)
        outcomes, doses = np.zeros((2, *shape), bool)
        charted, alive = np.zeros(subjects), np.ones(subjects, bool)
        for step in range(STEPS):
            sign = untreated[step] - self.lowers * drug[step]
            rate = self.rate(sign) * (1 - self.protects * np.minimum(drug[step], 1))
            outcomes[step] = alive & (outcome_noise[step] < WIDTH * rate)
            alive &= ~outcomes[step] | (self.outcome != "death")
            seen = visits[step] & alive
            charted = np.where(seen, np.rint(CHART_UNIT * (sign + error[step])) / CHART_UNIT, charted)
            charts[step, seen] = CHART_CENTRE + CHART_UNIT * charted[seen]
            urge = 0.04 + 0.5 * np.clip((charted + 0.2) / 1.7, 0, 1)
            if decide is not None:
                doses[step] = seen & decide(CHART_CENTRE + CHART_UNIT * charted)
            elif self.at_visits:
                doses[step] = seen & (dose_noise[step] < urge)
            else:
                doses[step] = alive & (dose_noise[step] < WIDTH * urge / 1.5)
            drug[step + 1 :, doses[step]] += wearing[: STEPS - step - 1, None]
        return outcomes, doses, charts

    def _untreated(self, rng, subjects):
        own, hours = rng.normal(0, 0.5, subjects), np.arange(STEPS)[:, None] * WIDTH
        if self.jumps:
            spell = np.cumsum(rng.random((STEPS, subjects)) < WIDTH / 6, axis=0)
            return own + np.take_along_axis(rng.gamma(4, 0.4, (STEPS, subjects)) - 1.4, spell, axis=0)
        speed, phase = rng.exponential(0.3, (12, 1, subjects)), rng.uniform(0, 2 * np.pi, (12, 1, subjects))
        return own + 0.5 - hours / 40 + 0.8 * np.sqrt(2 / 12) * np.cos(speed * hours + phase).sum(0)

    def study(self, seed, subjects=None):
        subjects = subjects or self.subjects
        outcomes, doses, charts = self.course(seed, subjects)
        withheld = self.course(seed, subjects, lambda charted: charted == np.inf)[0]
        rng = np.random.default_rng([seed, 1])
        # Visits and doses come as a step ends. Within it, no outcome could follow them, as if they protected.
        step_end = np.broadcast_to(np.arange(1, STEPS + 1)[:, None] * WIDTH, doses.shape)
        outcome_time, given = step_end - WIDTH * rng.random(doses.shape), table_of(step_end, drug=doses)
        events = pd.concat([table_of(outcome_time, **{self.outcome: outcomes}), given], ignore_index=True)
        values = table_of(step_end, sign=~np.isnan(charts)).rename(columns={"event": "name"})
        reading = {
            "subjects": pd.DataFrame({"subject": range(subjects), "end": HOURS}),
            "measurements": values.assign(value=charts[~np.isnan(charts)]),
            "treatments": ["drug"],
            **({"terminal": ["death"], "horizon": HOURS} if self.outcome == "death" else {"outcomes": ["crisis"]}),
        }
        return Study(events, reading, self.outcome, (withheld.sum() - outcomes.sum()) / subjects)


def _rising(sign):
    return 0.5 * np.logaddexp(0, 1.5 * sign) + 0.05


ON_THE_SIGN = SignWard(0.8, 0.0, lambda sign: 0.015 * np.exp(sign), subjects=400, outcome="death")
PAST_THE_SIGN = SignWard(0.0, 0.4, _rising, subjects=150, at_visits=False)
BOTH = SignWard(0.5, 0.25, lambda sign: 0.2 + 0.25 * np.abs(sign + 0.3) ** 1.5, subjects=150, jumps=True)
INERT = replace(PAST_THE_SIGN, protects=0.0, at_visits=True)
WARDS = {"on the sign": ON_THE_SIGN, "past the sign": PAST_THE_SIGN, "both": BOTH, "not at all": INERT}
