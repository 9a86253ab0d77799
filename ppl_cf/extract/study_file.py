"""The study file that goes with an extraction."""

import json
import textwrap
from dataclasses import asdict

import pandas as pd

from ppl_cf.errors import InputError
from ppl_cf.extract.charts import OUTCOMES, TERMINAL, VASOPRESSORS, Charts
from ppl_cf.extract.outcomes import PLAUSIBLE_PRESSURE
from ppl_cf.extract.settings import Settings

DOSE_PRICE = -0.1
EARLIER = (
    "Charted start times can be off by an hour or more, which is the size of this shift. The model adds an hour of the "
    "drug's average effect; it cannot learn whether the first hour matters more than a later one."
)
ONE_STATE = [
    "# The pressure stands in for severity. If the verdict asks for one more state, give it one.",
    "states = 1",
]
HOUR_OF_LOW_PRESSURE = -0.5
LEAST_READINGS = 100  # with fewer, the study takes the onsets of low pressure in place of the pressures


def study_text(title: str, charts: Charts, events: pd.DataFrame, readings: int, settings: Settings) -> str:
    """`readings` is the number of mean pressures."""
    inside = events[events.time > events.subject.map(charts.cohort.set_index("subject").start)]
    subjects = inside.groupby("event").subject.nunique().reindex([*OUTCOMES, *charts.fluids, *charts.infusions])
    subjects = subjects.fillna(0).astype(int)
    is_measured = readings >= LEAST_READINGS
    outcomes = [name for name in OUTCOMES if subjects[name] > 0 and not (is_measured and name == "low_pressure")]
    terminal = [name for name in TERMINAL if name in set(charts.cohort.fate)]
    if not outcomes and not terminal:
        raise InputError(f"Nobody had an outcome within {settings.horizon:g} hours. Lengthen the horizon.")
    treatments = _modelled(subjects.drop(list(OUTCOMES)), charts, len(outcomes) + len(terminal), settings)
    fluids = [name for name in treatments if name in charts.fluids]
    pressors = [name for name in treatments if name in VASOPRESSORS]
    left_out = subjects.drop([*outcomes, *treatments, *(["low_pressure"] if is_measured else [])])
    used = ", ".join(f"{name}={value:g}" for name, value in asdict(settings).items())

    lines = [
        *textwrap.wrap(f"Extracted with: {used}", 120, initial_indent="# ", subsequent_indent="# "),
        f"title = {json.dumps(title)}",
        "seed = 0",
        "",
        "[data]",
        "# Hours from ICU admission. After the ICU stay only death and discharge from hospital are recorded.",
        "# To model how much was given, read events_with_amounts.csv. That takes more stays, and longer.",
        *_pairs(events="events.csv", subjects="subjects.csv", gaps="gaps.csv", unit="hours"),
        *(_measured_pressures() if is_measured else []),
        *_pairs(outcomes=outcomes, terminal=terminal, horizon=float(settings.horizon)),
        f"# The commonest treatments that began in {settings.min_subjects} subjects or more, up to max_types.",
        *(f"# Left out: {name} (subjects: {count})" for name, count in left_out.items()),
        *_pairs(treatments=treatments, infusions=[name for name in treatments if name in charts.infusions]),
        *_pairs(group="patient", covariates=["age"] if charts.cohort.age.nunique() > 1 else []),
        "",
        "[model]",
        *(ONE_STATE if is_measured else ["states = 2"]),
    ]
    for drug in pressors[:1]:
        lines += ["", "# Uses hindsight: nobody knew an hour before that the drug would be started.", "[[whatif]]"]
        lines += _pairs(
            name=f"{drug} an hour earlier", shift=drug, by=-1.0, doses="first", among="treated", note=EARLIER
        )
    for treatment in pressors[:1] + fluids[:1]:
        lines += ["", "[[whatif]]", *_pairs(name=f"no {treatment}", withhold=treatment, among="treated")]
    for trigger, options, longest_delay in (("low_urine", fluids, 4.0), ("low_pressure", pressors, 2.0)):
        if options and trigger in outcomes:
            lines += ["", "[[rule]]", *_pairs(when=trigger, give=[*options, "nothing"], delay=[0.1, longest_delay])]
    low = f'name = "map", below = {settings.low_pressure:g}'
    if is_measured and pressors:
        lines += ["", "[[rule]]", f"when = {{ {low} }}", *_pairs(give=[*pressors, "nothing"], delay=[0.1, 2.0])]
    values = {"low_pressure": -1, "low_urine": -3, "death": -50, "discharge": 0} | dict.fromkeys(treatments, DOSE_PRICE)
    weights = ", ".join(f"{name} = {values[name]}" for name in outcomes + terminal + treatments)
    lines += ["", "# These weights are judgements, not findings: put in your own. The small ones price each dose."]
    lines += ["[reward]", 'kind = "count"', f"weights = {{ {weights} }}"]
    if is_measured:
        lines += [f"time_past = [{{ {low}, weight = {HOUR_OF_LOW_PRESSURE} }}]"]
    return "\n".join([*lines, ""])


def _measured_pressures() -> list[str]:
    return [
        "# The model sees the mean pressure. Add any other variable of values.csv that you have the stays for.",
        *_pairs(measurements="values.csv", variables=["map"]),
        f"limits = {{ map = {list(PLAUSIBLE_PRESSURE)} }}",
    ]


def _modelled(subjects: pd.Series, charts: Charts, other_types: int, settings: Settings) -> list[str]:
    """The model has parameters for every pair of types, so rare treatments would cost much and say nothing."""
    room, chosen = settings.max_types - other_types, []
    for name in subjects[subjects >= settings.min_subjects].sort_values(ascending=False, kind="stable").index:
        types = 2 if name in charts.infusions else 1
        if types <= room:
            chosen.append(name)
            room -= types
    if not chosen:
        raise InputError(
            f"No treatment fits in the study: the commonest, {subjects.idxmax()}, went to {subjects.max()} subjects. "
            f"Lower min_subjects ({settings.min_subjects}) or raise max_types ({settings.max_types})."
        )
    return chosen


def _pairs(**values: object) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in values.items()]
