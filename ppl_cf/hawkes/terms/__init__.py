"""The terms of the model. To add one, write its file and list it here: docs/architecture.md has the steps."""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ppl_cf.hawkes.amount_density import COVARIATES
from ppl_cf.hawkes.structure import Parameters, Structure, ValueParameters
from ppl_cf.hawkes.terms.accumulation import Accumulation
from ppl_cf.hawkes.terms.amounts import Amounts
from ppl_cf.hawkes.terms.baseline import Baseline
from ppl_cf.hawkes.terms.choices import Choices
from ppl_cf.hawkes.terms.covariates import Covariates
from ppl_cf.hawkes.terms.daily import Daily
from ppl_cf.hawkes.terms.excitation import Excitation
from ppl_cf.hawkes.terms.exposure import Exposure
from ppl_cf.hawkes.terms.frailty import Frailty
from ppl_cf.hawkes.terms.links import Links
from ppl_cf.hawkes.terms.modifiers import Modifiers
from ppl_cf.hawkes.terms.response import Response
from ppl_cf.hawkes.terms.same_visit import SameVisit
from ppl_cf.hawkes.terms.saturation import Saturation
from ppl_cf.hawkes.terms.switching import Switching
from ppl_cf.hawkes.terms.term import Context, Labels, Term
from ppl_cf.hawkes.terms.time_term import TimeTerm
from ppl_cf.hawkes.terms.trend import Trend
from ppl_cf.hawkes.terms.values import MeasuredValues
from ppl_cf.hawkes.values.formulas import LINK_SHAPES
from ppl_cf.hawkes.values.scales import RESPONSES
from ppl_cf.priors import Site

TERMS: tuple[type[Term], ...] = (
    *(Baseline, Excitation, Exposure, Saturation, Accumulation, Covariates, Modifiers, Switching, Trend, Daily),
    *(Frailty, Amounts),
    *(MeasuredValues, SameVisit, Response, Links, Choices),
)
TIME_TERMS = {term.name: term for term in TERMS if issubclass(term, TimeTerm)}
PARAMETERS = {name: parameter for term in TERMS for name, parameter in term.parameters.items()}


def coordinates(context: Context) -> Labels:
    return {axis: labels for term in TERMS for axis, labels in term.labels(context).items()}


def default_sites(context: Context) -> dict[str, Site]:
    priors = {name: prior for term in TERMS for name, prior in term.default_priors(context).items()}
    return {name: Site(PARAMETERS[name].dims, *prior) for name, prior in priors.items()}


def assemble(structure: Structure, values: Mapping[str, Array], decay: ArrayLike, fade: ArrayLike) -> Parameters:
    """Spread the sample sites over the dense arrays that both engines read. `decay` and `fade` hold the fixed rates."""
    states, types, sources = structure.states, structure.types, len(structure.sources)
    dense = Parameters(
        baseline=jnp.zeros((states, types)),
        excitation=jnp.zeros((states, types, sources)),
        decay=jnp.asarray(decay),
        effect=jnp.zeros((states, types, sources)),
        fade=jnp.asarray(fade),
        plateau=jnp.ones(sources),
        covariate=jnp.zeros((types, structure.covariates)),
        modifier=jnp.zeros((types, sources, 0)),
        initial=jnp.ones(1),
        switch=jnp.zeros((states, states)),
        shift=jnp.zeros((states, states, sources)),
        timed=jnp.zeros((types, 0)),
        onset=jnp.zeros(sources),
        gain=jnp.zeros(sources),
        curvature=jnp.zeros((types, sources)),
        frailty=jnp.zeros(types),
        amount_mean=jnp.zeros((states, types)),
        amount_sd=jnp.zeros((types, 2)),
        amount_effect=jnp.zeros((types, COVARIATES + structure.covariates + structure.variables + sources)),
        values=_idle_values(structure) if structure.variables else None,
    )
    for term in TERMS:
        dense = term.coefficients(structure, values, dense)
    return dense


def _idle_values(structure: Structure) -> ValueParameters:
    states, types, variables = structure.states, structure.types, structure.variables
    return ValueParameters(
        mean=jnp.zeros((states, variables)),
        noise=jnp.ones((states, variables)),
        df=jnp.ones(variables),
        robustness=jnp.zeros(variables),
        timed=jnp.zeros((variables, 0)),
        covariate=jnp.zeros((variables, structure.covariates)),
        response=jnp.zeros((variables, len(structure.responses), RESPONSES)),
        subject_variance=jnp.zeros(variables),
        drift_variance=jnp.zeros(variables),
        process_variance=jnp.zeros(variables),
        process_decay=jnp.zeros(variables),
        cross=jnp.zeros((variables, variables)),
        together=jnp.zeros((variables, variables)),
        link=jnp.zeros((types, variables, len(LINK_SHAPES))),
        charted_link=jnp.zeros((types, variables, len(LINK_SHAPES))),
        switch_link=jnp.zeros((states, states, variables)),
        between=jnp.ones(types),
    )
