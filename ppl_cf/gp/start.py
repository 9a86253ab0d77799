"""Starting means as Schulam and Saria's appendix D has them: cluster the subjects' coefficients in a mixed model."""

from typing import NamedTuple

import numpy as np

EM_STEPS, CLUSTER_STEPS = 25, 20
RIDGE = 1e-3


class MixedModel(NamedTuple):
    coefficients: np.ndarray  # [subject, spline] posterior means
    effects: np.ndarray  # [box]
    noise_sd: float


def fit_mixed_model(first: np.ndarray, basis: np.ndarray, boxes: np.ndarray, value: np.ndarray) -> MixedModel:
    """EM for value = basis . (a subject's coefficients) + boxes . effects + noise, on a standardised scale.

    `first` holds the position of each subject's first row.
    """
    size = basis.shape[1]
    design = np.column_stack([basis, boxes])
    columns = np.column_stack([design, value])
    moments = np.stack([np.add.reduceat(column[:, None] * columns, first) for column in columns.T], 1)
    gram, cross = moments[:, :size, :size], moments[:, :size, size:]
    pooled = moments.sum(0)
    fixed = np.linalg.solve(pooled[:-1, :-1] + RIDGE * np.eye(design.shape[1]), pooled[:-1, -1])
    centre, effects, between, noise = fixed[:size], fixed[size:], np.eye(size), 0.25
    for _ in range(EM_STEPS):
        untreated = np.append(-effects, 1)
        prior = np.linalg.inv(between)
        spread = np.linalg.inv(gram / noise + prior)
        own = np.einsum("sij,sj->si", spread, cross @ untreated / noise + prior @ centre)
        explained = np.einsum("si,sij->j", own, cross)
        squares = untreated @ pooled[size:, size:] @ untreated - 2 * explained @ untreated
        noise = max((squares + (gram * (spread + own[:, :, None] * own[:, None])).sum()) / len(value), RIDGE**2)
        box_gram = pooled[size:-1, size:-1] + RIDGE * np.eye(len(effects))
        effects = np.linalg.solve(box_gram, pooled[size:-1, -1] - explained[:-1])
        centre = own.mean(0)
        between = (own - centre).T @ (own - centre) / len(own) + spread.mean(0) + RIDGE * np.eye(size)
    return MixedModel(own, effects, float(np.sqrt(noise)))


def cluster_centres(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """K-means from a k-means++ start. A cluster that empties keeps its centre."""

    def distances(centres: np.ndarray) -> np.ndarray:
        return ((points[:, None] - centres) ** 2).sum(-1)

    centres = points[rng.integers(len(points), size=1)]
    for _ in range(count - 1):
        far = distances(centres).min(1) + 1e-12
        centres = np.vstack([centres, rng.choice(points, p=far / far.sum())])
    for _ in range(CLUSTER_STEPS):
        nearest = distances(centres).argmin(1)
        for index in np.unique(nearest):
            centres[index] = points[nearest == index].mean(0)
    return centres
