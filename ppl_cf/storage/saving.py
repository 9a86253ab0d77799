"""Save and load fits and policies."""

import json
from dataclasses import replace
from typing import Any

import xarray as xr

from ppl_cf.api.base import UserFit
from ppl_cf.api.gp import GPFit
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.api.results import Policy
from ppl_cf.compute import in_float64
from ppl_cf.errors import InputError
from ppl_cf.fitting.idata import draw_groups
from ppl_cf.gp.problem import GPProblem
from ppl_cf.policy.rewards import Custom
from ppl_cf.storage.atomic import FilePath
from ppl_cf.storage.codec import Encoder, decode
from ppl_cf.storage.container import NewerFileError, checked_body, opened, write_file
from ppl_cf.storage.tags import StoredFit


def save_fit(fit: UserFit[Any], path: FilePath) -> None:
    problem = fit.problem
    if isinstance(problem, GPProblem) and problem.settings.splines:
        # "splines" stands for today's default knots, which the coefficients need for ever.
        problem = replace(problem, settings=replace(problem.settings, mean=problem.settings.splines))
    stored = StoredFit(problem, fit.options, fit.estimate, fit.draws, getattr(fit, "state_choice", None))
    _save(stored, "fit", path, draw_groups(fit))


def save_policy(policy: Policy, path: FilePath) -> None:
    if isinstance(policy.reward, Custom):
        policy = replace(policy, reward=replace(policy.reward, function=None))
    _save(policy, "policy", path, {})


@in_float64
def _save(content: Any, name: str, path: FilePath, groups: dict[str, xr.Dataset]) -> None:
    placed = {f"{group}/{key}": array.data for group, dataset in groups.items() for key, array in dataset.items()}
    encoder = Encoder(placed)
    manifest = json.dumps(encoder.encode(content, name), allow_nan=False)
    readable = placed | {f"arrays/{key}": array for key, array in encoder.arrays.items()}
    decode(json.loads(manifest), readable.__getitem__)  # a file that cannot be loaded must not replace one that can
    arrays = xr.Dataset({key: (f"{key}_item", array) for key, array in encoder.arrays.items()})
    write_file(path, manifest, {**groups, "arrays": arrays})


@in_float64
def load(path: FilePath) -> Any:
    """The fit or policy that `save` wrote. Nothing in the file is run."""
    body = checked_body(path)
    try:
        with opened(body) as (manifest, read):
            return _restored(decode(json.loads(manifest), read))
    except NewerFileError as error:
        raise InputError(f"{path} is from a newer ppl_cf: it holds {error}. Upgrade ppl_cf to read it.") from None
    except Exception as error:  # the checksum held, so the file is as its writer left it
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} holds no fit or policy that this release of ppl_cf can read ({cause}).") from error


def _restored(content: Any) -> UserFit[Any] | Policy:
    if isinstance(content, Policy):
        return content
    if not isinstance(content, StoredFit):
        raise TypeError(f"it holds a {type(content).__name__}")
    problem, options, estimate, draws, state_choice = content
    if isinstance(problem, GPProblem):
        return GPFit(problem, options, estimate, draws)
    fit = HawkesFit(problem, options, estimate, draws)
    fit.state_choice = state_choice
    return fit
