"""Amounts come out in one unit for each drug."""

import pandas as pd
import pytest

from ppl_cf.data.events import read_events


def amounts(database, subject):
    found = database.extract()
    table = pd.read_csv(database.out / "events_with_amounts.csv")
    return found, table.query("subject == @subject").fillna(-1)[["time", "event", "amount"]].values.tolist()


def test_eicu_rates_are_converted_and_those_in_volumes_are_counted(eicu):
    eicu.stay(1, kg=80)
    eicu.rates(1, "Norepinephrine (mcg/min)", {1: 8, 2: 8, 3: 16, 5: 0})
    eicu.rates(1, "Norepinephrine (mcg/kg/min)", {4: 0.05})
    eicu.rates(1, "Vasopressin (ml/hr)", {1: 12, 3: 0})
    eicu.rates(1, "Vasopressin (units/hr)", {2: 2.4})
    before = eicu.rows["infusiondrug"][:-8]
    found, rows = amounts(eicu, 1)
    assert [row for row in rows if row[0] <= 5] == [
        [1, "norepinephrine", 0.1],
        [1, "vasopressin", -1],
        [2, "vasopressin change", 0.04],
        [3, "norepinephrine change", 0.2],
        [3, "vasopressin stop", -1],
        [4, "norepinephrine change", 0.05],
        [5, "norepinephrine stop", -1],
    ]
    assert found.step("the unit is blank").excluded == 1 + sum(row[-1] > 0 and "mcg" not in row[2] for row in before)


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")
def test_mimic_amounts_are_read_back_as_written(mimic):
    mimic.stay(1)
    mimic.given(1, 221906, 1, 2, rate=0.09999)
    mimic.given(1, 221906, 2, 3, rate=0.48, per="mg/hour")
    mimic.given(1, 221906, 3, 4, rate=0.3)
    for _ in range(2):
        mimic.given(1, 225158, 2, 2.25, amount=0.5, unit="L", order="03-IV Fluid Bolus")
    found, rows = amounts(mimic, 1)
    expected = [[1, "norepinephrine", 0.1], [2, "crystalloid", 1000], [3, "norepinephrine change", 0.3]]
    assert rows[:4] == [*expected, [4, "norepinephrine stop", -1]]
    roles = {
        "treatments": ["norepinephrine", "crystalloid"],
        "infusions": ["norepinephrine"],
        "outcomes": ["discharge"],
    }
    data = read_events(mimic.out / "events_with_amounts.csv", subjects=found.subjects, covariates=[], **roles)
    assert data.events[["time", "event", "amount"]].values.tolist()[:3] == expected
