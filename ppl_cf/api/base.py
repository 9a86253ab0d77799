"""What a user can do with a fit of either family."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property, partial
from typing import Any, TypeVar

import pandas as pd

from ppl_cf.diagnostics.convergence import convergence_findings
from ppl_cf.diagnostics.finding import Finding, as_table
from ppl_cf.errors import require_known
from ppl_cf.fitting.fit import Fit, ProblemT

T = TypeVar("T")


def options_from(kind: type[T], keywords: Mapping[str, Any], call: str) -> T:
    for name in keywords:
        require_known(name, [item.name for item in fields(kind)], f"keyword of `{call}`")  # type: ignore[arg-type]
    return kind(**keywords)


def numpyro_model(problem: Any) -> Any:
    """The model function with its data bound, so that it takes no arguments."""
    return partial(problem.model, problem.structure, problem.priors, problem.records)


class UserFit(Fit[ProblemT]):
    def check(self) -> pd.DataFrame:
        """One row for each check: its verdict (ok, warn or fail), a figure, and the next step."""
        return as_table(self._findings)

    @cached_property
    def _findings(self) -> list[Finding]:
        return convergence_findings(self) + self.model_findings()

    def model_findings(self) -> list[Finding]:
        """The family's own checks."""
        raise NotImplementedError
