"""Creatinine and dialysis from a made-up MIMIC, and from the open demos."""

import pandas as pd
import pytest

from ppl_cf.data.traces import read_traces
from ppl_cf.errors import InputError
from ppl_cf.extract.creatinine import extract_creatinine
from ppl_cf.extract.settings import Settings
from tests.extract.conftest import Mimic, clock

CRRT, HEMODIALYSIS, CATHETER = 225802, 225441, 224270


def read(out):
    tables = out / "creatinine.csv", out / "dialysis.csv"
    return read_traces(*tables, subjects=out / "stays.csv", group="patient", transform="log")


@pytest.mark.parametrize("name", ["mimic3", "mimic4"])
def test_values_inside_the_stay_and_a_dose_for_each_day_of_each_session(name, tmp_path):
    mimic = Mimic(name, tmp_path)
    for stay, age in ((1, 60), (2, 60), (3, 15)):
        mimic.stay(stay, icu=90, age=age, code=("4019", 9))
    mimic.observed("chartevents", 1, 152, {70: None, 71: None})
    mimic.write()
    labs = [(1, -5, 1.0), (1, 2, 2.0), (1, 2, 3.0), (1, 30, 4.0), (1, 40, None), (1, 41, 808), (1, 95, 5.0)]
    labs += [(2, 1, 1.0), (3, 1, 1.0), (3, 2, 1.0)]
    rows = [(patient, clock(hour), 50912, value) for patient, hour, value in labs] + [(1, clock(9), 50971, 4.0)]
    mimic.save("labevents", pd.DataFrame(rows, columns=["subject_id", "charttime", "itemid", "valuenum"]))
    spells = [(CATHETER, 1, 80, "Done"), (CRRT, 3, 20, "Paused"), (CRRT, 5, 6, "Done"), (CRRT, 22, 40, "Done")]
    spells += [(CRRT, 50, 55, "Rewritten"), (HEMODIALYSIS, 60, 63, "Done"), (CRRT, 80, 200, "Done")]
    columns = ["icustay_id" if mimic.third else "stay_id", "itemid", "starttime", "endtime", "statusdescription"]
    rows = [(1, item, clock(start), clock(stop), status) for item, start, stop, status in spells]
    mimic.save("procedureevents_mv" if mimic.third else "procedureevents", pd.DataFrame(rows, columns=columns))

    extract_creatinine(name, mimic.folder, mimic.out, Settings())
    traces = read(mimic.out)
    assert traces.measurements.round(9).values.tolist() == [[1, 2, 2.5], [1, 30, 4.0]]
    assert traces.dose_time.tolist() == ([3, 27, 60, 70, 80] if mimic.third else [3, 27, 60, 80])


@pytest.mark.parametrize("name", ["mimic3", "mimic4"])
def test_dialysis_is_found_in_every_table_that_shows_it_running(name, tmp_path):
    mimic = Mimic(name, tmp_path)
    mimic.stay(1, icu=400, home=400)
    mimic.given(1, 227525, 10, 40)  # calcium into the circuit
    mimic.given(1, 227536, 50, 55, status="Rewritten")
    mimic.observed("chartevents", 1, 224144, {60: 0, 70: 120, 71: 120})  # blood flow
    mimic.observed("chartevents", 1, 226499, {79: 2000, 100: 2000})  # volumes removed: the first is of the last session
    mimic.observed("chartevents", 1, 224404, {120: 1.2})  # a catheter's volume
    if mimic.third:
        mimic.observed("chartevents", 1, 582, {140: None}, text="Hemodialysis st")
        mimic.observed("chartevents", 1, 582, {170: None}, text="Chest X-Ray")
        mimic.observed("outputevents", 1, 40386, {146: 2500, 190: 2500, 220: 0})
        mimic.carevue(1, 40788, 250, amount=2000)  # peritoneal dialysate
    stay = "icustay_id" if mimic.third else "stay_id"
    procedures = "procedureevents_mv" if mimic.third else "procedureevents"
    mimic.columns[procedures] = [stay, "itemid", "starttime", "endtime", "statusdescription"]
    mimic.columns["labevents"] = ["subject_id", "charttime", "itemid", "valuenum"]
    mimic.rows |= {procedures: [], "labevents": [(1, clock(hour), 50912, 3.0) for hour in (1, 300)]}
    mimic.write()
    extract_creatinine(name, mimic.folder, mimic.out, Settings())
    assert read(mimic.out).dose_time.tolist() == [10, 34, 70, 100] + [140, 190, 250] * mimic.third


def test_eicu_is_refused(tmp_path):
    with pytest.raises(InputError, match="database with creatinine"):
        extract_creatinine("eicu", tmp_path, tmp_path, Settings())


@pytest.mark.parametrize(("name", "stays", "dialysed"), [("mimic3", 108, 5), ("mimic4", 110, 7)])
def test_the_demos_hold_twelve_dialysis_stays(name, stays, dialysed, request, tmp_path):
    folder = request.config.rootpath.parent / "shared" / "data" / f"{name}_demo"
    if not folder.is_dir():
        pytest.skip(f"the open demo database is not at {folder}")
    extract_creatinine(name, folder, tmp_path, Settings())
    traces = read(tmp_path)
    assert (traces.n_subjects, traces.doses.subject.nunique()) == (stays, dialysed)
