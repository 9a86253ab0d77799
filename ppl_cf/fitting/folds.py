"""Splits of the subjects that keep each group whole."""

import numpy as np

from ppl_cf.errors import InputError


def assign_folds(group: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each subject's fold."""
    labels, member = np.unique(group, return_inverse=True)
    if len(labels) < folds:
        raise InputError(f"Splitting into {folds} needs at least that many subjects or groups, not {len(labels)}.")
    return (np.random.default_rng([seed, 6]).permutation(len(labels)) % folds)[member]
