"""From an intensive-care database to the tables and the study file of a sepsis cohort."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from ppl_cf.errors import require_known
from ppl_cf.extract.amounts import with_rates
from ppl_cf.extract.charts import OUTCOMES, Charts, stop_of
from ppl_cf.extract.eicu import read_eicu
from ppl_cf.extract.files import make_folder, write_files
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.mimic import MIMIC3, MIMIC4, read_mimic
from ppl_cf.extract.outcomes import low_pressure, low_urine, pressure_readings, urine_readings
from ppl_cf.extract.settings import DATABASES, Settings
from ppl_cf.extract.study_file import study_text
from ppl_cf.extract.tables import Tables
from ppl_cf.extract.treatments import boluses, infusions
from ppl_cf.extract.values import value_table

READERS: dict[str, Callable[[Tables, Settings, Ledger], Charts]] = {
    "eicu": read_eicu,
    "mimic3": partial(read_mimic, MIMIC3),
    "mimic4": partial(read_mimic, MIMIC4),
}
DEFAULTS = Settings()


def extract(database: str, folder: str | Path, out: str | Path, settings: Settings = DEFAULTS) -> pd.DataFrame:
    """Write a sepsis cohort's events, values, subjects, gaps and exclusions as CSV, and study.toml, into `out`.

    Args:
        database: "eicu", "mimic3" or "mimic4".
        folder: The database's tables as they are distributed, .csv or .csv.gz.
        out: A folder, made if need be. Its tables are replaced together, once all are written; a study.toml that has
            been edited is kept.
        settings: The thresholds. docs/icu.md gives the definitions that they enter.

    Returns:
        One row for each step: its unit (stays, readings, ...), reason, and how many were excluded, adjusted and left.
    """
    require_known(database, DATABASES, "database")
    tables, ledger, out = Tables(folder, settings.threads), Ledger(), make_folder(out)
    charts = READERS[database](tables, settings, ledger)
    pressures, urine = pressure_readings(charts, ledger), urine_readings(charts, settings, ledger)
    onsets = [low_pressure(pressures, charts, settings, ledger), low_urine(urine, charts, settings, ledger)]
    values = value_table(charts, pressures, urine, ledger)
    ended = charts.cohort.dropna(subset="fate")
    outcomes = [found.events for found in onsets]
    outcomes.append(pd.DataFrame({"subject": ended.subject, "time": ended.end, "event": ended.fate}))
    fluids, switches = boluses(charts.volumes, settings, ledger), infusions(charts, settings, ledger)
    events = pd.concat([*outcomes, fluids.drop(columns="amount"), switches])
    with_amounts = pd.concat([*outcomes, fluids, with_rates(switches, charts, ledger)])
    gaps = pd.concat([*(found.gaps for found in onsets), _unwatched(charts, settings)])
    study = study_text(f"Sepsis in {DATABASES[database]}", charts, events, len(pressures), settings)

    subjects, exclusions = charts.cohort[["subject", "start", "end", "patient", "age"]], ledger.table()
    files = {
        "events": events.sort_values(["subject", "time", "event"]),
        "events_with_amounts": with_amounts.sort_values(["subject", "time", "event"]),
        "values": values,
        "subjects": subjects,
        "gaps": gaps[["subject", "event", "start", "stop"]].sort_values(["subject", "event", "start"]),
        "exclusions": exclusions,
    }
    write_files(files, study, out)
    return exclusions


def _unwatched(charts: Charts, settings: Settings) -> pd.DataFrame:
    """Gaps on the ward, and for what a hospital never charts.

    They run to the horizon, since someone who died or went home from the ward would otherwise have stayed on it.
    """
    cohort = charts.cohort.assign(stop=charts.cohort.start + settings.horizon)
    ward = cohort.assign(start=cohort.charted_until)[cohort.charted_until < cohort.end]
    parts = []
    for name in (*OUTCOMES, *charts.fluids, *charts.infusions, *map(stop_of, charts.infusions)):
        never = cohort[cohort.subject.isin(charts.unrecorded.get(name, []))]
        parts += [never.assign(event=name), ward[~ward.subject.isin(never.subject)].assign(event=name)]
    return pd.concat(parts)
