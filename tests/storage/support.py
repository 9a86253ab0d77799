"""Records with date-times, and comparisons that reach every field."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import jax
import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

import ppl_cf as cf
from ppl_cf.policy.policy import TunedRules
from ppl_cf.storage.fits import SavedFit
from ppl_cf.storage.saving import _plain_form
from tests.support.models import ROLES, clinic


def dated_clinic(subjects):
    """The clinic's subjects, with ages, admitted at all hours of a London clock."""
    events, hour = clinic(subjects).data.events, pd.Timedelta(hours=1)
    starts = pd.date_range("2024-06-03 08:00", periods=subjects, freq="317min", tz="Europe/London")
    events["time"] = (starts[events["subject"]] + events["time"].to_numpy() * hour).round("s")
    people = pd.DataFrame({"subject": range(subjects), "start": starts, "end": starts + 12 * hour})
    people["age"] = 50 + np.arange(subjects) % 7 * 5
    return cf.read_events(events, subjects=people, covariates=["age"], horizon=12.0, unit="hours", **ROLES)


def parts_of(fit):
    return {name: getattr(fit, name, None) for name in ("draws", "problem", "options", "estimate", "state_choice")}


def plain_form(result):
    """The manifest and arrays that a reader finds in this fit's or policy's file."""
    manifest, groups = _plain_form(result if isinstance(result, TunedRules) else SavedFit(**parts_of(result)))
    arrays = {group: {name: array.values for name, array in dataset.items()} for group, dataset in groups.items()}
    return json.loads(json.dumps(manifest, default=lambda value: value.tolist())), arrays


def assert_alike(found, expected, where="it"):
    """The same classes, fields, order, types of array and values, all the way down."""
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, err_msg=where, strict=True)
    elif isinstance(expected, Distribution):
        assert (type(found), found.shape(), repr(found.support)) == (
            (type(expected), expected.shape(), repr(expected.support))
        ), where
        for pair in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
            np.testing.assert_array_equal(*pair, err_msg=where)
    elif is_dataclass(expected):
        assert type(found) is type(expected), where
        for item in fields(expected):
            assert_alike(getattr(found, item.name), getattr(expected, item.name), f"{where}.{item.name}")
    elif isinstance(expected, Mapping):
        assert list(found) == list(expected), where
        for name in expected:
            assert_alike(found[name], expected[name], f"{where}[{name!r}]")
    elif isinstance(expected, list | tuple):
        assert (type(found), len(found)) == (type(expected), len(expected)), where
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_alike(*pair, f"{where}[{index}]")
    else:
        assert found == expected, where
