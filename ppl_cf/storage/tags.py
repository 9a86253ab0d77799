"""All that a file may name. A tag is part of the format: never rename or remove one, wherever its class moves."""

from typing import Any, NamedTuple

import numpyro.distributions as dist
import pandas as pd
from numpyro.distributions import constraints

from ppl_cf.api.gp import CounterfactualGP
from ppl_cf.api.hawkes import Hawkes
from ppl_cf.api.results import Policy
from ppl_cf.counterfactual.rules import Rule
from ppl_cf.data.records import EventData, Gaps
from ppl_cf.data.traces import TraceData
from ppl_cf.fitting.fit import Estimate
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.sampling import Draws
from ppl_cf.gp import settings as gp_settings
from ppl_cf.gp import structure as gp_structure
from ppl_cf.gp.problem import GPProblem
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.policy import rewards
from ppl_cf.policy.optimise import OptimizeOptions, Progress, Tuned
from ppl_cf.priors import Site
from ppl_cf.simulator.decisions import Agent


class StoredFit(NamedTuple):
    problem: HawkesProblem | GPProblem
    options: FitOptions
    estimate: Estimate
    draws: Draws
    state_choice: pd.DataFrame | None = None


# Dataclasses and named tuples, stored field by field. A field that is added later needs a default that means what
# its absence meant.
RECORDS: dict[str, Any] = {
    "fit": StoredFit,
    "fit_options": FitOptions,
    "estimate": Estimate,
    "draws": Draws,
    "site": Site,
    "events": EventData,
    "gaps": Gaps,
    "hawkes": Hawkes,
    "hawkes_problem": HawkesProblem,
    "hawkes_structure": Structure,
    "hawkes_parameters": Parameters,
    "traces": TraceData,
    "gp": CounterfactualGP,
    "gp_problem": GPProblem,
    "gp_structure": gp_structure.Structure,
    "gp_scales": gp_structure.Scales,
    "box": gp_settings.Box,
    "short_long": gp_settings.ShortLong,
    "splines": gp_settings.Splines,
    "actions": gp_settings.Actions,
    "policy": Policy,
    "rule": Rule,
    "agent": Agent,
    "optimize_options": OptimizeOptions,
    "tuned": Tuned,
    "progress": Progress,
    "event_count": rewards.EventCount,
    "good_share": rewards.GoodShare,
    "squared_loss": rewards.SquaredLoss,
    "survival_time": rewards.SurvivalTime,
    "custom_reward": rewards.Custom,
}

# NumPyro's objects, each with the attributes that its constructor takes under the same names.
PRIORS: dict[str, tuple[Any, tuple[str, ...]]] = {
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
