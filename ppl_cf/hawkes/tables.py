"""What a row reads of its subject's latest visit and latest doses."""

import jax
import jax.numpy as jnp

from ppl_cf.compute import TUNED, in_float64
from ppl_cf.hawkes.blocks import Rows
from ppl_cf.hawkes.concentration import after_doses
from ppl_cf.hawkes.structure import Known, Parameters, Structure, Tables
from ppl_cf.hawkes.value_filter import after_visits


def make_tables(structure: Structure, parameters: Parameters, known: Known) -> Tables:
    return Tables(after_visits(structure, parameters, known), after_doses(parameters, known.doses))


_make_tables = jax.jit(make_tables, static_argnums=0, compiler_options=TUNED)


@in_float64
def with_tables(structure: Structure, parameters: Parameters, known: Known) -> Known:
    """`known`, made ready for rows to be read under these parameters."""
    if not structure.variables and not structure.accumulating:
        return known
    return known._replace(tables=_make_tables(structure, parameters, known))


def places_of(rows: Rows, known: Known) -> Tables:
    """Where each row's entries lie: [row] for visits, and [concentration, row] for doses."""
    visit = dose = None
    if rows.values is not None and known.visits is not None:
        visit = known.visits.first[rows.subject] + jnp.maximum(rows.values.visit - 1, 0) * known.visits.gap.shape[1]
    if rows.doses is not None and known.doses is not None:
        dose = jnp.where(rows.doses.entries > 0, known.doses.before[:, rows.subject] + rows.doses.entries, 0)
    return Tables(visit, dose)


def looked_up(rows: Rows, known: Known) -> Tables:
    found: Tables = jax.tree.map(lambda table, place: jnp.asarray(table)[place], known.tables, places_of(rows, known))
    return found
