"""Wards with amounts, frailty, episodes and fast or slow effects. They share no code or form with the model.

They run in small discrete steps. Effects rise and fall in straight lines or in boxes, frailty is skewed, and an
episode's length is a store of work that is run down. Each gives its records, a question, and the true change.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

import ppl_cf as cf
from tests.support.timed import table_of

HOURS, WIDTH = 48.0, 0.05
STEPS = round(HOURS / WIDTH)
LAGS = np.arange(1, STEPS + 1) * WIDTH


class Asked(NamedTuple):
    events: pd.DataFrame
    reading: dict  # the keywords of `read_events`
    change: object
    total: str  # the row of the what-if's summary
    truth: float  # per subject


def _table(seed, amounts=None, **happened):
    shape = next(iter(happened.values())).shape
    rng = np.random.default_rng([seed, 1])
    parts = [
        table_of((np.arange(STEPS)[:, None] + rng.random(shape)) * WIDTH, **{name: cells})
        for name, cells in happened.items()
    ]
    if amounts is not None:
        parts[-1]["amount"] = amounts[amounts > 0]
    return pd.concat(parts, ignore_index=True)


def _reading(subjects, **roles):
    return {"subjects": pd.DataFrame({"subject": range(subjects), "end": HOURS}), "treatments": ["drug"], **roles}


def _spread(future, step, sizes, shape):
    """Add `shape`, by lag, to the later steps of the subjects whose `sizes` are not 0."""
    some, reach = np.flatnonzero(sizes), min(np.flatnonzero(shape)[-1] + 1, STEPS - step - 1)
    future[step + 1 : step + 1 + reach, some] += shape[:reach, None] * sizes[some]


def dosed_course(seed, subjects, factor=1.0, after_each_crisis=None):
    """A drug takes two hours to act. More of it prevents more crises, up to a limit, and brings on ever more bleeds.

    Doses are larger after a crisis. `after_each_crisis` is an amount that replaces practice.
    """
    rng, shape = np.random.default_rng(seed), (STEPS, subjects)
    noise, whim = rng.random((3, *shape)), rng.uniform(0.25, 1.75, shape)
    level, amounts, prompted = np.zeros((3, *shape))
    crises, bleeds = np.zeros((2, *shape), bool)
    wearing, last_dose = np.interp(LAGS, [0, 0.5, 2, 10], [0, 0, 1, 0]), np.full(subjects, -np.inf)
    for step in range(STEPS):
        crises[step] = noise[0, step] < WIDTH * 0.3 * (1 - 0.75 * np.tanh(level[step] / 12))
        bleeds[step] = noise[1, step] < WIDTH * (0.04 + 0.3 * np.minimum(level[step] / 30, 1.5) ** 2)
        if after_each_crisis is None:
            urgent = prompted[step] > 0
            amounts[step] = (noise[2, step] < WIDTH * (0.05 + 0.15 * urgent)) * np.rint((10 + 3 * urgent) * whim[step])
        else:
            amounts[step] = crises[step] * (step * WIDTH >= last_dose + 4) * after_each_crisis
            last_dose[amounts[step] > 0] = step * WIDTH
        _spread(level, step, amounts[step] * factor, wearing)
        _spread(prompted, step, crises[step], 1.0 * (LAGS <= 1.5))
    return crises, bleeds, amounts


def amounts(seed, subjects=120):
    crises, bleeds, given = dosed_course(seed, subjects)
    truth = (dosed_course(seed, subjects, 0.6)[0].sum() - crises.sum()) / subjects
    events = _table(seed, given, crisis=crises, bleed=bleeds, drug=given > 0)
    return Asked(
        events, _reading(subjects, outcomes=["crisis", "bleed"]), cf.Scale("drug", amount=0.6), "crisis", truth
    )


def frailty(seed, subjects=150):
    """The frail have more crises and more doses, each by its own curve. A dose cuts crises by 40% for four hours."""
    rng, shape = np.random.default_rng(seed), (STEPS, subjects)
    frail, noise = rng.gamma(2.0, 0.5, subjects), rng.random((2, *shape))
    doses, covered = noise[1] < WIDTH * 0.16 * frail / (1 + frail), np.zeros(shape)
    for step in range(STEPS):
        _spread(covered, step, doses[step], np.interp(LAGS, [0, 3, 5], [1, 1, 0]))
    untreated = WIDTH * (0.02 + 0.2 * frail)
    crises = noise[0] < untreated * (1 - 0.4 * np.minimum(covered, 1))
    truth = ((noise[0] < untreated).sum() - crises.sum()) / subjects
    return Asked(
        _table(seed, crisis=crises, drug=doses),
        _reading(subjects, outcomes=["crisis"]),
        cf.Withhold("drug"),
        "crisis",
        truth,
    )


def _ventilated(seed, subjects, treats):
    rng, shape = np.random.default_rng(seed), (STEPS, subjects)
    noise, needed = rng.random((2, *shape)), rng.gamma(2.0, 3.0, (STEPS, subjects))
    starts, stops, doses, running = np.zeros((4, *shape), bool)
    helped, left, episodes, everyone = np.zeros(shape), np.zeros(subjects), np.zeros(subjects, int), np.arange(subjects)
    for step in range(STEPS):
        running[step] = left > 0
        left -= running[step] * WIDTH * (1 + 0.8 * np.minimum(helped[step], 1))
        stops[step], starts[step] = running[step] & (left <= 0), ~running[step] & (noise[0, step] < WIDTH * 0.08)
        left = np.where(starts[step], needed[episodes, everyone], left)
        episodes += starts[step]
        doses[step] = treats & (noise[1, step] < WIDTH * np.where(running[step], 0.15, 0.03))
        _spread(helped, step, doses[step], np.interp(LAGS, [0, 6], [1, 0]))
    return starts, stops, doses, WIDTH * running.sum() / subjects


def episodes(seed, subjects=150):
    """A drug, given mostly during ventilation, only speeds its end."""
    starts, stops, doses, hours = _ventilated(seed, subjects, True)
    events = _table(seed, **{"ventilated": starts, "ventilated stop": stops, "drug": doses})
    reading = _reading(subjects, outcomes=["ventilated"], episodes=["ventilated"])
    return Asked(
        events, reading, cf.Withhold("drug"), "time in ventilated", _ventilated(seed, subjects, False)[3] - hours
    )


def fast_and_slow(seed, subjects=150):
    """A flare prompts an inert drug within the hour, and further flares over most of a day."""
    rng, shape = np.random.default_rng(seed), (STEPS, subjects)
    noise, (soon, later), (flares, doses) = rng.random((2, *shape)), np.zeros((2, *shape)), np.zeros((2, *shape), bool)
    for step in range(STEPS):
        flares[step] = noise[0, step] < WIDTH * (0.06 + later[step])
        doses[step] = noise[1, step] < WIDTH * (0.02 + soon[step])
        _spread(soon, step, flares[step], np.interp(LAGS, [0, 1], [1.4, 0]))
        _spread(later, step, flares[step], np.interp(LAGS, [0, 20], [0.06, 0]))
    return Asked(
        _table(seed, flare=flares, drug=doses),
        _reading(subjects, outcomes=["flare"]),
        cf.Withhold("drug"),
        "flare",
        0.0,
    )


def late_and_inhibited(seed, subjects=120):
    """A drug with no amounts acts from three to nine hours on. A seizure is followed by a quiet spell, and by doses."""

    def course(treats):
        rng, shape = np.random.default_rng(seed), (STEPS, subjects)
        noise, (quiet, covered), (fits, doses) = (
            rng.random((2, *shape)),
            np.zeros((2, *shape)),
            np.zeros((2, *shape), bool),
        )
        for step in range(STEPS):
            calm = np.minimum(quiet[step], 1)
            fits[step] = noise[0, step] < WIDTH * 0.35 * (1 - 0.8 * calm) * (1 - 0.5 * np.minimum(covered[step], 1))
            doses[step] = treats & (noise[1, step] < WIDTH * (0.03 + 0.12 * calm))
            _spread(quiet, step, fits[step], np.interp(LAGS, [0, 3], [1, 0]))
            _spread(covered, step, doses[step], np.interp(LAGS, [1, 3, 6, 12], [0, 1, 1, 0]))
        return fits, doses

    fits, doses = course(True)
    truth = (course(False)[0].sum() - fits.sum()) / subjects
    return Asked(
        _table(seed, seizure=fits, drug=doses),
        _reading(subjects, outcomes=["seizure"]),
        cf.Withhold("drug"),
        "seizure",
        truth,
    )


WARDS = {
    "amounts": amounts,
    "frailty": frailty,
    "episodes": episodes,
    "fast and slow": fast_and_slow,
    "late and inhibited": late_and_inhibited,
}
