"""Parameters written down by a user, in place of fitted ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppl_cf.errors import InputError, require_known
from ppl_cf.hawkes.problem import HawkesProblem, Values
from ppl_cf.hawkes.settings import PRIOR_DEFAULTS

SIGNED = ("log_rate_ratio", "covariate_effect", "switch_shift")


def given_values(problem: HawkesProblem, written: Mapping[str, Any]) -> Values:
    """Each site is an array, or a dict by the labels of its last axis. Rates and effects that are left out are 0."""
    for name in written:
        require_known(name, problem.priors if name in PRIOR_DEFAULTS else PRIOR_DEFAULTS, "parameter of this model")
    values = {}
    for name, prior in problem.priors.items():
        labels = problem.coords[problem.sites[name].dims[-1]]
        blank = {"initial": 1 / problem.components, "half_life": np.nan, "exposure_half_life": np.nan}.get(name, 0.0)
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
        if (
            np.isinf(value).any()
            or (name not in SIGNED and (value < 0).any())
            or ("half" in name and (value == 0).any())
        ):
            raise InputError(f"{name!r} must be finite{'' if name in SIGNED else ' and positive'}.")
        values[name] = value
    if abs(values.get("initial", np.ones(1)).sum() - 1) > 1e-9:
        raise InputError("'initial' must sum to 1.")
    return _with_idle_half_lives(problem, values)


def _with_idle_half_lives(problem: HawkesProblem, values: Values) -> Values:
    """A half-life may be left out only where nothing depends on it."""
    filled = {name: np.nan_to_num(value, nan=1.0) if "half" in name else value for name, value in values.items()}
    parameters, structure = problem.parameters(filled), problem.structure
    for name, sources, acts in (
        ("half_life", structure.learned_decay, parameters.excitation.any((0, 1))),
        ("exposure_half_life", structure.learned_fade, parameters.effect.any((0, 1)) | parameters.shift.any((0, 1))),
    ):
        for source, value in zip(sources, values.get(name, ()), strict=True):
            if np.isnan(value) and acts[source]:
                raise InputError(f"Give {name!r} for {problem.data.types[source]!r}.")
    for name, value in filled.items():
        if np.isnan(value).any():
            raise InputError(f"{name!r} has a missing value.")
    return filled
