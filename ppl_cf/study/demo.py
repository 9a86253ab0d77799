"""The whole job on a simulated ward, with the truth beside the estimates."""

from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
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
from ppl_cf.study.pressure_ward import HOURS, run_ward
from ppl_cf.study.run import carry_out
from ppl_cf.study.spec import study_from
from ppl_cf.study.steps import Steps
from ppl_cf.study.writers import csv_of

STORY = (
    "On this simulated ward low pressure brings on crises, and the pressor raises the pressure. It is given most when "
    "the pressure is low, so its doses keep company with the crises that they prevent."
)
CAPTION = "Change in crises per subject. The truth is from the ward's own simulator, with the same luck."
THRESHOLDS = {"no pressor": -np.inf, "pressor whenever under 65": 65.0}  # by the what-ifs' names
NEW_SUBJECTS = 2000


def run_demo(out: Path, subjects: int = 200, seed: int = 0, say: Say = silent) -> Outcome:
    """The ward's tables and study file go in `out`/ward, to be edited and run again."""
    require_count(subjects, "--subjects", least=20)
    require_count(seed, "--seed", least=0)
    path = out / "ward" / "study.toml"

    def run(steps: Steps) -> Results:
        say("Simulating a ward")
        events, values = run_ward(subjects, seed).tables(seed)
        windows = pd.DataFrame({"subject": range(subjects), "end": HOURS})
        tables = {"events.csv": events, "values.csv": values, "subjects.csv": windows}
        study = files("ppl_cf.study").joinpath("demo.toml").read_bytes()
        contents = {name: table.to_csv(index=False).encode() for name, table in tables.items()}
        write_examples(path.parent, contents | {path.name: study})
        answers = answer_in_full(study_from(read_document(path), path), steps)
        asked = [asked for asked, _ in answers.whatifs]
        truth = steps.run("Running the ward's own simulator", asked, partial(_beside_truth, answers, subjects, seed))
        if truth is None:
            return results_of(answers, steps)
        advice = []
        with steps.attempt("Setting the advice beside the truth"):
            advice = _advice_beside_truth(answers, seed)
        summary, writers = results_of(answers, steps, [Section("The truth", [STORY, *advice], {CAPTION: truth})])
        lines = ["The truth", STORY, CAPTION, *as_text(truth.round(2), index=False).splitlines(), *advice]
        return Results(lambda: f"{summary()}\n\n" + "\n  ".join(lines), {"truth.csv": csv_of(truth.copy), **writers})

    return carry_out(Job(STORY, run), out, say)


def _beside_truth(answers: Answers, subjects: int, seed: int) -> pd.DataFrame:
    observed, rows = run_ward(subjects, seed).crises.sum(), []
    for asked, whatif in answers.whatifs:
        truth = (run_ward(subjects, seed, THRESHOLDS[asked.name]).crises.sum() - observed) / subjects
        estimate = whatif.tables["whatifs"].set_index("event").loc["crisis", ["difference", "lower", "upper"]]
        rows.append((asked.name, truth, *estimate))
    return pd.DataFrame(rows, columns=["whatif", "truth", "estimate", "lower", "upper"])


def _advice_beside_truth(answers: Answers, seed: int) -> list[str]:
    if answers.policy is None:
        return []
    weights = answers.policy.reward.values()

    def reward(threshold: float | None) -> float:
        crises, doses, _ = run_ward(NEW_SUBJECTS, seed + 1, threshold)
        return float(weights["crisis"] * crises.sum() + weights["pressor"] * doses.sum()) / NEW_SUBJECTS

    learned, practice = float(answers.policy.bare_table()["threshold"].iloc[0]), reward(None)
    gains = {float(threshold): reward(threshold) - practice for threshold in (learned, *range(56, 91, 2))}
    best = max(gains, key=gains.__getitem__)
    return [
        f"The learned threshold is {learned:.0f}. On new subjects it truly gains {gains[learned]:.2f} over practice; "
        f"the best, {best:.0f}, gains {gains[best]:.2f}."
    ]
