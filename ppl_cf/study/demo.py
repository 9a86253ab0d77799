"""The whole job on a simulated ward, with the truth beside the estimates."""

from functools import partial
from importlib.resources import files
from pathlib import Path

import pandas as pd

from ppl_cf.errors import require_count
from ppl_cf.progress import Say, silent
from ppl_cf.report.page import Section
from ppl_cf.report.wording import as_text
from ppl_cf.study.answers import Answers, answer_in_full
from ppl_cf.study.document import read_document
from ppl_cf.study.folder import write_examples
from ppl_cf.study.job import Job, Outcome, Results
from ppl_cf.study.outputs import results_of
from ppl_cf.study.run import carry_out
from ppl_cf.study.spec import study_from
from ppl_cf.study.steps import Steps
from ppl_cf.study.ward import BEST_DRUG, simulate_ward, true_ward
from ppl_cf.study.writers import csv_of

STORY = (
    'On this simulated ward a hidden stage drives both crises and dosing. "low" works in the mild stage (state 0), '
    '"high" in the severe one (state 1), and "inert" never.'
)
CAPTION = "Change in crises per subject. The truth is the same replay under the ward's own parameters."


def run_demo(out: Path, subjects: int = 200, seed: int = 0, say: Say = silent) -> Outcome:
    """The ward's table and study file go in `out`/ward, to be edited and run again."""
    require_count(subjects, "--subjects", least=20)
    require_count(seed, "--seed", least=0)
    path = out / "ward" / "study.toml"

    def run(steps: Steps) -> Results:
        say("Simulating a ward")
        events = simulate_ward(subjects, seed=seed).to_csv(index=False).encode()
        study = files("ppl_cf.study").joinpath("ward.toml").read_bytes()
        write_examples(path.parent, {"events.csv": events, path.name: study})
        answers = answer_in_full(study_from(read_document(path), path), steps)
        asked = [asked for asked, _ in answers.whatifs]
        truth = steps.run("Replaying under the ward's own parameters", asked, partial(_beside_truth, answers))
        if truth is None:
            return results_of(answers, steps)
        advice = []
        with steps.attempt("Setting the advice beside the truth"):
            advice = _advice_beside_truth(answers)
        summary, writers = results_of(answers, steps, [Section("The truth", [STORY, *advice], {CAPTION: truth})])
        lines = ["The truth", STORY, CAPTION, *as_text(truth.round(2), index=False).splitlines(), *advice]
        return Results(lambda: f"{summary()}\n\n" + "\n  ".join(lines), {"truth.csv": csv_of(truth.copy), **writers})

    return carry_out(Job(STORY, run), out, say)


def _beside_truth(answers: Answers) -> pd.DataFrame:
    ward, rows = true_ward(answers.study.data), []
    for asked, whatif in answers.whatifs:
        truth = ward.counterfactual(asked.changes, draws=64).summary().loc["crisis", "difference"]
        estimate = whatif.tables["whatifs"].set_index("event").loc["crisis", ["difference", "lower", "upper"]]
        rows.append((asked.name, truth, *estimate))
    return pd.DataFrame(rows, columns=["whatif", "truth", "estimate", "lower", "upper"])


def _advice_beside_truth(answers: Answers) -> list[str]:
    if answers.policy is None:
        return []
    table = answers.policy.bare_table()
    advised = table.loc[table.groupby("state")["probability"].idxmax(), "treatment"]
    return [
        f"In state {state} the best drug is {best}, and the rules choose {chosen}."
        for state, (best, chosen) in enumerate(zip(BEST_DRUG, advised, strict=True))
    ]
