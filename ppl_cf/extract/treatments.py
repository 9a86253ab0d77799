"""Charted volumes become boluses, and charted rates become the starts and stops of infusions."""

import numpy as np
import pandas as pd

from ppl_cf.extract.charts import TIME_DECIMALS, Charts, stop_of
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.settings import Settings

LARGEST_VOLUME = 10_000.0  # mL in one entry
USUAL_SILENCE = 0.99  # a quantile of the hours between two charted rates
SHORTEST_HOLD = 2.0  # hours
INFUSION = ["subject", "event"]


def boluses(volumes: pd.DataFrame, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time, event. Bags charted at one instant are one dose."""
    unit = "fluid entries"
    plausible = volumes.value.between(0, LARGEST_VOLUME)
    volumes = ledger.keep(volumes, plausible, unit, f"volume missing or outside 0 to {LARGEST_VOLUME:g} mL")
    # Pumps report a 250 mL bag as 249.99998.
    volume, least_at_rate = volumes.value.round(), (settings.bolus_rate * volumes.hours).round()
    is_bolus = (volume >= settings.bolus_volume) & (volume >= least_at_rate)
    # Nobody runs a colloid for maintenance, and a dose of 25% albumin is only 50 mL.
    is_bolus |= (volumes.event == "colloid") & (volume > 0)
    reason = f"not a bolus: under {settings.bolus_volume:g} mL or {settings.bolus_rate:g} mL/h"
    return ledger.keep(volumes, is_bolus, unit, reason)[["subject", "time", "event"]].drop_duplicates()


def infusions(charts: Charts, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time, event: alternating starts and stops, with no stop for a drug that runs to the end."""
    sources = []
    if charts.rates is not None:
        sources.append(_runs_of_rates(charts.rates, settings, ledger))
    if charts.runs is not None:
        forward = charts.runs.stop > charts.runs.time
        sources.append(ledger.keep(charts.runs, forward, "pump runs", "does not end after it starts"))
    runs = _join_runs(pd.concat(sources), settings.longest_pause).merge(charts.cohort, on="subject")
    runs = runs[runs.time < runs.charted_until]
    # Nothing is charted on the ward, where these drugs are not given.
    stop = np.minimum(runs.stop, runs.charted_until)
    stops = runs.assign(time=stop, event=runs.event.map(stop_of))[stop < runs.end]
    return pd.concat([runs, stops])[["subject", "time", "event"]]


def _runs_of_rates(rates: pd.DataFrame, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """A rate holds until the next, or until the chart has been silent for longer than is usual at that site.

    Some hospitals chart hourly and others once a shift, so one limit for all would invent either restarts or hours of
    treatment. Stopping at the last charted rate would put a stop just before every death on a running drug.
    """
    rates = ledger.keep(rates, rates.value >= 0, "infusion rates", "rate missing, negative or not a number")
    # One pump is often charted in two units at once, and a drug may run in two lines.
    rates = rates.groupby(["site", *INFUSION, "time"], as_index=False).value.max()
    silence = rates.groupby(INFUSION).time.shift(-1) - rates.time
    while_running = silence.where((rates.value > 0) & (silence <= settings.rate_valid_for))
    usual = rates.site.map(while_running.groupby(rates.site).quantile(USUAL_SILENCE, interpolation="higher"))
    stop = rates.time + np.fmin(silence, np.fmax(usual.astype(float), min(SHORTEST_HOLD, settings.rate_valid_for)))
    return rates.assign(stop=stop).loc[rates.value > 0, [*INFUSION, "time", "stop"]]


def _join_runs(runs: pd.DataFrame, longest_pause: float) -> pd.DataFrame:
    runs = runs.round({"stop": TIME_DECIMALS}).sort_values([*INFUSION, "time"], ignore_index=True)
    ran_until = runs.assign(stop=runs.groupby(INFUSION).stop.cummax()).groupby(INFUSION).stop.shift()
    resumes = (runs.time - ran_until).round(TIME_DECIMALS - 1) <= longest_pause
    return runs.groupby((~resumes).cumsum()).agg({"subject": "first", "event": "first", "time": "min", "stop": "max"})
