"""Time and peak memory of an extraction from a generated MIMIC-IV with a large, compressed chartevents.

python benchmarks/extraction.py [--rows 50000000]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from ppl_cf.extract.run import extract
from ppl_cf.extract.settings import Settings

LIMIT_MB = 2000
ROWS_PER_STAY = 2500  # one every four minutes for a week; a tenth are pressures, and half of the stays are septic
ADMITTED = "TIMESTAMP '2150-01-01'"


def generate(folder: Path, rows: int) -> None:
    stays = f"range({rows // ROWS_PER_STAY}) AS stays(id)"
    week = f"{ADMITTED} + INTERVAL 7 DAY"
    tables = {
        "patients": f"SELECT id AS subject_id, 40 + id % 40 AS anchor_age, 2150 AS anchor_year FROM {stays}",
        # Some exits are stamped too early, as in MIMIC, which costs a second pass through chartevents.
        "admissions": f"""SELECT id AS hadm_id, {week} - to_hours(12 * (id % 50 = 0)::INT) AS dischtime,
            NULL AS deathtime, 0 AS hospital_expire_flag FROM {stays}""",
        "diagnoses_icd": f"SELECT id AS hadm_id, 'A419' AS icd_code, 10 AS icd_version FROM {stays} WHERE id % 2 = 0",
        "icustays": f"SELECT id AS subject_id, id AS hadm_id, id AS stay_id, {ADMITTED} AS intime, {week} AS outtime "
        f"FROM {stays}",
        "inputevents": f"""SELECT id AS stay_id, {ADMITTED} + to_hours(hour) AS starttime,
            {ADMITTED} + to_hours(hour + 1) AS endtime, 221906 AS itemid, 1 AS amount, 'mg' AS amountuom, 0.1 AS rate,
            '01-Drips' AS ordercategoryname, 'Changed' AS statusdescription, 80 AS patientweight,
            100 * id + hour AS orderid
            FROM {stays}, range(1, 25) AS hours(hour)""",
        "outputevents": f"""SELECT id AS stay_id, {ADMITTED} + to_hours(hour) AS charttime, 226559 AS itemid,
            hash(id, hour) % 200 AS value FROM {stays}, range(0, 168, 2) AS hours(hour)""",
        "chartevents": f"""SELECT n // {ROWS_PER_STAY} AS subject_id, subject_id AS hadm_id, subject_id AS stay_id,
            1234 AS caregiver_id, {ADMITTED} + to_minutes(4 * (n % {ROWS_PER_STAY})) AS charttime,
            charttime AS storetime, 220052 + 1000 * (n % 10) AS itemid, 60 + hash(n) % 40 AS value, value AS valuenum,
            'mmHg' AS valueuom, 0 AS warning FROM range({rows}) AS counter(n)""",
    }
    with duckdb.connect(config={"threads": 1}) as engine:
        engine.execute(f"SET enable_progress_bar = {sys.stdout.isatty()}")
        for name, query in tables.items():
            engine.execute(f"COPY ({query}) TO ? (FORMAT csv, COMPRESSION gzip)", [str(folder / f"{name}.csv.gz")])


def measure(folder: Path) -> tuple[str, float, float]:
    began = time.process_time()
    steps = extract("mimic4", folder, folder / "out", Settings(threads=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return steps.to_string(index=False), time.process_time() - began, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    rows = parser.parse_args().rows
    # A fresh process for each task, so that the peak is the extraction's own.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as worker:
        worker.submit(generate, Path(folder), rows).result()
        steps, seconds, peak = worker.submit(measure, Path(folder)).result()
    print(f"{steps}\n{rows:,} chartevents rows on one thread: {seconds:.0f} s of CPU, peak memory {peak:,.0f} MB")
    if peak > LIMIT_MB:
        sys.exit(f"That is over the limit of {LIMIT_MB:,} MB.")


if __name__ == "__main__":
    main()
