"""Read the eICU Collaborative Research Database. Its times are minutes from ICU admission, and its names free text."""

import warnings
from functools import partial

import pandas as pd

from ppl_cf.errors import DataWarning
from ppl_cf.extract import eicu_labels as labels
from ppl_cf.extract.charts import BLADDER, Charts, watched
from ppl_cf.extract.cohort import censor, follow_up
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.mentions import runs_of_mentions
from ppl_cf.extract.settings import Settings
from ppl_cf.extract.tables import Tables

STAY = "patientunitstayid::BIGINT AS subject"
LABORATORY = ("lactate", "creatinine")


def read_eicu(tables: Tables, settings: Settings, ledger: Ledger) -> Charts:
    stays = _stays(tables, settings)
    recorded = _hospital_charts(stays, _stays_with_infusions(tables), settings)
    vital_signs = partial(_pressures, tables)
    cohort = follow_up(stays, recorded, "the hospital does not record infusions", vital_signs, settings, ledger)
    # How often a hospital charts rates is learnt from all of its stays: the cohort's may be few.
    pumps = _pumps(tables, stays.loc[recorded, ["subject"]].assign(charted_until=stays.icu_exit))
    rates = pumps.dropna(subset="event")
    mentions = _mentions(tables, cohort[["subject", "charted_until"]])
    runs, lost = runs_of_mentions(mentions, rates, settings.rate_valid_for)
    ledger.adjust(cohort.subject.isin(runs.subject), "stays", "a vasopressor is mentioned before its first rate")
    cohort = censor(cohort, lost, "on a vasopressor that the infusion chart lacks", ledger)

    windows = cohort[["subject", "charted_until"]]
    no_fluids = stays.subject[~_hospital_charts(stays, _stays_with_fluids(tables), settings)]
    ledger.adjust(cohort.subject.isin(no_fluids), "stays", "the hospital does not record fluids: a gap throughout")
    return Charts(
        cohort=cohort,
        fluids=("fluid",),
        infusions=tuple(labels.DRUGS),
        weights=stays[["subject"]].assign(time=0.0, value=stays.weight),
        pressures=_pressures(tables, windows),
        urine=_urine(tables, windows),
        volumes=_volumes(tables, windows[~windows.subject.isin(no_fluids)]),
        pump_rates=rates,
        rates=rates.assign(site=rates.subject.map(stays.set_index("subject").hospital)),
        sheets=pumps.loc[pumps.subject.isin(cohort.subject), ["subject", "time"]].drop_duplicates(),
        runs=runs,
        unrecorded={"fluid": no_fluids},
        values=_values(tables, windows),
    )


