"""Seven open data sets, each from its file as it stands to a report.

python -m inference.open_data FOLDER [--study] [NAME ...]

With --study, by `ppl-cf init`, a few edited lines and `ppl-cf run`. Otherwise from Python.
"""

import argparse
import re
import warnings
from pathlib import Path

import ppl_cf as cf
from ppl_cf.cli import main

# The file, and the keywords of `read_events`.
DATA = {
    "hfaction": (
        "hfactioncpx12.csv",
        {
            "columns": {"start": "entry", "stop": "time"},
            "rename": {1: "admission", 2: "death"},
            "outcomes": ["admission"],
            "terminal": ["death"],
            "treatments": ["trt"],
            "horizon": 2.0,
            "unit": "years",
        },
    ),
    "heart": (
        "heart.csv",
        {
            "terminal": ["death"],
            "treatments": ["transplant"],
            "infusions": ["transplant"],
            "covariates": ["age", "year", "surgery"],
            "horizon": 1500.0,
        },
    ),
    "cgd": (
        "cgd.csv",
        {"outcomes": ["infection"], "treatments": ["rIFN-g"], "covariates": ["age", "sex"], "horizon": 300.0},
    ),
    "gvhd": (
        "gvhd.csv",
        {
            "times": {"death": "t", "gvhd": "t_gvhd", "relapse": "t_rel", "platelets": "t_pla"},
            "flags": {"death": "d_dea", "gvhd": "d_gvhd", "relapse": "d_rel", "platelets": "d_pla"},
            "outcomes": ["relapse", "platelets"],
            "terminal": ["death"],
            "treatments": ["gvhd"],
            "covariates": ["age", "male", "cmv", "waitdays", "all"],
            "horizon": 1825.0,
        },
    ),
    "aids": (
        "aids.csv",
        {
            "columns": {"subject": "patient", "measured_at": "obstime"},
            "times": {"death": "Time"},
            "flags": {"death": "death"},
            "variables": ["CD4"],
            "terminal": ["death"],
            "treatments": ["ddI"],
            "horizon": 18.0,
        },
    ),
    "pbc2": (
        "pbc2.csv",
        {
            "columns": {"measured_at": "year"},
            "times": {"death": "years"},
            "flags": {"death": "status2"},
            "variables": ["serBilir"],
            "terminal": ["death"],
            "treatments": ["D-penicil"],
            "horizon": 10.0,
        },
    ),
    "readmission": (
        "readmission.csv",
        {
            "outcomes": ["readmission"],
            "terminal": ["death"],
            "treatments": ["Treated"],
            "covariates": ["sex", "dukes"],
            "horizon": 1500.0,
        },
    ),
}
# Each takes the place of the line with its key in the study that `init` writes.
EDITS = {
    "hfaction": ['rename = { 1 = "admission", 2 = "death" }', 'outcomes = ["admission"]', 'terminal = ["death"]'],
    "heart": ['terminal = ["death"]', 'covariates = ["age", "year", "surgery"]'],
    "cgd": ['outcomes = ["infection"]'],
    "gvhd": ['treatments = ["gvhd"]', 'outcomes = ["rel", "pla"]'],
    "aids": [],
    "pbc2": ['variables = ["serBilir"]'],
    "readmission": ['outcomes = ["readmission"]', 'covariates = ["sex", "dukes"]'],
}
OUT = Path("results/open_data")
LATER = ("heart", "gvhd")  # not given at the start, so practice stands against none


def analyse(folder: Path, name: str) -> None:
    file, reading = DATA[name]
    data = cf.read_events(folder / name / file, **reading)
    fit, (treatment,) = cf.Hawkes().fit(data), data.treatments
    both = fit.contrast([] if name in LATER else cf.Schedule(treatment, [0.0]), cf.Withhold(treatment))
    fit.report(OUT / f"{name}.html", title=f"What does {treatment} do?", contrasts=both)
    print(
        name, repr(fit.problem.settings).splitlines()[0], both, both.summary(prob=0.95).round(3).to_string(), sep="\n"
    )


def run_as_study(folder: Path, name: str) -> None:
    study = OUT / f"{name}.toml"
    study.unlink(missing_ok=True)
    main(["init", str(folder / name / DATA[name][0]), "--out", str(study)])
    for line in EDITS[name]:
        study.write_text(re.sub(rf"(?m)^{line.split()[0]} = .*", line, study.read_text()))
    print("Exit status", main(["run", str(study), "--out", str(OUT / name)]), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", choices=DATA)
    parser.add_argument("--study", action="store_true")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", cf.FitWarning)
    for chosen in options.names or DATA:
        (run_as_study if options.study else analyse)(options.folder, chosen)
