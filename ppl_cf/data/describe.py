"""Look at a table, and write a study file to start from."""

import json
import os
import warnings
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, as_text, is_missing
from ppl_cf.data.events import read_events
from ppl_cf.data.proposals import EVENT, SUBJECT, TIME, Proposal, propose, roles_in_log
from ppl_cf.data.survey import like
from ppl_cf.data.tables import Reader, Table
from ppl_cf.errors import DataWarning, InputError

MOST_NAMES_SHOWN, MOST_NAMES_PLACED = 40, 8
LIKELY_NAMES = {"subject": SUBJECT, "time": TIME, "event": EVENT}
# Keywords of `read_events`, with what a reader needs in order to check each.
MEANINGS = {
    "columns": "which column plays which part",
    "rename": "what each status means, in your own words",
    "times": "each event's column of times",
    "flags": "and the column that says whether it happened",
    "period": "the length of a period",
    "treatments": "what a clinician decides",
    "infusions": "the treatments that run until a stop",
    "outcomes": "what happens to the subject, whose record goes on",
    "terminal": "what ends a record, such as death or discharge",
    "horizon": "how long everyone is followed from their start: choose it from the question",
    "covariates": "what to adjust for: only what is known at the start",
    "variables": "values that are measured again and again",
}
ALWAYS_SHOWN = ("treatments", "outcomes", "terminal", "covariates")
AT_START = '# The arm must be decided by then: "ever treated" would credit a drug with the time survived before it.'
CHECK = "# The roles below are guessed from names and shapes. Check each, since the table cannot say what it means."

WINDOWS = """\
# infusions = []  # the treatments that run until a stop
# horizon = 72.0  # how long everyone is followed from their start; terminal events need it

# Say how long each subject was watched, in one of two ways. A table also brings in subjects who had no events.
# subjects = "subjects.csv"  # columns subject, end, optionally start, and perhaps covariates and a trial's arm
# end = 72.0
"""

DATES = """\
# The times are date-times, so they need a start: a column of the subjects table, or one for all.
# start = "2024-03-04 08:00"
# unit = "hours"
# timezone = "Europe/London"  # where they were recorded, so that clock changes are allowed for
"""

MODEL = """
[model]
# states = 2  # by default, as many as the records support
"""

CONTRAST = """
# Everyone treated at the start, against no one.
# [[contrast]]
# first = { schedule = "TREATMENT", times = [0] }
# second = { withhold = "TREATMENT" }
"""

QUESTIONS = """
# What would have happened without a treatment?
# [[whatif]]
# withhold = "TREATMENT"

# Which treatment should follow an outcome, and how soon? A rule needs a reward.
# [[rule]]
# when = "OUTCOME"
# give = ["TREATMENT"]
# delay = [0.1, 4.0]

# The reward is maximised, so bad events get negative weights. Every terminal event needs one.
# [reward]
# kind = "count"
# weights = { "OUTCOME" = -1.0 }
"""


def starter_study(path: str | os.PathLike[str], *, encoding: str = "utf-8") -> str:
    """A commented study file for this table, with guesses at its roles. It names the table by `path` as given."""
    table = Reader(encoding=encoding).open(path, "events", ["subject", "time", "event", "stop", "status"])
    found = propose(table)
    lines = [
        f"title = {_quote(Path(path).name.split('.')[0])}",
        "seed = 0",
        "",
        "[data]",
        f"events = {_quote(Path(path).as_posix())}",
        *([] if encoding == "utf-8" else [f"encoding = {_quote(encoding)}"]),
        f"# {len(table):,} rows, with the columns {', '.join(map(_quote, table.others([])))}.",
    ]
    if found is None:
        return "\n".join([*lines, *_long_table_lines(table)]) + MODEL + CONTRAST + QUESTIONS
    for label in dict.fromkeys(table.find(ours) for ours in ("status", "event") if table.has(ours)):
        lines += _count_lines(table, label)
    lines += ["", f"# This is read as {found.layout}.", *_role_lines(found), '# unit = "days"  # of the times']
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            keywords = {name: getattr(found, name) for name in MEANINGS if getattr(found, name)}
            data = read_events(path, encoding=encoding, **keywords)
    except InputError as error:
        return "\n".join([*lines, f"# Still to mend: {' '.join(str(error).split())}", MODEL + CONTRAST + QUESTIONS])
    is_trial = not data.counts()[:, data.is_any(data.treatments)].any() and not np.ptp(data.start)
    return "\n".join([*lines, MODEL + _contrast(found, float(data.start[0]) if is_trial else None) + QUESTIONS])


