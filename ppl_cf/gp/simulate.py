"""The simulator of Schulam and Saria's appendix C. It uses dense matrices and none of the model's code."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.special import expit

from ppl_cf.errors import require_count, require_known
from ppl_cf.limits import require_within

HOURS, MEASUREMENTS = 24.0, 15
COEFFICIENTS = np.array([[1, 0.9, 0, -0.5, -1], [1, 1, 0.5, 0.2, 0.2], [-0.3, -0.2, -0.2, -0.3, -0.2]])
MATERN_SD, MATERN_LENGTH, NOISE_SD = 0.2, 8.0, 0.1
EFFECT, DURATION, WINDOW = 1.0, 2.0, 2.0
# The weight on the recent values, and each class's factor on the chance of a dose.
POLICIES = {
    "A": (-0.5, (1.0, 1.0, 1.0)),
    "B": (0.5, (1.0, 1.0, 1.0)),
    "C": (-0.5, (0.2, 0.9, 0.5)),
    "never": (0.0, (0.0, 0.0, 0.0)),
}


class SimulatedTraces(NamedTuple):
    measurements: pd.DataFrame  # subject, time, value
    treatments: pd.DataFrame  # subject, time, event
    truth: pd.DataFrame  # subject, class, and final: the value at hour 24 if no dose is acting then


def simulate_traces(
    subjects: int = 300, policy: str = "A", *, treat_until: float = HOURS, seed: int = 0
) -> SimulatedTraces:
    """A severity marker over 24 hours in three classes, which a drug raises by 1 for 2 hours.

    One seed gives the same subjects, measurement times and untreated values under every policy.

    Parameters
    ----------
    subjects
        How many.
    policy
        "A" treats low values more often and "B" high ones. "C" is "A", but also depends on the class. "never" gives no
        dose.
    treat_until
        No dose is given after this hour.

    Examples
    --------
    >>> measurements, treatments, truth = cf.simulate_traces(100, policy="B", seed=1)
    """
    require_count(subjects, "subjects")
    require_within("events", subjects * MEASUREMENTS, "Simulate fewer subjects.")
    require_count(seed, "seed", least=0)
    require_known(policy, POLICIES, "policy")
    weight, factors = POLICIES[policy]
    means = BSpline(np.arange(-16.0, 41, 8), COEFFICIENTS.T, 2)
    rng = np.random.default_rng(seed)
    measurements, doses, truth = [], [], []
    for subject in range(subjects):
        group, count = rng.integers(3), max(rng.poisson(MEASUREMENTS), 1)
        times = np.append(np.sort(rng.uniform(0, HOURS, count)), HOURS)
        apart = 3**0.5 * np.abs(times[:, None] - times) / MATERN_LENGTH
        covariance = MATERN_SD**2 * (1 + apart) * np.exp(-apart) + NOISE_SD**2 * np.eye(count + 1)
        values = means(times)[:, group] + np.linalg.cholesky(covariance) @ rng.normal(size=count + 1)
        last_dose = -np.inf
        for index, (time, uniform) in enumerate(zip(times, rng.random(count), strict=False)):
            values[index] += EFFECT * (time - last_dose <= DURATION)
            recent = values[np.searchsorted(times, time - WINDOW) : index + 1].mean()
            if time <= treat_until and uniform < factors[group] * expit(weight * recent):
                last_dose = time
                doses.append((subject, time, "drug"))
            measurements.append((subject, time, values[index]))
        truth.append((subject, group, values[-1]))
    return SimulatedTraces(
        pd.DataFrame(measurements, columns=["subject", "time", "value"]),
        pd.DataFrame(doses, columns=["subject", "time", "event"]),
        pd.DataFrame(truth, columns=["subject", "class", "final"]),
    )
