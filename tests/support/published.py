"""Open data sets that have published joint models."""

import numpy as np
import numpyro.distributions as dist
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


def fev():
    """The records, and the model of the msm manual: all begin well, none recovers, and noise is normal."""
    rows = pd.read_csv(shared("fev") / "fev.csv").rename(columns={"ptnum": "subject", "days": "time"})
    people = rows.groupby("subject")["time"].agg(start="min", end="max").reset_index()
    data = cf.read_events(
        rows.query("fev == 999")[["subject", "time"]].assign(event="death"),
        subjects=people.assign(start=people["start"] - 0.01),  # so that the first value has a state
        measurements=rows.query("fev != 999"),
        variables=["acute", "fev"],
        terminal=["death"],
        horizon=5000.0,
    )
    fixed, free = 1e-3, 10.0
    priors = {
        "initial": dist.Dirichlet(np.array([1e5, 1.0])),
        "switch_rate": dist.LogNormal(np.log([1e-3, 1e-12]), np.array([free, fixed])),
        "baseline": dist.LogNormal(np.log([[1e-4], [1e-3]]), free),
        "noise_df": dist.LogNormal(np.log(1e3), fixed),
        # `acute` is only a covariate, so it is alike in both states.
        "state_shift": dist.Normal(0.0, np.array([fixed, 2.0])),
        "state_noise": dist.Normal(0.0, np.array([fixed, 2.0])),
    }
    return data, cf.Hawkes(states=2, process=False, trend=False, tick=0, step=10.0, log_scale=[], priors=priors)
