"""What the fitting code needs of a model family."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, Protocol

import numpy as np
from numpyro.distributions import Distribution

from ppl_cf.priors import Site

Values = dict[str, np.ndarray]


class Problem(Protocol):
    """A NumPyro mixture model bound to data.

    `model(structure, priors, records)` samples one site for each prior, adds the factor "records", and records the
    deterministic "subject_log_likelihood", whose first entries are the subjects' shares of that factor.
    `structure` is hashable and static; `records` is a pytree of arrays.
    """

    @property
    def model(self) -> Callable[..., None]: ...
    @property
    def structure(self) -> Any: ...
    @property
    def priors(self) -> dict[str, Distribution]: ...
    @property
    def records(self) -> Any: ...
    @property
    def sites(self) -> Mapping[str, Site]: ...
    @property
    def coords(self) -> dict[str, list[Any]]: ...
    @property
    def settings(self) -> Any: ...

    @property
    def data(self) -> Any:
        """Has `ids`, `group`, `n_subjects` and `take(positions)`."""

    @property
    def flat(self) -> bool:
        """Whether to maximise the likelihood alone."""

    @property
    def components(self) -> int:
        """The number of states or classes."""

    @property
    def em_sites(self) -> tuple[str, ...]:
        """Sites with a multiplicative EM update. May be empty."""

    @property
    def em_records(self) -> Any:
        """Records under which the gradient at those sites is minus the expected counts."""

    @property
    def timers(self) -> tuple[Values, Values]:
        """Labels along the last axis of the half-lives' sites, and of the sites that they govern. May be empty."""

    @property
    def treatment_of(self) -> dict[str, str]:
        """For the label of each parameter that is a treatment's effect on an outcome, that treatment."""

    @property
    def observed(self) -> tuple[Values, dict[str, list[str]], dict[str, list[Any]]]:
        """ArviZ's observed data: arrays, their dimensions, and coordinates other than "subject"."""

    def on(self, data: Any) -> Problem:
        """The same model and priors for other subjects."""

    def shares(self, records: Any) -> list[Any]:
        """The records, or parts of them that different cores can sum."""

    def sampled(self, seed: int) -> Problem:
        """The problem on enough of the subjects to compare starts by; itself if that is most of them."""

    def start(self, rng: np.random.Generator, index: int) -> Values: ...

    def order(self, values: Values) -> np.ndarray:
        """The components in the order in which they are to be numbered."""

    def signature(self, values: Values) -> np.ndarray:
        """All that tells components apart [component, feature], each on a scale where it is about normal."""

    def permute(self, values: Values, order: np.ndarray) -> Values: ...

    def refined(self, values: Values) -> Problem | None:
        """A more exact version of the problem, if these values need one."""


def labels_of(problem: Problem, site: str) -> list[str]:
    """A site's parameters as tables name them, such as `baseline[0, crisis]`."""
    places = product(*(problem.coords[dim] for dim in problem.sites[site].dims))
    return [f"{site}[{', '.join(map(str, place))}]" for place in places]
