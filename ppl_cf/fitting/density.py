"""A model's log posterior as a function of one unconstrained vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef
from numpyro.distributions import Distribution, biject_to, constraints
from numpyro.infer.util import log_density

from ppl_cf.compute import in_float64, in_parallel, jit_by_device, on_gpu, stop_if_abandoned
from ppl_cf.fitting.problem import Problem, Values, labels_of
from ppl_cf.priors import innermost

Priors = Mapping[str, Distribution]
NUDGE = 1e-5


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PackedPriors:
    """Priors as plain arrays. Taking NumPyro's objects apart at every call would cost as much as a small gradient."""

    leaves: list[jax.Array]
    layout: PyTreeDef = field(metadata={"static": True})

    def unpacked(self) -> Priors:
        priors: Priors = self.layout.unflatten(self.leaves)
        return priors


class Evaluation(NamedTuple):
    value: float
    gradient: np.ndarray
    by_subject: np.ndarray  # log likelihoods


class Differences(NamedTuple):
    information: np.ndarray  # minus the Hessian
    scores: np.ndarray  # [subject, parameter]


def _shapes(priors: Priors) -> dict[str, tuple[int, ...]]:
    return {name: biject_to(priors[name].support).inverse_shape(priors[name].shape()) for name in sorted(priors)}


def _constrain(priors: Priors, point: Any) -> tuple[dict[str, Any], Any]:
    values, log_jacobian, used = {}, jnp.zeros(()), 0
    for name, shape in _shapes(priors).items():
        free = point[used : used + int(np.prod(shape))].reshape(shape)
        transform = biject_to(priors[name].support)
        values[name] = transform(free)
        log_jacobian += jnp.sum(transform.log_abs_det_jacobian(free, values[name]))
        used += free.size
    return values, log_jacobian


def log_posterior(
    model: Callable[..., None],
    structure: Any,
    flat: bool,
    packed: PackedPriors,
    records: Any,
    point: Any,
    shares: Any = 1,
) -> tuple[Any, Any]:
    """Under flat priors the Jacobian is left out, so that the mode is the maximum of the likelihood.

    Where the records are one of several `shares`, only that fraction of the prior is counted.
    """
    priors = packed.unpacked()
    values, log_jacobian = _constrain(priors, point)
    joint, trace = log_density(model, (structure, priors, records), {}, values)
    whole = joint + (0 if flat else log_jacobian)
    value = whole / shares + (1 - 1 / shares) * trace["records"]["fn"].log_factor.sum()
    return value, trace["subject_log_likelihood"]["value"]


_evaluate = jit_by_device(jax.value_and_grad(log_posterior, argnums=5, has_aux=True), static_argnums=(0, 1, 2))


@jax.jit
def _values(packed: PackedPriors, point: Any) -> dict[str, Any]:
    return _constrain(packed.unpacked(), point)[0]


@jax.jit
def _point(packed: PackedPriors, values: Values) -> Any:
    priors = packed.unpacked()
    return jnp.concatenate([biject_to(priors[name].support).inv(values[name]).ravel() for name in sorted(priors)])


@jax.jit
def _log_priors(packed: PackedPriors, values: Values) -> dict[str, Any]:
    return {name: prior.log_prob(values[name]) for name, prior in packed.unpacked().items()}


class Density:
    """Compiled once for each structure and shape of data, which are arguments and never constants."""

    @in_float64
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.records = problem.records
        self.on_gpu = on_gpu(self.records)
        self.priors = PackedPriors(*jax.tree.flatten(jax.device_put(problem.priors)))
        sizes = {name: int(np.prod(shape)) for name, shape in _shapes(problem.priors).items()}
        self.site = np.repeat(list(sizes), list(sizes.values()))
        supports = {name: innermost(prior.support) for name, prior in problem.priors.items()}
        self.on_log_scale = np.array([isinstance(supports[name], constraints.greater_than) for name in self.site])
        self.on_simplex = np.array([supports[name] is constraints.simplex for name in self.site])
        # Shares that sum to 1 have one coordinate fewer than they have labels.
        self.labels = np.array([label for name, size in sizes.items() for label in labels_of(problem, name)[:size]])

    @in_float64
    def __call__(self, point: np.ndarray, records: Any = None) -> Evaluation:
        stop_if_abandoned()  # every search and chain comes through here
        problem = self.problem
        shares = problem.shares(self.records if records is None else records)
        compiled = _evaluate[self.on_gpu]

        def evaluate(share: Any) -> list[np.ndarray]:
            found = compiled(problem.model, problem.structure, problem.flat, self.priors, share, point, len(shares))
            return [np.asarray(part) for part in jax.tree.leaves(found)]

        parts = in_parallel(evaluate, shares) if len(shares) > 1 else [evaluate(shares[0])]
        value, by_subject, slope = (np.sum(column, axis=0) for column in zip(*parts, strict=True))
        if not (np.isfinite(value) and np.isfinite(slope).all()):
            return Evaluation(-np.inf, np.zeros_like(slope), by_subject[: problem.data.n_subjects])
        return Evaluation(float(value), slope, by_subject[: problem.data.n_subjects])

    def differences(self, point: np.ndarray) -> Differences:
        """By nudging the compiled gradient, which yields each subject's score as well and compiles nothing."""
        here, nudged = self(point), in_parallel(self, point + NUDGE * np.eye(len(point)))
        information = np.array([here.gradient - there.gradient for there in nudged]) / NUDGE
        return Differences(information, np.array([there.by_subject - here.by_subject for there in nudged]).T / NUDGE)

    def governed(self) -> dict[int, np.ndarray]:
        """For each half-life's place in a point, the places of the parameters whose meaning depends on it."""
        timers, timed = self.problem.timers
        places = {name: np.flatnonzero(self.site == name) for name in self.problem.priors}
        label = np.full(len(self.site), -1)
        for name in timed.keys() & places.keys():
            label[places[name]] = np.resize(timed[name], len(places[name]))
        return {
            int(place): np.flatnonzero(label == own)
            for name in sorted(timers.keys() & places.keys())
            for place, own in zip(places[name], timers[name], strict=True)
        }

    @in_float64
    def values(self, point: np.ndarray) -> Values:
        return jax.device_get(_values(self.priors, point))

    @in_float64
    def point(self, values: Values) -> np.ndarray:
        return np.array(_point(self.priors, values))

    @in_float64
    def log_priors(self, values: Values) -> Values:
        return jax.device_get(_log_priors(self.priors, values))
