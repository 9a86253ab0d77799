"""The subjects, split by a covariate."""

import numpy as np

from ppl_cf.data.covariates import missing_of
from ppl_cf.data.records import EventData
from ppl_cf.errors import require_known

MOST_VALUES = 5  # a number with more is cut into thirds
REFERENCE = "reference"


def subgroups(data: EventData, by: str) -> dict[str, np.ndarray]:
    """Each subgroup's label, and [subject] who is in it. `by` is a covariate, or a column that was read as levels."""
    columns = dict(zip(data.covariate_names, data.covariates.T, strict=True))
    if missing_of(by) in columns and not (missing := columns[missing_of(by)] == 1).all() and missing.any():
        found = {}
        for label, among_known in subgroups(data.take(np.flatnonzero(~missing)), by).items():
            found[label] = ~missing
            found[label][~missing] = among_known
        return found | {"(missing)": missing}
    if by in columns:
        return _by_number(columns[by])
    levels = {name.removeprefix(f"{by}="): column == 1 for name, column in columns.items() if name.startswith(f"{by}=")}
    if not levels:
        require_known(by, dict.fromkeys(name.partition("=")[0] for name in columns), "covariate in `by`")
    return {f"({REFERENCE})": ~np.any(list(levels.values()), axis=0)} | levels


def _by_number(values: np.ndarray) -> dict[str, np.ndarray]:
    edges = np.unique(values)
    if len(edges) > MOST_VALUES:
        edges = np.unique(np.quantile(values, [1 / 3, 2 / 3, 1], method="inverted_cdf"))
        if len(edges) == 1:  # over two thirds share the greatest value
            edges = np.unique(values)[-2:]
    part = np.searchsorted(edges, values)
    members = [part == index for index in range(len(edges))]
    return {_span(values[member]): member for member in members}


def _span(values: np.ndarray) -> str:
    least, most = (f"{value:.12g}" for value in (values.min(), values.max()))
    return least if least == most else f"{least} to {most}"
