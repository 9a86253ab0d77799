"""Prior and posterior predictive counts, as groups of a fit's DataTree."""

import warnings

import jax
import numpy as np
from xarray import DataTree

from ppl_cf.compute import in_float64
from ppl_cf.counterfactual.simulate import replicate
from ppl_cf.data.records import EventData
from ppl_cf.errors import FitWarning, require_count
from ppl_cf.fitting.fit import Fit
from ppl_cf.fitting.idata import labelled
from ppl_cf.fitting.sampling import unstack_values
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within


@in_float64
def add_predictive(fit: Fit[HawkesProblem], prior_draws: int | None, seed: int) -> DataTree:
    problem, idata, lead = fit.problem, fit.idata, ("chain", "draw")
    observed, dims, coords = problem.observed
    coords |= problem.coords | {"subject": fit.data.ids.tolist()}
    values, group = fit.draws.posterior, "posterior_predictive"
    if prior_draws is not None:
        require_count(prior_draws, "draws")
        require_within("draws", prior_draws, "Ask for fewer.")
        keys = jax.random.split(jax.random.key(seed), len(problem.priors))
        pairs = zip(keys, problem.priors.items(), strict=True)
        values = {name: np.asarray(prior.sample(key, (1, prior_draws))) for key, (name, prior) in pairs}
        idata["prior"] = labelled(values, {name: list(site.dims) for name, site in problem.sites.items()}, coords, lead)
        group = "prior_predictive"
    shape = values["baseline"].shape[:2]
    draws = unstack_values(values, shape)
    require_within("events", len(draws) * observed["counts"].size, "That many counts would be kept. Use fewer draws.")
    runs = replicate(problem, draws, seed, EventData.counts)
    if lost := sum(run is None for run in runs):
        warnings.warn(
            f"{lost} of {len(runs)} simulated studies ran away. Their counts are NaN.", FitWarning, stacklevel=4
        )
    counts = np.array([np.full(observed["counts"].shape, np.nan) if run is None else run for run in runs])
    idata[group] = labelled({"counts": counts.reshape(*shape, *counts.shape[1:])}, dims, coords, lead)
    return idata
