"""What the report reads of a fit and of a what-if. Anything with these members can be reported."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from ppl_cf.counterfactual.plan import Plan
from ppl_cf.data.ids import Among, Subjects
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.finding import Finding
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.fitting.fit import Estimate
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.fitting.sampling import Draws
from ppl_cf.gp.problem import GPProblem
from ppl_cf.hawkes.problem import HawkesProblem


class FitResult[ProblemT: Problem](Protocol):
    """A fit of either family."""

    options: FitOptions
    estimate: Estimate

    @property
    def problem(self) -> ProblemT: ...
    @property
    def priors(self) -> Mapping[str, Distribution]: ...
    @property
    def centre(self) -> Values: ...
    @property
    def draws(self) -> Draws: ...
    @property
    def n_draws(self) -> int: ...
    @property
    def findings(self) -> list[Finding]: ...

    def doubts(self) -> list[str]: ...
    def check(self) -> pd.DataFrame: ...
    def summary(self) -> pd.DataFrame: ...
    def effects(self) -> pd.DataFrame: ...


class EventFitResult(FitResult[HawkesProblem], Protocol):
    state_choice: pd.DataFrame | None

    def states(self, data: EventData) -> pd.DataFrame: ...
    def time_effects(self) -> pd.DataFrame: ...
    def verdict(self, treatments: Sequence[int]) -> Verdict: ...


class TraceFitResult(FitResult[GPProblem], Protocol):
    def classes(self, *, draws: int) -> pd.DataFrame: ...


class WhatIfResult(Protocol):
    """A replay of events, with the verdict on it."""

    data: EventData
    plan: Plan
    draws: int
    seed: int
    coupling: str
    others: str

    @property
    def fit(self) -> EventFitResult: ...
    @property
    def verdict(self) -> Verdict: ...
    @property
    def notes(self) -> list[str]: ...

    def members(self, among: Among) -> np.ndarray: ...
    def summary(self, among: Among) -> pd.DataFrame: ...
    def risks(self, among: Among) -> pd.DataFrame: ...
    def incidence(self, among: Among) -> pd.DataFrame: ...
    def times_at_risk(self, among: Among) -> np.ndarray: ...
    def differences(self) -> pd.DataFrame: ...
    def events_of(self, subjects: Subjects) -> pd.DataFrame: ...
