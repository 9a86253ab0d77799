"""Look at a table, and write a study file to start from."""

import json
import os
import re
from pathlib import Path

from ppl_cf.data.cells import NUMBER_IN_ANY_STYLE, as_text
from ppl_cf.data.files import fold
from ppl_cf.data.start_stop import is_start_stop
from ppl_cf.data.survival import is_survival_table
from ppl_cf.data.tables import Reader, Table

MOST_NAMES_SHOWN = 40
LIKELY_NAMES = {
    "subject": r"(^|[\W_])id$|subject|patient|stay|person",
    "time": r"time|date|offset|^(day|hour|minute|week|year)s?$|^t$",
    "event": r"event|code|type|label|kind|item|what",
}

ROLES = """
# Give each event that matters one role. The table cannot say which are treatments, so nothing runs until you do.
treatments = []  # what a clinician decides
outcomes = []    # what happens to the subject, and can happen again
terminal = []    # what ends a record, such as death or discharge
# infusions = []  # the treatments that run until a stop
# horizon = 72.0  # how long everyone is followed from their start; terminal events need it
"""

WINDOWS = """
# Say how long each subject was watched, in one of two ways. A table also brings in subjects who had no events.
# subjects = "subjects.csv"  # columns subject, end, optionally start, and perhaps covariates and a trial's arm
# end = 72.0
covariates = []  # which columns of the subjects table to adjust for: only what is known at the start
"""

DATES = """\
# The times are date-times, so they need a start: a column of the subjects table, or one for all.
# start = "2024-03-04 08:00"
# unit = "hours"
# timezone = "Europe/London"  # where they were recorded, so that clock changes are allowed for
"""

QUESTIONS = """
[model]
# states = 2  # by default, as many as the records support

# Everyone treated at the start, against no one.
# [[contrast]]
# first = { schedule = "TREATMENT", times = [0] }
# second = { withhold = "TREATMENT" }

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
    """A commented study file for this table. It names the table by `path` as given, and gives no event a role."""
    table = Reader(encoding=encoding).open(path, "events", ["subject", "time", "event", "stop", "status"])
    lines = [
        f"title = {_quote(Path(path).name.split('.')[0])}",
        "seed = 0",
        "",
        "[data]",
        f"events = {_quote(Path(path).as_posix())}",
        *([] if encoding == "utf-8" else [f"encoding = {_quote(encoding)}"]),
        f"# {len(table):,} rows, with the columns {', '.join(map(_quote, table.others([])))}.",
        *(_start_stop_lines(table) if is_start_stop(table) or is_survival_table(table) else _long_table_lines(table)),
    ]
    return "\n".join(lines) + QUESTIONS


def _quote(name: object) -> str:
    return json.dumps(str(name).strip(), ensure_ascii=False)


def _long_table_lines(table: Table) -> list[str]:
    labels = {ours: table.find(ours) for ours in LIKELY_NAMES}
    spare = table.others(list(LIKELY_NAMES))
    guessed, unsettled = {}, []
    for ours in [ours for ours, label in labels.items() if label is None]:
        likely = [label for label in spare if re.search(LIKELY_NAMES[ours], fold(label))]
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
    return [*lines, ROLES + WINDOWS + (DATES if dated else "")]


def _start_stop_lines(table: Table) -> list[str]:
    lines = [
        "# These are read as start-stop rows. For a status of 0 and 1, name one outcome, in your own words.",
        '# For other codes, say what each means: rename = { 1 = "relapse", 2 = "death" }',
        "# An event that has a column of 0 and 1 to itself, such as death, takes that column's name.",
        "# A treatment is a column of 0 and 1, or the treated arm's name in a column of arms.",
        "covariates = []  # which columns to adjust for: only what is known at the start",
    ]
    for label in dict.fromkeys(table.find(ours) for ours in ("status", "event") if table.has(ours)):
        lines += _count_lines(table, label)
    return [*lines, ROLES]


def _count_lines(table: Table, label: object) -> list[str]:
    counts = as_text(table.frame[label]).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    lines = ["", f"# Rows for each value of {_quote(label)}:"]
    lines += [f"# {count:>10,}  {_quote(name)}" for name, count in counts.head(MOST_NAMES_SHOWN).items()]
    more = len(counts) - MOST_NAMES_SHOWN
    return [*lines, f"#   and {more:,} rarer values"] if more > 0 else lines
