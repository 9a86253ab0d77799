"""Schulam and Saria's simulation: does a risk score depend on the policy that treated the training set?

    python inference/gp_policies.py [--repeats 5]

The same 300 subjects are treated under policies A, B and C. The 200 test subjects are treated under A until hour 12
and not after it. A risk score is minus the value forecast for hour 24, scaled to run from 0 to 1, and a subject is at
risk if that value is truly negative. The baseline is the same model, fitted without the doses given after hour 12.
The joint model also fits who gets treated, by class. Models trained under C are tested on subjects treated under C too.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product

import pandas as pd
from scipy.stats import kendalltau, mannwhitneyu

import ppl_cf as cf

NOW, END = 12.0, 24.0
MODEL = cf.CounterfactualGP(classes=3, response={"drug": cf.Box(2.0)}, mean=cf.Splines(span=(0, END)))
JOINT = replace(MODEL, actions=cf.Actions(window=2.0, by_class=True))


def held_out(policy: str, seed: int) -> tuple:
    simulated = cf.simulate_traces(200, policy, treat_until=NOW, seed=2 * seed + 1)
    return cf.read_traces(simulated.measurements, simulated.treatments), simulated.truth


def one_experiment(seed: int) -> pd.DataFrame:
    tests = {policy: held_out(policy, seed) for policy in "AC"}
    rows, under_a = [], {}
    for regime in "ABC":
        measurements, doses, _ = cf.simulate_traces(300, regime, seed=2 * seed)
        traces, early = cf.read_traces(measurements, doses), cf.read_traces(measurements, doses[doses.time <= NOW])
        baseline, plain, joint = MODEL.fit(early, seed=seed), MODEL.fit(traces, seed=seed), JOINT.fit(traces, seed=seed)
        forecasters = {
            "baseline": (baseline, False),
            "counterfactual GP": (plain, False),
            "joint": (joint, False),
            "joint, same_policy": (joint, True),
        }
        for (name, (fit, same_policy)), tested in product(forecasters.items(), "AC" if regime == "C" else "A"):
            past, truth = tests[tested]
            table = fit.forecast(past, [END], at=NOW, same_policy=same_policy).merge(truth)
            risk = (table["mean"].max() - table["mean"]) / (table["mean"].max() - table["mean"].min())
            at_risk = table.final < 0
            row = {"tested under": tested, "model": name, "trained under": regime}
            if tested == "A":
                reference = under_a.setdefault(name, risk)
                row |= {"risk change": (risk - reference).abs().mean(), "tau": kendalltau(risk, reference).statistic}
            row |= {
                "AUC": mannwhitneyu(risk[at_risk], risk[~at_risk]).statistic / at_risk.sum() / (~at_risk).sum(),
                "bias": (table["mean"] - table.final).mean(),
                "coverage": table.final.between(table.lower, table.upper).mean(),
                "doubted": bool(fit.doubts()),
            }
            rows.append(row)
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5, help="experiments, with seeds 0, 1, ...")
    warnings.simplefilter("ignore", cf.DataWarning)  # a test subject may have no measurement by hour 12
    results = pd.concat(one_experiment(seed) for seed in range(parser.parse_args().repeats))
    groups = results.groupby(["tested under", "model", "trained under"])
    ranges = {"least tau": groups.tau.min(), "least coverage": groups.coverage.min(), "most": groups.coverage.max()}
    print(groups.mean().assign(**ranges).round(3).to_string())


if __name__ == "__main__":
    main()
