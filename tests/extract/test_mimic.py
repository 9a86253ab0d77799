"""What is particular to MIMIC's two layouts."""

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
    mimic.carevue(1, 30018, 7, amount=500)
    mimic.observed("chartevents", 1, 456, {1: 80, 3: 60})
    mimic.observed("chartevents", 1, 456, {2: 30}, error=1)
    found = mimic.extract()
    assert (found.times(1, "norepinephrine"), found.times(1, "norepinephrine stop")) == ([1, 5], [3, 6])
    assert (found.times(1, "crystalloid"), found.times(1, "low_pressure")) == ([7], [3])
