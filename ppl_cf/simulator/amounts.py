"""The amount of each dose in a replay: the observed one, moved with its mean; or a fresh one."""

import math

import numpy as np

from ppl_cf.simulator.compiling import compiled
from ppl_cf.simulator.inputs import Setting, Workspace
from ppl_cf.simulator.intensity import NONE, Model
from ppl_cf.simulator.prescribing import Patient, amount_law, fresh_amount, kept_amount


@compiled
def chosen_row(setting: Setting, first: int, visit: int, kind: int, later: float) -> int:
    """The row of a dose that was really chosen at this visit, with so many of its kind `later`; or NONE."""
    records, row = setting.records, visit - 1
    while row >= first and records.time[row] == records.time[visit]:
        if records.kind[row] == kind:
            if not later:
                return row
            later -= 1
        row -= 1
    return NONE


@compiled
def replayed_amount(
    setting: Setting,
    model: Model,
    work: Workspace,
    real: Patient,
    replayed: Patient,
    kind: int,
    real_row: int,
    key: np.uint64,
) -> float:
    """The amount of a dose that the model drew. One drug in another's place has as many typical amounts."""
    typical, given = setting.amounts.typical, setting.action.given_as[kind]
    amount = math.nan if real_row == NONE else setting.records.amount[real_row]
    if model.parameters.amount_sd[kind, 0]:
        law = amount_law(work.replayed, model, setting.roles, replayed, kind)
        if real_row == NONE:
            amount = fresh_amount(model, kind, law, key)
        else:
            amount = kept_amount(model, kind, amount, amount_law(work.real, model, setting.roles, real, kind), law)
    return float(amount if given == kind else amount / typical[kind] * typical[given])
