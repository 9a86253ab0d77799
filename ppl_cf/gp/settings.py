"""What a user chooses about a counterfactual Gaussian process."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.limits import LIMITS
from ppl_cf.priors import PriorChoice, check_prior_choice, describe_prior

POLYNOMIAL = ("intercept", "slope", "curvature")
COVARIANCES = ("matern", "integrated_ou", *POLYNOMIAL)

# s is the standard deviation of the values, and T the length of a typical trace.
PRIOR_DEFAULTS = {
    "share": "Dirichlet(2)",
    "mean": "Normal(the mean value, 2 s) for each spline coefficient",
    "noise_sd": "LogNormal around s / 4, scale 1",
    "matern_sd": "LogNormal around s / 2, scale 1",
    "matern_length": "LogNormal around T / 3, scale 1",
    "drift_sd": "LogNormal around s / T, scale 1",
    "drift_time": "LogNormal around T / 3, scale 1",
    "polynomial_sd": "LogNormal around s / 2, scale 1",
    "polynomial_correlation_z": "Normal(0, 0.7) for the inverse tanh of each partial correlation",
    "effect": "Normal(0, 2 s)",
    "short_height": "Normal(0, 2 s)",
    "long_height": "Normal(0, s)",
    "onset_rate": "LogNormal around 30 / T, scale 1",
    "fade_rate": "LogNormal around 6 / T, scale 1",
    "long_rate": "LogNormal around 3 / T, scale 1",
    "measurement_rate": "LogNormal around the observed rate, scale 1",
    "dose_log_odds": "Normal(0, 2.5)",
    "dose_log_odds_slope": "Normal(0, 1.5 / s)",
    "dose_rate": "LogNormal around 1 / T, scale 2",
    "dose_log_rate_slope": "Normal(0, 1.5 / s)",
}


@dataclass(frozen=True)
class Box:
    """The value is moved by `effect` for `duration` after a dose. Doses do not stack. `math.inf` suits a trial arm.

    Examples
    --------
    >>> model = cf.CounterfactualGP(response={"drug": cf.Box(2.0)})
    """

    duration: float
    by_class: bool = False

    def __post_init__(self) -> None:
        if self.duration != math.inf:
            require_number(self.duration, "A box's duration", above=0)


@dataclass(frozen=True)
class ShortLong:
    """Each dose adds h1 a / (a - b) (exp(-b d) - exp(-a d)) + h2 (1 - exp(-r d)) at d after it.

    The parameters are `short_height` h1, `onset_rate` a, `fade_rate` b, `long_height` h2 and `long_rate` r.

    Examples
    --------
    >>> model = cf.CounterfactualGP(classes=2, response={"drug": cf.ShortLong(by_class=True)})
    """

    by_class: bool = False


@dataclass(frozen=True)
class Splines:
    """Each class's mean is a sum of `count` B-splines over `span`, by default the measured times.

    The knots are evenly spaced, unless `knots` gives the `count - degree - 1` times of the inner ones.

    Examples
    --------
    >>> model = cf.CounterfactualGP(mean=cf.Splines(count=7, span=(0.0, 24.0)))
    """

    count: int = 5
    degree: int = 2
    span: tuple[float, float] | None = None
    knots: Sequence[float] | None = None

    def __post_init__(self) -> None:
        require_count(self.degree, "degree", least=0)
        require_count(self.count, "count", least=self.degree + 1)
        if self.span is not None:
            if not isinstance(self.span, Sequence) or len(self.span) != 2:
                raise InputError(f"`span` is (start, end), not {self.span!r}.")
            require_number(self.span[0], "The start of `span`")
            require_number(self.span[1], "The end of `span`", above=self.span[0])
        if self.knots is not None:
            inner = self.count - self.degree - 1
            if not isinstance(self.knots, Sequence) or len(self.knots) != inner:
                raise InputError(f"`knots` lists count - degree - 1 times, here {inner}, not {self.knots!r}.")
            for before, knot in zip((-math.inf, *self.knots), self.knots, strict=False):
                require_number(knot, "Each knot, in rising order,", above=before)


@dataclass(frozen=True)
class Actions:
    """A model of when values are measured and doses given, from the mean of the values in the last `window`.

    A window of 0 is the last value alone. `by_class` lets dosing depend on the class, and `measurements_by_class` the
    rate of measuring; either makes those actions evidence about a subject's class.

    Examples
    --------
    >>> model = cf.CounterfactualGP(classes=3, actions=cf.Actions(window=2.0, by_class=True))
    """

    window: float = 0.0
    by_class: bool = False
    measurements_by_class: bool = False

    def __post_init__(self) -> None:
        if self.window != 0:
            require_number(self.window, "`window`", above=0)


@dataclass(frozen=True, repr=False)
class GPSettings:
    classes: int = 1
    response: Mapping[str, Box | ShortLong | None] | None = None
    mean: Splines | str = "splines"
    covariance: Sequence[str] | None = None
    covariance_by_class: bool | None = None
    actions: Actions | None = None
    priors: PriorChoice = None

    def __post_init__(self) -> None:
        require_count(self.classes, "classes")
        if self.classes > LIMITS["states"]:
            raise InputError(f"{self.classes} classes is past the limit of {LIMITS['states']}. Use fewer.")
        if not isinstance(self.mean, Splines):
            require_known(self.mean, ("splines", "first"), "mean")
        for name in self.covariances:
            require_known(name, COVARIANCES, "covariance")
        if not isinstance(self.response, Mapping | None):
            raise InputError("`response` is a dict by treatment, such as {'drug': cf.Box(2.0)}.")
        for name, response in (self.response or {}).items():
            if not isinstance(response, Box | ShortLong | None):
                raise InputError(f"The response to {name!r} is cf.Box(...), cf.ShortLong() or None, not {response!r}.")
        if not isinstance(self.actions, Actions | None):
            raise InputError(f"`actions` is cf.Actions(...) or None, not {self.actions!r}.")
        check_prior_choice(self.priors, PRIOR_DEFAULTS)
        responses_differ = any(response and response.by_class for response in (self.response or {}).values())
        if self.classes > 1 and not (self.splines or self.separate_covariances or responses_differ):
            raise InputError("These classes would not differ. Let the covariance or a response vary by class.")

    @property
    def splines(self) -> Splines | None:
        """None where traces are centred on their first value."""
        if isinstance(self.mean, Splines):
            return self.mean
        return Splines() if self.mean == "splines" else None

    @property
    def covariances(self) -> tuple[str, ...]:
        if self.covariance is None:
            return ("matern",) if self.splines else ("integrated_ou", *POLYNOMIAL)
        return (self.covariance,) if isinstance(self.covariance, str) else tuple(self.covariance)

    @property
    def separate_covariances(self) -> bool:
        return self.splines is None if self.covariance_by_class is None else self.covariance_by_class

    def __repr__(self) -> str:
        chosen = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "priors"}
        chosen |= {"covariance": self.covariances, "covariance_by_class": self.separate_covariances}
        head = ", ".join(f"{name}={value!r}" for name, value in chosen.items() if value is not None)
        if isinstance(self.priors, str):
            return f"CounterfactualGP({head}, priors='flat')"
        own = {name: describe_prior(prior) for name, prior in (self.priors or {}).items()}
        lines = [f"  {name} ~ {text}" for name, text in (PRIOR_DEFAULTS | own).items()]
        legend = "Priors, where the model has the parameter (s: sd of the values; T: length of a typical trace)"
        return "\n".join([f"CounterfactualGP({head})", legend, *lines])
