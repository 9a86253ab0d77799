"""The time terms as rate ratios."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_cf.hawkes.problem import HawkesProblem, Values

COLUMNS = ["term", "event", "start", "end", "rate_ratio", "lower", "upper"]


def time_effects(problem: HawkesProblem, centre: Values, draws: Values, interval: Sequence[float]) -> pd.DataFrame:
    tables = []
    for term in problem.timed:
        ratios = np.exp(centre[term.name] @ term.basis.T)
        lower, upper = np.exp(np.quantile(draws[term.name] @ term.basis.T, interval, axis=0))
        for event, *ratio in zip(problem.coords["event"], ratios, lower, upper, strict=True):
            columns = term.name, event, term.edges[:-1], term.edges[1:], *ratio
            tables.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
