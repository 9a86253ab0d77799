"""Eight variables of 4,000 ICU stays: the cost of the fit, and forecasts six hours ahead for stays held out.

    python -m inference.physionet FOLDER    # set a of the PhysioNet Challenge 2012

Of each held-out stay, the first 36 hours are known. Its measurement of each variable that is nearest to hour 42, and
within an hour of it, is forecast. The only event in these records is the start of ventilation.
"""

import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import ppl_cf as cf

LIMITS = {
    "HR": (20, 250),
    "NIMAP": (20, 200),
    "MAP": (20, 200),
    "RespRate": (3, 70),
    "Temp": (30, 43),
    "Urine": (0, 3000),
    "Glucose": (20, 1200),
    "Creatinine": (0.1, 25),
}
NOW, AHEAD, END, HELD_OUT = 36.0, 6.0, 48.0, 500


def read(rows: pd.DataFrame, end: float) -> cf.EventData:
    rows = rows[rows["time"] <= end]
    ventilated = rows.query("name == 'MechVent'").drop_duplicates("subject")[["subject", "time"]]
    return cf.read_events(
        ventilated.assign(event="ventilation"),
        subjects=pd.DataFrame({"subject": rows["subject"].unique(), "end": end}),
        outcomes=["ventilation"],
        measurements=rows,
        variables=list(LIMITS),
        limits=LIMITS,
        unit="hours",
    )


def mixed_model(train: pd.DataFrame, past: pd.DataFrame, asked: pd.DataFrame) -> np.ndarray:
    """The best linear unbiased prediction under a random intercept and slope, fitted by maximum likelihood."""
    centre, spread = train["value"].mean(), train["value"].std()

    def sums(rows: pd.DataFrame) -> pd.DataFrame:
        t, y = rows["time"] / END, (rows["value"] - centre) / spread
        products = pd.DataFrame({"n": 1.0, "t": t, "tt": t * t, "y": y, "ty": t * y, "yy": y * y})
        return products.groupby(rows["subject"]).sum()

    def solve(theta: np.ndarray, own: pd.DataFrame) -> tuple[np.ndarray, float]:
        fixed, root, noise = theta[:2], np.array([[theta[2], 0], [theta[3], theta[4]]]), np.exp(2 * theta[5])
        gram, cross = own[["n", "t", "t", "tt"]].to_numpy().reshape(-1, 2, 2), own[["y", "ty"]].to_numpy()
        squares = own["yy"].to_numpy() - 2 * cross @ fixed + gram @ fixed @ fixed
        score, precision = (cross - gram @ fixed) @ root / noise, np.eye(2) + root.T @ gram @ root / noise
        random = np.linalg.solve(precision, score[..., None])[..., 0]
        deviance = (
            own["n"] * np.log(noise) + np.linalg.slogdet(precision)[1] + squares / noise - (score * random).sum(1)
        )
        return fixed + random @ root.T, deviance.sum()

    fitted = sums(train)
    theta = minimize(lambda theta: solve(theta, fitted)[1] / len(train), [0, 0, 0.7, 0, 0.5, -0.5]).x
    lines = solve(theta, sums(past).reindex(asked["subject"], fill_value=0))[0]
    return centre + spread * (lines[:, 0] + lines[:, 1] * asked["time"].to_numpy() / END)


def scores(rows: pd.DataFrame) -> pd.Series:
    errors = rows[["mean", "last", "mixed"]].sub(rows["value"], axis=0)
    covered = rows["value"].between(rows["lower"], rows["upper"]).mean()
    return pd.Series({"values": len(rows), **np.sqrt((errors**2).mean()), "covered": covered})


def main() -> None:
    warnings.simplefilter("ignore", cf.DataWarning)
    rows = (
        pd.read_csv(Path(sys.argv[1]) / "set-a.csv.gz").dropna().set_axis(["subject", "time", "name", "value"], axis=1)
    )
    rows["time"] = pd.to_timedelta(rows["time"] + ":00") / pd.Timedelta(hours=1)
    began, everyone = time.process_time(), read(rows, END)
    fit = cf.Hawkes().fit(everyone)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        fit,
        f"{len(everyone.values):,} values: {time.process_time() - began:.0f} processor seconds, {peak:.2f} GiB",
        sep="\n",
        flush=True,
    )

    held = np.random.default_rng(0).choice(everyone.ids, HELD_OUT, replace=False)
    train = read(rows[~rows["subject"].isin(held)], END)
    past, later = read(rows[rows["subject"].isin(held)], NOW), everyone.values.query("subject in @held")
    later = later.assign(off=(later["time"] - NOW - AHEAD).abs()).query("off <= 1").sort_values("off", kind="stable")
    later = later.drop_duplicates(["subject", "name"])
    last = past.values.groupby(["subject", "name"])["value"].last().rename("last").reset_index()
    # So many values leave the parameters next to no spread, so the mode stands for their draws.
    table = later.merge(last).merge(fit.refit(train).forecast(past, later, draws=0, paths=400))
    for name, own in table.groupby("name"):
        known = (data.values.query("name == @name", local_dict={"name": name}) for data in (train, past))
        table.loc[own.index, "mixed"] = mixed_model(*known, own)
    print("Root mean squared errors, and the coverage of 90% intervals:")
    print(table.groupby("name").apply(scores).round(3).to_string())
    print(f"In all, {table['value'].between(table['lower'], table['upper']).mean():.1%} are covered.")


if __name__ == "__main__":
    main()
