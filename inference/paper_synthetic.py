"""Section 7.1 of the paper: rules optimised with and without latent states, scored in the true simulator.

The paper gives no parameter values. These follow its description: state 0 is the healthier; A answers worse_1 and B
worse_2; each drug brings on a good outcome, the low dose in state 0 and the high dose in state 1. The experiment runs
once as the paper has it, and once where states last for a time and the model has our defaults.
"""

import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import ppl_cf as cf
from ppl_cf.counterfactual.replay import Rollouts
from ppl_cf.policy.optimise import OptimizeOptions
from ppl_cf.study.document import read_document
from ppl_cf.study.spec import Study, study_from
from ppl_cf.study.spelling import model_from

STUDY, OUT = Path("models/paper_synthetic.toml"), Path("results/paper_synthetic")
DOCUMENT = read_document(STUDY)
ROLES, END = {role: DOCUMENT["data"][role] for role in ("outcomes", "treatments")}, DOCUMENT["data"]["end"]
TRUTH = {
    "baseline": dict.fromkeys(["worse_1", "worse_2"], (0.1, 0.5))
    | dict.fromkeys(["better_3", "better_4"], (0.15, 0.05))
    | dict.fromkeys(["A1", "A2", "B1", "B2"], 0.04),
    "branching": dict.fromkeys([("worse_1", "A1"), ("worse_1", "A2"), ("worse_2", "B1"), ("worse_2", "B2")], 0.15)
    | dict.fromkeys([("worse_1", "worse_1"), ("worse_2", "worse_2")], (0.05, 0.2))
    | dict.fromkeys([("A1", "better_3"), ("B1", "better_4")], (1.0, 0.1))
    | dict.fromkeys([("A2", "better_3"), ("B2", "better_4")], (0.1, 1.0)),
}
# The low dose whatever the state, as late as is allowed.
NAIVE = [cf.Rule("worse_1", "A1", 2.0), cf.Rule("worse_2", "B1", 2.0)]


def sequences(world: Any, count: int, seed: int, rules: Any = ()) -> Any:
    events = world.simulate(count, END, seed=seed, intervention=rules)
    return cf.read_events(events, subjects=pd.DataFrame({"subject": range(count), "end": END}), **ROLES)


def outcome_part(model: Any, fit: Any, data: Any) -> Any:
    """The fit on other records, with doses that say nothing about the state: those records' doses came from rules."""
    values = {name: value.copy() for name, value in fit.centre.items()}
    values["baseline"][:, len(ROLES["outcomes"]) :] = 0.1
    values["branching"][:, [pair.split(" -> ")[1] in ROLES["treatments"] for pair in fit.problem.coords["pair"]]] = 0
    return model.given(values, data)


def experiment(study: Study, world: Any, model: Any, options: OptimizeOptions, panels: Any) -> None:
    data = sequences(world, 600, seed=0)
    models = {"with states": model, "without": replace(model, states=1)}
    fits = {name: one.fit(data) for name, one in models.items()}
    population = sequences(fits["with states"], 600, seed=1, rules=NAIVE)
    entrants: dict[str, Any] = {"naive": NAIVE}
    for name, fit in fits.items():
        # The naive rules never give a high dose, so the population cannot vouch for one; the fitted records do.
        keywords = asdict(options) | {"min_support": 0} | ({"sees": "nothing"} if name == "without" else {})
        policy = outcome_part(models[name], fit, population).optimize(study.rules, study.reward, **keywords)
        print(name, policy.bare_table().query("probability > 0.5").round(2).to_string(index=False), sep="\n")
        panels[0].plot(policy.progress().groupby("step")["value"].mean().rolling(5, min_periods=1).mean(), label=name)
        entrants[name] = policy
    scores = {}
    for name, rules in entrants.items():
        fresh = sequences(world, 500, seed=2, rules=rules)
        scores[name] = study.reward.score(Rollouts.observed(fresh), fresh)
        print(f"{name}: mean reward {scores[name].mean():.3f}")
    gain = scores["with states"] - scores["without"]
    print(f"states gain {gain.mean():+.3f}, paired standard error {gain.std(ddof=1) / np.sqrt(len(gain)):.3f}")
    panels[0].set(xlabel="step", ylabel="counterfactual reward")
    panels[0].legend(frameon=False)
    panels[1].boxplot(list(scores.values()), tick_labels=list(scores), showmeans=True)
    panels[1].set(ylabel="reward in the true simulator")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cf.DataWarning)
    OUT.mkdir(parents=True, exist_ok=True)
    papers = model_from(DOCUMENT["model"])
    memoryless = papers.given(TRUTH, **ROLES)
    lasting = replace(papers, switching="time", step=0.1).given(TRUTH | {"switch_rate": 0.1}, **ROLES)
    sequences(memoryless, 600, seed=0).events.to_csv(OUT / "events.csv", index=False)
    study = study_from(DOCUMENT, STUDY)
    figure = Figure(figsize=(10, 7), layout="constrained")
    arms = {
        "The paper's settings": (memoryless, papers, study.optimize),
        "Our defaults": (lasting, cf.Hawkes(), OptimizeOptions()),
    }
    for (title, arm), panels in zip(arms.items(), figure.subplots(2, 2), strict=True):
        print(f"\n{title}")
        experiment(study, *arm, panels)
        panels[0].set_title(f"{title}: (a) optimisation", loc="left")
        panels[1].set_title("(b) 500 fresh sequences", loc="left")
    figure.savefig(OUT / "figure2.png", dpi=110)
