"""Parameters written down by a user, in place of fitted ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppl_cf.errors import InputError, require_known
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.terms import PARAMETERS


def given_values(problem: HawkesProblem, written: Mapping[str, Any]) -> Values:
    """Each site is an array, or a dict by the labels of its last axis. Rates and effects that are left out are 0."""
    for name in written:
        require_known(name, problem.priors if name in PARAMETERS else PARAMETERS, "parameter of this model")
    values = {}
    for name, prior in problem.priors.items():
        labels = problem.coords[problem.sites[name].dims[-1]]
        kind = PARAMETERS[name].kind
        blank = {"share": 1 / len(labels), "half-life": np.nan, "scale": np.nan}.get(kind, 0.0)
        value, entry = np.full(prior.shape(), blank), written.get(name, {})
        try:
            if not isinstance(entry, Mapping):
                value[...] = entry
            for key, part in entry.items() if isinstance(entry, Mapping) else ():
                label = " -> ".join(map(str, key)) if isinstance(key, tuple) else key
                require_known(label, labels, f"label in {name!r}")
                value[..., labels.index(label)] = part
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name!r} has the axes {problem.sites[name].dims}, of shape {value.shape}: {error}"
            ) from None
        is_signed = kind in ("log ratio", "coefficient")
        if (
            np.isinf(value).any()
            or (not is_signed and (value < 0).any())
            or (kind in ("half-life", "scale") and (value == 0).any())
        ):
            raise InputError(f"{name!r} must be finite{'' if is_signed else ' and positive'}.")
        values[name] = value
    if abs(values.get("initial", np.ones(1)).sum() - 1) > 1e-9:
        raise InputError("'initial' must sum to 1.")
    return _with_idle_half_lives(problem, values)


def _with_idle_half_lives(problem: HawkesProblem, values: Values) -> Values:
    """A half-life may be left out only where nothing depends on it."""
    half_lives, governed = problem.timers
    acting = {
        trace
        for name in governed.keys() & values.keys()
        for trace in governed[name][np.atleast_2d(values[name]).any(0)]
    }
    filled = dict(values)
    for name in half_lives.keys() & values.keys():
        labels = problem.coords[PARAMETERS[name].dims[0]]
        for label, trace, value in zip(labels, half_lives[name], values[name], strict=True):
            if np.isnan(value) and trace in acting:
                raise InputError(f"Give {name!r} for {label!r}.")
        filled[name] = np.nan_to_num(values[name], nan=1.0)
    for name, value in filled.items():
        if np.isnan(value).any():
            raise InputError(f"{name!r} has a missing value.")
    return filled
