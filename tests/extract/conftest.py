"""Tiny made-up databases in each layout. Their methods take hours from ICU admission."""

import tomllib
from dataclasses import dataclass

import pandas as pd
import pytest

from ppl_cf.data.events import read_events
from ppl_cf.extract.run import extract
from ppl_cf.extract.settings import Settings
from ppl_cf.study.document import located


@dataclass
class Extraction:
    events: pd.DataFrame
    subjects: pd.DataFrame
    gaps: pd.DataFrame
    steps: pd.DataFrame
    study: dict
    data: object

    def times(self, subject, event):
        return self.events.query("subject == @subject and event == @event").time.tolist()

    def spells(self, subject, event):
        return self.gaps.query("subject == @subject and event == @event")[["start", "stop"]].values.tolist()

    def step(self, words):
        (row,) = self.steps[self.steps.reason.str.contains(words)].itertuples()
        return row


def run_and_read(database, folder, out, settings):
    """Extract, and read the result as its study file says to."""
    steps = extract(database, folder, out, settings)
    study = tomllib.loads((out / "study.toml").read_text())
    keywords = located(study["data"], out)
    tables = [pd.read_csv(keywords[name]) for name in ("events", "subjects", "gaps")]
    return Extraction(*tables, steps, study, read_events(keywords.pop("events"), **keywords))


class Database:
    def __init__(self, name, root, columns):
        self.name, self.folder, self.out = name, root / "tables", root / "out"
        self.columns = {table: names.split() for table, names in columns.items()}
        self.rows = {table: [] for table in columns}

    def add(self, table, *values):
        self.rows[table].append(values)

    def write(self):
        for table, names in self.columns.items():
            self.save(table, pd.DataFrame(self.rows[table], columns=names, dtype=object))

    def save(self, table, frame):
        self.folder.mkdir(exist_ok=True)
        frame.to_csv(self.folder / f"{table}.csv", index=False)

    def extract(self, **settings):
        self.write()
        return run_and_read(self.name, self.folder, self.out, Settings(**{"min_subjects": 1} | settings))


class Eicu(Database):
    """Stay 99, at hospital 1, has a drug and a fluid: so that hospital records both, and a study can be written."""

    def __init__(self, root):
        columns = {
            "patient": "patientunitstayid patienthealthsystemstayid uniquepid hospitalid age admissionweight "
            "hospitaladmitoffset unitdischargeoffset unitdischargestatus hospitaldischargeoffset "
            "hospitaldischargestatus",
            "diagnosis": "patientunitstayid diagnosisoffset diagnosisstring",
            "admissiondx": "patientunitstayid admitdxenteredoffset admitdxname",
            "treatment": "patientunitstayid treatmentoffset treatmentstring",
            "infusiondrug": "patientunitstayid infusionoffset drugname drugrate",
            "intakeoutput": "patientunitstayid intakeoutputoffset cellpath celllabel cellvaluenumeric",
            "vitalaperiodic": "patientunitstayid observationoffset noninvasivemean",
        }
        super().__init__("eicu", root, columns)
        self.stay(99)
        self.rates(99, "Dopamine (ml/hr)", {1: 5, 2: 0})
        self.intake(99, "NS IVF", {1: 10})

    def stay(self, id, *, icu=48, icu_status="Alive", home=100, status="Alive", dx="Sepsis, GI", entered=0, **other):
        row = {"admission": id, "hospital": 1, "age": "60", "kg": 80, "admitted": 0} | other
        who = (id, row["admission"], f"p{row['admission']}", row["hospital"], row["age"], row["kg"])
        self.add("admissiondx", id, round(60 * entered), dx)
        self.add("patient", *who, -60 * row["admitted"], 60 * icu, icu_status, 60 * home, status)

    def series(self, table, id, labels, values):
        for hour, value in values.items():
            self.add(table, id, round(60 * hour), *labels, value)

    def rates(self, id, drug, values):
        self.series("infusiondrug", id, [drug], values)

    def listed(self, id, path, hours):
        self.series("treatment", id, [], dict.fromkeys(hours, path))

    def pressures(self, id, values):
        self.series("vitalaperiodic", id, [], values)

    def intake(self, id, label, values):
        self.series("intakeoutput", id, [f"flowsheet|I&O|Intake (ml)|Crystalloids (ml)|{label}", label], values)

    def output(self, id, label, values):
        self.series("intakeoutput", id, [f"flowsheet|I&O|Output (ml)|{label}", label], values)


