"""A fit as an `xarray.DataTree`. ArviZ is slow to import, so only this module touches it for that."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ppl_cf.fitting.problem import Values

if TYPE_CHECKING:
    from ppl_cf.fitting.fit import Draws, Fit


def labelled(values: Values, dims: dict[str, list[str]], coords: dict[str, Any], lead: tuple[str, ...]) -> xr.Dataset:
    dataset = xr.Dataset({name: ((*lead, *dims.get(name, ())), value) for name, value in values.items()})
    return dataset.assign_coords({dim: coords.get(str(dim), np.arange(size)) for dim, size in dataset.sizes.items()})


def to_datatree(fit: Fit[Any]) -> xr.DataTree:
    from ppl_cf.fitting.fit import stack_values

    problem, draws = fit.problem, fit.draws
    observed, observed_dims, observed_coords = problem.observed
    dims = {name: list(site.dims) for name, site in problem.sites.items()} | {"records": ["subject"]}
    coords = problem.coords | observed_coords | {"subject": fit.data.ids.tolist()}
    shape = draws.by_subject.shape[:2]
    rows = [{name: value[index] for name, value in draws.posterior.items()} for index in np.ndindex(shape)]
    lead = ("chain", "draw")
    groups = {
        "posterior": labelled(draws.posterior, dims, coords, lead),
        "sample_stats": labelled(draws.stats, {}, coords, lead),
        "log_likelihood": labelled({"records": draws.by_subject}, dims, coords, lead),
        "log_prior": labelled(stack_values([fit.density.log_priors(row) for row in rows], shape), {}, coords, lead),
        "observed_data": labelled(observed, observed_dims, coords, ()),
    }
    if fit.options.robust:
        groups["robust_posterior"] = labelled(draws.used, dims, coords, lead)
    return xr.DataTree.from_dict(groups)


def mixing(draws: Draws) -> tuple[float, float, int]:
    from arviz_stats.base import array_stats

    chains, length = draws.by_subject.shape[:2]
    flat = np.concatenate([value.reshape(chains, length, -1) for value in draws.posterior.values()], axis=-1)
    divergences = int(np.sum(draws.stats.get("diverging", 0)))
    flat = flat[..., np.ptp(flat, axis=(0, 1)) > 0]
    if length < 8 or not flat.size:
        return np.inf, 0.0, divergences
    if chains == 1:
        flat = flat[0, : length // 2 * 2].reshape(2, length // 2, -1)
    r_hat = array_stats.rhat(flat, chain_axis=0, draw_axis=1)
    ess = array_stats.ess(flat, chain_axis=0, draw_axis=1, method="bulk")
    return float(np.max(r_hat)), float(np.min(ess)), divergences
