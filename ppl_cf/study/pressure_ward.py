"""The demo's ward, which runs in small steps of time and shares no code or form with the model.

Pressure wanders, and is charted with noise about every two hours. Crises follow the true pressure. At each reading a
clinician may give a pressor, more readily the lower it is; so doses keep company with crises, though they prevent them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

HOURS, WIDTH = 24.0, 0.05
STEPS = round(HOURS / WIDTH)
RISE = 12.0  # mmHg at a dose's peak
AFTER_A_DOSE = RISE * np.interp(np.arange(1, STEPS + 1) * WIDTH, [0, 0.5, 5], [0, 1, 0])


class Course(NamedTuple):
    """Each is [step, subject]."""

    crises: np.ndarray
    doses: np.ndarray
    readings: np.ndarray  # NaN where none was taken

    def tables(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The events and the values. Readings and doses come as a step ends, and crises anywhere within it."""

        def rows(marks: np.ndarray, **columns: object) -> pd.DataFrame:
            step, subject = np.nonzero(marks)
            return pd.DataFrame({"subject": subject, "time": ((step + 1) * WIDTH).round(2), **columns})

        crises, charted = rows(self.crises, event="crisis"), ~np.isnan(self.readings)
        crises["time"] -= WIDTH * np.random.default_rng([seed, 1]).random(len(crises))
        events = pd.concat([crises, rows(self.doses, event="pressor")])
        values = rows(charted, name="pressure", value=self.readings[charted])
        return events.sort_values(["subject", "time"]), values.sort_values(["subject", "time"])


def run_ward(subjects: int, seed: int, threshold: float | None = None) -> Course:
    """Under practice, or with a dose at each reading under `threshold`. One seed gives both the same luck."""
    rng, shape = np.random.default_rng(seed), (STEPS, subjects)
    speed, phase = rng.exponential(0.3, (8, 1, subjects)), rng.uniform(0, 2 * np.pi, (8, 1, subjects))
    waves = np.cos(speed * WIDTH * np.arange(STEPS)[:, None] + phase)
    pressure = rng.normal(70, 5, subjects) + 4 * waves.sum(0)
    is_charted = np.zeros((STEPS + 1, subjects), bool)
    is_charted[np.minimum(rng.integers(25, 56, (20, subjects)).cumsum(0) - 25, STEPS), np.arange(subjects)] = True
    readings = np.where(is_charted[:STEPS], rng.normal(0, 3, shape), np.nan)
    whim, doses = rng.random(shape), np.zeros(shape, bool)
    for step in range(STEPS):
        readings[step] = reading = np.rint(pressure[step] + readings[step])
        urge = 0.05 + 0.55 * expit((65 - reading) / 5)
        doses[step] = whim[step] < urge if threshold is None else reading < threshold
        pressure[step + 1 :, doses[step]] += AFTER_A_DOSE[: STEPS - step - 1, None]
    rate = 0.04 + 0.2 * np.logaddexp(0, (68 - pressure) / 5)
    return Course(rng.random(shape) < WIDTH * rate, doses, readings)
