"""The definitions that all databases share, and eICU's own, on tables in eICU's layout."""

import pandas as pd
import pytest

from ppl_cf.errors import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* not declared:ppl_cf.errors.DataWarning")

NOREPINEPHRINE = "Norepinephrine (mcg/min)"
VASOPRESSORS = "cardiovascular|shock|vasopressors"
LISTED = f"{VASOPRESSORS}|norepinephrine > 0.1 micrograms/kg/min"


def test_each_excluded_stay_is_counted_once_under_its_reason(eicu):
    eicu.stay(1, age="> 89", admitted=5)
    eicu.stay(0, admission=1, admitted=70)
    eicu.stay(2, dx="Overdose")
    eicu.stay(3, age="17")
    eicu.stay(4, hospital=2)
    eicu.stay(5, icu=0)
    eicu.stay(6, icu=0.5, icu_status="Expired", home=0.5, status="Expired")
    found = eicu.extract()
    assert found.subjects.subject.tolist() == [1, 6, 99]
    assert found.subjects.age.tolist() == [90, 60, 60]
    assert found.steps.query("adjusted == 0").left.drop_duplicates().head(6).tolist() == [8, 7, 6, 5, 4, 3]
    assert found.step("does not record infusions").excluded == 1


def test_a_stay_joins_when_its_sepsis_is_charted(eicu):
    diagnoses = {
        1: (6, "cardiovascular|shock / hypotension|septic shock|cultures pending"),
        2: (25, "infectious diseases|systemic/other infections|sepsis"),
        3: (1, "infectious diseases|skin, bone and joint infections|septic arthritis"),
        4: (1, "surgery|infections|signs and symptoms of sepsis (SIRS)"),
    }
    for stay, (hour, text) in diagnoses.items():
        eicu.stay(stay, dx="Pneumonia", home=500)
        eicu.add("diagnosis", stay, 60 * hour, text)
    assert eicu.extract().subjects[["subject", "start", "end"]].values.tolist() == [[1, 6, 174], [99, 0, 100]]


def test_an_admission_diagnosis_counts_from_when_it_was_entered(eicu):
    for stay, hour in {1: -2, 2: 5, 3: 30, 4: 30}.items():
        eicu.stay(stay, entered=hour)
    eicu.add("diagnosis", 4, 180, "cardiovascular|shock / hypotension|sepsis")
    eicu.stay(5, entered=6, icu=4, icu_status="Expired", home=4, status="Expired")
    assert eicu.extract().subjects[["subject", "start"]].values.tolist() == [[1, 0], [2, 5], [4, 3], [99, 0]]


def test_no_diagnosis_is_backdated_for_want_of_its_table(eicu):
    eicu.stay(1)
    eicu.add("diagnosis", 99, 30, "cardiovascular|shock / hypotension|sepsis")
    del eicu.columns["admissiondx"]
    with pytest.warns(DataWarning, match="no admissiondx table"):
        assert eicu.extract().subjects[["subject", "start"]].values.tolist() == [[99, 0.5]]


def test_a_death_in_the_unit_is_at_the_earlier_stamp_but_not_before_the_last_pressure(eicu):
    for stay, last in {1: 9, 2: 16}.items():
        eicu.stay(stay, icu=20, icu_status="Expired", home=10, status="Expired")
        eicu.pressures(stay, {last: 70, 18: 3, 22: 70})
    found = eicu.extract()
    assert [found.times(stay, "death") for stay in (1, 2)] == [[10], [16]]


def test_everyone_is_followed_on_to_the_ward(eicu):
    eicu.stay(1, icu=20, icu_status="Expired", home=23, status="Expired")
    eicu.stay(2, icu=20, home=90, status="Expired")
    eicu.stay(3, icu=20, home=90)
    eicu.stay(4, icu=20, home=300, status="Expired")
    eicu.stay(5, icu=20, home=90, status=None)
    found = eicu.extract()
    assert found.events.query("subject < 99").values.tolist() == [
        [1, 20, "death"],
        [2, 90, "death"],
        [3, 90, "discharge"],
    ]
    assert found.subjects.end.tolist() == [20, 90, 90, 168, 90, 100]
    assert [found.spells(stay, "norepinephrine") for stay in range(1, 6)] == [[]] + [[[20, 168]]] * 4
    assert not found.gaps.event.isin(["death", "discharge"]).any()
    assert found.step("alive or dead unknown").adjusted == 1


