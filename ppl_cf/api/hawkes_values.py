"""What a fitted Hawkes model has learned of measured values, and how it shows itself."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppl_cf.api.hawkes_estimates import HawkesEstimates
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import INTERVAL
from ppl_cf.hawkes import value_tables
from ppl_cf.report.event_family import EventFamily
from ppl_cf.report.wording import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ValueEstimates(HawkesEstimates):
    """The part of a `HawkesFit` that its report rests on. Tables of values need records with `measurements`."""

    def associations(self) -> pd.DataFrame:
        """How each variable's level goes with each type's rate, as one slope. This is no causal effect.

        Returns
        -------
        DataFrame
            Columns name, event, log_rate_ratio for one of the variable's own units, and the 90% interval's lower and
            upper. A link that is high at both ends can have a slope of 0: see `link_curves`.

        Examples
        --------
        >>> if fit.data.variables:
        ...     slopes = fit.associations()
        """
        self.data.require_variables()
        draws = self.used  # first, since making them may move the estimate
        return self.flagged(value_tables.associations(self.problem, self.centre, draws, INTERVAL))

    def link_curves(self) -> pd.DataFrame:
        """Each type's rate at each level of each variable, over its rate at the median.

        Returns
        -------
        DataFrame
            Columns name, event, level, rate_ratio, and the 90% interval's lower and upper.

        Examples
        --------
        >>> if fit.data.variables:
        ...     curves = fit.link_curves()
        """
        self.data.require_variables()
        draws = self.used
        return self.flagged(value_tables.link_curves(self.problem, self.centre, draws, INTERVAL))

    def responses(self) -> pd.DataFrame:
        """How each variable moves after one median dose, or while an infusion or a lasting treatment goes on.

        Returns
        -------
        DataFrame
            Columns treatment, name, after, change in the variable's own units, and the 90% interval's lower and upper.
            `answerable` is false where the verdict on withholding that treatment refuses every answer.

        Examples
        --------
        >>> if fit.data.variables:
        ...     curves = fit.responses()
        """
        self.data.require_variables()
        draws = self.used
        table = value_tables.responses(self.problem, self.centre, draws, INTERVAL)
        return self._with_verdicts(table, [self.treatment_verdicts[name].answerable for name in table["treatment"]])

    @cached_property
    def family(self) -> EventFamily:
        return EventFamily(self)

    def plot_observed_curves(self) -> Figure:
        """Plot the table of `observed_curves`.

        Examples
        --------
        >>> fit.plot_observed_curves().savefig("observed.png")
        """
        if not self.data.outcomes + self.data.terminal:
            raise InputError("These records have no outcomes to plot.")
        return self.family.observed_figure(self.doubts())

    def plot_overlap(self) -> Figure:
        """Plot the table of `overlap`: of many strata, those that are nearest to having none.

        Examples
        --------
        >>> fit.plot_overlap().savefig("overlap.png")
        """
        if not self.data.treatments:
            raise InputError("These records have no treatments.")
        return self.family.overlap_figure(self.doubts())

    def plot_time_effects(self) -> Figure:
        """Plot the table of `time_effects`.

        Examples
        --------
        >>> fit.plot_time_effects().savefig("time.png")
        """
        if not self.problem.timed:
            raise InputError("This model has no trend and no daily rhythm to plot.")
        return self.family.time_figure()

    def plot_dose_response(self) -> Figure:
        """Plot the tables of `dose_response` and `time_course`.

        Examples
        --------
        >>> fit.plot_dose_response().savefig("doses.png")
        """
        if not self.family.has_dose_curves:
            raise InputError("No treatment scales the rate of an outcome here. For values, use plot_responses().")
        return self.family.dose_figure()

    def plot_links(self) -> Figure:
        """Plot the table of `link_curves`.

        Examples
        --------
        >>> if fit.data.variables:
        ...     fit.plot_links().savefig("links.png")
        """
        self.data.require_variables()
        if not self.problem.structure.process:
            raise InputError("With process=False the rates read no levels, so there are no links to plot.")
        return self.family.link_figure(self.link_curves())

    def plot_responses(self) -> Figure:
        """Plot the table of `responses`.

        Examples
        --------
        >>> if fit.data.variables:
        ...     fit.plot_responses().savefig("responses.png")
        """
        if not self.data.treatments:
            raise InputError("These records have no treatments for values to respond to.")
        return self.family.response_figure(self.responses())

    def __repr__(self) -> str:
        problem, data = self.problem, self.data
        how = (
            "given parameters"
            if self.options.method == "given"
            else f"{self.options.method.upper()}, {self.estimate.stop}"
        )
        rates = pd.DataFrame(self.centre.get("baseline", np.zeros((1, 0))).T, problem.coords["event"]).add_prefix(
            "state "
        )
        return "\n".join(
            [
                *self.doubts(),
                f"Hawkes fit ({how}) to {data.n_subjects:,} subjects and {data.scored.sum():,} events",
                f"{problem.components} state(s), switching by {problem.structure.switching}, step {problem.step:.3g}",
                *self.family.time_notes(),
                *self.family.value_notes(),
                *self.family.term_notes(),
                *(["Baseline rates:", as_text(rates)] if len(rates) else []),
            ]
        )
