"""Terms that scale each type's rate by a known function of time: exp(coefficients[m] . basis(t)).

The basis is held constant over short steps, so the likelihood and the simulator are both exact for it. The
coefficients are Normal(0, s[m]), which shrinks towards no change with time, and s[m] is learned by empirical Bayes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.term import Context, Labels, Prior, Term
from ppl_cf.hawkes.timeline import build_timeline, exposure_and_risk

LEAST_EVENTS = 20  # with fewer, no time term is on by default
MOST_SUBJECTS = 2000  # from whom smoothness is learned
# Typical sizes of the log ratio. The least is not 0, since a drug's use can hide a change in the crude rate.
SCALES = np.geomspace(0.05, 4.0, 14)
FEW_EVENTS = 5  # a few events cannot show that a rate is constant, so with n the scale is at least this over n


@dataclass(frozen=True, eq=False)
class TimeTerm(Term):
    """An instance is the term as resolved for one data set. Its one site has the axes (event, "<name>_basis")."""

    name: ClassVar[str]  # of its site, and of its keyword in `Hawkes`
    words: ClassVar[str]  # what it allows for

    edges: np.ndarray  # [step + 1] on the term's own axis
    basis: np.ndarray  # [step, feature]; the mean square of a row's length is about 1

    @classmethod
    def suits(cls, data: EventData, step: float, scale: TimeScale) -> bool:
        """Whether it is on by default."""
        return bool(data.scored.sum() >= LEAST_EVENTS)

    @classmethod
    def of(cls, data: EventData, step: float, scale: TimeScale) -> Self:
        raise NotImplementedError

    def changes(self, data: EventData, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The subjects and times at which one step gives way to the next."""
        raise NotImplementedError

    def count(self, data: EventData) -> np.ndarray:
        """[subject] about how many of those there are."""
        raise NotImplementedError

    def step_at(self, data: EventData, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The step that holds just before each time; len(basis) where that is unknown, for a ratio of 1."""
        raise NotImplementedError

    def axis_label(self, data: EventData) -> str:
        raise NotImplementedError

    @classmethod
    def labels(cls, context: Context) -> Labels:
        features = context.steps[cls.name].basis.shape[1] if cls.name in context.steps else 0
        return {f"{cls.name}_basis": list(range(1, features + 1))}

    @classmethod
    def default_priors(cls, context: Context) -> dict[str, Prior]:
        if cls.name not in context.steps:
            return {}
        structure, steps = context.structure, context.steps[cls.name]
        timeline = build_timeline(
            context.data.sample(MOST_SUBJECTS, 0), structure, context.scale.step, [steps], grid=False
        )
        at_risk, steps_each = exposure_and_risk(timeline, structure)[1], len(steps.basis) + 1
        cell, cells = timeline.subject * steps_each + timeline.steps[:, 0], (len(timeline.first) - 1) * steps_each
        scales = []
        for kind in structure.modelled:
            counts, time = (
                np.bincount(cell, at_risk[:, kind] * weight, cells).reshape(-1, steps_each)[:, :-1]
                for weight in (timeline.kind == kind, timeline.width)
            )
            pooled = counts.sum(0) / _dispersion(counts, time, steps.basis), time.sum(0)
            likeliest = max(SCALES, key=lambda scale: _log_evidence(*pooled, steps.basis * scale))
            scales.append(max(likeliest, FEW_EVENTS / max(counts.sum(), FEW_EVENTS)))
        return {cls.name: Prior(dist.Normal(0.0, np.array(scales)[:, None]), 0.0)}

    @classmethod
    def coefficients(cls, structure: Structure, values: Mapping[str, Array], dense: Parameters) -> Parameters:
        if cls.name not in structure.timed:
            return dense
        own = (
            jnp.zeros((structure.types, values[cls.name].shape[1]))
            .at[np.array(structure.modelled)]
            .set(values[cls.name])
        )
        return dense._replace(timed=jnp.hstack([dense.timed, own]))

    @classmethod
    def allows_for(cls, structure: Structure, data: EventData) -> list[str]:
        return [cls.words] if cls.name in structure.timed else []


def _dispersion(counts: np.ndarray, time: np.ndarray, basis: np.ndarray) -> float:
    """Quasi-likelihood's factor, from each subject's score; or bursts would pass for a trend."""
    total = counts.sum(0)  # over subjects
    if not total.any():
        return 1.0
    centred = basis - np.average(basis, axis=0, weights=total)
    scores = (counts - time * total / np.maximum(time.sum(0), 1e-300)) @ centred
    return max(float(np.trace(np.linalg.pinv((centred.T * total) @ centred) @ scores.T @ scores)) / basis.shape[1], 1.0)


def _log_evidence(counts: np.ndarray, time: np.ndarray, basis: np.ndarray) -> float:
    """Of counts ~ Multinomial(time * exp(basis . b)) with b ~ Normal(0, 1), by Laplace's method."""
    counts, offset, basis = counts[time > 0], np.log(time[time > 0]), basis[time > 0]
    if not counts.any():
        return 0.0

    def log_posterior(b: np.ndarray) -> float:
        return float(counts @ log_softmax(offset + basis @ b) - b @ b / 2)

    def information(b: np.ndarray) -> np.ndarray:
        share = softmax(offset + basis @ b)
        centred = basis - share @ basis
        return np.eye(len(b)) + counts.sum() * (centred.T * share) @ centred

    def loss(b: np.ndarray) -> tuple[float, np.ndarray]:
        return -log_posterior(b), b - basis.T @ (counts - counts.sum() * softmax(offset + basis @ b))

    mode = minimize(loss, np.zeros(basis.shape[1]), jac=True, hess=information, method="trust-exact", tol=1e-2).x
    return log_posterior(mode) - float(np.linalg.slogdet(information(mode))[1]) / 2
