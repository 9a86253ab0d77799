"""Seven open data sets, each from its file as it stands to a report: python -m inference.open_data FOLDER [NAME ...]"""

import sys
import warnings
from pathlib import Path

import ppl_cf as cf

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
            "horizon": 1800.0,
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
LATER = ("heart", "gvhd")  # not given at the start, so practice stands against none


def analyse(folder: Path, name: str) -> None:
    file, reading = DATA[name]
    data = cf.read_events(folder / name / file, **reading)
    fit, (treatment,) = cf.Hawkes().fit(data), data.treatments
    both = fit.contrast([] if name in LATER else cf.Schedule(treatment, [0.0]), cf.Withhold(treatment))
    fit.report(f"results/open_data/{name}.html", title=f"What does {treatment} do?", contrasts=both)
    print(
        name, repr(fit.problem.settings).splitlines()[0], both, both.summary(prob=0.95).round(3).to_string(), sep="\n"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", cf.FitWarning)
    for chosen in sys.argv[2:] or DATA:
        analyse(Path(sys.argv[1]), chosen)