def _quote(name: object) -> str:
    return json.dumps(str(name).strip(), ensure_ascii=False)


def _spelt(value: object) -> str:
    """In TOML."""
    if isinstance(value, dict):
        keys = [key if key.isascii() and key.isidentifier() else _quote(key) for key in value]
        return f"{{ {', '.join(f'{key} = {_spelt(one)}' for key, one in zip(keys, value.values(), strict=True))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    return _quote(value) if isinstance(value, str) else repr(value)


def _role_lines(found: Proposal) -> list[str]:
    lines, others = [CHECK], {"covariates": found.other_covariates, "variables": found.other_variables}
    for name, meaning in MEANINGS.items():
        if getattr(found, name) or name in ALWAYS_SHOWN:
            lines.append(f"{name} = {_spelt(getattr(found, name))}  # {meaning}")
        if others.get(name):
            lines.append(f"# These could be {name} too: {_spelt(others[name])}")
    return lines


def _contrast(found: Proposal, start: float | None) -> str:
    """The usual question. `start` is when a trial's arms begin, and None where treatment comes later."""
    if not found.treatments:
        return CONTRAST
    treatment, *other_arms = found.treatments
    question, spelt = "Treatment as it was given, against none.", "{ as_observed = true }"
    if start is not None:
        first = [{"schedule": treatment, "times": [start]}, *([{"withhold": other_arms}] if other_arms else [])]
        question, spelt = (
            f"Everyone treated at the start, against no one.\n{AT_START}",
            _spelt(first if other_arms else first[0]),
        )
    return f"\n# {question}\n[[contrast]]\nfirst = {spelt}\nsecond = {_spelt({'withhold': found.treatments})}\n"


def _long_table_lines(table: Table) -> list[str]:
    labels = {ours: table.find(ours) for ours in LIKELY_NAMES}
    spare = table.others(list(LIKELY_NAMES))
    guessed, unsettled = {}, []
    for ours in [ours for ours, label in labels.items() if label is None]:
        likely = like(spare, LIKELY_NAMES[ours])
        if len(likely) == 1:
            labels[ours] = guessed[ours] = likely[0]
            spare.remove(likely[0])
        else:
            unsettled.append(ours)
    lines = [f"columns.{ours} = {_quote(label)}  # guessed from its name: check it" for ours, label in guessed.items()]
    lines += [f'# columns.{ours} = "..."  # name the column that holds the {ours}' for ours in unsettled]
    if labels["event"] is not None:
        lines += _count_lines(table, labels["event"])
    dated = False
    if labels["time"] is not None:
        times = as_text(table.frame[labels["time"]].dropna().head(1000))
        dated = (~times[times != ""].str.fullmatch(NUMBER_IN_ANY_STYLE)).mean() > 0.5
    return [*lines, "", *_role_lines(_log_roles(table, labels["event"])), WINDOWS + (DATES if dated else "")]


def _log_roles(table: Table, label: Hashable | None) -> Proposal:
    """Of the commonest events. A value may be a measurement, so only a column that is named as a dose marks one."""
    if label is None:
        return roles_in_log([], [])
    events, dosed = as_text(table.frame[label]), np.zeros(len(table), bool)
    for amounts in like(table.others([]), "^(amount|dose|amt|rate)$"):
        dosed |= ~is_missing(as_text(table.frame[amounts]))
    commonest = events[events != ""].value_counts().index[:MOST_NAMES_PLACED]
    return roles_in_log(sorted(commonest), [] if dosed.all() else events[dosed].unique().tolist())


def _count_lines(table: Table, label: object) -> list[str]:
    counts = as_text(table.frame[label]).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    lines = ["", f"# Rows for each value of {_quote(label)}:"]
    lines += [f"# {count:>10,}  {_quote(name)}" for name, count in counts.head(MOST_NAMES_SHOWN).items()]
    more = len(counts) - MOST_NAMES_SHOWN
    return [*lines, f"#   and {more:,} rarer values"] if more > 0 else lines
