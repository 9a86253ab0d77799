"""Pharmacometric tables, as NONMEM and nlmixr2 take them: a row is a dose or a measurement, and `evid` says which."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_cf.data.cells import as_text, read_labels, read_numbers
from ppl_cf.data.clock import read_times
from ppl_cf.data.covariates import choose_covariates
from ppl_cf.data.layouts import OUR_COLUMNS
from ppl_cf.data.names import Declared, Names, as_names
from ppl_cf.data.spells import varies_within
from ppl_cf.data.start_stop import subject_column
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError
from ppl_cf.limits import require_within

RESERVED = ("amt", "dv", "evid", "mdv", "dvid", "cmt", "rate", "dur", "addl", "ii", "ss", "cens")
OBSERVATION, DOSE, OTHER = range(3)  # the values of evid


def is_pharmacometric(table: Table) -> bool:
    return not table.has("event") and all(table.named(name) is not None for name in ("amt", "dv"))


def from_pharmacometric(
    table: Table, declared: Declared, covariates: Names | None, group: str | None, *, has_end: bool
) -> tuple[Table, Table, Table]:
    """Events, subjects and measurements. A subject is watched from its first row to its last."""
    if len(declared.treatments) != 1 or declared.endings:
        raise InputError(
            f"{table.source} is a pharmacometric table, with one drug and no outcomes. Name the drug, as in "
            "treatments=['warfarin'], and leave out outcomes= and terminal=."
        )
    who, time = subject_column(table), read_times(table, table.column("time"))
    table.refuse(np.full(len(time), time.dtype.kind != "f"), time, "Such a table counts time in plain numbers.")
    amount = _numbers(table, "amt")
    evid = _numbers(table, "evid") if table.named("evid") is not None else np.where(amount > 0, DOSE, OBSERVATION)
    _require_plain(table, evid)
    rows = pd.DataFrame({"subject": who.array, "time": time.array}, index=who.index)
    doses = _doses(table, rows.assign(event=declared.treatments[0], amount=amount), evid == DOSE, declared)

    labels = [table.named(name) for name in ("dvid", "cmt") if table.named(name) is not None]
    names = as_text(table.frame[labels[0]]).array if labels else str(table.named("dv"))
    measured = rows.assign(name=names, value=table.frame[table.named("dv")].array)
    measured = measured[(evid == OBSERVATION) & (_numbers(table, "mdv") == 0)]

    subject = read_labels(table, who).codes
    first, times = ~pd.Index(subject).duplicated(), time.groupby(subject)
    subjects = pd.DataFrame({"subject": who.array, "start": times.transform("min").array}, index=who.index)
    if not has_end:
        subjects["end"] = times.transform("max").array
    taken = [who.name, *(table.named(name) for name in RESERVED if table.named(name) is not None)]
    chosen = choose_covariates(table, () if covariates is None else covariates, ["subject", "time"], taken, group)
    for name in [*chosen, *as_names(group)]:
        column = table.own_column(name, "covariates= or group")
        if varies_within(pd.factorize(as_text(column).str.lower())[0], subject):
            raise InputError(f"{table.source}: {name!r} changes within a subject, so it is not a baseline value.")
        subjects[column.name] = column.array
    events, people, values = (
        replace(table, frame=frame, supplied=OUR_COLUMNS) for frame in (doses, subjects[first], measured)
    )
    return events, people, values


def _numbers(table: Table, name: str) -> np.ndarray:
    """0 where the cell, or the whole column, is missing."""
    label = table.named(name)
    return np.zeros(len(table)) if label is None else np.nan_to_num(read_numbers(table, table.frame[label]))


def _require_plain(table: Table, evid: np.ndarray) -> None:
    """Refuse what would be read as something else."""
    problems = {
        "evid": (~np.isin(evid, [OBSERVATION, DOSE, OTHER]), "That resets a subject. Give each occasion its own id."),
        "ss": (_numbers(table, "ss") != 0, "That is a steady state. Write out the doses that led to it."),
        "cens": (_numbers(table, "cens") != 0, "That value is censored. Set its mdv to 1, or its cens to 0."),
        "rate": (_numbers(table, "rate") < 0, "That leaves the rate to the model. Give the rate, or 0."),
    }
    for name, (bad, problem) in problems.items():
        if bad.any():
            table.refuse(bad, table.frame[table.named(name)], problem)
    if (
        table.named("cmt") is not None
        and len(routes := as_text(table.frame[table.named("cmt")])[evid == DOSE].unique()) > 1
    ):
        raise InputError(f"{table.source} has doses into the compartments {listing(list(routes))}. Keep one route.")


def _doses(table: Table, rows: pd.DataFrame, is_dose: np.ndarray, declared: Declared) -> pd.DataFrame:
    """With the `addl` further doses that follow each, `ii` apart."""
    further, apart, rate, length = (_numbers(table, name) * is_dose for name in ("addl", "ii", "rate", "dur"))
    if further.any():
        bad = (further < 0) | (further % 1 != 0) | ((further > 0) & (apart <= 0))
        table.refuse(bad, table.frame[table.named("addl")], "It needs to be a count, with an `ii` above 0.")
    require_within("events", further.sum(), "Lower `addl`.")
    length = np.divide(rows["amount"].to_numpy(), rate, out=length, where=rate > 0)
    if declared.infusions:
        table.refuse(is_dose & (length <= 0), table.frame[table.named("amt")], "An infusion needs a `rate` or a `dur`.")
        rows = rows.assign(amount=rows["amount"] / np.where(length > 0, length, 1), stop=rows["time"] + length)
    else:
        table.reader.note((length > 0).sum(), "{} doses ran in over time. They count at their start; see infusions=.")
    copies = (is_dose * (further + 1)).astype(int)
    own = np.repeat(np.arange(len(rows)), copies)
    later = (np.arange(len(own)) - (np.cumsum(copies) - copies)[own]) * apart[own]
    doses = rows.iloc[own]
    return doses.assign(**{name: doses[name] + later for name in ("time", "stop") if name in doses})
