"""Read MIMIC-III or MIMIC-IV. MIMIC-IV keeps the MetaVision half of MIMIC-III's layout, under a few new names."""

from dataclasses import dataclass

import pandas as pd

from ppl_cf.extract import carevue
from ppl_cf.extract import mimic_items as items
from ppl_cf.extract.charts import BLADDER, Charts, watched
from ppl_cf.extract.cohort import follow_up
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.settings import Settings
from ppl_cf.extract.tables import Tables

PRESSURE_CUT = "chartevents_bp_rebuilt"  # stands in for chartevents in some copies of the MIMIC-IV demo


@dataclass(frozen=True)
class Layout:
    stay: str  # the column of ICU stay ids
    metavision_inputs: str
    carevue_inputs: str | None
    procedures: str
    birth_columns: str
    age: str  # SQL, from the birth columns and intime
    code_columns: str
    is_sepsis: str  # SQL, from the code columns
    error_flags: dict[str, str]  # table -> the column that is 1 in a row marked as a mistake


def _starts_with(column: str, prefixes: tuple[str, ...]) -> str:
    return f"regexp_matches({column}, '^({'|'.join(prefixes)})')"


MIMIC3 = Layout(
    stay="icustay_id",
    metavision_inputs="inputevents_mv",
    carevue_inputs="inputevents_cv",
    procedures="procedureevents_mv",
    birth_columns="dob",
    age="date_sub('year', dob::TIMESTAMP, intime)",
    code_columns="icd9_code",
    is_sepsis=_starts_with("icd9_code", items.SEPSIS_ICD9),
    error_flags={"chartevents": "error", "outputevents": "iserror"},
)
MIMIC4 = Layout(
    stay="stay_id",
    metavision_inputs="inputevents",
    carevue_inputs=None,
    procedures="procedureevents",
    birth_columns="anchor_age anchor_year",
    age="anchor_age::INT + year(intime) - anchor_year::INT",
    code_columns="icd_code icd_version",
    is_sepsis=f"""CASE icd_version WHEN '9' THEN {_starts_with("icd_code", items.SEPSIS_ICD9)}
        ELSE {_starts_with("icd_code", items.SEPSIS_ICD10)} END""",
    error_flags={},
)


def read_mimic(layout: Layout, tables: Tables, settings: Settings, ledger: Ledger) -> Charts:
    stays = read_stays(layout, tables)
    with_inputs = pd.concat(
        tables.query(table, layout.stay, f"SELECT DISTINCT {layout.stay}::BIGINT AS subject FROM source").subject
        for table in (layout.metavision_inputs, layout.carevue_inputs)
        if table
    )
    intimes = stays[["subject", "intime"]]

    def vital_signs(windows: pd.DataFrame) -> pd.DataFrame:
        reader = ItemReader(layout, tables, windows.merge(intimes), Ledger())
        return reader.observations(reader.chart, "valuenum", items.PULSE + items.ARTERIAL_MEAN + items.CUFF_MEAN)

    recorded = stays.subject.isin(with_inputs)
    cohort = follow_up(stays, recorded, "no input of any kind is charted", vital_signs, settings, ledger)
    reader = ItemReader(layout, tables, cohort[["subject", "charted_until"]].merge(intimes), ledger)

    pressures = items.ARTERIAL_MEAN + items.CUFF_MEAN
    observed = reader.observations(reader.chart, "valuenum", pressures + items.WEIGHT_KG + items.PULSE)
    values = {"heart_rate": observed[observed.item.isin(items.PULSE)]}
    if "labevents" in tables:
        labs = laboratory_values(tables, cohort[["subject", "patient", "charted_until"]].merge(intimes))
        values |= {name: labs[labs.item == item] for name, item in items.LABORATORY.items()}
    is_weight = observed.item.isin(items.WEIGHT_KG)
    urine = reader.observations(
        "outputevents", "value", items.BLADDER_URINE + items.DRAINED_URINE + items.URINE_NOT_MEASURED
    )
    inputs = reader.metavision_inputs()
    volumes, rates = reader.without_carriers(layout.metavision_inputs, inputs[inputs.event.isin(items.FLUIDS)]), None
    pumps = [inputs]
    if layout.carevue_inputs:
        rows = reader.carevue_inputs(layout.carevue_inputs)
        pumps.append(rows[~rows.stopped])
        charted = carevue.fluid_volumes(rows[rows.event.isin(items.FLUIDS)])
        volumes = pd.concat([volumes, reader.without_carriers(layout.carevue_inputs, charted)], ignore_index=True)
        rates = carevue.drug_rates(rows[rows.event.isin(items.DRUGS)])
    return Charts(
        cohort=cohort,
        fluids=tuple(items.FLUIDS),
        infusions=tuple(items.DRUGS),
        weights=pd.concat([observed[is_weight], inputs.assign(value=inputs.weight)], ignore_index=True),
        pressures=observed.assign(arterial=observed.item.isin(items.ARTERIAL_MEAN))[observed.item.isin(pressures)],
        urine=urine.assign(
            source=urine.item.astype(str).where(urine.item.isin(items.DRAINED_URINE), BLADDER),
            measured=~urine.item.isin(items.URINE_NOT_MEASURED),
        ),
        volumes=volumes,
        pump_rates=pd.concat(
            [own.assign(value=own.rate)[own.event.isin(items.DRUGS)] for own in pumps], join="inner", ignore_index=True
        ),
        rates=rates,
        runs=inputs.loc[inputs.event.isin(items.DRUGS), ["subject", "event", "time", "stop"]],
        values=values,
    )


