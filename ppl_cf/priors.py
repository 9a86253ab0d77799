"""Priors as both model families hold them: one NumPyro distribution for each sample site."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution, constraints

from ppl_cf.errors import InputError, require_known

PriorChoice = Mapping[str, Distribution] | str | None

# ArviZ 1 imports NumPyro lazily. After that, importing `numpyro.distributions` runs it twice, and the second copy
# lacks the submodule that `numpyro.factor` looks up.
vars(dist).setdefault("distribution", sys.modules["numpyro.distributions.distribution"])


class Site(NamedTuple):
    dims: tuple[str, ...]
    default: Distribution
    centre: Any  # where a search may start


def check_prior_choice(choice: PriorChoice, names: Mapping[str, str]) -> None:
    if choice is None or (isinstance(choice, str) and choice == "flat"):
        return
    if not isinstance(choice, Mapping):
        raise InputError(f"`priors` is 'flat', or a dict of NumPyro distributions by name, not {choice!r}.")
    for name, prior in choice.items():
        require_known(name, names, "prior")
        if not isinstance(prior, Distribution):
            raise InputError(f"The prior for {name!r} must be a NumPyro distribution, not {prior!r}.")


def resolve_priors(
    sites: Mapping[str, Site], coords: Mapping[str, list[Any]], choice: PriorChoice
) -> dict[str, Distribution]:
    """The defaults, with the user's in their place, each at its site's full shape. Empty sites are left out."""
    priors = {}
    for name, site in sorted(sites.items()):
        shape = tuple(len(coords[dim]) for dim in site.dims)
        if 0 in shape:
            continue
        if isinstance(choice, str):
            priors[name] = dist.ImproperUniform(site.default.support, (), shape)
            continue
        prior = (choice or {}).get(name, site.default)
        _check_support(name, prior, site.default)
        batch = shape[: len(shape) - prior.event_dim]
        if prior.shape() != shape[len(shape) - len(prior.shape()) :] and not _stretches(prior, shape):
            raise InputError(f"The prior for {name!r} has shape {prior.shape()}; its axes {site.dims} need {shape}.")
        priors[name] = prior.expand(batch).to_event(len(batch))
    return priors


def _stretches(prior: Distribution, shape: tuple[int, ...]) -> bool:
    sizes = zip(reversed(prior.shape()), reversed(shape), strict=False)
    return not prior.event_dim and len(prior.shape()) <= len(shape) and all(own in (1, full) for own, full in sizes)


def _check_support(name: str, prior: Distribution, default: Distribution) -> None:
    support = innermost(prior.support)
    if default.support is constraints.simplex and support is not constraints.simplex:
        raise InputError(f"The prior for {name!r} must be over shares that sum to 1, such as a Dirichlet.")
    if hasattr(default.support, "lower_bound") and np.min(getattr(support, "lower_bound", -1)) < 0:
        raise InputError(f"{name!r} cannot be negative, but its prior can be. Use one such as LogNormal or Gamma.")


def innermost(support: Any) -> Any:
    return innermost(support.base_constraint) if hasattr(support, "base_constraint") else support


def describe_prior(prior: Distribution) -> str:
    """Such as `LogNormal(loc=-1.2 to 0.3, scale=1.5)`."""
    while isinstance(prior, dist.Independent | dist.ExpandedDistribution):
        prior = prior.base_dist
    if isinstance(prior, dist.ImproperUniform):
        return "flat"

    def span(values: Any) -> str:
        low, high = np.min(values), np.max(values)
        return f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"

    parts = [f"{name}={span(getattr(prior, name))}" for name in prior.arg_constraints]
    if hasattr(prior, "base_dist") and not set(prior.arg_constraints) - {"low", "high"}:
        parts.insert(0, describe_prior(prior.base_dist))
    return f"{type(prior).__name__}({', '.join(parts)})"
