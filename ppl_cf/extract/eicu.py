"""Read the eICU Collaborative Research Database. Its times are minutes from ICU admission, and its names free text."""

import pandas as pd

from ppl_cf.extract.charts import Charts, watched
from ppl_cf.extract.cohort import follow_up
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.settings import Settings
from ppl_cf.extract.tables import Tables

# Patterns are matched against lower-case text.
SEPSIS = r"\|(sepsis|septic shock)(\||$)"  # a whole level of the path: not SIRS, nor septic arthritis
DRUGS = {
    "norepinephrine": r"nor[- ]?epi|levophed|noradrenalin|with levo\b|w/ levo\b",
    "vasopressin": r"vasopressin|pitressin",
    "phenylephrine": r"phenylephrine|neo[- ]?syn",
    "epinephrine": r"\bepineph|^epi \(|\badrenalin",
    "dopamine": r"dopamine",
}
LOCAL_ANAESTHETIC = r"epidural|caine"  # often mixed with a trace of epinephrine
URINE = r"urin|foley|void|indwelling catheter|urethral|(straight|condom|suprapubic) cath|nephrostomy|urostomy"
URINE_NOT_MEASURED = r"count|occurr|unmeasured|incontinen|mixed|number|#\s*of|irrig"
RESUSCITATION_FLUID = (
    r"\bns\b|\bns_|\blr\b|normal saline|0?\.9 ?%? *(ns|sodium chloride|nacl)|sodium chloride.*0\.9|ringer|plasma-?lyte"
    r"|normosol|^crystalloids?$|^i\.v\.$|albumin|hetastarch|hespan|volume expanders|^(iv |ivf |fluid |saline )?bolus"
)
CARRIER_OR_MAINTENANCE = r"ivpb|flush|\d *(mg|mcg|g|units?)\b|meq|kcl|dextrose|\bd(5|10)|\.45|1/2|heparin|irrig|\(ns\)"
BOLUS = "bolus"

STAY = "patientunitstayid::BIGINT AS subject"


def read_eicu(tables: Tables, settings: Settings, ledger: Ledger) -> Charts:
    stays = _stays(tables, settings)
    recorded = _hospital_charts(stays, _stays_with_infusions(tables), settings)
    cohort = follow_up(stays, recorded, "the hospital does not record infusions", settings, ledger)
    windows = cohort[["subject", "charted_until"]]
    no_fluids = stays.subject[~_hospital_charts(stays, _stays_with_fluids(tables), settings)]
    ledger.adjust(cohort.subject.isin(no_fluids), "stays", "the hospital does not record fluids: a gap throughout")
    rates = _rates(tables, windows)
    return Charts(
        cohort=cohort,
        fluids=("fluid",),
        infusions=tuple(DRUGS),
        weights=stays[["subject"]].assign(time=0.0, value=stays.weight),
        pressures=_pressures(tables, windows),
        urine=_urine(tables, windows),
        volumes=_volumes(tables, windows[~windows.subject.isin(no_fluids)]),
        rates=rates.assign(site=rates.subject.map(stays.set_index("subject").hospital)),
        unrecorded={"fluid": no_fluids},
    )


def _stays(tables: Tables, settings: Settings) -> pd.DataFrame:
    diagnosed = tables.query(
        "diagnosis",
        "patientunitstayid diagnosisoffset diagnosisstring",
        f"""SELECT {STAY}, greatest(min(diagnosisoffset::DOUBLE) / 60, 0) AS time FROM source
            WHERE regexp_matches(lower(diagnosisstring), '{SEPSIS}') AND diagnosisoffset IS NOT NULL GROUP BY 1""",
    )
    # A stay joins when its diagnosis is charted: counting the hours before would make them hours that nobody dies in.
    return tables.query(
        "patient",
        "patientunitstayid patienthealthsystemstayid uniquepid hospitalid age admissionweight apacheadmissiondx "
        "hospitaladmitoffset unitdischargeoffset unitdischargestatus hospitaldischargeoffset hospitaldischargestatus",
        f"""SELECT {STAY}, uniquepid AS patient, patienthealthsystemstayid AS admission, hospitalid AS hospital,
                -hospitaladmitoffset::DOUBLE AS "order",
                CASE WHEN age = '> 89' THEN 90 ELSE TRY_CAST(age AS DOUBLE) END AS age,
                TRY_CAST(admissionweight AS DOUBLE) AS weight,
                CASE WHEN apacheadmissiondx ILIKE 'sepsis%' THEN 0 ELSE diagnosed.time END AS start,
                unitdischargeoffset::DOUBLE / 60 AS icu_exit,
                CASE WHEN unitdischargestatus = 'Expired' THEN icu_exit ELSE hospitaldischargeoffset::DOUBLE / 60 END
                    AS hospital_exit,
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
IS_FLUID = f"""cellpath ILIKE '%|Intake (ml)|%' AND cellpath NOT ILIKE '%|Nutrition%'
    AND {_matches("celllabel", RESUSCITATION_FLUID)} AND NOT {_matches("celllabel", CARRIER_OR_MAINTENANCE)}"""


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
    named_bolus = entries.label.astype(str).str.contains(BOLUS)
    return entries[["subject", "time", "value"]].assign(event="fluid", hours=hours.mask(named_bolus, 0.0))


def _urine(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    rows = f"""SELECT {SHEET_ENTRY}, NOT {_matches("celllabel", URINE_NOT_MEASURED)} AS measured FROM source
        WHERE cellpath ILIKE '%|Output (ml)|%' AND {_matches("celllabel", URINE)}
            AND (measured OR value IS DISTINCT FROM 0)"""
    urine = tables.query("intakeoutput", SHEET_COLUMNS, watched(rows), cohort=windows)
    # 1 is charted over ten times as often as 2: it is a count of voids, not a millilitre.
    return urine.assign(measured=urine.measured & (urine.value != 1))


def _pressures(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    def readings(table: str, column: str, arterial: bool) -> pd.DataFrame:
        rows = f"""SELECT {STAY}, observationoffset::DOUBLE / 60 AS time, TRY_CAST({column} AS DOUBLE) AS value,
            {arterial} AS arterial FROM source WHERE {column} IS NOT NULL"""
        return tables.query(table, f"patientunitstayid observationoffset {column}", watched(rows), cohort=windows)

    cuff = readings("vitalaperiodic", "noninvasivemean", False)
    if "vitalperiodic" not in tables:
        return cuff
    return pd.concat([cuff, readings("vitalperiodic", "systemicmean", True)], ignore_index=True)


def _rates(tables: Tables, windows: pd.DataFrame) -> pd.DataFrame:
    drug = " ".join(f"WHEN {_matches('drugname', pattern)} THEN '{name}'" for name, pattern in DRUGS.items())
    rows = f"""SELECT {STAY}, infusionoffset::DOUBLE / 60 AS time, CASE {drug} END AS event,
        TRY_CAST(drugrate AS DOUBLE) AS value FROM source
        WHERE event IS NOT NULL AND NOT {_matches("drugname", LOCAL_ANAESTHETIC)}"""
    return tables.query(
        "infusiondrug", "patientunitstayid infusionoffset drugname drugrate", watched(rows), cohort=windows
    )
