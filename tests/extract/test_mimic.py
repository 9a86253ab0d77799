"""What is particular to MIMIC's two layouts."""

import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* not declared:ppl_cf.errors.DataWarning")

NOREPINEPHRINE, SALINE, ALBUMIN, FREE_WATER = 221906, 225158, 220862, 225797
BOLUS, CRYSTALLOIDS = "03-IV Fluid Bolus", "02-Fluids (Crystalloids)"
only_mimic3 = pytest.mark.parametrize("mimic", ["mimic3"], indirect=True)
only_mimic4 = pytest.mark.parametrize("mimic", ["mimic4"], indirect=True)


def test_cohort_and_fates(mimic):
    mimic.stay(1, icu=30, home=33, died=26, code=("0389", 9))
    mimic.stay(2, icu=30, home=70, died=70, age=300 if mimic.third else 91)
    mimic.stay(3, code=("4019", 9))
    mimic.stay(4, age=15)
    for stay in range(1, 5):
        mimic.given(stay, NOREPINEPHRINE, 1, 30)
    mimic.stay(5)
    found = mimic.extract()
    assert found.subjects[["subject", "end", "age"]].values.tolist() == [[1, 26, 60], [2, 70, 90], [99, 100, 60]]
    assert [found.times(stay, "death") for stay in (1, 2)] == [[26], [70]]
    assert [found.times(stay, "norepinephrine stop") for stay in (1, 2)] == [[], [30]]
    assert found.step("no input").excluded == 1


def test_nobody_dies_or_goes_home_before_their_last_sign_of_life(mimic):
    mimic.stay(1, icu=30, home=13.5, died=13.5)  # noon
    mimic.stay(2, icu=30, home=-10.5, died=-10.5)  # noon of the day of admission
    mimic.stay(3, icu=30, home=6)
    mimic.stay(4, icu=30, home=24, died=24)  # a true stamp, with the bed cleared later
    for stay in range(1, 5):
        mimic.given(stay, NOREPINEPHRINE, 1, 2)
        mimic.observed("chartevents", stay, 220045, {23: 80, 25: 0, 40: 80})
    mimic.observed("chartevents", 1, 220052, {18: 70, 19: 50, 23.5: 40})
    found = mimic.extract()
    assert [found.times(stay, "death") for stay in (1, 2, 4)] == [[23.5], [23], [24]]
    assert (found.times(3, "discharge"), found.times(1, "low_pressure")) == ([30], [19])
    assert found.step("charted alive").adjusted == 3


@only_mimic4
def test_a_code_is_read_in_its_own_version_of_icd(mimic):
    for stay, code in enumerate([("A419", 10), ("R6521", 10), ("0389", 10), ("A150", 10)]):
        mimic.stay(stay, code=code)
        mimic.given(stay, NOREPINEPHRINE, 1, 2)
    assert mimic.extract().subjects.subject.tolist() == [0, 1, 99]


def test_rate_changes_are_one_infusion_and_rewritten_rows_were_never_given(mimic):
    mimic.stay(1)
    for start, stop in [(1, 5), (2, 3), (5, 6), (6.25, 7), (10, 11), (30, 29)]:
        mimic.given(1, NOREPINEPHRINE, start, stop)
    mimic.given(1, NOREPINEPHRINE, 7, 10, status="Rewritten")
    mimic.given(1, NOREPINEPHRINE, 20, 20.02, rate=None)
    found = mimic.extract()
    assert (found.times(1, "norepinephrine"), found.times(1, "norepinephrine stop")) == ([1, 10], [7, 11])
    assert found.step("rewritten").excluded == 1


