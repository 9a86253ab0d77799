"""Worlds in which time matters. They run in small discrete steps, and share neither code nor form with the model.

Each gives its records, and the true change had the drug been withheld: the same subjects, with the same noise.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Study(NamedTuple):
    events: pd.DataFrame
    reading: dict  # the keywords of `read_events`
    outcome: str
    truth: float  # per subject


def table_of(times, **happened):
    """Columns subject, time, event, from masks [step, subject]."""
    parts = []
    for name, cells in happened.items():
        step, subject = np.nonzero(cells)
        parts.append(pd.DataFrame({"subject": subject, "time": times[step, subject], "event": name}))
    return pd.concat(parts, ignore_index=True)


def _steps(rng, length, width, subjects):
    """[step, subject] a time within each step."""
    return (np.arange(round(length / width))[:, None] + rng.random((round(length / width), subjects))) * width


def falling_hazard(works, seed, subjects=600):
    """Deaths come early, by a power law. An operation, done once and mostly later, cuts them by 40% for good."""
    rng, width = np.random.default_rng(seed), 0.05
    times = _steps(rng, 60, width, subjects)
    offered = rng.random(times.shape) < width * 0.04 * times / (times + 10)
    earlier = np.cumsum(offered, axis=0) - offered > 0
    noise, hazard = rng.random(times.shape), width * 0.07 * (times + 0.5) ** -0.7
    struck = noise < hazard * np.where(earlier & works, 0.6, 1)
    alive = np.cumsum(struck, axis=0) - struck == 0
    events = table_of(times, death=struck & alive, drug=offered & ~earlier & alive & ~struck)
    people = pd.DataFrame({"subject": range(subjects), "end": 60.0})
    reading = {"subjects": people, "terminal": ["death"], "treatments": ["drug"], "horizon": 60.0}
    return Study(events, reading, "death", (noise < hazard).any(0).mean() - struck.any(0).mean())


def recurrent(rng, width, crisis_rate, dose_rate, works, lasts, prompting=0.0):
    """A dose halves crises, less and less until it has worn off after `lasts`. A crisis prompts doses for a while.

    Returns the crises and doses [step, subject], and how many more crises each subject would have had without doses.
    """
    noise, subjects = rng.random((2, *crisis_rate.shape)), crisis_rate.shape[1]
    since_dose, since_crisis = np.full((2, subjects), np.inf)
    crises, doses = np.zeros(noise.shape, bool)
    for step in range(len(crises)):
        protection = 0.5 * works * np.maximum(1 - since_dose / lasts, 0)
        crises[step] = noise[0, step] < width * crisis_rate[step] * (1 - protection)
        doses[step] = noise[1, step] < width * (dose_rate[step] + prompting * (since_crisis < lasts / 5))
        since_dose = np.where(doses[step], 0, since_dose + width)
        since_crisis = np.where(crises[step], 0, since_crisis + width)
    return crises, doses, (noise[0] < width * crisis_rate).sum(0) - crises.sum(0)


def daily_rhythm(works, seed, subjects=80):
    """Crises peak at four in the morning, and most doses are given on the round from 8 to 11."""
    rng, width = np.random.default_rng(seed), 0.02
    times, admitted = _steps(rng, 72, width, subjects), rng.uniform(0, 24 * 30, subjects)
    hour = (admitted + times) % 24
    crisis_rate = 0.08 + 0.4 * np.exp(2 * (np.cos(2 * np.pi * (hour - 4) / 24) - 1))
    crises, doses, truth = recurrent(rng, width, crisis_rate, np.where(abs(hour - 9.5) < 1.5, 0.25, 0.03), works, 10)
    first = pd.Timestamp("2026-05-01")
    events = table_of(admitted + times, crisis=crises, drug=doses)
    events["time"] = first + pd.to_timedelta(events["time"], "h")
    people = pd.DataFrame({"subject": range(subjects), "start": first + pd.to_timedelta(admitted, "h")})
    reading = {"subjects": people, "end": 72.0, "outcomes": ["crisis"], "treatments": ["drug"]}
    return Study(events, reading, "crisis", truth.mean())


def dates_only(works, seed, subjects=100):
    """Crises prompt doses, often on the same day, and only the day is written down."""
    rng, width = np.random.default_rng(seed), 0.02
    times = _steps(rng, 60, width, subjects)
    rates = np.full(times.shape, 0.25), np.full(times.shape, 0.03)
    crises, doses, truth = recurrent(rng, width, *rates, works, 10, prompting=0.1)
    people = pd.DataFrame({"subject": range(subjects), "end": 60.0})
    reading = {"subjects": people, "outcomes": ["crisis"], "treatments": ["drug"]}
    return Study(table_of(np.ceil(times), crisis=crises, drug=doses), reading, "crisis", truth.mean())
