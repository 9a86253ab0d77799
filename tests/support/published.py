"""Open data sets that have published joint models."""

import numpy as np
import pandas as pd

import ppl_cf as cf
from tests.support.shared import shared


def pbc2():
    visits = pd.read_csv(shared("pbc2") / "pbc2.csv").rename(columns={"id": "subject"})
    people = visits.drop_duplicates("subject")
    return cf.read_events(
        people.query("status != 'alive'")[["subject"]].assign(time=people["years"], event="death or transplant"),
        subjects=people[["subject"]].assign(end=people["years"], female=people["sex"] == "female"),
        measurements=visits[["subject"]].assign(time=visits["year"], log_bilirubin=np.log(visits["serBilir"])),
        terminal=["death or transplant"],
        covariates=["female"],
        horizon=15.0,
    )


def aids():
    visits = pd.read_csv(shared("aids") / "aids.csv").rename(columns={"patient": "subject"})
    people = visits.drop_duplicates("subject")
    return cf.read_events(
        people.query("death == 1")[["subject"]].assign(time=people["Time"], event="death"),
        subjects=people[["subject"]].assign(end=people["Time"], ddI=people["drug"] == "ddI"),
        measurements=visits[["subject", "CD4"]].assign(time=visits["obstime"]),
        terminal=["death"],
        treatments=["ddI"],
        horizon=22.0,
    )