def test_fluid_boluses(mimic):
    mimic.stay(1)
    mimic.given(1, SALINE, 1, 1.02, amount=1, unit="L", rate=None, order=BOLUS)
    mimic.given(1, SALINE, 2, 3, amount=249.99998, order=CRYSTALLOIDS)
    mimic.given(1, SALINE, 3, 11, amount=1000, order=CRYSTALLOIDS)
    mimic.given(1, SALINE, 4, 4.02, amount=250, order="08-Antibiotics (IV)")
    mimic.given(1, ALBUMIN, 5, 5.5, amount=50, order="04-Fluids (Colloids)")
    mimic.given(1, FREE_WATER, 6, 6.02, amount=250, order="14-Oral/Gastric Intake")
    found = mimic.extract()
    assert [found.times(1, name) for name in ("crystalloid", "colloid", "water")] == [[1, 2], [5], [6]]


def test_a_bag_with_a_drug_in_it_is_no_bolus(mimic):
    mimic.stay(1)
    mimic.given(1, SALINE, 1, 2, amount=500, order=CRYSTALLOIDS, bag=70)
    mimic.given(1, 225166, 1, 2, amount=40, unit="mEq", order=CRYSTALLOIDS, bag=70)  # potassium chloride
    mimic.given(1, SALINE, 3, 4, amount=500, order=CRYSTALLOIDS)
    if mimic.third:
        mimic.carevue(1, 30018, 8, amount=500, bag=80)
        mimic.carevue(1, 30338, 8, amount=75, bag=80)
    assert mimic.extract().times(1, "crystalloid") == [3]


def test_a_slow_colloid_is_one_dose(mimic):
    mimic.stay(1)
    for start, stop in [(1, 4), (4, 5), (9, 10)]:
        mimic.given(1, ALBUMIN, start, stop, amount=50, order="04-Fluids (Colloids)")
    assert mimic.extract().times(1, "colloid") == [1, 9]


def test_a_nephrostomy_bag_is_spread_over_its_shift(mimic):
    mimic.stay(1)
    mimic.observed("outputevents", 1, 226559, dict.fromkeys(range(40), 20))
    mimic.observed("outputevents", 1, 226565, {0: 600, 8: 600, 16: 600})
    mimic.given(1, NOREPINEPHRINE, 1, 2)
    assert mimic.extract().times(1, "low_urine") == [30]  # the bag is out of use 13 hours after its last entry


def test_pressure_and_urine(mimic):
    mimic.stay(1)
    mimic.given(1, NOREPINEPHRINE, 1, 2, kg=120)
    mimic.observed("chartevents", 1, 220181, {1: 80, 2: -27, 3: 60})
    mimic.observed("chartevents", 1, 220045, {1.5: 50})  # a heart rate
    mimic.observed("outputevents", 1, 226559, {0: 0, 2: 200, 4: 100, 6: 200, 12: 50})
    mimic.observed("outputevents", 1, 226627, {11: 20})  # in theatre
    found = mimic.extract()
    assert (found.times(1, "low_pressure"), found.times(1, "low_urine")) == ([3], [4])


@only_mimic3
def test_carevue(mimic):
    mimic.stay(1)
    for hour, rate in {1: 0.1, 2: 0.2, 5: 0.1}.items():
        mimic.carevue(1, 30120, hour, rate=rate)
    mimic.carevue(1, 30120, 3, rate=0.2, stopped="Stopped")
    mimic.carevue(1, 30120, 4, amount=0.3)
    mimic.carevue(1, 30120, 6, stopped="D/C'd")
    mimic.carevue(1, 30018, 1, amount=100)
    mimic.carevue(1, 30018, 7, amount=500, line=1)
    mimic.observed("chartevents", 1, 456, {1: 80, 3: 60})
    mimic.observed("chartevents", 1, 456, {2: 30}, error=1)
    found = mimic.extract()
    assert (found.times(1, "norepinephrine"), found.times(1, "norepinephrine stop")) == ([1, 5], [3, 6])
    assert (found.times(1, "crystalloid"), found.times(1, "low_pressure")) == ([7], [3])


