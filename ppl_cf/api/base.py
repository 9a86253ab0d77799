"""What a user can do with a fit of either family."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ppl_cf.diagnostics.convergence import convergence_findings
from ppl_cf.diagnostics.finding import Finding, as_table
from ppl_cf.errors import InputError, require_known
from ppl_cf.fitting.fit import Fit
from ppl_cf.fitting.problem import Problem
from ppl_cf.storage.atomic import FilePath, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ppl_cf.policy.policy import TunedRules
    from ppl_cf.policy.value import Value
    from ppl_cf.report.family import Family
    from ppl_cf.report.page import Section


def options_from[T](kind: type[T], keywords: Mapping[str, Any], call: str) -> T:
    for name in keywords:
        require_known(name, [item.name for item in fields(kind)], f"keyword of `{call}`")  # type: ignore[arg-type]
    return kind(**keywords)


def numpyro_model(problem: Any) -> Any:
    """The model function with its data bound, so that it takes no arguments."""
    return partial(problem.model, problem.structure, problem.priors, problem.records)


class UserModel:
    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import model_html

        return model_html(self)


class UserFit[ProblemT: Problem](Fit[ProblemT]):
    def check(self) -> pd.DataFrame:
        """One row for each check: its verdict (ok, warn, fail or not possible), a figure, and the next step."""
        return as_table(self.findings)

    @cached_property
    def findings(self) -> list[Finding]:
        return convergence_findings(self) + self.model_findings()

    def model_findings(self) -> list[Finding]:
        """The family's own checks."""
        raise NotImplementedError

    @property
    def family(self) -> Family:
        """How reports and plots speak of this kind of model."""
        raise NotImplementedError

    def effects(self) -> pd.DataFrame:
        raise NotImplementedError

    def plot_effects(self, effects: pd.DataFrame | None = None) -> Figure:
        """Each treatment's effects with 90% intervals. Pass a table from `effects()` to use it, or some of its rows."""
        effects = self.effects() if effects is None else effects
        if effects.empty:
            raise InputError("There are no effects to plot: no treatment acts on an outcome.")
        return self.family.effect_figure(effects)

    def report(
        self,
        path: FilePath,
        *,
        title: str | None = None,
        whatifs: Any = None,
        policy: TunedRules | None = None,
        value: Value | None = None,
        effects: pd.DataFrame | None = None,
        sections: Sequence[Section] = (),
    ) -> None:
        """Write one self-contained HTML page: the answer first, then what it rests on.

        Args:
            whatifs: Results of `counterfactual`, each bare or in a `ppl_cf.report.page.Question`.
            policy, value: The results of `optimize` and `evaluate`.
            effects: The result of `effects()`, if you have it already.
            sections: Further parts, each a `ppl_cf.report.page.Section`.
        """
        from ppl_cf.report.page import build_page

        write_atomically(path, build_page(self, self.family, title, whatifs, policy, value, effects, sections).encode())

    def save(self, path: FilePath) -> None:
        """Write the fit, with its draws and **the records that it was fitted to**, for `cf.load`."""
        from ppl_cf.api.stored import save_fit

        save_fit(self, path)

    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import fit_html

        return fit_html(self, self.family.size())
