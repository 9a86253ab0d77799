"""Charted pressures and urine become the onsets of episodes, and the spells in which no onset could be seen."""

import warnings

import pandas as pd

from ppl_cf.data.episodes import Episodes, episodes
from ppl_cf.errors import DataWarning
from ppl_cf.extract.charts import TIME_DECIMALS, Charts
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.settings import Settings

PLAUSIBLE_PRESSURE = (20.0, 200.0)  # mmHg
PLAUSIBLE_URINE = (0.0, 5000.0)  # mL in one entry
PLAUSIBLE_WEIGHT = (25.0, 300.0)  # kg
LINE_IN_USE_HOURS = 1.0
ROUNDING = 10.0 ** (1 - TIME_DECIMALS)
MOMENT = ["subject", "time"]


def pressure_readings(charts: Charts, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time and value, in mmHg."""
    unit, (least, most) = "pressure readings", PLAUSIBLE_PRESSURE
    rows = charts.pressures.sort_values([*MOMENT, "arterial"], ascending=[True, True, False])
    rows = ledger.keep(rows, rows.value.between(least, most), unit, f"missing or outside {least:g} to {most:g} mmHg")
    # A cuff and a line often disagree, and taking them in turn would invent episodes.
    since_line = rows.time - rows.time.where(rows.arterial).groupby(rows.subject).ffill()
    trusted = rows.arterial | ~(since_line <= LINE_IN_USE_HOURS + ROUNDING)
    rows = ledger.keep(rows, trusted, unit, "by cuff, while an arterial line is in use")
    return rows.groupby(MOMENT, as_index=False).value.mean()


def low_pressure(readings: pd.DataFrame, charts: Charts, settings: Settings, ledger: Ledger) -> Episodes:
    return _onsets(
        readings, "low_pressure", settings.low_pressure, settings.pressure_valid_for, charts, settings, ledger
    )


def urine_readings(charts: Charts, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time and value, in mL/kg/h."""
    weight = _weights(charts, settings, ledger)
    rates = _urine_rates(charts.urine, settings, ledger)
    return rates.assign(value=rates.value / rates.subject.map(weight))


def low_urine(readings: pd.DataFrame, charts: Charts, settings: Settings, ledger: Ledger) -> Episodes:
    return _onsets(readings, "low_urine", settings.low_urine, settings.urine_valid_for, charts, settings, ledger)


def _weights(charts: Charts, settings: Settings, ledger: Ledger) -> pd.Series:
    """Each subject's first plausible weight: later ones include the fluid given."""
    plausible = charts.weights[charts.weights.value.between(*PLAUSIBLE_WEIGHT)].sort_values(["time", "value"])
    weight = plausible.groupby("subject").value.first().reindex(charts.cohort.subject)
    ledger.adjust(weight.isna(), "stays", f"no plausible weight: {settings.default_weight:g} kg assumed")
    return weight.fillna(settings.default_weight)


def _urine_rates(urine: pd.DataFrame, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """At each entry, the sum of the latest rates (mL/h) of all the sources in use.

    Each source is emptied in its own time, so volumes cannot be pooled: a bag that fills over a shift would count in
    one hour, and the other hours would look too little. A source is in use until `urine_valid_for` after its last
    entry, and while its rate is unknown so is the sum.
    """
    rates = _collections(urine, settings, ledger)
    moments = rates[MOMENT].drop_duplicates().merge(rates[["subject", "source"]].drop_duplicates())
    latest = pd.merge_asof(
        moments.sort_values("time"),
        rates.assign(charted=rates.time).sort_values("time"),
        on="time",
        by=["subject", "source"],
        tolerance=settings.urine_valid_for + ROUNDING,
    ).dropna(subset="charted")
    sums = latest.assign(unknown=latest.value.isna()).groupby(MOMENT, as_index=False)[["value", "unknown"]].sum()
    reason = f"start unknown, over {settings.urine_valid_for:g} hours long, or part of the volume unknown"
    return ledger.keep(sums, sums.unknown == 0, "urine collections", reason)[[*MOMENT, "value"]]


def _collections(urine: pd.DataFrame, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """At each entry, mL/h since its source's latest entry that is at least `urine_window` old; NaN if unknown.

    An unknown volume spoils every collection that holds it. Were it only dropped, the rest would look too little.
    """
    least, most = PLAUSIBLE_URINE
    known = urine.measured & urine.value.between(least, most)
    ledger.keep(urine, known, "urine entries", f"not measured, or outside {least:g} to {most:g} mL")
    entries = urine.assign(volume=urine.value.where(known, 0.0), unknown=~known)
    entries = entries.groupby(["subject", "source", "time"])[["volume", "unknown"]].sum()
    totals = entries.groupby(["subject", "source"]).cumsum().reset_index().sort_values("time")
    spans = pd.merge_asof(
        totals.assign(latest=totals.time - settings.urine_window + ROUNDING),
        totals.assign(latest=totals.time),
        on="latest",
        by=["subject", "source"],
        suffixes=("", "_before"),
    )
    hours = spans.time - spans.time_before
    judged = (hours <= settings.urine_valid_for + ROUNDING) & (spans.unknown == spans.unknown_before)
    return spans[[*MOMENT, "source"]].assign(value=((spans.volume - spans.volume_before) / hours).where(judged))


def _onsets(
    readings: pd.DataFrame,
    name: str,
    below: float,
    valid_for: float,
    charts: Charts,
    settings: Settings,
    ledger: Ledger,
) -> Episodes:
    windows = charts.cohort[["subject", "start"]].assign(end=charts.cohort.charted_until)
    if readings.empty:
        never = windows.rename(columns={"end": "stop"}).assign(event=name)
        return Episodes(readings[MOMENT].assign(event=name), never)
    # Rounded, so that a rate of exactly the threshold does not fall under it by the rounding of its times.
    readings = readings.sort_values(MOMENT).round({"value": 4})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the ledger counts the same thing
        found = episodes(
            readings, name=name, below=below, valid_for=valid_for, clear_for=settings.clear_for, subjects=windows
        )
    low = readings.value < below
    runs = readings[low & ~low.groupby(readings.subject).shift(fill_value=False)]
    has_onset = runs.merge(found.events, on=MOMENT, how="left").event.notna().set_axis(runs.index)
    reason = f"no onset: no current reading before it, or within {settings.clear_for:g} h of the last low one"
    ledger.keep(runs, has_onset, f"runs of {name}", reason)
    return found
