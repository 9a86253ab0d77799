"""Guesses at a table's layout and roles, from its columns' names and shapes. A user checks them before any is used."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ppl_cf.data.cells import CENSORED
from ppl_cf.data.files import fold
from ppl_cf.data.start_stop import is_start_stop
from ppl_cf.data.survey import Survey, is_like, like
from ppl_cf.data.survival import is_survival_table
from ppl_cf.data.tables import Table

SUBJECT = r"(^|[\W_])id$|subject|patient|stay|person"
TIME = r"time|date|offset|^(day|hour|minute|week|month|year)s?$|^t0?$"
EVENT = r"event|code|type|label|kind|item|what"
STATUS = r"status|event|^y$"
TERMINAL = r"death|(^|[\W_])dead?$|died|mortality|discharge"
TREATMENT = r"^(trt|tx|rx|arm|a)$|treat|drug|dose|medication|chemo|therapy"
CONTROL = r"placebo|control|(un|non|not).?treated|usual|standard|sham|^(none|no|obs|0)$"
BASELINE = r"^(age|sex|gender|male|female|bmi|race|ethnicity|stage)$"  # these are seldom known only with hindsight
# The words by which the names of an event's time and flag differ, as in t_rel and d_rel.
AFFIXES = {"t", "time", "days", "date", "to", "d", "delta", "status", "event", "flag", "had"}
MOST_ARMS, MOST_VARIABLES, LEAST_VALUES = 4, 3, 10


@dataclass
class Proposal:
    """All but the first field and the last two are keywords of `read_events`."""

    layout: str  # in words
    columns: dict[str, str] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    times: dict[str, str | list[str]] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    period: float | None = None
    treatments: list[str] = field(default_factory=list)
    infusions: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    terminal: list[str] = field(default_factory=list)
    horizon: float | None = None
    covariates: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    other_covariates: list[str] = field(default_factory=list)
    other_variables: list[str] = field(default_factory=list)


def propose(table: Table) -> Proposal | None:
    """None for a log of events, and for whatever is not recognised."""
    subject = table.find("subject") or table.named("id") or next(iter(like(table.others([]), SUBJECT)), None)
    if subject is None or not len(table):
        return None
    survey = Survey(table, subject)
    is_log = any(survey.numbers(label) is None and not survey.is_fixed(label) for label in like(survey.labels, EVENT))
    found = _of_rows(table, subject)
    if found is None and not is_log:
        found = _of_columns(table, subject) or _of_periods(table, subject)
    if found is not None and subject != table.find("subject") and fold(subject) != "id":
        found.columns["subject"] = str(subject)
    return found


def _of_rows(table: Table, subject: Hashable) -> Proposal | None:
    """Start-stop rows and survival tables: a status says what came at each row's end."""
    start, stop, found = table.find("start"), table.find("stop"), Proposal("start-stop rows")
    if is_survival_table(table):
        stop, found.layout = table.find("time"), "a row for each subject, with a time and a status"
    elif table.named("entry") is not None and table.has("time") and table.has("status") and stop is None:
        start, stop = table.named("entry"), table.find("time")
        found.columns = {"start": str(start), "stop": str(stop)}
    elif not is_start_stop(table) and (start is None or stop is None or table.has("event")):
        return None
    survey = Survey(table, subject, stop)
    status = table.find("status") or table.find("event")
    ends = [label for label in like(survey.labels, TERMINAL) if survey.is_flag(label)]
    if status is None and not ends:
        return None
    found.terminal += map(str, ends)
    levels = [] if status is None else survey.levels(status)
    codes = [code for code in levels if code.lower() not in (*CENSORED, "alive")]
    # With no 0 among the numbers, one of them may mean censored, and only the user knows which.
    is_ambiguous = len(codes) > 1 and codes == levels and all(map(str.isdigit, codes))
    for code in [] if is_ambiguous else codes:
        rows = survey.words(status) == code
        is_final = bool(survey.is_last[rows].all())
        if is_final and any(survey.subjects_in(rows) == survey.subjects_in(survey.ones(end)) for end in ends):
            continue
        name = str(status) if survey.is_flag(status) else code
        if name.isdigit():
            name = found.rename[code] = f"{status} {code}"
        (found.terminal if is_final else found.outcomes).append(name)
    if (until := survey.numbers(stop)) is not None:
        since = None if start is None else survey.numbers(start)
        found.horizon = _horizon(until[survey.is_last] - (0 if since is None else since[survey.is_first]))
    return _with_the_rest(found, survey, [start, stop, status, table.find("time"), *ends])


def _of_columns(table: Table, subject: Hashable) -> Proposal | None:
    """A column of times for each event, in a row for each subject or each visit."""
    survey = Survey(table, subject)
    found = Proposal("a column of times for each event")
    fixed = [label for label in survey.labels if survey.is_fixed(label)]
    flags = [label for label in fixed if survey.is_flag(label)]
    times = [label for label in fixed if label not in flags and survey.numbers(label) is not None]
    pairs = {flag: time for flag in flags for time in times if _stem(flag) and _stem(flag) == _stem(time)}
    end = next(iter(like([time for time in times if time not in pairs.values()], TIME)), None)
    unpaired = [flag for flag in flags if flag not in pairs]
    if end is not None and (final := like(unpaired, TERMINAL) or like(unpaired, STATUS)):
        pairs[final[0]] = end
    for flag, time in pairs.items():
        name = _name_of(flag, survey, fixed)
        found.times[name], found.flags[name] = str(time), str(flag)
        is_final = time == end or is_like(name, TERMINAL)
        (found.terminal if is_final else found.outcomes).append(name)
    series = _recurrences(survey, times)
    for name, labels in series.items():
        found.times[name] = list(map(str, labels))
        found.outcomes.append(name)
    if not found.times:
        return None
    if found.terminal:
        end = table.named(found.times[found.terminal[0]])
    elif end is not None:
        found.columns["end"] = str(end)
    if end is not None and (lengths := survey.numbers(end)) is not None:
        found.horizon = _horizon(lengths[survey.is_first])
    taken = [end, *pairs, *pairs.values(), *(label for labels in series.values() for label in labels)]
    visits = [label for label in like(survey.labels, TIME) if label not in fixed]
    found = _with_the_rest(found, survey, [*taken, *visits], has_values=bool(visits))
    if found.variables:
        found.columns["measured_at"] = str(visits[0])
    return found


