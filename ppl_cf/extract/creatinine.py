"""Serum creatinine and dialysis in MIMIC's ICU stays, as traces for a counterfactual Gaussian process."""

from pathlib import Path

import numpy as np
import pandas as pd

from ppl_cf.errors import InputError, require_known
from ppl_cf.extract import dialysis
from ppl_cf.extract.files import make_folder, write_files
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.mimic import MIMIC3, MIMIC4, ItemReader, laboratory_values, read_stays
from ppl_cf.extract.mimic_items import LABORATORY
from ppl_cf.extract.settings import DATABASES, Settings
from ppl_cf.extract.tables import Tables

LAYOUTS = {"mimic3": MIMIC3, "mimic4": MIMIC4}
HIGHEST = 50.0  # mg/dL
DOSE_HOURS = 24.0

STUDY = """title = "Creatinine and dialysis in {database}"
seed = 0

[data]
# Hours from ICU admission. A dose is the start of a session of dialysis, or of each further day of it.
measurements = "creatinine.csv"
doses = "dialysis.csv"
subjects = "stays.csv"
group = "patient"
transform = "log"
unit = "hours"

[model]
classes = 1
mean = "first"
covariance = ["integrated_ou", "intercept"]
response = {{ dialysis = {{ shape = "short_long" }} }}

[[whatif]]
name = "no dialysis"
withhold = "dialysis"
among = "treated"
"""


def extract_creatinine(database: str, folder: str | Path, out: str | Path, settings: Settings) -> pd.DataFrame:
    """Write creatinine.csv, dialysis.csv, stays.csv, exclusions.csv and study.toml into `out`; return the exclusions.

    The cohort is every adult ICU stay with two values or more, septic or not. A trace ends with its ICU stay, since
    dialysis on the ward is not charted.
    """
    require_known(database, LAYOUTS, "database with creatinine")
    layout, tables, ledger, out = LAYOUTS[database], Tables(folder, settings.threads), Ledger(), make_folder(out)
    stays = read_stays(layout, tables).dropna(subset="icu_exit")
    stays = ledger.keep(stays, stays.age >= settings.min_age, "stays", f"age under {settings.min_age:g} or unknown")
    stays = stays.assign(charted_until=stays.icu_exit)[["subject", "patient", "intime", "charted_until"]]
    values = _creatinine(tables, stays, ledger)
    enough = stays.subject.map(values.groupby("subject").size()) >= 2
    stays = ledger.keep(stays, enough, "stays", "fewer than two creatinine values")
    reader = ItemReader(layout, tables, stays[["subject", "intime", "charted_until"]], ledger)
    doses = _doses(dialysis.sessions(reader), stays)
    if doses.empty:
        raise InputError(f"None of the {len(stays):,} stays with two creatinine values had dialysis.")

    files = {"creatinine": values[values.subject.isin(stays.subject)], "dialysis": doses}
    files |= {"stays": stays[["subject", "patient"]].sort_values("subject"), "exclusions": ledger.table()}
    write_files(files, STUDY.format(database=DATABASES[database]), out)
    return files["exclusions"]


def _creatinine(tables: Tables, stays: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    rows = laboratory_values(tables, stays)
    rows = rows[(rows.item == LABORATORY["creatinine"]) & (rows.time >= 0)]
    plausible = (rows.value > 0) & (rows.value <= HIGHEST)
    rows = ledger.keep(rows, plausible, "creatinine values", f"missing, or not in (0, {HIGHEST:g}] mg/dL")
    return rows.groupby(["subject", "time"], as_index=False).value.mean()


def _doses(sessions: pd.DataFrame, stays: pd.DataFrame) -> pd.DataFrame:
    stop = np.minimum(sessions.stop, sessions.subject.map(stays.set_index("subject").charted_until))
    days = np.maximum(np.ceil((stop - sessions.time) / DOSE_HOURS), 1).astype(int)
    doses = sessions.loc[sessions.index.repeat(days)]
    time = doses.time + DOSE_HOURS * doses.groupby(level=0).cumcount()
    return pd.DataFrame({"subject": doses.subject, "time": time, "event": "dialysis"})
