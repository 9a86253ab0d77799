"""A mixture's components have no names of their own, so those of a draw or a refit are matched to a reference's."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import Frame
from ppl_cf.fitting.problem import Problem, Values

SAMPLES = 50


class Reference(NamedTuple):
    """Every feature of every component at the mode, and its standard deviation there: [component, feature]."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, density: Density, frame: Frame) -> Reference:
        moves = np.random.default_rng(0).normal(size=(SAMPLES, len(frame.centre))) @ frame.factor
        # A parameter that the frame holds still is known poorly, not exactly.
        moves += np.random.default_rng(1).normal(size=moves.shape) * ~frame.factor.any(1)
        centre, *around = (density.problem.signature(density.values(frame.centre + move)) for move in [0, *moves])
        return cls(centre, np.std(around, axis=0) + 1e-3 * np.abs(centre).max(0) + 1e-100)

    def match(self, problem: Problem, values: Values) -> Values:
        """Renumbered to be nearest the reference in standard deviations, so that what is best known counts most."""
        apart = (problem.signature(values) - self.centre[:, None]) / self.spread[:, None]
        # Student's loss, or one feature far out in its tail would outvote all the others.
        return problem.permute(values, linear_sum_assignment(np.log1p(apart**2 / 8).sum(-1))[1])
