"""Cluster-robust spread for any number of clusters: a one-step jackknife, with Student's t for its own noise.

With A the information, A_g cluster g's share of it and s_g its score, leaving g out moves the estimate by

    d_g = -(A - A_g)^-1 s_g,    and the jackknife (CR3) covariance is    sum_g (d_g - d)(d_g - d)',

where d is their mean. The usual factor (G - 1) / G is left out: clusters' totals are skewed, and with it intervals fall
short. A_g in full would cost p^2 passes over the records, so each parameter is treated in a plane: the parameter
itself, and the combination of the others that it is most confounded with. That is exact for two parameters, such as a
baseline and a rate ratio. The degrees of freedom are Satterthwaite's, 1 / sum_g share_g^2 / (1 - leverage_g), where
share_g is the cluster's part of the parameter's variance. For two arms these are Welch's.

A plane takes five passes over the records. So in a large model only the treatments' effects get one. For the other
parameters a cluster's share and leverage are both taken as its part of all the subjects.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from ppl_cf.compute import in_parallel
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import REGULAR, Frame, bend

STEP = 0.02  # of the finite differences, in standard deviations
MOST_PLANES = 100  # parameters; a model with more is large
LEAST_CLUSTERS = 3
LEAST_DF = 1.5  # with fewer, the spread between clusters is as good as unknown: t has no mean at 1
MOST_LEVERAGE = 2 / 3  # beyond this, the other clusters say too little for one Newton step to mean anything
UPPER = 0.95  # the quantile at which normal noise is made to match Student's t


class Jackknife(NamedTuple):
    """For one way of clustering the subjects."""

    moves: np.ndarray  # [cluster, parameter] d_g - d
    df: np.ndarray  # [parameter]

    @property
    def covariance(self) -> np.ndarray:
        """Widened so that a normal 90% interval is Student's. Drawing from t itself would make simulations explode."""
        moves = self.moves * stdtrit(np.maximum(self.df, LEAST_DF), UPPER) / ndtri(UPPER)
        return np.asarray(moves.T @ moves)


def jackknives(density: Density, frame: Frame, scores: np.ndarray) -> list[Jackknife]:
    """By subject, and then by group if there are several and they are not just the subjects. One subject has none."""
    group = np.unique(density.problem.data.group, return_inverse=True)[1]
    if len(group) < 2:
        return []
    clusterings = [np.arange(len(group))]
    if 1 < group.max() + 1 < len(group):
        clusterings.append(group)
    at_mode, whiten = density(frame.centre).by_subject, np.linalg.pinv(frame.factor, hermitian=True)

    def analyse(index: int) -> list[tuple[np.ndarray, float]]:
        plane = _plane(frame.factor, whiten, index)
        derivatives = _derivatives(density, frame.centre, plane, at_mode)
        sums = (np.stack([np.bincount(member, row) for row in derivatives], 1) for member in clusterings)
        return [_leave_out(one, plane[0, index]) for one in sums]

    found = [_from_scores(scores, member, frame) for member in clusterings]
    has_plane = np.isin(density.labels, list(density.problem.treatment_of)) | (len(frame.centre) <= MOST_PLANES)
    planes = np.flatnonzero(has_plane).tolist()
    for index, by_clustering in zip(planes, in_parallel(analyse, planes), strict=True):
        for estimate, own in zip(found, by_clustering, strict=True):
            estimate.moves[:, index], estimate.df[index] = own
    return found


def _from_scores(scores: np.ndarray, member: np.ndarray, frame: Frame) -> Jackknife:
    """`scores` is [subject, parameter], and `member` each subject's cluster."""
    whitened = np.zeros((member.max() + 1, len(frame.centre)))
    np.add.at(whitened, member, scores @ frame.factor)
    whitened -= whitened.mean(0)
    share = np.bincount(member) / len(member)
    rest = 1 - np.minimum(share, MOST_LEVERAGE)
    moves = -whitened @ frame.factor.T / rest[:, None]
    return Jackknife(moves - moves.mean(0), np.full(len(frame.centre), 1 / (np.sum(share**2 / rest) + 1e-6)))


def _plane(factor: np.ndarray, whiten: np.ndarray, index: int) -> np.ndarray:
    """Two directions [2, parameter], orthonormal under the information. Only the first moves this parameter."""
    spread = np.linalg.norm(factor[index])
    if not spread:
        return np.zeros((2, len(factor)))
    own = factor @ factor[index] / spread
    others = np.where(np.arange(len(own)) == index, 0, own)
    length = np.linalg.norm(whiten @ others)
    return np.array([own, others / length if length > 1e-3 else 0 * others])