@only_mimic3
def test_carevue_tells_a_bolus_from_a_drip_that_was_totalled_late(mimic):
    lines = [
        ({1: 100, 2: 100, 5: 300, 6: 100}, []),
        ({1: 125, 2: 125, 6: 500, 7: 125}, []),  # whole bags, but at the line's own rate
        ({0: 0, 8: 1000, 16: 1000, 24: 1000}, []),
        ({1: 100, 2: 600, 3: 100}, [2]),  # dated at its stamp, the one moment by which it was surely given
        ({1: 10, 2: 10, 10: 1000, 11: 10}, [10]),
        ({1: 500, 7: 500, 20: 1000}, [1, 7, 20]),  # a line kept for boluses
    ]
    for stay, (amounts, _) in enumerate(lines):
        mimic.stay(stay)
        for hour, amount in amounts.items():
            mimic.carevue(stay, 30018, hour, amount=amount)
    for hour in range(1, 7):
        mimic.carevue(0, 30018, hour, amount=10, line=1)  # another line's entries do not shorten the first's
    found = mimic.extract()
    assert [found.times(stay, "crystalloid") for stay in range(len(lines))] == [times for _, times in lines]


@only_mimic3
def test_carevue_items_that_nurses_named(mimic):
    mimic.stay(1)
    for hour, item in {2: 40850, 6: 40850, 10: 40850, 12: 43237, 14: 46313, 16: 41581, 18: 30016, 20: 30169}.items():
        mimic.carevue(1, item, hour, amount=300)  # the last two are 10% dextrose and a bladder irrigant
    for stay, item in {2: 40065, 3: 40288, 4: 42463, 5: 40054}.items():  # recovery twice, catheter laboratory, stool
        mimic.stay(stay)
        mimic.carevue(stay, 30018, 1, amount=10)
        mimic.observed("outputevents", stay, 40055, {0: 0, 2: 160, 8: 80})
        mimic.observed("outputevents", stay, item, {7: 400})
    found = mimic.extract()
    assert [found.times(1, name) for name in ("crystalloid", "colloid", "water")] == [[2, 6, 10], [12, 14], [16]]
    assert [found.times(stay, "low_urine") for stay in (2, 3, 4, 5)] == [[], [], [], [8]]


@only_mimic3
def test_a_carevue_rate_need_not_be_repeated(mimic):
    charts = [
        ({1: 0.1, 10: 0.1, 11: 0}, [], [1], [11]),
        ({1: 0.1, 40: 0}, range(2, 41), [1], [40]),  # the amounts show it running
        ({1: 0.1, 2.5: 0}, [2, 3], [1], [2.5]),  # the last amount ran in before the stop
        ({1: 0.1, 1.5: 0, 6: 0}, [2, 5, 6], [1, 5], [1.5, 6]),  # a restart with no rate
        ({3: 0.1, 4: 0}, [2, 3], [2], [4]),
    ]
    for stay, (rates, amounts, _, _) in enumerate(charts):
        mimic.stay(stay)
        for hour, rate in rates.items():
            mimic.carevue(stay, 30120, hour, rate=rate)
        for hour in amounts:
            mimic.carevue(stay, 30120, hour, amount=0.5)
    found = mimic.extract()
    for stay, (_, _, starts, stops) in enumerate(charts):
        assert (found.times(stay, "norepinephrine"), found.times(stay, "norepinephrine stop")) == (starts, stops)


def test_pulse_and_blood_tests_are_written_as_values(mimic):
    mimic.stay(1)
    mimic.given(1, NOREPINEPHRINE, 1, 2)
    mimic.observed("chartevents", 1, 220045, {1: 112})
    mimic.observed("chartevents", 1, 220052, {1: 61})
    mimic.columns["labevents"] = ["subject_id", "charttime", "itemid", "valuenum"]
    mimic.rows["labevents"] = [(1, "2150-03-02 00:30:00", item, 3.1) for item in (50813, 50912, 51082)]
    mimic.extract()
    rows = [[1, "heart_rate", 112], [1, "map", 61], [2, "creatinine", 3.1], [2, "lactate", 3.1]]
    assert pd.read_csv(mimic.out / "values.csv").drop(columns="subject").to_numpy().tolist() == rows
