"""Charted volumes become boluses, and charted rates become the starts and stops of infusions."""

import numpy as np
import pandas as pd

from ppl_cf.extract.charts import TIME_DECIMALS, Charts, stop_of
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.settings import Settings

LARGEST_VOLUME = 10_000.0  # mL in one entry
USUAL_SILENCE = 0.99  # a quantile of the hours between two charted rates
SHORTEST_HOLD = 2.0  # hours
ROUND_HOURS = 0.5
INFUSION = ["subject", "event"]


def boluses(volumes: pd.DataFrame, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time, event, amount. Bags charted at one instant are one dose."""
    unit = "fluid entries"
    plausible = volumes.value.between(0, LARGEST_VOLUME)
    volumes = ledger.keep(volumes, plausible, unit, f"volume missing or outside 0 to {LARGEST_VOLUME:g} mL")
    # Pumps report a 250 mL bag as 249.99998.
    volume, least_at_rate = volumes.value.round(), (settings.bolus_rate * volumes.hours).round()
    is_bolus = (volume >= settings.bolus_volume) & (volume >= least_at_rate)
    # Nobody runs a colloid for maintenance, and a dose of 25% albumin is only 50 mL.
    is_bolus |= _begins_a_colloid(volumes)
    reason = f"not a bolus: under {settings.bolus_volume:g} mL or {settings.bolus_rate:g} mL/h"
    bags = ledger.keep(volumes.assign(amount=volume), is_bolus, unit, reason)
    return bags.groupby(["subject", "time", "event"], as_index=False).amount.sum()


def _begins_a_colloid(volumes: pd.DataFrame) -> pd.Series:
    """A slow dose is charted in pieces, each hour or at each change of rate. Only the first is an event."""
    pieces = volumes[(volumes.event == "colloid") & (volumes.value.round() > 0)].sort_values("time")
    before = pieces.groupby("subject")[["time", "hours"]].shift()
    continues = (pieces.time - before.time - np.fmax(before.hours, 1.0)).round(TIME_DECIMALS - 1) <= 0
    return (~continues).reindex(volumes.index, fill_value=False)


def infusions(charts: Charts, settings: Settings, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time, event: alternating starts and stops, with no stop for a drug that runs to the end."""
    sources = []
    if charts.rates is not None:
        sources.append(_runs_of_rates(charts.rates, charts.sheets, settings, ledger))
    if charts.runs is not None:
        forward = charts.runs.stop > charts.runs.time
        sources.append(ledger.keep(charts.runs, forward, "pump runs", "does not end after it starts"))
    runs = _join_runs(pd.concat(sources), settings.longest_pause).merge(charts.cohort, on="subject")
    runs = runs[runs.time < runs.charted_until]
    # Nothing is charted on the ward, where these drugs are not given.
    stop = np.minimum(runs.stop, runs.charted_until)
    stops = runs.assign(time=stop, event=runs.event.map(stop_of))[stop < runs.end]
    return pd.concat([runs, stops])[["subject", "time", "event"]]


def _runs_of_rates(
    rates: pd.DataFrame, sheets: pd.DataFrame | None, settings: Settings, ledger: Ledger
) -> pd.DataFrame:
    """A rate holds until the next, or until the chart has been silent for longer than is usual at that site.

    Some hospitals chart hourly and others once a shift, so one limit for all would invent either restarts or hours of
    treatment. Stopping at the last charted rate would put a stop just before every death on a running drug.

    A silence between two positive rates is no pause, unless a sheet was filled in meanwhile without this drug.
    """
    rates = ledger.keep(rates, rates.value >= 0, "infusion rates", "rate missing, negative or not a number")
    # One pump is often charted in two units at once, and a drug may run in two lines.
    rates = rates.groupby(["site", *INFUSION, "time"], as_index=False).value.max()
    silence = rates.groupby(INFUSION).time.shift(-1) - rates.time
    while_running = silence.where((rates.value > 0) & (silence <= settings.rate_valid_for))
    usual = rates.site.map(while_running.groupby(rates.site).quantile(USUAL_SILENCE, interpolation="higher"))
    stop = rates.time + np.fmin(silence, np.fmax(usual.astype(float), min(SHORTEST_HOLD, settings.rate_valid_for)))
    following = rates.groupby(INFUSION)[["time", "value"]].shift(-1)
    ran_on = (following.value > 0) & (silence.round(TIME_DECIMALS - 1) <= settings.longest_silence)
    if sheets is not None:
        # One round of charting takes some minutes, so a sheet just before the next rate is that rate's own.
        ran_on &= ~(_next_sheet(rates.subject, stop, sheets) < following.time - ROUND_HOURS)
    return rates.assign(stop=stop.mask(ran_on, following.time)).loc[rates.value > 0, [*INFUSION, "time", "stop"]]


def _next_sheet(subject: pd.Series, time: pd.Series, sheets: pd.DataFrame) -> pd.Series:
    asked = pd.DataFrame({"subject": subject, "time": time.round(TIME_DECIMALS)}).sort_values("time")
    sheets = sheets.assign(filled=sheets.time).sort_values("time")
    found = pd.merge_asof(asked, sheets, on="time", by="subject", direction="forward")
    return found.filled.set_axis(asked.index).reindex(time.index)


def _join_runs(runs: pd.DataFrame, longest_pause: float) -> pd.DataFrame:
    runs = runs.round({"stop": TIME_DECIMALS}).sort_values([*INFUSION, "time"], ignore_index=True)
    ran_until = runs.assign(stop=runs.groupby(INFUSION).stop.cummax()).groupby(INFUSION).stop.shift()
    resumes = (runs.time - ran_until).round(TIME_DECIMALS - 1) <= longest_pause
    return runs.groupby((~resumes).cumsum()).agg({"subject": "first", "event": "first", "time": "min", "stop": "max"})
