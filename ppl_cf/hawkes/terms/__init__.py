"""The terms of the model. To add one, write its file and list it here: docs/architecture.md has the steps."""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ppl_cf.hawkes.structure import Parameters, Structure
from ppl_cf.hawkes.terms.baseline import Baseline
from ppl_cf.hawkes.terms.covariates import Covariates
from ppl_cf.hawkes.terms.daily import Daily
from ppl_cf.hawkes.terms.excitation import Excitation
from ppl_cf.hawkes.terms.exposure import Exposure
from ppl_cf.hawkes.terms.switching import Switching
from ppl_cf.hawkes.terms.term import Context, Labels, Term
from ppl_cf.hawkes.terms.time_term import TimeTerm
from ppl_cf.hawkes.terms.trend import Trend
from ppl_cf.priors import Site

TERMS: tuple[type[Term], ...] = (Baseline, Excitation, Exposure, Covariates, Switching, Trend, Daily)
TIME_TERMS = {term.name: term for term in TERMS if issubclass(term, TimeTerm)}
PARAMETERS = {name: parameter for term in TERMS for name, parameter in term.parameters.items()}


def coordinates(context: Context) -> Labels:
    return {axis: labels for term in TERMS for axis, labels in term.labels(context).items()}


def default_sites(context: Context) -> dict[str, Site]:
    priors = {name: prior for term in TERMS for name, prior in term.default_priors(context).items()}
    return {name: Site(PARAMETERS[name].dims, *prior) for name, prior in priors.items()}


def assemble(structure: Structure, values: Mapping[str, Array], decay: ArrayLike, fade: ArrayLike) -> Parameters:
    """Spread the sample sites over the dense arrays that both engines read. `decay` and `fade` hold the fixed rates."""
    states, types = structure.states, structure.types
    dense = Parameters(
        baseline=jnp.zeros((states, types)),
        excitation=jnp.zeros((states, types, types)),
        decay=jnp.asarray(decay),
        effect=jnp.zeros((states, types, types)),
        fade=jnp.asarray(fade),
        covariate=jnp.zeros((types, structure.covariates)),
        initial=jnp.ones(1),
        switch=jnp.zeros((states, states)),
        shift=jnp.zeros((states, states, types)),
        timed=jnp.zeros((types, 0)),
    )
    for term in TERMS:
        dense = term.coefficients(structure, values, dense)
    return dense