def test_low_pressures_become_onsets_and_gaps(eicu):
    eicu.stay(1, icu=14, home=14)
    eicu.pressures(1, {0: 70, 1: 60, 1.25: 66, 1.5: 58, 3: 65, 4: 5, 4.5: 801, 5: 64, 6: 80, 11: 50, 12: 80, 15: 40})
    found = eicu.extract()
    assert found.times(1, "low_pressure") == [1, 5]
    assert found.spells(1, "low_pressure") == [[1, 3], [5, 6], [8, 12]]
    assert found.step("200 mmHg").excluded == 2
    assert eicu.extract(low_pressure=55).times(1, "low_pressure") == []


def test_an_arterial_line_overrules_the_cuff_while_it_is_in_use(eicu):
    eicu.stay(1)
    eicu.columns["vitalperiodic"] = ["patientunitstayid", "observationoffset", "systemicmean", "heartrate"]
    eicu.rows["vitalperiodic"] = [(1, 60, 80, 90), (1, 120, 80, 90), (1, 180, None, 90)]
    eicu.pressures(1, {1: 30, 1.5: 50, 3.5: 50})
    assert eicu.extract().times(1, "low_pressure") == [3.5]


@pytest.mark.parametrize(
    ("entries", "onsets"),
    [
        ({0: 0, 2: 200, 4: 60}, [4]),
        ({0: 0, 2: 200, 10: 240}, [10]),  # a large volume, but 30 mL/h
        ({0: 0, 2: 200, 2.25: 5, 3: 100}, []),  # a small volume, but of a quarter of an hour
        ({1 / 3: 0, 7 / 3: 200, 14 / 3: 280 / 3}, []),  # exactly the threshold
        ({0: 0, 2: 200, 20: 100}, []),  # too long a collection to judge
        ({0: 0, 2: 200, 6: 99999, 7: 50, 8: 50}, []),  # an unknown volume is not no volume
        ({0: 0, 2: 200, 6: 1}, []),  # one void
    ],
)
def test_urine_is_judged_as_a_rate_over_its_collection(eicu, entries, onsets):
    eicu.stay(1, kg=80)
    eicu.output(1, "Urine", entries)
    assert eicu.extract().times(1, "low_urine") == onsets


def test_urine_allows_for_weight_and_for_every_route(eicu):
    for stay, kg in {1: 50, 2: 0, 3: 80, 4: 80, 5: 80}.items():
        eicu.stay(stay, kg=kg)
        eicu.output(stay, "URINE CATHETER", {0: 0, 2: 200, 4: 60})
    eicu.output(3, "Nephrostomy", {4: 60})
    eicu.output(4, "Urine Count", {3: 2})
    eicu.output(5, "Stool", {4: 500})
    found = eicu.extract()
    assert [found.times(stay, "low_urine") for stay in range(1, 6)] == [[], [4], [], [], [4]]
    assert found.step("80 kg assumed").adjusted == 1


def test_urine_is_known_by_its_free_text_names(eicu):
    """Each stay passes 80 mL/h, but for one entry of 20 mL in five hours: low if it is measured urine."""
    measured = ["Urethal Catheter", "straightcath", "Straight  Cath UOP", "condome cath", "Urine Output-Texas Cath"]
    unknown = ["incont. urine", "Inc Urine", "Incontinent UOP", "diaper urine", "OR urine", "SN Urine Output(ml)"]
    others = ["Incontinent stool", "Chest tube"]
    for stay, label in enumerate(measured + unknown + others):
        eicu.stay(stay)
        eicu.output(stay, "Urine", {0: 0, 2: 160, 8: 80})
        eicu.output(stay, label, {7: 20})
    found = eicu.extract(min_charting_share=0)
    onsets = [found.times(stay, "low_urine") for stay in range(len(measured + unknown + others))]
    assert onsets == [[7]] * len(measured) + [[]] * len(unknown) + [[8]] * len(others)