def laboratory_values(tables: Tables, stays: pd.DataFrame) -> pd.DataFrame:
    """Columns subject, time, item, value. The rows name no ICU stay, so they are matched by patient and time."""
    rows = f"""SELECT subject, {hours_sql("charttime")} AS time, itemid::INT AS item,
            TRY_CAST(valuenum AS DOUBLE) AS value
        FROM source JOIN cohort ON patient = subject_id::BIGINT
        WHERE itemid IN {tuple(map(str, items.LABORATORY.values()))}"""
    return tables.query("labevents", "subject_id charttime itemid valuenum", watched(rows), cohort=stays)


def hours_sql(column: str) -> str:
    return f"(epoch({column}::TIMESTAMP) - epoch(intime)) / 3600"


def read_stays(layout: Layout, tables: Tables) -> pd.DataFrame:
    septic = tables.query(
        "diagnoses_icd", f"hadm_id {layout.code_columns}", f"SELECT hadm_id FROM source WHERE {layout.is_sepsis}"
    )
    stays = tables.query(
        "icustays",
        f"{layout.stay} subject_id hadm_id intime outtime",
        f"""SELECT {layout.stay}::BIGINT AS subject, subject_id::BIGINT AS patient, hadm_id::BIGINT AS admission,
            intime::TIMESTAMP AS intime, outtime::TIMESTAMP AS outtime FROM source""",
    )
    ages = tables.query(
        "patients",
        f"subject_id {layout.birth_columns}",
        f"SELECT subject, {layout.age}::DOUBLE AS age FROM source JOIN stays ON patient = subject_id::BIGINT",
        stays=stays,
    )
    exits = tables.query(
        "admissions",
        "hadm_id dischtime deathtime hospital_expire_flag",
        f"""SELECT subject, {hours_sql("outtime")} AS icu_exit,
                {hours_sql("coalesce(deathtime, dischtime)")} AS hospital_exit,
                CASE WHEN deathtime IS NOT NULL OR hospital_expire_flag = '1' THEN 'death'
                    WHEN hospital_expire_flag = '0' THEN 'discharge' END AS fate
            FROM source JOIN stays ON admission = hadm_id::BIGINT""",
        stays=stays,
    )
    start = stays.admission.isin(pd.to_numeric(septic.hadm_id)).map({True: 0.0, False: float("nan")})
    return stays.assign(start=start, order=stays.intime).merge(ages, how="left").merge(exits, how="left")


def _event_of(item: pd.Series) -> pd.Series:
    return item.map({item: name for name, ids in (items.DRUGS | items.FLUIDS).items() for item in ids})


