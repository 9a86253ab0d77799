"""Abduction of the frailty: one node for each subject or group from its posterior, by keyed noise."""

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.posterior import frailty_posterior
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.quadrature import FRAILTY_WEIGHTS
from ppl_cf.hawkes.structure import Parameters
from ppl_cf.simulator import noise


class Frailties:
    """A subject's kin may be in `company`, and not among those who are replayed. Their records count all the same."""

    def __init__(self, problem: HawkesProblem, seed: int, company: EventData | None, *, factual: bool) -> None:
        data, self.factual = problem.data, factual
        self.problem, self.place = problem, np.arange(data.n_subjects)
        if problem.structure.shares_frailty:
            if company is not None:
                self.problem = problem.on(company.take(np.flatnonzero(np.isin(company.group, data.group))))
            groups, first = np.unique(self.problem.data.group, return_index=True)
            self.place = first[np.searchsorted(groups, data.group)]
        self.keys = noise.subject_keys(self.problem.data.ids[self.place], seed)

    def nodes(self, parameters: Parameters, draw: int) -> np.ndarray:
        """[subject] positions in `FRAILTY_NODES`."""
        problem, chances = self.problem, FRAILTY_WEIGHTS
        if self.factual:
            chances = frailty_posterior(problem.structure, parameters, problem.packing, problem.known)[1][self.place]
        uniform = noise.uniform(noise.fold_each(noise.fold_each(self.keys, draw), noise.FRAILTY))
        return np.asarray((np.cumsum(chances, axis=-1)[..., :-1] < uniform[:, None]).sum(1))