def _of_periods(table: Table, subject: Hashable) -> Proposal | None:
    """A row for each subject and period, as the parametric g-formula takes."""
    time = next(iter(like(table.others([]), TIME)), None)
    if time is None:
        return None
    survey = Survey(table, subject, time)
    steps, moments = survey.steps(time), survey.numbers(time)
    named = [label for label in like(survey.labels, f"{STATUS}|{TERMINAL}") if survey.is_flag(label)]
    if moments is None or not named or not len(steps) or not steps[0] or not np.allclose(steps, steps[0]):
        return None
    found = Proposal("a row for each subject and period", period=float(steps[0]))
    if time != table.find("time"):
        found.columns["time"] = str(time)
    for label in named:
        (found.terminal if survey.is_last[survey.ones(label)].all() else found.outcomes).append(str(label))
    found.horizon = float(np.ptp(moments) + steps[0])
    return _with_the_rest(found, survey, [time, *named])


def _stem(label: Hashable) -> str:
    return " ".join(word for word in re.split(r"[\W_]+", fold(label)) if word not in AFFIXES)


def _name_of(flag: Hashable, survey: Survey, fixed: Sequence[Hashable]) -> str:
    """Its stem, unless another column has a word such as "dead" for the same subjects."""
    for label in like(fixed, STATUS):
        for word in like(survey.levels(label), TERMINAL):
            if np.array_equal(survey.words(label) == word, survey.ones(flag)):
                return str(word)
    return _stem(flag) or str(flag)


def _recurrences(survey: Survey, times: Sequence[Hashable]) -> dict[str, list[Hashable]]:
    """Numbered columns, such as r1 and r2, of which each is later than the one before and is filled in less often."""
    numbered = defaultdict(list)
    for label in times:
        if match := re.fullmatch(r"(.*?[^\W\d_])[\W_]?\d+", str(label)):
            numbered[match[1]].append(label)
    series = {}
    for name, labels in numbered.items():
        moments = np.array([survey.numbers(label) for label in labels])
        if len(labels) > 1 and np.isnan(moments[-1]).any() and not (np.diff(moments, axis=0) <= 0).any():
            series[name] = labels
    return series


def _horizon(lengths: np.ndarray) -> float | None:
    """A time that a quarter of the records reach, rounded down to two digits."""
    reached = np.nanquantile(lengths, 0.75)
    if not 0 < reached < np.inf:
        return None
    unit = 10.0 ** (np.floor(np.log10(reached)) - 1)
    return float(f"{np.floor(reached / unit + 1e-9) * unit:.2g}")


def _with_the_rest(found: Proposal, survey: Survey, taken: Sequence[Hashable], *, has_values: bool = True) -> Proposal:
    """Treatments, covariates and measured variables, from the columns that are not `taken`."""
    spare = [label for label in survey.labels if label not in taken and not is_like(label, f"{STATUS}|{TERMINAL}")]
    switches = [label for label in spare if survey.is_flag(label) and not survey.is_fixed(label)]
    arms = [label for label in like(spare, TREATMENT) if 1 < len(survey.levels(label)) <= MOST_ARMS]
    arms = [label for label in arms if survey.is_fixed(label) or label in switches]
    if chosen := arms[:1] or (switches if len(switches) == 1 and not found.times else []):
        (label,) = chosen
        levels = survey.levels(label)
        treated = [level for level in levels if not is_like(level, CONTROL)]
        if survey.is_flag(label):
            found.treatments = [str(label)]
            found.infusions = [str(label)] if label in switches else []
        else:
            found.treatments = levels[1:] if treated == levels else treated
            found.columns["treatment"] = str(label)
    spare = [label for label in spare if label not in (*arms, *chosen)]
    fixed = [str(label) for label in spare if survey.is_fixed(label)]
    found.covariates = [name for name in fixed if is_like(name, BASELINE)]
    found.other_covariates = [name for name in fixed if name not in found.covariates]
    changing = [label for label in spare if has_values and survey.steps(label).any() and not survey.is_fixed(label)]
    changing = [label for label in changing if not survey.only_rises(label)]
    found.variables = [str(label) for label in changing if len(survey.levels(label)) >= LEAST_VALUES][:MOST_VARIABLES]
    found.other_variables = [str(label) for label in changing if str(label) not in found.variables]
    return found


def roles_in_log(names: Sequence[str], with_amounts: Sequence[str]) -> Proposal:
    """What is left is proposed as outcomes only once some treatment is known, since any of it could be one."""
    found = Proposal("a row for each event")
    found.terminal = [name for name in names if is_like(name, TERMINAL)]
    rest = [name for name in names if name not in found.terminal]
    found.treatments = [name for name in rest if name in with_amounts or is_like(name, TREATMENT)]
    found.outcomes = [name for name in rest if name not in found.treatments] if found.treatments else []
    return found
