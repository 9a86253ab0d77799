"""How much was given: the amount of each dose, and the rate of each infusion as it changes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, as_text, read_labels, read_numbers, read_words
from ppl_cf.data.files import fold
from ppl_cf.data.names import Declared, change_of
from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import new_instants, run_starts
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError

WITH_UNIT = rf"^({NUMBER_IN_ANY_STYLE})\s*([A-Za-z%\u00b5\u03bc].*)?$"
WITHOUT = "or set columns={'amount': ''} to take all doses as alike."


def read_amounts(table: Table, kind: np.ndarray, declared: Declared) -> np.ndarray | None:
    """[row] NaN where there is none. A treatment has amounts if most of its rows give a number."""
    amount = np.full(len(kind), np.nan)
    for name in declared.treatments if table.has("amount") else ():
        own, label = kind == declared.types.index(name), table.find("amount")
        if name in declared.infusions and "amount" not in table.reader.columns:
            label = _rate_column(table, own) or label
        if own.any() and label not in map(table.find, ("subject", "time", "event")):
            amount[own] = _amounts_of(table.rows(own), label, name)
    return None if np.isnan(amount).all() else amount


def _rate_column(table: Table, own: np.ndarray) -> Hashable | None:
    """Beside a rate, an infusion's amount is the total that ran in."""
    label = table.named("rate")
    return None if label is None or read_words(table.frame[label][own]).among([""]).all() else label


def _amounts_of(table: Table, label: Hashable, name: str) -> np.ndarray:
    column, reader, none = table.frame[label], table.reader, np.full(len(table), np.nan)
    if pd.api.types.is_bool_dtype(column):
        return none
    numbers, units = column, pd.Series("", column.index)
    if not pd.api.types.is_numeric_dtype(column):
        parts = as_text(column).str.extract(WITH_UNIT).fillna("")
        is_number = np.array([isinstance(cell, int | float) for cell in column.tolist()], bool)
        numbers, units = column.astype(object).where(is_number, parts[0].str.strip().to_numpy()), parts[1]
    amount = read_numbers(table, numbers)
    known = ~np.isnan(amount)
    if 2 * known.sum() <= len(known):
        reader.note(known.any(), f"Most doses of {name!r} have no number in {label!r}, so all are taken as alike.")
        return none
    drugs = {fold(one) for one in read_labels(table, table.column("event")).values} - {fold(change_of(name))}
    if len(drugs) > 1:
        reader.note(1, f"{name!r} pools {listing(sorted(drugs))}, whose amounts may not compare. All count alike.")
        return none
    table.refuse(
        (amount < 0) | np.isinf(amount), column, f"An amount is finite and not negative. Correct it, {WITHOUT}"
    )
    _require_one_unit(table, name, units[known], known)
    reader.warn((~known).sum(), f"{{}} doses of {name!r} have no number in {label!r}, and count as typical ones.")
    return amount


def _require_one_unit(table: Table, name: str, in_cells: pd.Series, known: np.ndarray) -> None:
    for written in [in_cells, *([as_text(table.column("unit"))[known]] if table.has("unit") else [])]:
        units = {"".join(unit.lower().split()): unit for unit in read_words(written).values if unit}
        if len(units) > 1:
            raise InputError(
                f"{table.source} gives {name!r} in several units: {listing(list(units.values()))}. "
                f"Convert them to one, {WITHOUT}"
            )


def with_rates(alternating: Rows, charted: Rows, stop: np.ndarray | None, declared: Declared) -> Rows:
    """Give each start of an infusion its rate, and add an event for each change. Changes are the last types.

    Of the `charted` rows, one with a `stop` adds its rate until then, and one without sets the rate.
    """
    rows = alternating._replace(amount=alternating.amounts.copy())
    with_amounts = treatments_with_amounts(charted, declared)
    for position, name in enumerate(name for name in declared.infusions if name in with_amounts):
        start, end = declared.kinds_of([name, declared.infusions[name]])
        own, marks = charted.kind == start, np.flatnonzero(np.isin(alternating.kind, [start, end]))
        until = np.full(own.sum(), np.nan) if stop is None else stop[own]
        instants, rate, running = _rate_by_instant(charted.where(own), until, alternating.where(marks), start)
        begins = instants.loc[instants["mark"] >= 0].query("switch > 0")
        rows.amounts[marks[begins["mark"]]] = rate[begins["instant"]]
        firsts = instants.drop_duplicates("instant")
        began = running & ~np.append(False, running[:-1]) | run_starts(firsts["subject"].to_numpy())
        before = pd.Series(rate).groupby(np.cumsum(began)).ffill().shift().to_numpy()
        changed = running & ~began & ~np.isnan(rate) & (rate != before) & np.isfinite(firsts["time"].to_numpy())
        kind = np.full(len(rate), len(declared.types) + position)
        rows = rows.joined(Rows(firsts["subject"].to_numpy(), firsts["time"].to_numpy(), kind, rate).where(changed))
    return rows


def treatments_with_amounts(rows: Rows, declared: Declared) -> tuple[str, ...]:
    kinds = [] if rows.amount is None else np.unique(rows.kind[~np.isnan(rows.amount)]).tolist()
    return tuple(declared.types[kind] for kind in kinds)


def _rate_by_instant(
    charted: Rows, until: np.ndarray, marks: Rows, start: int
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Every entry with its instant; and after each instant, the rate and whether the infusion runs."""
    has_stop = np.isin(charted.subject, charted.subject[~np.isnan(until)])
    known, unknown = np.nan_to_num(charted.amounts) * has_stop, np.isnan(charted.amounts) * has_stop
    opened = {"added": known, "unknown": unknown * 1, "set": np.where(has_stop, np.nan, charted.amounts)}
    closed = pd.DataFrame({"subject": charted.subject, "time": until, "added": -known, "unknown": unknown * -1})
    switched = {"switch": np.where(marks.kind == start, 1, -1), "mark": np.arange(len(marks.kind))}
    parts = [
        pd.DataFrame({"subject": charted.subject, "time": charted.time, **opened}),
        closed.dropna(),
        pd.DataFrame({"subject": marks.subject, "time": marks.time, **switched}),
    ]
    entries = pd.concat(parts).sort_values(["subject", "time", "set"]).fillna({"mark": -1}).astype({"mark": int})
    entries["instant"] = np.cumsum(new_instants(entries["subject"].to_numpy(), entries["time"].to_numpy())) - 1
    totals = entries.groupby("instant").agg(
        {"subject": "first", "added": "sum", "unknown": "sum", "switch": "sum", "set": "last"}
    )
    so_far = totals.groupby("subject")[["added", "unknown", "switch"]].cumsum()
    # Adding rates and taking them away again leaves rounding, which would pass for a change.
    summed = np.array([float(f"{rate:.10g}") for rate in so_far["added"]])
    rate = totals["set"].fillna(pd.Series(summed).where((so_far["unknown"] == 0) & (summed > 0)))
    return entries, rate.to_numpy(), so_far["switch"].to_numpy() > 0