def _values(tables: Tables, windows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A laboratory value is dated when the blood was drawn."""
    found = {}
    if "vitalperiodic" in tables:
        found["heart_rate"] = _readings(tables, "vitalperiodic", "heartrate", windows)
    if "lab" in tables:
        rows = f"""SELECT {STAY}, labresultoffset::DOUBLE / 60 AS time, lower(labname) AS name,
            TRY_CAST(labresult AS DOUBLE) AS value FROM source WHERE name IN {LABORATORY}"""
        labs = tables.query("lab", "patientunitstayid labresultoffset labname labresult", watched(rows), cohort=windows)
        found |= {name: labs[labs.name == name] for name in LABORATORY}
    return found


def _diagnosed(tables: Tables) -> pd.DataFrame:
    """When sepsis was first charted (subject, time), on the problem list or as the reason for admission.

    That reason may be entered a day and a half late. Counting the hours before would choose them by hindsight.
    """

    def entries(table: str, clock: str, name: str, pattern: str) -> pd.DataFrame:
        rows = f"""SELECT {STAY}, greatest({clock}::DOUBLE / 60, 0) AS time FROM source
            WHERE {_matches(name, pattern)} AND {clock} IS NOT NULL"""
        return tables.query(table, f"patientunitstayid {clock} {name}", rows)

    found = [entries("diagnosis", "diagnosisoffset", "diagnosisstring", labels.SEPSIS)]
    if _is_there(tables, "admissiondx", "only stays with sepsis on their problem list are found"):
        found.append(entries("admissiondx", "admitdxenteredoffset", "admitdxname", "^sepsis"))
    return pd.concat(found).groupby("subject", as_index=False).time.min()


def _is_there(tables: Tables, table: str, otherwise: str) -> bool:
    if table not in tables:
        warnings.warn(f"{tables.folder} has no {table} table, so {otherwise}. Add it.", DataWarning, stacklevel=2)
    return table in tables


def _stays(tables: Tables, settings: Settings) -> pd.DataFrame:
    diagnosed = _diagnosed(tables)
    # A death in the unit has two stamps, the unit's and the hospital's, and either may be hours late.
    return tables.query(
        "patient",
        "patientunitstayid patienthealthsystemstayid uniquepid hospitalid age admissionweight "
        "hospitaladmitoffset unitdischargeoffset unitdischargestatus hospitaldischargeoffset hospitaldischargestatus",
        f"""SELECT {STAY}, uniquepid AS patient, patienthealthsystemstayid AS admission, hospitalid AS hospital,
                -hospitaladmitoffset::DOUBLE AS "order",
                CASE WHEN age = '> 89' THEN 90 ELSE TRY_CAST(age AS DOUBLE) END AS age,
                TRY_CAST(admissionweight AS DOUBLE) AS weight,
                diagnosed.time AS start,
                unitdischargeoffset::DOUBLE / 60 AS icu_exit,
                CASE WHEN unitdischargestatus = 'Expired' THEN least(icu_exit, hospitaldischargeoffset::DOUBLE / 60)
                    ELSE hospitaldischargeoffset::DOUBLE / 60 END AS hospital_exit,
                CASE WHEN 'Expired' IN (unitdischargestatus, hospitaldischargestatus) THEN 'death'
                    WHEN hospitaldischargestatus = 'Alive' THEN 'discharge' END AS fate
            FROM source LEFT JOIN diagnosed ON diagnosed.subject = patientunitstayid::BIGINT""",
        diagnosed=diagnosed[diagnosed.time <= settings.diagnosed_within],
    )


def _hospital_charts(stays: pd.DataFrame, charted: pd.Series, settings: Settings) -> pd.Series:
    """Judged on all of a hospital's stays, so that a subject's own treatment hardly decides whether it is kept."""
    return stays.subject.isin(charted).groupby(stays.hospital).transform("mean") >= settings.min_charting_share


def _stays_with_infusions(tables: Tables) -> pd.Series:
    return tables.query("infusiondrug", "patientunitstayid", f"SELECT DISTINCT {STAY} FROM source").subject


def _matches(column: str, pattern: str) -> str:
    return f"regexp_matches(lower({column}), '{pattern}')"


SHEET_COLUMNS = "patientunitstayid intakeoutputoffset cellpath celllabel cellvaluenumeric"
SHEET_ENTRY = f"{STAY}, intakeoutputoffset::DOUBLE / 60 AS time, TRY_CAST(cellvaluenumeric AS DOUBLE) AS value"
IS_INTAKE = "cellpath ILIKE '%|Intake (ml)|%'"
IS_FLUID = f"""{IS_INTAKE} AND cellpath NOT ILIKE '%|Nutrition%' AND ({_matches("celllabel", labels.COLLOID)}
    OR {_matches("celllabel", labels.CRYSTALLOID)} AND NOT {_matches("celllabel", labels.CARRIER_OR_MAINTENANCE)})"""


def _stays_with_fluids(tables: Tables) -> pd.Series:
    return tables.query("intakeoutput", SHEET_COLUMNS, f"SELECT DISTINCT {STAY} FROM source WHERE {IS_FLUID}").subject


def _volumes(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    """An entry may be a bolus or a whole shift's total, so it is spread over the time since the entry before."""
    rows = watched(f"SELECT {SHEET_ENTRY}, lower(celllabel) AS label FROM source WHERE {IS_FLUID}")
    entries = tables.query("intakeoutput", SHEET_COLUMNS, rows, cohort=windows)
    entries = entries.groupby(["subject", "time", "label"], as_index=False).value.sum(min_count=1)
    moments = entries[["subject", "time"]].drop_duplicates()
    entries = entries.merge(moments.assign(since_any=moments.groupby("subject").time.diff()))
    since_admission = entries.time.where(entries.time > 0, float("inf"))
    hours = entries.groupby(["subject", "label"]).time.diff().fillna(entries.since_any).fillna(since_admission)
    at_once = entries.label.astype(str).str.contains(f"{labels.BOLUS}|{labels.COLLOID}")
    return entries[["subject", "time", "value"]].assign(event="fluid", hours=hours.mask(at_once, 0.0))


def _urine(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    rows = f"""SELECT {SHEET_ENTRY}, NOT {_matches("celllabel", labels.URINE_NOT_MEASURED)} AS measured,
            CASE WHEN {_matches("celllabel", labels.URINE_DRAIN)} THEN lower(celllabel) ELSE '{BLADDER}' END AS source
        FROM source WHERE cellpath ILIKE '%|Output (ml)|%' AND {_matches("celllabel", labels.URINE)}
            AND (measured OR value IS DISTINCT FROM 0)"""
    urine = tables.query("intakeoutput", SHEET_COLUMNS, watched(rows), cohort=windows)
    # 1 is charted over ten times as often as 2: it is a count of voids, not a millilitre.
    return urine.assign(measured=urine.measured & (urine.value != 1))


def _readings(tables: Tables, table: str, column: str, windows: pd.DataFrame) -> pd.DataFrame:
    rows = f"""SELECT {STAY}, observationoffset::DOUBLE / 60 AS time, TRY_CAST({column} AS DOUBLE) AS value
        FROM source WHERE {column} IS NOT NULL"""
    return tables.query(table, f"patientunitstayid observationoffset {column}", watched(rows), cohort=windows)


def _pressures(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    cuff = _readings(tables, "vitalaperiodic", "noninvasivemean", windows).assign(arterial=False)
    if "vitalperiodic" not in tables:
        return cuff
    line = _readings(tables, "vitalperiodic", "systemicmean", windows).assign(arterial=True)
    return pd.concat([cuff, line], ignore_index=True)


def _drug_in(column: str) -> str:
    """SQL for the vasopressor that a column names, or NULL."""
    drugs = " ".join(f"WHEN {_matches(column, pattern)} THEN '{name}'" for name, pattern in labels.DRUGS.items())
    return f"CASE WHEN {_matches(column, labels.LOCAL_ANAESTHETIC)} THEN NULL {drugs} END"


def _pumps(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    """Every charted rate. The event is missing for a drug that is no vasopressor."""
    rows = f"""SELECT {STAY}, infusionoffset::DOUBLE / 60 AS time, {_drug_in("drugname")} AS event,
        TRY_CAST(drugrate AS DOUBLE) AS value, regexp_extract(drugname, '{labels.UNIT}', 1) AS unit FROM source"""
    return tables.query(
        "infusiondrug", "patientunitstayid infusionoffset drugname drugrate", watched(rows), cohort=windows
    )


def _mentions(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    """Vasopressors among the fluids taken in, and on the list of active treatments."""
    rows = f"""SELECT {SHEET_ENTRY}, {_drug_in("celllabel")} AS event FROM source
        WHERE {IS_INTAKE} AND event IS NOT NULL AND value > 0"""
    found = [tables.query("intakeoutput", SHEET_COLUMNS, watched(rows), cohort=windows)]
    if _is_there(tables, "treatment", "stays whose vasopressors are listed only there pass as untreated"):
        rows = f"""SELECT {STAY}, treatmentoffset::DOUBLE / 60 AS time, {_drug_in("treatmentstring")} AS event
            FROM source WHERE event IS NOT NULL AND {_matches("treatmentstring", labels.LISTED_INFUSION)}
                OR {_matches("treatmentstring", labels.UNNAMED_VASOPRESSOR)}"""
        columns = "patientunitstayid treatmentoffset treatmentstring"
        found.append(tables.query("treatment", columns, watched(rows), cohort=windows))
    return pd.concat(found, ignore_index=True)[["subject", "time", "event"]]
