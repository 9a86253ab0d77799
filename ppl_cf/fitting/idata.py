"""A fit as an `xarray.DataTree`. ArviZ is slow to import, so only this module touches it for that."""

from typing import Any, Protocol

import numpy as np
import xarray as xr

from ppl_cf.fitting.density import Density
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.fitting.sampling import Draws, stack_values, unstack_values

LEAD = ("chain", "draw")


class Drawn(Protocol):
    """What is read of a `Fit`."""

    options: FitOptions

    @property
    def problem(self) -> Problem: ...
    @property
    def draws(self) -> Draws: ...
    @property
    def density(self) -> Density: ...


def labelled(values: Values, dims: dict[str, list[str]], coords: dict[str, Any], lead: tuple[str, ...]) -> xr.Dataset:
    dataset = xr.Dataset({name: ((*lead, *dims.get(name, ())), value) for name, value in values.items()})
    return dataset.assign_coords({dim: coords.get(str(dim), np.arange(size)) for dim, size in dataset.sizes.items()})


def draw_groups(fit: Drawn) -> dict[str, xr.Dataset]:
    """The groups that need no computing. Given parameters have no log likelihoods."""
    problem, draws = fit.problem, fit.draws
    dims = {name: list(site.dims) for name, site in problem.sites.items()} | {"records": ["subject"]}
    coords = problem.coords | {"subject": fit.problem.data.ids.tolist()}
    groups = {"posterior": draws.posterior}
    if fit.options.method != "given":
        groups |= {"sample_stats": draws.stats, "log_likelihood": {"records": draws.by_subject}}
    if fit.options.robust:
        groups["robust_posterior"] = draws.used
    return {group: labelled(values, dims, coords, LEAD) for group, values in groups.items()}


def to_datatree(fit: Drawn) -> xr.DataTree:
    observed, dims, coords = fit.problem.observed
    shape = fit.draws.by_subject.shape[:2]
    rows = unstack_values(fit.draws.posterior, shape)
    groups = {
        "log_prior": labelled(stack_values([fit.density.log_priors(row) for row in rows], shape), {}, {}, LEAD),
        "observed_data": labelled(observed, dims, coords | {"subject": fit.problem.data.ids.tolist()}, ()),
    }
    return xr.DataTree.from_dict(draw_groups(fit) | groups)
