"""The model's sample sites, their axes, and default priors taken from the data's own scales."""

from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution, biject_to, constraints, transforms

from ppl_cf.data.traces import TraceData
from ppl_cf.gp.settings import POLYNOMIAL
from ppl_cf.gp.structure import AXES, Scales, Structure
from ppl_cf.priors import Site, innermost


def coordinates(structure: Structure, treatments: tuple[str, ...]) -> dict[str, list[Any]]:
    classes = range(structure.classes)
    terms = [POLYNOMIAL[power] for power in structure.powers]
    coords: dict[str, list[Any]] = {
        "class": list(classes),
        "spline": list(range(structure.splines)),
        "term": terms,
        "pair": [f"{earlier} with {later}" for row, later in enumerate(terms) for earlier in terms[:row]],
    }
    for axis in AXES:
        coords[axis] = []
        for kind, by_class in getattr(structure, axis):
            name = treatments[kind] if kind >= 0 else "all"
            coords[axis] += [f"{name} in class {index}" for index in classes] if by_class else [name]
    return coords


def default_sites(structure: Structure, scales: Scales, data: TraceData) -> dict[str, Site]:
    def positive(centre: float, *dims: str, scale: float = 1.0) -> Site:
        return Site(dims, dist.LogNormal(np.log(centre), scale), centre)

    def real(sd: float, *dims: str, centre: float = 0.0) -> Site:
        return Site(dims, dist.Normal(centre, sd), centre)

    size, length = scales.change, scales.length
    sites = {
        "mean": real(2 * size, "class", "spline", centre=scales.level),
        "noise_sd": positive(size / 4, "covariance"),
        "polynomial_sd": positive(size / 2, "covariance", "term"),
        "polynomial_correlation_z": real(0.7, "covariance", "pair"),
        "effect": real(2 * size, "box"),
        "short_height": real(2 * size, "curve"),
        "long_height": real(size, "curve"),
        "onset_rate": positive(30 / length, "curve"),
        "fade_rate": positive(6 / length, "curve"),
        "long_rate": positive(3 / length, "curve"),
        "measurement_rate": positive(len(data.time) / data.n_subjects / length, "measuring"),
        "dose_log_odds": real(2.5, "at_measurement"),
        "dose_log_odds_slope": real(1.5 / scales.spread, "at_measurement"),
        "dose_rate": positive(1 / length, "between_measurements", scale=2.0),
        "dose_log_rate_slope": real(1.5 / scales.spread, "between_measurements"),
    }
    if structure.classes > 1:
        sites["share"] = Site(("class",), dist.Dirichlet(np.full(structure.classes, 2.0)), 1 / structure.classes)
    if structure.matern:
        sites |= {"matern_sd": positive(size / 2, "covariance"), "matern_length": positive(length / 3, "covariance")}
    if structure.integrated_ou:
        sites |= {"drift_sd": positive(size / length, "covariance"), "drift_time": positive(length / 3, "covariance")}
    return sites


class _ScaledReals(constraints.Constraint):
    """The real numbers, reached from the unconstrained scale by centre + unit * z."""

    def __init__(self, centre: Any, unit: Any, axes: int) -> None:
        self.centre, self.unit, self.axes = centre, unit, axes

    @property
    def event_dim(self) -> int:
        return self.axes

    def __call__(self, value: Any) -> Any:
        return constraints.independent(constraints.real, self.axes)(value)

    def tree_flatten(self) -> Any:
        return (self.centre, self.unit), (("centre", "unit"), {"axes": self.axes})


@biject_to.register(_ScaledReals)
def _to_scaled_reals(support: _ScaledReals) -> transforms.Transform:
    return transforms.IndependentTransform(transforms.AffineTransform(support.centre, support.unit), support.axes)


class _Standardised(dist.Independent):
    pytree_data_fields = ("centre", "unit")

    def __init__(self, prior: Distribution, centre: float, unit: float) -> None:
        self.centre, self.unit = centre, unit
        super().__init__(prior, 0)

    @property
    def support(self) -> Any:
        return _ScaledReals(self.centre, self.unit, self.event_dim)


def standardised(prior: Distribution, site: Site) -> Distribution:
    """The same prior in the user's units, but searched and sampled on a scale that does not depend on them."""
    if innermost(prior.support) is not constraints.real or not isinstance(site.default, dist.Normal):
        return prior
    return _Standardised(prior, float(site.default.loc), float(site.default.scale) / 2)
