"""The doses of a study of traces: from a table of their own, or by name from the measurements and the subjects."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ppl_cf.data.cells import NO, YES, Labels, read_labels, read_numbers, read_words
from ppl_cf.data.clock import Clock, read_times
from ppl_cf.data.doses import Arm, dose_at_start, find_arm, heed_amounts, no_arm
from ppl_cf.data.files import fold
from ppl_cf.data.layouts import require_no_status
from ppl_cf.data.names import Declared, count_labels
from ppl_cf.data.rows import Rows
from ppl_cf.data.spells import varies_within
from ppl_cf.data.subjects import SUBJECT_PARTS, Roster
from ppl_cf.data.tables import Table, listing
from ppl_cf.errors import InputError

MEASUREMENT_PARTS = ("subject", "time", "value", "event")
DOSE_PARTS = ("subject", "time", "event", "stop")
NO_DRUG = ("false", "no", "none")
STARTS, STOPS = {"start", "started", "on"}, {"stop", "stopped", "off", "end", "ended"}
NO_SPELLS = "In traces every dose is an instant. Give a row for each hour or day that it ran"


@dataclass
class DoseSources:
    """Where each treatment was found, before its times are put on the subjects' clocks."""

    names: tuple[str, ...] = ()
    timed: list[tuple[Table, np.ndarray]] = field(default_factory=list)  # rows with a subject and a time; their kinds
    arms: list[tuple[Table, Arm, np.ndarray, int]] = field(default_factory=list)  # with each row's subject; the kind
    columns: list[Hashable] = field(default_factory=list)  # those that were read as treatments

    def read(self, roster: Roster, measured: np.ndarray, clock: Clock, start: np.ndarray) -> Rows:
        """The sorted doses of the subjects who have a measured value."""
        doses = Rows(np.zeros(0, int), np.zeros(0), np.zeros(0, int))
        for table, kind in self.timed:
            subject = roster.match(table)
            known = np.isin(subject, measured)
            strangers = listing(table.column("subject")[~known].unique())
            if len(known) and not known.any():
                raise InputError(
                    f"{table.source}: none of its subjects ({strangers}) has a measurement; those who do are "
                    f"{listing(roster.index[measured])}. Use the same ids in both tables."
                )
            table.reader.warn((~known).sum(), f"Left out {{}} doses to subjects with no measured value: {strangers}.")
            time = clock.column(table.rows(known), "time", subject[known])
            doses = doses.joined(Rows(subject[known], time, kind[known]))
        for table, arm, subject, one in self.arms:
            treated = arm.treated & np.isin(subject, measured)
            doses = doses.joined(dose_at_start(table, Arm(arm.column, treated), subject, start, one))
        return doses.sorted()


def doses_in_table(table: Table) -> DoseSources:
    """Every event in the table is a treatment."""
    *_, column = map(table.column, ("subject", "time", "event"))
    if not len(table):
        return DoseSources()
    codes, values = read_labels(table, column)
    words = Labels(codes, values.astype("str"))
    is_flag = words.among((*YES, *NO)).all()
    not_given = words.among(NO if is_flag else NO_DRUG)
    table.reader.warn(not_given.sum(), f"Left out {{}} rows whose {column.name!r} says that nothing was given.")
    counts = count_labels(words, ~not_given)
    commonest = {fold(name): name for name in reversed(counts)}  # of the spellings of one name
    names = [commonest[name] for name in sorted(commonest)]
    rename = {}
    if is_flag and set(names) - {"1"}:
        names, rename = [str(column.name)], dict.fromkeys(YES, str(column.name))
    declared = Declared.check((), (), names, (), rename)
    _refuse_stop_events(table, names, names)
    given = _given(table.rows(~not_given), declared.match(words)[~not_given], declared)
    return DoseSources(declared.treatments, [given])


def doses_by_name(table: Table, names: tuple[str, ...], roster: Roster) -> tuple[DoseSources, Table]:
    """Each name is an event among the measurements, a column beside them, or an arm. Also, the rows that are left."""
    declared = Declared.check((), (), names, (), None)
    sources, is_dose, kind = DoseSources(names), np.zeros(len(table), bool), np.full(len(table), -1)
    if table.has("event"):
        words = read_words(table.column("event"))
        _refuse_stop_events(table, names, words.values)
        kind = declared.match(words)
        is_dose = kind >= 0
        sources.timed.append(_given(table.rows(is_dose), kind[is_dose], declared))
    subject, spare = roster.locate(table), table.others(MEASUREMENT_PARTS)
    own = declared.columns_among(spare)
    for one, name in enumerate(names):
        if (kind == one).any():
            continue
        # A column that is the same in all of a subject's rows is an arm, and not a dose at each row.
        if name in own and varies_within(read_words(table.frame[own[name]]).codes, subject):
            given = np.nan_to_num(_amounts(table, table.frame[own[name]])) != 0
            sources.timed.append((table.rows(given), np.full(given.sum(), one)))
            sources.columns.append(own[name])
            # A dose's row may hold a measurement too, but pharmacometric tables fill every such value with 0.
            value = read_numbers(table, table.column("value"))
            is_dose |= given & (np.isnan(value) | (value[given] == 0).all())
        else:
            holder, arm, whose = _find_arm(table, subject, roster, name, declared)
            sources.arms.append((holder, arm, whose, one))
            sources.columns.append(arm.column)
    return sources, table.rows(~is_dose)


def _amounts(table: Table, column: pd.Series) -> np.ndarray:
    words = read_words(column)
    return words.among(YES).astype(float) if words.among((*YES, *NO, "")).all() else read_numbers(table, column)


def _find_arm(
    table: Table, subject: np.ndarray, roster: Roster, name: str, declared: Declared
) -> tuple[Table, Arm, np.ndarray]:
    if arm := find_arm(roster.table, name, declared, roster.table.others(SUBJECT_PARTS)):
        return roster.table, arm, np.arange(len(roster))
    arm = find_arm(table, name, declared, table.others(MEASUREMENT_PARTS))
    if arm is None:
        raise no_arm(table.source, name)
    if varies_within(arm.treated, subject):
        raise InputError(
            f"{table.source}: {arm.column!r} changes within a subject, so it is not an arm. "
            "If it names the dose that was given in each row, set columns={'event': ...}."
        )
    return table, arm, subject


def _given(table: Table, kind: np.ndarray, declared: Declared) -> tuple[Table, np.ndarray]:
    require_no_status(table)
    table, kind = heed_amounts(table, kind, declared)
    if table.has("stop") and table.find("stop") != table.find("time"):
        stop = read_times(table, table.column("stop"), optional=True, endless=True)
        lasting = stop.notna() & (stop != read_times(table, table.column("time")))
        table.refuse(lasting, stop, f"{NO_SPELLS} or, to count only its start, set columns={{'stop': ''}}.")
    return table, kind


def _refuse_stop_events(table: Table, treatments: Iterable[str], events: Iterable[str]) -> None:
    """Refuse 'pressor stop' beside 'pressor' or 'pressor start', which would be taken for a second drug."""

    def words_of(name: str) -> frozenset[str]:
        return frozenset(re.findall(r"[^\W_]+", fold(name)))

    drugs = {words_of(name) - STARTS: name for name in treatments}
    for event in events:
        if words_of(event) & STOPS and (drug := drugs.get(words_of(event) - STOPS)):
            raise InputError(
                f"{table.source}: {event!r} seems to end {drug!r}. {NO_SPELLS}, and remove the stops. "
                "If it is a treatment of its own, give it another name."
            )
