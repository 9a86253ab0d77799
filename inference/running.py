"""What the scripted studies share: a command line, and a table of results that a broken run picks up again."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import ppl_cf as cf


def repeat(study: Callable[[int], list[dict[str, Any]]], name: str, count: int) -> pd.DataFrame:
    """The rows of `study(seed)` for seeds 0, 1, ... Each seed's rows are kept under `--out` once they are made."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--count", type=int, default=count, help="how many seeds")
    parser.add_argument("--out", type=Path, default=Path("results") / name, help="empty it after changing the code")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", cf.FitWarning)
    warnings.simplefilter("ignore", cf.DataWarning)
    pd.set_option("display.width", 200, "display.max_columns", 30, "display.precision", 3)
    paths = [options.out / f"{seed}.csv" for seed in range(options.count)]
    for seed, path in enumerate(paths):
        if not path.exists():
            pd.DataFrame(study(seed)).assign(seed=seed).to_csv(path, index=False)
    return pd.concat(map(pd.read_csv, paths), ignore_index=True)
