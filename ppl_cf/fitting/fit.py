"""A fitted model of either family: its mode, its draws, and their tables."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ppl_cf.errors import FitWarning, InputError, require_count, require_known
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.mode import find_mode
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.fitting.sampling import BAD_R_HAT, Draws, draw_posterior, mixing
from ppl_cf.limits import require_within

if TYPE_CHECKING:
    from xarray import DataTree

INTERVAL = (0.05, 0.95)


class Estimate(NamedTuple):
    values: Values  # at the mode
    stop: str  # "converged", or why not
    trace: np.ndarray  # the log posterior after each step from the best start, less any steps on a sample
    starts: np.ndarray  # the log posterior that each start reached, on the sample if there was one


class Fit[ProblemT: Problem]:
    """Draws are made when first needed, and then kept."""

    def __init__(self, problem: ProblemT, options: FitOptions, estimate: Estimate, draws: Draws | None = None) -> None:
        self.problem, self.options, self.estimate = problem, options, estimate
        if draws is not None:
            self.draws = draws

    @classmethod
    def of(cls, problem: ProblemT, options: FitOptions, initial: Values | None = None) -> Self:
        require_known(options.method, ("map", "nuts"), "method")
        if problem.flat and options.method == "nuts":
            raise InputError("Flat priors can leave the posterior improper. Use method='map', or proper priors.")
        starts = options.starts or (4 if problem.components > 1 else 1)
        density, mode, reached = find_mode(problem, options.seed, starts, options.max_steps, options.progress, initial)
        found: Any = density.problem
        fit = cls(found, options, Estimate(density.values(mode.point), mode.stop, mode.trace, reached))
        fit.density = density
        if options.method == "nuts":
            fit.draws = draw_posterior(density, fit.estimate.values, options)
        for doubt in fit.doubts():
            warnings.warn(doubt, FitWarning, stacklevel=3)
        return fit

    def refit(self, data: Any, *, robust: bool = True) -> Self:
        """A MAP fit of the same model to other subjects, climbing from this mode. Given parameters stay as they are."""
        problem: Any = self.problem.on(data)
        if self.options.method == "given":
            return type(self)(problem, self.options, self.estimate, self.draws)
        options = FitOptions(
            seed=self.options.seed, robust=robust and self.options.robust, progress=self.options.progress
        )
        return self.of(problem, options, self.estimate.values)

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
        return draw_posterior(self.density, self.estimate.values, self.options)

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
        return found

    def flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with a column of this fit's doubts if it has any."""
        doubts = self.doubts()
        return table.assign(warning=" ".join(doubts)) if doubts else table

    def summary(self) -> pd.DataFrame:
        """Each parameter's estimate, standard deviation and 90% interval."""
        tables = []
        for name, draws in self.used.items():
            labels = pd.MultiIndex.from_product([self.problem.coords[dim] for dim in self.problem.sites[name].dims])
            flat = draws.reshape(len(draws), -1)
            lower, upper = np.quantile(flat, INTERVAL, axis=0)
            columns = {"estimate": self.centre[name].ravel(), "sd": flat.std(0), "lower": lower, "upper": upper}
            tables.append(pd.DataFrame(columns, [f"{name}[{', '.join(map(str, label))}]" for label in labels]))
        return self.flagged(pd.concat(tables).rename_axis("parameter"))