@dataclass(frozen=True)
class ItemReader:
    """Reads the cohort's rows from the tables that have one row for each item and time."""

    layout: Layout
    tables: Tables
    windows: pd.DataFrame  # subject, intime, charted_until
    ledger: Ledger

    @property
    def chart(self) -> str:
        return PRESSURE_CUT if "chartevents" not in self.tables and PRESSURE_CUT in self.tables else "chartevents"

    def rows(self, table: str, clock: str, ids: tuple[int, ...], columns: str, fields: str) -> pd.DataFrame:
        stay = self.layout.stay
        rows = f"""SELECT subject, {hours_sql(clock)} AS time, itemid::INT AS item, {fields}
            FROM source JOIN cohort ON subject = {stay}::BIGINT WHERE itemid IN {tuple(map(str, ids))}"""
        return self.tables.query(table, f"{stay} {clock} itemid {columns}", watched(rows), cohort=self.windows)

    def observations(self, table: str, value: str, ids: tuple[int, ...], text: bool = False) -> pd.DataFrame:
        """The number in the column `value`; with `text`, also the words that chartevents has beside it."""
        columns, fields = value, f"TRY_CAST({value} AS DOUBLE) AS value"
        if text:
            columns, fields = f"{columns} value", f"{fields}, source.value AS text"
        flag = self.layout.error_flags.get(table)
        if flag is None:
            return self.rows(table, "charttime", ids, columns, fields)
        rows = self.rows(
            table, "charttime", ids, f"{columns} {flag}", f"{fields}, {flag} IS DISTINCT FROM '1' AS sound"
        )
        return self.ledger.keep(rows, rows.sound, f"{table} rows", "marked as an error")

    def not_rewritten(self, rows: pd.DataFrame, table: str) -> pd.DataFrame:
        return self.ledger.keep(rows, rows.status != "Rewritten", f"{table} rows", "rewritten, so never given")

    def without_carriers(self, table: str, fluids: pd.DataFrame) -> pd.DataFrame:
        """The rows of one bag share an order. A crystalloid or water that shares it with a drug only carries that."""
        fluid_ids = tuple(str(item) for ids in items.FLUIDS.values() for item in ids)
        mixed = self.tables.query(
            table,
            "orderid itemid",
            f"SELECT DISTINCT bag FROM source JOIN bags ON bag = orderid::BIGINT WHERE itemid NOT IN {fluid_ids}",
            bags=fluids[["bag"]].drop_duplicates(),
        )
        plain = ~fluids.bag.isin(mixed.bag) | (fluids.event == "colloid")
        return self.ledger.keep(fluids, plain, f"{table} rows", "a fluid in one bag with a drug")

    def metavision_inputs(self) -> pd.DataFrame:
        table = self.layout.metavision_inputs
        rows = self.rows(
            table,
            "starttime",
            sum((items.DRUGS | items.FLUIDS).values(), ()),
            "endtime amount amountuom rate rateuom ordercategoryname statusdescription patientweight orderid",
            f"""{hours_sql("endtime")} AS stop, TRY_CAST(patientweight AS DOUBLE) AS weight,
                TRY_CAST(amount AS DOUBLE) * CASE lower(amountuom) WHEN 'ml' THEN 1 WHEN 'l' THEN 1000 END AS value,
                TRY_CAST(rate AS DOUBLE) AS rate, ordercategoryname AS category, statusdescription AS status,
                orderid::BIGINT AS bag, rateuom AS unit""",
        )
        rows = rows.assign(event=_event_of(rows.item), hours=rows.stop - rows.time)
        rows = self.not_rewritten(rows, table)
        is_drug = rows.event.isin(items.DRUGS)
        counts = (is_drug & (rows.rate > 0)) | (~is_drug & rows.category.isin(items.FLUID_ORDERS))
        return self.ledger.keep(rows, counts, f"{table} rows", "a fluid that carries a drug, or a drug with no rate")

    def carevue_inputs(self, table: str) -> pd.DataFrame:
        rows = self.rows(
            table,
            "charttime",
            sum((items.DRUGS | items.FLUIDS).values(), ()),
            "amount rate rateuom stopped orderid linkorderid",
            """TRY_CAST(amount AS DOUBLE) AS amount, TRY_CAST(rate AS DOUBLE) AS rate, rateuom AS unit,
                coalesce(stopped = 'Stopped' OR stopped LIKE 'D/C%', false) AS stopped,
                orderid::BIGINT AS bag, concat(itemid, ' ', linkorderid) AS line""",
        )
        return rows.assign(event=_event_of(rows.item))
