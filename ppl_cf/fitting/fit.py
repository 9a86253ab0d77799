"""A fitted model of either family: its mode, its draws, and their tables."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Container, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ppl_cf.data.tables import listing
from ppl_cf.errors import PACKAGE, FitWarning, InputError, require_count, require_known
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import curvature
from ppl_cf.fitting.matching import Reference
from ppl_cf.fitting.mode import find_mode
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.problem import Problem, Values, labels_of
from ppl_cf.fitting.sampling import BAD_R_HAT, Draws, draw_posterior, mixing, unstack_values
from ppl_cf.limits import require_within

if TYPE_CHECKING:
    from xarray import DataTree

INTERVAL = (0.05, 0.95)
ENOUGH_TO_JUDGE = 100  # draws; the quantiles of fewer miss the mode by chance
MOST_SEARCHES = 3  # from places that the draws found
CLEARLY_BETTER = 1.0  # in log posterior


class Estimate(NamedTuple):
    values: Values  # at the mode
    stop: str  # "converged", or why not
    trace: np.ndarray  # the log posterior after each step from the best start, less any steps on a sample
    starts: np.ndarray  # the log posterior that each start reached, on the sample if there was one


def require_method(options: FitOptions, *, flat: bool) -> None:
    require_known(options.method, ("map", "nuts"), "method")
    if flat and options.method == "nuts":
        raise InputError("Flat priors can leave the posterior improper. Use method='map', or proper priors.")


class Fit[ProblemT: Problem]:
    """Draws are made when first needed, and then kept.

    If they find a clearly better mode, the estimate moves there. So code that needs both reads the draws first.
    """

    _refitted = False  # if so, its components keep the numbers that they have in the first fit

    def __init__(self, problem: ProblemT, options: FitOptions, estimate: Estimate, draws: Draws | None = None) -> None:
        self.problem, self.options, self.estimate = problem, options, estimate
        if draws is not None:
            self.draws = draws

    @classmethod
    def of(cls, problem: ProblemT, options: FitOptions, initial: Values | None = None) -> Self:
        require_method(options, flat=problem.flat)
        starts = options.starts or (4 if problem.components > 1 else 1)
        density, mode, reached = find_mode(problem, options.seed, starts, options.max_steps, options.progress, initial)
        found: Any = density.problem
        fit = cls(found, options, Estimate(density.values(mode.point), mode.stop, mode.trace, reached))
        fit.density = density
        return fit.finished(options)

    def finished(self, options: FitOptions) -> Self:
        """With the draws that `options` ask for at once, and a warning of each doubt."""
        fit = self
        if options != self.options:
            fit = type(self)(self.problem, options, self.estimate)
            fit.density = self.density
        if options.method == "nuts":
            fit.draws = fit._draw()
        for doubt in fit.doubts():
            warnings.warn(doubt, FitWarning, skip_file_prefixes=(PACKAGE,))
        return fit

    def refit(self, data: Any, *, robust: bool = True) -> Self:
        """A MAP fit of the same model to other subjects, begun at this mode. Given parameters stay as they are."""
        problem: Any = self.problem.on(data)
        if self.options.method == "given":
            return type(self)(problem, self.options, self.estimate, self.draws)
        options = FitOptions(
            seed=self.options.seed, robust=robust and self.options.robust, progress=self.options.progress
        )
        fit = self.of(problem, options, self.estimate.values)
        fit._refitted = True
        return fit

    @property
    def data(self) -> Any:
        return self.problem.data

    @property
    def priors(self) -> Mapping[str, Any]:
        return self.problem.priors

    @cached_property
    def density(self) -> Density:
        return Density(self.problem)

    @cached_property
    def log_likelihood(self) -> float:
        """At the mode."""
        return float(self.density(self.density.point(self.estimate.values)).by_subject.sum())

    @cached_property
    def draws(self) -> Draws:
        before, draws = self.estimate, self._draw()
        if self.estimate is not before:
            message = "The draws found a better mode than the search had. The estimate has moved there, so ask again"
            warnings.warn(f"{message} for anything that you read from this fit before.", FitWarning, stacklevel=4)
        return draws

    def _draw(self) -> Draws:
        draws = draw_posterior(self.density, self.estimate.values, self.options)
        for _ in range(MOST_SEARCHES):
            start = self._better_start(draws)
            if start is None or not self._search_again(start):
                break
            draws = draw_posterior(self.density, self.estimate.values, self.options)
        return draws

    def _better_start(self, draws: Draws) -> Values | None:
        """The likeliest draw, if it is above the mode or some chain has left the mode behind."""
        density, mode, likelihoods = self.density, self.estimate.values, draws.by_subject.sum(-1)
        best = unstack_values(draws.posterior, likelihoods.shape)[np.argmax(np.nan_to_num(likelihoods, nan=-np.inf))]
        if density(density.point(best)).value > density(density.point(mode)).value:
            return best
        if self.problem.flat:  # these draws explore nothing, and lie to one side of a bound
            return None
        for name, value in draws.posterior.items():
            lower, upper = np.quantile(value, INTERVAL, axis=1)
            if np.any((mode[name] < lower) | (mode[name] > upper)):
                return best
        return None

    def _search_again(self, start: Values) -> bool:
        """Whether a search from `start` ends clearly higher than the estimate, which it then replaces."""
        options = self.options
        density, mode, _ = find_mode(self.problem, options.seed, 1, options.max_steps, options.progress, start)
        before = density.point(self.estimate.values)
        gain = mode.trace[-1] - density(before).value
        if gain < CLEARLY_BETTER:
            return False
        problem: Any = density.problem
        values, starts = density.values(mode.point), self.estimate.starts
        if problem.components > 1 and self._refitted:
            values = Reference.of(density, curvature(density, before)).match(problem, values)
        elif problem.components > 1:
            values = problem.permute(values, problem.order(values))
        if len(starts):
            starts = np.append(starts, starts.max() + gain)
        for name in [name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)]:
            delattr(self, name)
        self.problem, self.density, self.estimate = problem, density, Estimate(values, mode.stop, mode.trace, starts)
        return True

    @cached_property
    def used(self) -> Values:
        """The draws that results rest on, with chains joined: [draw, ...]."""
        return {name: value.reshape(-1, *value.shape[2:]) for name, value in self.draws.used.items()}

    @cached_property
    def centre(self) -> Values:
        """The point estimate: the mode, or after NUTS the median."""
        if self.options.method != "nuts":
            return self.estimate.values
        return {name: np.median(value, axis=0) for name, value in self.used.items()}

    @property
    def n_draws(self) -> int:
        return len(next(iter(self.used.values())))

    def pick(self, count: int, seed: int) -> list[Values]:
        """`count` draws in a seeded order, each used once before any is used twice. Fewer are a prefix of more."""
        require_count(seed, "seed", least=0)
        require_within("draws", count, "Ask for fewer.")
        order = np.resize(np.random.default_rng([seed, 2]).permutation(self.n_draws), count)
        return [{name: value[index] for name, value in self.used.items()} for index in order]

    @cached_property
    def idata(self) -> DataTree:
        """The fit as ArviZ reads it."""
        from ppl_cf.fitting.idata import to_datatree

        return to_datatree(self)

    @cached_property
    def mixing(self) -> tuple[float, float, int]:
        """The largest R-hat, the smallest bulk effective sample size, and the number of divergences."""
        return *mixing(self.draws.posterior), int(np.sum(self.draws.stats.get("diverging", 0)))

    @property
    def r_hat_limit(self) -> float:
        """A short chain's R-hat is noisy, so it takes more to convict it."""
        return BAD_R_HAT if self.options.method == "nuts" else 1.4

    def doubts(self) -> list[str]:
        """Why this fit's numbers may be wrong. Every result repeats them."""
        found = []
        if self.estimate.stop not in ("converged", "given"):
            found.append(f"The fit did not converge: it {self.estimate.stop}.")
        if "acceptance_rate" in (self.draws.stats if "draws" in vars(self) else ()):
            r_hat, ess, divergences = self.mixing
            if r_hat > self.r_hat_limit or divergences > 0.01 * self.n_draws:
                found.append(
                    f"The draws did not converge (R-hat {r_hat:.2f}, effective size {ess:.0f}, {divergences} "
                    "divergences), so intervals are unreliable. See `check()`."
                )
        if "draws" in vars(self):
            # A prior holds the other parameters within reason, so `summary` alone says which have no interval.
            found += self._unsupported(None if self.problem.flat else self.problem.treatment_of)
            found += self._outside_own_interval()
        return found

    def refusals(self, treatment: str) -> list[str]:
        """Why the records give no interval for this treatment's effect; empty if they give one. Makes the draws.

        Either too few groups or subjects carry the comparison, or under flat priors the effect is not identified.
        """
        return self._unsupported([label for label, name in self.problem.treatment_of.items() if name == treatment])

    def _unsupported(self, among: Container[str] | None = None) -> list[str]:
        """A sentence for each reason that some parameters have no interval."""
        labels = defaultdict(list)
        for label, reason in (self.draws.unsupported or {}).items():
            if among is None or label in among:
                labels[reason].append(label)
        return [f"{'Each of ' if len(some) > 1 else ''}{listing(some, 3)} {reason}" for reason, some in labels.items()]

    def _outside_own_interval(self) -> list[str]:
        """The highest mode can be a spike that holds little of the posterior, which no further search mends."""
        if self.options.method != "map" or self.problem.flat or self.n_draws < ENOUGH_TO_JUDGE:
            return []
        table = self._intervals
        table = table[table.index.isin(self.problem.treatment_of)]
        outside = table.index[(table["estimate"] < table["lower"]) | (table["estimate"] > table["upper"])]
        if outside.empty:
            return []
        return [f"The mode of {listing(outside)} lies outside its own interval. Use method='nuts' for the median."]

    def flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with a column of this fit's doubts if it has any."""
        doubts = self.doubts()
        return table.assign(warning=" ".join(doubts)) if doubts else table

    def summary(self) -> pd.DataFrame:
        """Each parameter's estimate, standard deviation and 90% interval.

        What the records cannot give is NaN, and the column `warning` says why. An open end is 0 or infinite.

        Examples
        --------
        >>> bounds = fit.summary()[["lower", "upper"]]
        """
        table = self.flagged(self._intervals.copy())
        for label, reason in (self.draws.unsupported or {}).items():
            if "warning" not in table:
                table["warning"] = ""
            if reason not in (others := str(table.loc[label, "warning"])):
                table.loc[label, "warning"] = f"This parameter {reason} {others}".strip()
        return table

    @cached_property
    def _intervals(self) -> pd.DataFrame:
        tables = []
        for name, draws in self.used.items():
            flat = draws.reshape(len(draws), -1)
            lower, upper = np.quantile(flat, INTERVAL, axis=0)
            columns = {"estimate": self.centre[name].ravel(), "sd": flat.std(0), "lower": lower, "upper": upper}
            tables.append(pd.DataFrame(columns, labels_of(self.problem, name)))
        table = pd.concat(tables).rename_axis("parameter")
        table.loc[list(self.draws.unsupported or ()), ["sd", "lower", "upper"]] = np.nan
        for label, limits in (self.draws.limits or {}).items():
            table.loc[label, ["estimate", "lower", "upper"]] = limits
            if np.isinf(limits).any():
                table.loc[label, "sd"] = np.nan
        return table
