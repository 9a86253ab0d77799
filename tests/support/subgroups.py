"""Wards whose patients differ in how a drug works. They share neither code nor form with the model.

Age and sex add to the rates of crises and of dosing, and a drug takes away a share of the crises, or adds one.
"""

import numpy as np
import pandas as pd

from tests.support.timed import Study, recurrent, table_of

WIDTH, HOURS = 0.04, 48.0
# How well the drug works: 1 halves the crises just after a dose.
WORKS = {
    "helps men, harms women": lambda age, male: np.where(male, 1.2, -0.6),
    "helps the old": lambda age, male: 1.2 / (1 + np.exp((60 - age) / 8)),
    "helps all alike": lambda age, male: np.full(len(age), 0.8),
}


def differing(kind, seed, subjects=200):
    """Its `truth` is each subject's own."""
    rng = np.random.default_rng(seed)
    age, male = rng.integers(35, 86, subjects), rng.random(subjects) < 0.5
    times = (np.arange(round(HOURS / WIDTH))[:, None] + rng.random((round(HOURS / WIDTH), subjects))) * WIDTH
    rates = (np.broadcast_to(rate, times.shape) for rate in (0.1 + age / 400 + 0.08 * male, age / 1500 + 0.03 * male))
    crises, doses, truth = recurrent(rng, WIDTH, *rates, WORKS[kind](age, male), 10, prompting=0.03)
    people = pd.DataFrame(
        {"subject": range(subjects), "end": HOURS, "age": age, "sex": np.where(male, "male", "female")}
    )
    reading = {"subjects": people, "covariates": ["age", "sex"], "outcomes": ["crisis"], "treatments": ["drug"]}
    return Study(table_of(times, crisis=crises, drug=doses), reading, "crisis", truth)
