"""Write files of simulated data in today's format, with their results: `python -m tests.storage.make_fixtures`.

Run it once for each new format. The files of earlier formats are never written again.
"""

import json
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd

import ppl_cf as cf
from ppl_cf.counterfactual.effects import effects_table
from ppl_cf.storage.container import FORMAT_VERSION
from tests.storage.support import dated_clinic


def folder_of(version):
    return Path(__file__).parent / f"version_{version}"


def prior_density(fit):
    with cf.precision():
        return [float(fit.priors[name].log_prob(value)) for name, value in sorted(fit.estimate.values.items())]


def fit_results(fit):
    return {"log likelihood": fit.log_likelihood, "priors": prior_density(fit), "summary": fit.summary()}


def hawkes_results(fit):
    effects = effects_table(fit, False, 1, 0)  # the numbers of `effects()`, without the work of a verdict
    return fit_results(fit) | {"states": fit.states().head(20), "effects": effects, "time": fit.time_effects()[::9]}


def gp_results(fit):
    forecast = fit.forecast(fit.data.take(np.arange(2)), [20.0], at=12.0, draws=0)
    return fit_results(fit) | {"effects": fit.effects(), "forecast": forecast[["mean", "lower", "upper"]]}


def policy_results(policy):
    history = pd.DataFrame({"time": [0.5, 1.0, 2.5], "event": ["crisis", "pill", "crisis"]})
    asked = {"at": 2.5}
    if policy.problem.timed:
        start = pd.Timestamp("2024-07-01 21:00", tz="Europe/London")
        history["time"] = start + pd.to_timedelta(history["time"], "h")
        asked = {"start": start, "at": history["time"].max(), "covariates": {"age": 70.0}}
    advice = policy.recommend(history, **asked)
    return {"table": policy.table(), "advice": advice, "belief": advice.attrs["belief"]}


RESULTS = {"hawkes": hawkes_results, "gp": gp_results, "policy": policy_results}


def results_of(name, saved):
    """Results that use no random numbers, as lists by name. A table gives one for each column of numbers."""
    found = {}
    for label, result in RESULTS[name](saved).items():
        if isinstance(result, pd.DataFrame):
            found |= {f"{label}: {column}": values.tolist() for column, values in result.select_dtypes(float).items()}
        else:
            found[label] = np.ravel(result).tolist()
    return found


def main():
    folder = folder_of(FORMAT_VERSION)
    folder.mkdir()
    priors = {"log_rate_ratio": dist.TruncatedNormal(0.0, 0.8, low=-3.0, high=3.0)}
    pairs = {("fever", "*"): "nothing"}
    model = cf.Hawkes(states=2, step=0.5, half_life={"pill": 1.5}, priors=priors, pairs=pairs, trend=True, daily=True)
    fit = model.fit(dated_clinic(40), starts=1, chains=1, draws=10)
    reward = cf.EventCount({"crisis": -1.0, "death": -5.0})
    policy = fit.optimize(cf.Rule("crisis", ["pill", None], (0.1, 2.0)), reward, steps=10, batch=16)
    traces = cf.read_traces(*cf.simulate_traces(20)[:2])
    gp = cf.CounterfactualGP(2, {"drug": cf.Box(2.0)}, actions=cf.Actions(2.0)).fit(
        traces, starts=1, chains=1, draws=10
    )
    made = {"hawkes": fit, "gp": gp, "policy": policy}
    for name, saved in made.items():
        saved.save(folder / f"{name}.nc")
    results = {name: results_of(name, saved) for name, saved in made.items()}
    change = fit.counterfactual(cf.Withhold("pill"), draws=400).differences()["crisis"]
    results["crises without the pill"] = {"mean": change.mean(), "sd": change.std()}
    (folder / "results.json").write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    main()
