"""How much was given, in one unit for each drug: mL of a fluid, units/min of vasopressin, and else mcg/kg/min."""

import numpy as np
import pandas as pd

from ppl_cf.data.names import change_of
from ppl_cf.extract.charts import Charts, stop_of
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.outcomes import PLAUSIBLE_WEIGHT
from ppl_cf.extract.treatments import INFUSION

IN_UNITS = "vasopressin"
UNIT = r"^(?P<what>mcg|mg|units?|u)/?(?P<per_kg>kg)?/?(?P<time>min|hour|hr)$"
MICROGRAMS = {"mcg": 1.0, "mg": 1000.0}
MINUTES = {"min": 1.0, "hour": 60.0, "hr": 60.0}


def with_rates(switches: pd.DataFrame, charts: Charts, ledger: Ledger) -> pd.DataFrame:
    """The starts and stops of infusions, with the column amount, and a row for each change of rate between them.

    A start whose rate cannot be told has no amount.
    """
    rates = charts.pump_rates[(charts.pump_rates.value > 0) & charts.pump_rates.subject.isin(charts.cohort.subject)]
    rates = rates.assign(amount=_converted(rates, charts.weights))
    reason = "no amount: the unit is blank or a volume, or needs a weight that is missing"
    rates = ledger.keep(rates, rates.amount.notna(), "rates for events_with_amounts.csv", reason)
    rates = rates.groupby([*INFUSION, "time"], as_index=False).amount.max()
    drug_of = {name: drug for drug in charts.infusions for name in (drug, stop_of(drug))}
    marks = switches.assign(event=switches.event.map(drug_of), runs=switches.event.isin(charts.infusions))
    rows = marks.merge(rates, how="outer", on=[*INFUSION, "time"]).sort_values([*INFUSION, "time"], ignore_index=True)
    is_switch, is_running = rows.runs.notna(), rows.groupby(INFUSION).runs.ffill().eq(True)
    before = rows.amount.groupby(is_switch.cumsum()).ffill().shift()
    ends = rows.subject.map(charts.cohort.set_index("subject").charted_until)
    changes = ~is_switch & is_running & (rows.amount != before) & (rows.time < ends)
    names = rows.event.where(is_running, rows.event.map(stop_of)).where(is_switch, rows.event.map(change_of))
    rows = rows.assign(event=names, amount=rows.amount.where(is_running))
    return rows.loc[is_switch | changes, ["subject", "time", "event", "amount"]]


def _converted(rates: pd.DataFrame, weights: pd.DataFrame) -> pd.Series:
    """To three significant digits, since a pump works out 0.1 as 0.09999. NaN where the unit cannot be told."""
    unit = rates.unit.astype("str").str.lower().str.replace(" ", "").str.extract(UNIT)
    weights = weights[weights.value.between(*PLAUSIBLE_WEIGHT)].sort_values("time").groupby("subject").value.first()
    weight, per_minute = rates.subject.map(weights), rates.value / unit.time.map(MINUTES).astype(float)
    by_mass = per_minute * unit.what.map(MICROGRAMS).astype(float) / weight.where(unit.per_kg.isna(), 1.0)
    by_units = (per_minute * weight.where(unit.per_kg.notna(), 1.0)).where(~unit.what.isin(list(MICROGRAMS)))
    amount = by_units.where(rates.event == IN_UNITS, by_mass)
    return amount.map(lambda rate: rate if np.isnan(rate) else float(f"{rate:.3g}")).astype(float)
