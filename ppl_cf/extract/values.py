"""The measured values of a cohort, as one long table."""

import pandas as pd

from ppl_cf.extract.charts import Charts
from ppl_cf.extract.ledger import Ledger

# The least and greatest possible, and the unit.
PLAUSIBLE = {
    "heart_rate": (10.0, 300.0, "a minute"),
    "lactate": (0.1, 40.0, "mmol/L"),
    "creatinine": (0.1, 50.0, "mg/dL"),
}


def value_table(charts: Charts, pressures: pd.DataFrame, urine: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Columns subject, time, name, value. The `pressures` and `urine` rates are those that episodes are made from."""
    parts = [pressures.assign(name="map"), urine.assign(name="urine_rate")]
    for name, rows in charts.values.items():
        least, most, unit = PLAUSIBLE[name]
        reason = f"missing or outside {least:g} to {most:g} {unit}"
        rows = ledger.keep(rows, rows.value.between(least, most), f"{name} values", reason)
        parts.append(rows.groupby(["subject", "time"], as_index=False).value.mean().assign(name=name))
    return pd.concat(parts)[["subject", "time", "name", "value"]].sort_values(["subject", "time", "name"])
