"""Forecast log bilirubin from year 2 for held-out patients of the Mayo Clinic's primary biliary cirrhosis trial.

    python inference/gp_pbcseq.py path/to/pbcseq.csv

Five folds of patients. Each later visit of a held-out patient is forecast from that patient's visits up to year 2.
Only visits that took place are scored, so every method is judged on those who lived and stayed in the trial.
"""

import argparse
import math

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import ppl_cf as cf

NOW, FOLDS = 2.0, 5
HORIZONS = [0, 1, 2, 4, 13]
MODEL = cf.CounterfactualGP(
    classes=3,
    mean=cf.Splines(),
    response={"penicillamine": cf.Box(math.inf)},
    covariance=["matern", "integrated_ou", "intercept", "slope"],
    covariance_by_class=True,
)


def traces_of(visits: pd.DataFrame):
    arm = visits[visits.trt == 1].drop_duplicates("subject").assign(time=0.0, event="penicillamine")
    return cf.read_traces(visits[["subject", "time", "value"]], arm[["subject", "time", "event"]], transform="log")


def mixed_model(train: pd.DataFrame, test: pd.DataFrame) -> pd.Series:
    """A random intercept and slope, with fixed terms for time and its product with the arm, by maximum likelihood.

    Written apart from the library, with dense matrices, so that the yardstick shares none of its code.
    """

    def moments(theta: np.ndarray, time: np.ndarray, arm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        root = np.stack([theta[3] + theta[4] * time, theta[5] * time], -1)
        covariance = root @ root.swapaxes(-1, -2) + np.exp(2 * theta[6]) * np.eye(time.shape[-1])
        return theta[0] + (theta[1] + theta[2] * arm) * time, covariance

    by_length = train[["time", "trt", "y"]].groupby(train.groupby("subject").time.transform("size"))
    batches = [rows.to_numpy().T.reshape(3, -1, length) for length, rows in by_length]

    def deviance(theta: np.ndarray) -> float:
        total = 0.0
        for time, arm, y in batches:
            mean, covariance = moments(theta, time, arm)
            residual = (y - mean)[..., None]
            total += np.linalg.slogdet(covariance)[1].sum() + (residual * np.linalg.solve(covariance, residual)).sum()
        return total

    theta = minimize(deviance, [0.5, 0.15, 0, 1, 0.05, 0.15, -1], method="L-BFGS-B").x
    forecasts = []
    for _, own in test.groupby("subject"):
        mean, covariance = moments(theta, own.time.to_numpy(), own.trt.to_numpy())
        past = (own.time <= NOW).to_numpy()
        weights = np.linalg.solve(covariance[np.ix_(past, past)], (own.y.to_numpy() - mean)[past])
        forecasts.append(pd.Series(mean + covariance[:, past] @ weights, own.index))
    return pd.concat(forecasts)


def held_out_forecasts(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    last = test[test.time <= NOW].groupby("subject").y.last()
    later = test.assign(mixed=mixed_model(train, test), carried=test.subject.map(last))[test.time > NOW]
    fit = MODEL.fit(traces_of(train), seed=0)
    table = fit.forecast(traces_of(test), later, at=NOW)
    return later.merge(table).assign(gp=lambda rows: np.log(rows["median"]), doubted=bool(fit.doubts()))


def scores(rows: pd.DataFrame) -> pd.Series:
    """Mean absolute errors in log bilirubin. Standard errors of the paired differences are clustered by patient."""
    errors = rows[["gp", "carried", "mixed"]].sub(rows.y, axis=0).abs()
    found = {"visits": len(rows), "patients": rows.subject.nunique(), **errors.mean()}
    for rival in ("carried", "mixed"):
        difference = errors.gp - errors[rival]
        sums = (difference - difference.mean()).groupby(rows.subject).sum()
        found |= {f"gp - {rival}": difference.mean(), f"se {rival}": sums.std() * np.sqrt(len(sums)) / len(rows)}
    return pd.Series(found | {"coverage": rows.value.between(rows.lower, rows.upper).mean()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("csv", help="pbcseq, from R's survival package")
    raw = pd.read_csv(parser.parse_args().csv).sort_values(["id", "day"])
    visits = pd.DataFrame({"subject": raw.id, "time": raw.day / 365.25, "value": raw.bili, "trt": raw.trt})
    visits["y"], fold = np.log(visits.value), visits.subject % FOLDS
    rows = pd.concat(
        [held_out_forecasts(visits[fold != k], visits[fold == k]) for k in range(FOLDS)], ignore_index=True
    )
    table = rows.groupby(pd.cut(rows.time - NOW, HORIZONS).astype(str).rename("years ahead")).apply(scores)
    table.loc["all"] = scores(rows)
    print(table.round(3).to_string())
    print(f"Forecasts ignore {rows.ignores.iloc[0]}. {rows.doubted.mean():.0%} come from a fit that reported a doubt.")


if __name__ == "__main__":
    main()
