"""Who was studied: what was known of the subjects at the start, by the treatments that they went on to have."""

import numpy as np
import pandas as pd

from ppl_cf.data.covariates import missing_of
from ppl_cf.data.records import EventData
from ppl_cf.digits import as_precise_as
from ppl_cf.report.wording import unit_of


def baseline_table(data: EventData) -> pd.DataFrame:
    """A column for all subjects, one for those who ever had each treatment, and one for those who had none."""
    had = {
        name: np.isin(np.arange(data.n_subjects), data.subject[data.is_any([name])[data.kind]])
        for name in data.treatments
    }
    groups = {"all": np.ones(data.n_subjects, bool)} | {f"had {name}": who for name, who in had.items()}
    if had:
        groups["had none"] = ~np.any(list(had.values()), axis=0)
    columns = dict(zip(data.covariate_names, data.covariates.T, strict=True))
    for name in data.covariate_names:
        # A missing value was filled in for the model, and is no measurement.
        if (marker := missing_of(name.partition("=")[0])) in columns:
            columns[name] = np.where(columns[marker] == 1, np.nan, columns[name])
    described = {name: (column, set(column[~np.isnan(column)]) <= {0, 1}) for name, column in columns.items()}
    described[f"{unit_of(data)} followed"] = data.end - data.start, False
    rows = {"subjects": [f"{who.sum():,}" for who in groups.values()]}
    for name, (column, is_share) in described.items():
        rows[name] = [_described(pd.Series(column[who]).dropna(), is_share=is_share) for who in groups.values()]
    return pd.DataFrame(rows, list(groups)).T.rename_axis(" ")


def _described(values: pd.Series, *, is_share: bool) -> str:
    if values.empty:
        return ""
    if is_share:
        return f"{values.mean():.0%}"
    spread = values.std() if len(values) > 1 else 0.0
    return f"{as_precise_as(spread, values.mean())} ({as_precise_as(spread, spread)})"