def _derivatives(density: Density, mode: np.ndarray, plane: np.ndarray, at_mode: np.ndarray) -> np.ndarray:
    """[5, subject]: two scores, and the information's entries 00, 01 and 11."""
    if not plane.any():
        return np.zeros((5, len(at_mode)))
    steps = STEP * np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]]) @ plane
    up, down, right, left, both = ((density(mode + step).by_subject - at_mode) / STEP for step in steps)
    information = np.array([-up - down, up + right - both, -right - left]) / STEP
    return np.vstack([(up - down) / 2, (right - left) / 2, information])


def _leave_out(derivatives: np.ndarray, spread: float) -> tuple[np.ndarray, float]:
    """One parameter's entries of a `Jackknife`, from each cluster's `_derivatives` and its standard deviation."""
    scores, observed = derivatives[:, :2], derivatives[:, [[2, 3], [3, 4]]]
    # In a mixture a cluster's observed information can be negative. Drop that part, and scale the whole to 1 again.
    positive = _clipped(observed, 0, np.inf)
    prior = _clipped(np.eye(2) - observed.sum(0), 0, np.inf)
    scale = np.linalg.inv(np.linalg.cholesky(positive.sum(0) + prior))
    information = scale @ positive @ scale.T
    moves = -spread * np.linalg.solve(np.eye(2) - _clipped(information, 0, MOST_LEVERAGE), scores[..., None])[:, 0, 0]
    share, shared = information[:, 0, 0] + 1e-12, information[:, 0, 1]
    leverage = np.minimum(share + shared**2 / share, 1 - 1e-9)
    df = 1 / np.sum(share**2 / (1 - leverage))
    # The prior has the rest of the shares. Unless that is most of them, it must not pass for a third cluster.
    if np.sort(share)[-2:].sum() > max(0.5, 0.95 * share.sum()):
        df = min(df, 1.0)
    return moves - moves.mean(), float(min(df, 1e6))


def _clipped(matrices: np.ndarray, low: float, high: float, power: float = 1.0) -> np.ndarray:
    """Symmetric matrices with their eigenvalues clipped, and then raised to a power."""
    values, axes = np.linalg.eigh(matrices)
    return np.asarray(axes * (np.clip(values, low, high) ** power)[..., None, :] @ axes.swapaxes(-1, -2))


def excess_root(frame: Frame, estimates: list[Jackknife]) -> np.ndarray:
    """A root of what must be added to the model's covariance, for no contrast to be narrower than under any of them."""
    whiten = np.linalg.pinv(frame.factor, hermitian=True)
    total = identity = np.eye(len(whiten))
    for estimate in estimates:
        if len(estimate.moves) < LEAST_CLUSTERS:
            continue  # no interval is given then, and its noise would only make simulations explode
        root, inverse = _clipped(total, 1, np.inf, 0.5), _clipped(total, 1, np.inf, -0.5) @ whiten
        total = root @ _clipped(inverse @ estimate.covariance @ inverse.T, 1, np.inf) @ root
    return np.asarray(frame.factor @ _clipped(total - identity, 0, np.inf, 0.5))


def within_prior(density: Density, frame: Frame, excess: np.ndarray) -> np.ndarray:
    """The root `excess`, shrunk so that no parameter ends less well known than under its prior alone.

    Noise between clusters takes information from the records and none from the prior. So where the prior's variance is
    k more than the posterior's, an added variance e becomes e k / (e + k).
    """

    def log_prior(point: np.ndarray) -> float:
        return float(sum(part.sum() for part in density.log_priors(density.values(point)).values()))

    if density.problem.flat:
        return excess
    mode, top = frame.centre, log_prior(frame.centre)
    drops = [2 * top - log_prior(mode + step) - log_prior(mode - step) for step in STEP * np.eye(len(mode))]
    room = np.maximum(STEP**2 / np.maximum(drops, 1e-12) - (frame.factor**2).sum(1), 1e-100)
    return np.asarray(excess * np.sqrt(room / (room + (excess**2).sum(1)))[:, None])


def widen(points: np.ndarray, noise: np.ndarray, frame: Frame, counted: np.ndarray) -> np.ndarray:
    """Add normal `noise` to draws [draw, parameter]. Stretching them would carry one parameter's long tail into others.

    `counted` marks the parameters that scale a count of events.
    """
    noise = noise - noise.mean(0)
    # A poorly known rate has a wall above it. Its noise is on the scale of its root, so that a draw which is high
    # already is not multiplied as well, and more spread must not raise its mean.
    high = np.maximum(points - frame.centre, 0)
    walled = points + bend(noise * np.exp(-high / 2))
    rates = frame.bent & counted
    walled[:, rates] += np.log(np.exp(points[:, rates]).mean(0) / np.exp(walled[:, rates]).mean(0))
    poorly_known = frame.bent * np.minimum((frame.factor**2).sum(1) / REGULAR**2, 1)
    return np.asarray(poorly_known * walled + (1 - poorly_known) * (points + noise))
