"""The definitions that all databases share, and eICU's own, on tables in eICU's layout."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* not declared:ppl_cf.errors.DataWarning")

NOREPINEPHRINE = "Norepinephrine (mcg/min)"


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
    assert found.steps.left.head(6).tolist() == [8, 7, 6, 5, 4, 3]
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
    eicu.columns["vitalperiodic"] = ["patientunitstayid", "observationoffset", "systemicmean"]
    eicu.rows["vitalperiodic"] = [(1, 60, 80), (1, 120, 80), (1, 180, None)]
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


def test_a_bolus_is_told_from_maintenance_and_from_a_carrier(eicu):
    eicu.stay(1)
    eicu.intake(1, "NS IVF", {1: 100, 2: 600, 3: 100, 11: 1000})
    eicu.intake(1, "Volume (mL)-sodium chloride 0.9 % bolus 500 mL", {20: 500})
    eicu.intake(1, "Volume (mL)-vancomycin 1,250 mg in sodium chloride 0.9% 250 mL IVPB", {21: 250})
    eicu.intake(1, "Feeding Tube Flush/Water Bolus Amt (mL)", {22: 300})
    eicu.stay(2, hospital=2)
    eicu.rates(2, "Propofol (ml/hr)", {1: 10})
    found = eicu.extract()
    assert found.times(1, "fluid") == [2, 20]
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