def clock(hour):
    return None if hour is None else pd.Timestamp("2150-03-01 22:30:00") + pd.Timedelta(hours=hour)


class Mimic(Database):
    """MIMIC-III in upper case in one folder, or MIMIC-IV in hosp/ and icu/; both compressed."""

    def __init__(self, name, root):
        self.third = name == "mimic3"
        stay = "icustay_id" if self.third else "stay_id"
        self.inputs = "inputevents_mv" if self.third else "inputevents"
        columns = {
            "patients": "subject_id dob" if self.third else "subject_id anchor_age anchor_year",
            "admissions": "hadm_id dischtime deathtime hospital_expire_flag",
            "diagnoses_icd": "hadm_id icd9_code" if self.third else "hadm_id icd_code icd_version",
            "icustays": f"{stay} subject_id hadm_id intime outtime",
            "chartevents": f"{stay} charttime itemid valuenum" + " error value" * self.third,
            "outputevents": f"{stay} charttime itemid value" + " iserror" * self.third,
            self.inputs: f"{stay} starttime endtime itemid amount amountuom rate ordercategoryname statusdescription "
            "patientweight rateuom orderid",
        }
        if self.third:
            columns["inputevents_cv"] = "icustay_id charttime itemid amount rate stopped orderid linkorderid rateuom"
        super().__init__(name, root, columns)
        self.stay(99)
        self.given(99, 221662, 1, 2)

    def save(self, table, frame):
        place = "" if self.third else "hosp" if table in ("patients", "admissions", "diagnoses_icd") else "icu"
        case = str.upper if self.third else str.lower
        (self.folder / place).mkdir(parents=True, exist_ok=True)
        frame.rename(columns=case).to_csv(self.folder / place / f"{case(table)}.csv.gz", index=False)

    def stay(self, id, *, icu=48, home=100, died=None, age=60, code=("99592", 9)):
        self.add("patients", id, *([f"{2150 - age}-01-01 00:00:00"] if self.third else [age - 3, 2147]))
        self.add("admissions", id, clock(home), clock(died), int(died is not None))
        self.add("diagnoses_icd", id, *code[: 1 if self.third else 2])
        self.add("icustays", id, id, id, clock(0), clock(icu))

    def given(self, id, item, start, stop, *, amount=1, unit="ml", rate=1, order="01-Drips", status="Changed", **other):
        row = {"kg": 80, "per": "mcg/kg/min", "bag": len(self.rows[self.inputs])} | other
        self.add(self.inputs, id, clock(start), clock(stop), item, amount, unit, rate, order, status, *row.values())

    def observed(self, table, id, item, values, error=None, text=None):
        third_only = [error, text] if table == "chartevents" else [error]
        for hour, value in values.items():
            self.add(table, id, clock(hour), item, value, *third_only * self.third)

    def carevue(self, id, item, hour, *, amount=None, rate=None, stopped=None, line=0, bag=None):
        bag = bag or len(self.rows["inputevents_cv"])
        self.add("inputevents_cv", id, clock(hour), item, amount, rate, stopped, bag, line, "mcgkgmin")


@pytest.fixture
def eicu(tmp_path):
    return Eicu(tmp_path)


@pytest.fixture(params=["mimic3", "mimic4"])
def mimic(request, tmp_path):
    return Mimic(request.param, tmp_path)


@pytest.fixture
def demo(request, tmp_path):
    folder = request.config.rootpath.parent / "shared" / "data" / f"{request.param}_demo"
    if not folder.is_dir():
        pytest.skip(f"the open demo database is not at {folder}")
    return run_and_read(request.param, folder, tmp_path, Settings())
