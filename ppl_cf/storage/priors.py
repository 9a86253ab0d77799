"""Priors in plain form, such as {"family": "Normal", "loc": 0.0, "scale": 1.0}, and the parameters that have them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution, constraints

from ppl_cf.errors import InputError
from ppl_cf.priors import PriorChoice, Site
from ppl_cf.storage.plain import Section, require_understood, whole

# The format's word for each family, with the attributes that NumPyro's constructor takes under the same names.
FAMILIES: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "Beta": (dist.Beta, ("concentration1", "concentration0")),
    "Cauchy": (dist.Cauchy, ("loc", "scale")),
    "Chi2": (dist.Chi2, ("df",)),
    "Dirichlet": (dist.Dirichlet, ("concentration",)),
    "Exponential": (dist.Exponential, ("rate",)),
    "Gamma": (dist.Gamma, ("concentration", "rate")),
    "Gumbel": (dist.Gumbel, ("loc", "scale")),
    "HalfCauchy": (dist.HalfCauchy, ("scale",)),
    "HalfNormal": (dist.HalfNormal, ("scale",)),
    "InverseGamma": (dist.InverseGamma, ("concentration", "rate")),
    "Laplace": (dist.Laplace, ("loc", "scale")),
    "Logistic": (dist.Logistic, ("loc", "scale")),
    "LogNormal": (dist.LogNormal, ("loc", "scale")),
    "LogUniform": (dist.LogUniform, ("low", "high")),
    "MultivariateNormal": (dist.MultivariateNormal, ("loc", "scale_tril")),
    "Normal": (dist.Normal, ("loc", "scale")),
    "Pareto": (dist.Pareto, ("scale", "alpha")),
    "SoftLaplace": (dist.SoftLaplace, ("loc", "scale")),
    "StudentT": (dist.StudentT, ("df", "loc", "scale")),
    "Uniform": (dist.Uniform, ("low", "high")),
    "Weibull": (dist.Weibull, ("scale", "concentration")),
    "LeftTruncated": (dist.LeftTruncatedDistribution, ("base_dist", "low")),
    "RightTruncated": (dist.RightTruncatedDistribution, ("base_dist", "high")),
    "Truncated": (dist.TwoSidedTruncatedDistribution, ("base_dist", "low", "high")),
    "Folded": (dist.FoldedDistribution, ("base_dist",)),
    "Mixture": (dist.MixtureSameFamily, ("mixing_distribution", "component_distribution")),
    "CategoricalProbs": (dist.CategoricalProbs, ("probs",)),
    "CategoricalLogits": (dist.CategoricalLogits, ("logits",)),
    "Expanded": (dist.ExpandedDistribution, ("base_dist", "batch_shape")),
    "Independent": (dist.Independent, ("base_dist", "reinterpreted_batch_ndims")),
    "Flat": (dist.ImproperUniform, ("support", "batch_shape", "event_shape")),
    "IndependentSupport": (constraints.independent, ("base_constraint", "reinterpreted_batch_ndims")),
}
SUPPORTS = {
    "real": constraints.real,
    "positive": constraints.positive,
    "nonnegative": constraints.nonnegative,
    "simplex": constraints.simplex,
}


def write_prior(prior: object, parameter: str) -> Section | str:
    """Also for the distributions and supports of which a prior is made."""
    for word, support in SUPPORTS.items():
        if type(prior) is type(support):
            return word
    for family, (kind, names) in FAMILIES.items():
        if type(prior) is kind:
            arguments = {name: getattr(prior, name) for name in names}
            for name, value in arguments.items():
                if isinstance(value, Distribution | constraints.Constraint):
                    arguments[name] = write_prior(value, parameter)
            return {"family": family, **arguments}
    raise InputError(
        f"A file holds no code, so it cannot describe the {type(prior).__name__} in priors[{parameter!r}]. "
        f"These priors can be saved: {', '.join(FAMILIES)}."
    )


def read_prior(section: Section) -> Distribution:
    require_understood([section["family"]], FAMILIES, "family of priors")
    kind, names = FAMILIES[section["family"]]
    return kind(**{name: _argument(name, section[name]) for name in names})


def _argument(name: str, value: Any) -> object:
    if isinstance(value, dict):
        return read_prior(value)
    if isinstance(value, str):
        require_understood([value], SUPPORTS, "support")
        return SUPPORTS[value]
    if isinstance(value, list):
        return tuple(value) if name.endswith("_shape") else np.array(value)
    return value


def write_choice(choice: PriorChoice) -> Section | str | None:
    """The user's keyword `priors`."""
    if isinstance(choice, Mapping):
        return {name: write_prior(prior, name) for name, prior in choice.items()}
    return choice


def read_choice(choice: Section | str | None) -> PriorChoice:
    if isinstance(choice, dict):
        return {name: read_prior(prior) for name, prior in choice.items()}
    return choice


def write_parameters(sites: Mapping[str, Site], priors: Mapping[str, Distribution]) -> Section:
    """Each parameter's axes, default prior and starting value; and the prior in force, where an axis is not empty."""
    return {
        "parameters": {
            name: {"axes": site.dims, "default_prior": write_prior(site.default, name), "start": site.centre}
            for name, site in sites.items()
        },
        "priors": write_choice(priors),
    }


def read_parameters(choices: Section) -> tuple[dict[str, Site], dict[str, Distribution]]:
    sites = {
        name: whole(
            Site,
            dims=tuple(entry["axes"]),
            default=read_prior(entry["default_prior"]),
            centre=_argument("start", entry["start"]),
        )
        for name, entry in choices["parameters"].items()
    }
    return sites, {name: read_prior(prior) for name, prior in choices["priors"].items()}
