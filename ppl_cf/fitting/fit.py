"""A fitted model of either family: its mode, its draws, and their tables."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ppl_cf.compute import in_parallel
from ppl_cf.errors import FitWarning, InputError, require_count, require_known
from ppl_cf.fitting.density import Density
from ppl_cf.fitting.laplace import curvature, widen
from ppl_cf.fitting.mode import find_mode
from ppl_cf.fitting.nuts import nuts_chain
from ppl_cf.fitting.problem import Problem, Values
from ppl_cf.fitting.short_chain import laplace_draws, short_chain
from ppl_cf.limits import require_within
from ppl_cf.progress import progress_bar

if TYPE_CHECKING:
    from xarray import DataTree

ProblemT = TypeVar("ProblemT", bound=Problem)
INTERVAL = (0.05, 0.95)


@dataclass(frozen=True)
class FitOptions:
    """The keywords of `fit`. `draws` is for each chain; what is left as None depends on the method."""

    method: str = "map"
    seed: int = 0
    starts: int | None = None
    max_steps: int = 2000
    chains: int | None = None
    draws: int | None = None
    warmup: int = 150
    target_accept: float = 0.9
    robust: bool = True
    progress: bool | None = None

    def __post_init__(self) -> None:
        require_known(self.method, ("map", "nuts", "given"), "method")
        require_count(self.seed, "seed", least=0)
        for name in ("starts", "max_steps", "chains", "draws", "warmup"):
            if getattr(self, name) is not None:
                require_count(getattr(self, name), name)
        require_within("draws", self.shape[0] * self.shape[1], "Ask for fewer `draws` or `chains`.")

    @property
    def shape(self) -> tuple[int, int]:
        chains, draws = (4, 500) if self.method == "nuts" else (2, 100)
        return self.chains or chains, self.draws or draws


class Estimate(NamedTuple):
    values: Values  # at the mode
    stop: str  # "converged", or why not
    trace: np.ndarray  # the log posterior after each step from the best start
    starts: np.ndarray  # the log posterior that each start reached


class Draws(NamedTuple):
    """Every array starts with the axes [chain, draw]."""

    posterior: Values
    used: Values  # what results rest on: the posterior, widened to the cluster-robust spread unless robust=False
    stats: Values
    by_subject: np.ndarray  # log likelihoods of the posterior's draws


def stack_values(rows: list[Values], shape: tuple[int, ...]) -> Values:
    return {name: np.array([row[name] for row in rows]).reshape(shape + rows[0][name].shape) for name in rows[0]}


class Fit(Generic[ProblemT]):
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
        density, mode = find_mode(problem, options.seed, starts, options.max_steps, options.progress, initial)
        found: Any = density.problem
        fit = cls(found, options, Estimate(density.values(mode.point), mode.stop, mode.trace, mode.starts))
        fit.density = density
        if options.method == "nuts":
            fit.draws = fit._draw()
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
        return self._draw()

    def _draw(self) -> Draws:
        density, options = self.density, self.options
        shape = curvature(density, density.point(self.estimate.values))
        chains, draws = options.shape
        sampler: Any = laplace_draws if self.problem.flat else short_chain
        turns = draws
        if options.method == "nuts":
            sampler = partial(nuts_chain, warmup=options.warmup, target_accept=options.target_accept)
            turns += options.warmup
        with progress_bar("Drawing", chains * turns, options.progress) as bar:
            streams = [np.random.default_rng([options.seed, 1, chain]) for chain in range(chains)]
            runs = in_parallel(lambda rng: sampler(density, shape.frame, rng, draws, bar.update), streams)
        aligned = [self._aligned(density.values(point)) for run in runs for point in run.points]
        used = aligned
        if options.robust:
            counted = np.isin(density.site, self.problem.em_sites)
            points = widen(np.array([density.point(values) for values in aligned]), shape, self.data.group, counted)
            used = [density.values(point) for point in points]
        return Draws(
            stack_values(aligned, options.shape),
            stack_values(used, options.shape),
            stack_values([run.stats for run in runs], (chains,)),
            np.array([run.by_subject for run in runs]),
        )

    def _aligned(self, values: Values) -> Values:
        """The draw, with its components numbered as the mode's are."""
        if self.problem.components == 1:
            return values
        mode, draw = self.problem.signature(self.estimate.values), self.problem.signature(values)
        return self.problem.permute(values, linear_sum_assignment(((mode[:, None] - draw) ** 2).sum(-1))[1])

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
        from ppl_cf.fitting.idata import mixing

        return mixing(self.draws)

    @property
    def r_hat_limit(self) -> float:
        """A short chain's R-hat is noisy, so it takes more to convict it."""
        return 1.05 if self.options.method == "nuts" else 1.4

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
