"""Section 7.2 of the paper: its table 1, from the open demo of MIMIC or from the full database."""

import argparse
import warnings
from dataclasses import asdict
from pathlib import Path

import pandas as pd

import ppl_cf as cf
from ppl_cf.extract.run import extract
from ppl_cf.study.document import read_document
from ppl_cf.study.spec import study_from

STUDY, OUT = Path("models/paper_mimic.toml"), Path("results/paper_mimic")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--database", choices=("mimic3", "mimic4"), default="mimic3")
    options = parser.parse_args()
    warnings.simplefilter("ignore", cf.DataWarning)
    extract(options.database, options.folder, OUT)
    document, present = read_document(STUDY), {*pd.read_csv(OUT / "events.csv")["event"]}
    for table, key in (
        (document["data"], "treatments"),
        (document["data"], "infusions"),
        *((rule, "give") for rule in document["rule"]),
    ):
        table[key] = [name for name in table[key] if name in present]
    study = study_from(document, STUDY)
    print(study.data.summary())

    fit = study.model.fit(study.data)
    print(fit)
    for seed in range(3):
        policy = fit.optimize(study.rules, study.reward, **asdict(study.optimize) | {"seed": seed})
        table = policy.bare_table()
        table.to_csv(OUT / f"table1-seed{seed}.csv", index=False)
        print(f"\nTable 1, optimiser seed {seed}", table.round(2).to_string(index=False), sep="\n")
    print(policy.support().round(1).to_string(index=False), *policy.caveats, sep="\n")