def test_each_drain_has_its_own_clock_and_the_bladder_one_for_all_its_labels(eicu):
    for stay in (1, 2, 3):
        eicu.stay(stay)
    for stay, bags in {1: [640, 640, 640, 640], 2: [640, 640, 80, 640]}.items():
        eicu.output(stay, "Urine", dict.fromkeys(range(25), 20))
        eicu.output(stay, "Urine Output-L Nephrostomy", dict(zip((0, 8, 16, 24), bags, strict=True)))
    eicu.output(3, "Urine", {0: 0, 2: 100, 8: 100})
    eicu.output(3, "URINE CATHETER", {4: 100, 6: 100, 10: 60})
    found = eicu.extract()
    assert [found.times(stay, "low_urine") for stay in (1, 2, 3)] == [[], [16], [10]]
    assert found.spells(1, "low_urine")[0] == [0, 8]  # until the bag's first rate is known


def test_a_bolus_is_told_from_maintenance_and_from_a_carrier(eicu):
    eicu.stay(1)
    eicu.intake(1, "NS IVF", {1: 100, 2: 600, 3: 100, 11: 1000})
    eicu.intake(1, "Volume (mL)-sodium chloride 0.9 % bolus 500 mL", {20: 500})
    eicu.intake(1, "Volume (mL)-vancomycin 1,250 mg in sodium chloride 0.9% 250 mL IVPB", {21: 250})
    eicu.intake(1, "Feeding Tube Flush/Water Bolus Amt (mL)", {22: 300})
    eicu.intake(1, "NS for blood administration", {23: 300})
    eicu.intake(1, "azithromycin in sodium chloride 0.9 %", {24: 300})
    eicu.intake(1, "Volume (mL)-albumin human 5 % injection 12.5 g", {25: 250})
    eicu.stay(2, hospital=2)
    eicu.rates(2, "Propofol (ml/hr)", {1: 10})
    found = eicu.extract()
    assert found.times(1, "fluid") == [2, 20, 25]
    assert found.spells(2, "fluid") == [[0, 168]]


@pytest.mark.parametrize(
    ("rates", "starts", "stops"),
    [
        ({1: 5, 2: 8, 3: 2, 4: 0, 5: 0, 9: 3, 10: 0}, [1, 9], [4, 10]),
        ({1: 5, 2: 0, 2.5: 5, 3: 0}, [1], [3]),  # a pause
        ({1: 5, 2: 5}, [1], [4]),  # hourly charts that fall silent
        ({1: 5, 9: 5, 17: 5}, [1], [25]),  # charted once a shift
        ({1: 5, 2: 5, 30: 5, 31: 0}, [1, 30], [4, 31]),
        ({-1: 5, 0: 5, 1: 0}, [-1], [1]),
        ({1: 0, 2: "ERROR", 3: None}, [], []),
        ({46: 5, 47: 5, 50: 5}, [46], [48]),  # leaves the ICU at 48
    ],
)
def test_charted_rates_become_starts_and_stops(eicu, rates, starts, stops):
    eicu.stay(1)
    eicu.rates(1, NOREPINEPHRINE, rates)
    found = eicu.extract()
    assert (found.times(1, "norepinephrine"), found.times(1, "norepinephrine stop")) == (starts, stops)


@pytest.mark.parametrize(("propofol", "starts", "stops"), [(2, [1], [11]), (9.9, [1], [11]), (6, [1, 10], [4, 11])])
def test_a_silence_is_a_pause_only_if_a_sheet_was_filled_in_without_the_drug(eicu, propofol, starts, stops):
    eicu.stay(1)
    eicu.rates(1, NOREPINEPHRINE, {1: 5, 2: 5, 10: 5, 11: 0})
    eicu.rates(1, "Propofol (ml/hr)", {propofol: 10})
    eicu.stay(2, dx="Overdose", icu=200, home=200)  # shows that this hospital charts hourly
    eicu.rates(2, NOREPINEPHRINE, dict.fromkeys(range(200), 5))
    found = eicu.extract()
    assert (found.times(1, "norepinephrine"), found.times(1, "norepinephrine stop")) == (starts, stops)


