"""Small tables, and the comparison that the tests of the readers share."""

import numpy as np
import pandas as pd


def long(*rows):
    """A table from rows of subject, time, event and, optionally, stop."""
    return pd.DataFrame(rows, columns=["subject", "time", "event", "stop"][: max(map(len, rows))])


def rows_of(frame):
    return list(frame.itertuples(index=False, name=None))


def assert_same_records(got, expected):
    assert (got.types, got.covariate_names) == (expected.types, expected.covariate_names)
    assert got.ids.dtype == expected.ids.dtype
    for field in ("ids", "start", "end", "subject", "time", "kind", "group", "covariates"):
        np.testing.assert_array_equal(getattr(got, field), getattr(expected, field), err_msg=field)
    np.testing.assert_array_equal(got.gaps, expected.gaps)
