"""What a user can do with a fit of either family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from ppl_cf.diagnostics.convergence import convergence_findings
from ppl_cf.diagnostics.finding import Finding, as_table
from ppl_cf.diagnostics.verdict import Verdict, marked
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import Fit
from ppl_cf.fitting.problem import Problem
from ppl_cf.gp.problem import GPProblem
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.storage.atomic import FilePath, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ppl_cf.policy.policy import TunedRules
    from ppl_cf.policy.value import Value
    from ppl_cf.report.family import Family
    from ppl_cf.report.page import Contrasts, Section, WhatIfs


type Method = Literal["map", "nuts"]


def numpyro_model(problem: Problem) -> Callable[[], None]:
    """The model function with its data bound, so that it takes no arguments."""
    return partial(problem.model, problem.structure, problem.priors, problem.records)


class UserModel:
    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import model_html

        return model_html(self)


class UserFit[ProblemT: HawkesProblem | GPProblem](Fit[ProblemT]):
    state_choice: pd.DataFrame | None = None  # the comparison behind states="auto"

    def check(self) -> pd.DataFrame:
        """Check the fit and the model against the records.

        Returns
        -------
        DataFrame
            One row for each check: its verdict (ok, warn, fail or not possible), a figure, and the next step.

        Examples
        --------
        >>> failed = fit.check().query("verdict == 'fail'")
        """
        return as_table(self.findings)

    @cached_property
    def findings(self) -> list[Finding]:
        return convergence_findings(self) + self.model_findings()

    def model_findings(self) -> list[Finding]:
        """The family's own checks."""
        raise NotImplementedError

    @property
    def family(self) -> Family[Any]:
        """How reports and plots speak of this kind of model."""
        raise NotImplementedError

    def effects(self) -> pd.DataFrame:
        raise NotImplementedError

    @property
    def treatment_verdicts(self) -> dict[str, Verdict]:
        raise NotImplementedError

    def _with_verdicts(self, table: pd.DataFrame, answerable: list[bool]) -> pd.DataFrame:
        """A table of all the treatments, with the column `answerable`, and a warning unless every row is."""
        headline = " ".join(f"{name}: {verdict.headline}" for name, verdict in self.treatment_verdicts.items())
        return marked(self.flagged(table.assign(answerable=answerable)), headline, objects=not all(answerable))

    def plot_effects(self, effects: pd.DataFrame | None = None) -> Figure:
        """Plot each treatment's effects with 90% intervals.

        Parameters
        ----------
        effects : DataFrame, optional
            A table from `effects()`, or some of its rows.

        Examples
        --------
        >>> fit.plot_effects().savefig("effects.png")
        """
        effects = self.effects() if effects is None else effects
        if effects.empty:
            raise InputError("There are no effects to plot: no treatment acts on an outcome.")
        return self.family.effect_figure(effects)

    def report(
        self,
        path: FilePath,
        *,
        title: str | None = None,
        whatifs: WhatIfs[object] | None = None,
        contrasts: Contrasts | None = None,
        policy: TunedRules | None = None,
        value: Value | None = None,
        effects: pd.DataFrame | None = None,
        sections: Section | Sequence[Section] = (),
    ) -> None:
        """Write one self-contained HTML page: the answer first, then what it rests on.

        Parameters
        ----------
        path : str or path
            Where to write it. Missing folders are made.
        title : str, optional
            The page's heading.
        whatifs : optional
            Results of `counterfactual`, each bare or in a `ppl_cf.report.page.Question`; or a dict of them by name.
        contrasts : optional
            Results of `contrast`, each bare or in a `ppl_cf.report.page.Comparison`; or a dict of them by name.
        policy, value : optional
            The results of `optimize` and `evaluate`.
        effects : DataFrame, optional
            The result of `effects()`, if you have it already.
        sections : list of ppl_cf.report.page.Section
            Further parts of your own.

        Examples
        --------
        >>> fit.report("report.html", whatifs=[whatif], policy=policy)
        """
        from ppl_cf.report.page import build_page, shown_contrasts

        shown = shown_contrasts(contrasts, self)
        page = build_page(self, self.family, title, whatifs, policy, value, effects, sections, shown)
        write_atomically(path, page.encode())

    def save(self, path: FilePath) -> None:
        """Write the fit, with its draws and **the records that it was fitted to**, for `cf.load`.

        Examples
        --------
        >>> fit.save("fit.nc")
        """
        from ppl_cf.storage.fits import SavedFit
        from ppl_cf.storage.saving import write

        draws = self.draws  # first, since making them can move the estimate
        write(SavedFit(self.problem, self.options, self.estimate, draws, self.state_choice), path)

    def _repr_html_(self) -> str:
        from ppl_cf.report.notebook import fit_html

        return fit_html(self, self.family.size())