def test_a_listed_vasopressor_never_passes_as_none(eicu):
    for stay in (1, 2, 4, 5, 6, 7):
        eicu.stay(stay)
    eicu.listed(1, LISTED, [3, 8])  # never gets a rate, so is lost to view 16 hours after its last mention
    eicu.listed(2, LISTED, [3, 30])  # gets one later; the list is out of date by hour 30
    eicu.rates(2, NOREPINEPHRINE, {7: 5, 8: 0})
    eicu.stay(3, icu=9, icu_status="Expired", home=9, status="Expired")
    eicu.listed(3, LISTED, [3])
    eicu.listed(4, VASOPRESSORS, [5])  # which one is unknown
    eicu.listed(5, VASOPRESSORS, [5])
    eicu.rates(5, NOREPINEPHRINE, {4: 5, 6: 0})
    eicu.intake(6, "Levophed", {1: 0, 2: 30})
    eicu.listed(7, "pulmonary|medications|bronchodilator|racemic epinephrine", [1])
    eicu.stay(8)
    eicu.listed(8, VASOPRESSORS, [-1])
    found = eicu.extract()
    records = {stay: rows[["time", "event"]].values.tolist() for stay, rows in found.events.groupby("subject")}
    start, stop, home = "norepinephrine", "norepinephrine stop", [100, "discharge"]
    assert [records.get(stay) for stay in range(1, 8)] == [
        [[3, start]],
        [[3, start], [8, stop], home],
        [[3, start], [9, "death"]],
        None,
        [[4, start], [6, stop], home],
        [[2, start]],
        [home],
    ]
    assert found.subjects.set_index("subject").end.to_dict() == {
        1: 24,
        2: 100,
        3: 9,
        4: 5,
        5: 100,
        6: 18,
        7: 100,
        99: 100,
    }
    assert found.step("lacks: censored").adjusted == 3


def test_a_death_on_a_running_drug_has_no_stop_before_it(eicu):
    eicu.stay(1, icu=3.5, icu_status="Expired", home=3.5, status="Expired")
    eicu.rates(1, NOREPINEPHRINE, {1: 5, 2: 10, 3: 30})
    assert eicu.extract().events.query("subject == 1").event.tolist() == ["norepinephrine", "death"]


def test_drugs_are_known_by_their_free_text_names(eicu):
    names = {
        "Levophed (ml/hr)": ["norepinephrine"],
        NOREPINEPHRINE: ["norepinephrine"],
        "EPINEPHrine(Adrenalin)STD 4 mg Sodium Chloride 0.9% 250 ml (mcg/min)": ["epinephrine"],
        "Neo-Synephrine (mcg/min)": ["phenylephrine"],
        "VAsopressin (units/min)": ["vasopressin"],
        "levothyroxine (mcg/kg/hr)": [],
        "Epidural with epinephrine (ml/hr)": [],
    }
    for stay, name in enumerate(names):
        eicu.stay(stay)
        eicu.rates(stay, name, {1: 5})
    starts = eicu.extract().events.query("time == 1")
    assert [starts.event[starts.subject == stay].tolist() for stay in range(len(names))] == list(names.values())


def test_values_are_written_where_the_database_has_them(eicu):
    eicu.stay(1)
    eicu.pressures(1, {1: 70, 2: 801})
    eicu.columns["vitalperiodic"] = ["patientunitstayid", "observationoffset", "systemicmean", "heartrate"]
    eicu.columns["lab"] = ["patientunitstayid", "labresultoffset", "labname", "labresult"]
    eicu.rows["vitalperiodic"] = [(1, 180, 58, 110), (1, 240, None, 0)]
    eicu.rows["lab"] = [(1, -60, "lactate", 4.2), (1, 300, "creatinine", 1.9), (1, 300, "urinary creatinine", 80)]
    found = eicu.extract()
    rows = [[1, -1, "lactate", 4.2], [1, 1, "map", 70], [1, 3, "heart_rate", 110], [1, 3, "map", 58]]
    assert pd.read_csv(eicu.out / "values.csv").to_numpy().tolist() == [*rows, [1, 5, "creatinine", 1.9]]
    assert found.step("10 to 300 a minute").excluded == 1
