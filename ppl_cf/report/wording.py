"""Results in plain sentences, shared by the terminal, notebooks, plots and the report."""

import math
import warnings
from collections.abc import Callable, Iterable

import pandas as pd

from ppl_cf.data.ids import Among
from ppl_cf.data.records import EventData
from ppl_cf.data.totals import time_in
from ppl_cf.data.traces import TraceData
from ppl_cf.digits import as_precise_as, number
from ppl_cf.errors import FitWarning
from ppl_cf.policy.policy import TunedRules
from ppl_cf.report.results import WhatIfResult


def listed(names: Iterable[object]) -> str:
    *most, last = map(str, names)
    return f"{', '.join(most)} and {last}" if most else last


def unit_of(data: EventData | TraceData) -> str:
    return data.unit or "time units"


def as_text(table: pd.DataFrame, *, index: bool = True) -> str:
    return table.drop(columns="warning", errors="ignore").to_string(index=index, float_format=number)


def quietly[**P, T](table_of: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """A table without its warnings, for a reader who is shown the verdict anyway."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        return table_of(*arguments, **keywords)


def reservations(whatif: WhatIfResult) -> list[str]:
    """What must go with a what-if's numbers wherever they are shown."""
    verdict = whatif.verdict
    return [*whatif.fit.doubts(), *([verdict.headline] if verdict.objects else [])]


def group_of(whatif: WhatIfResult, among: Among) -> str:
    """Such as "the 12 treated subjects"."""
    count, kind = len(whatif.members(among)), among if isinstance(among, str) else "chosen"
    if count == 1:
        return "one subject"
    return f"all {count:,} subjects" if kind == "all" else f"the {count:,} {kind} subjects"


def whom(whatif: WhatIfResult, among: Among = "all") -> str:
    facts = quietly(whatif.summary, among).attrs
    text = f"Means over {group_of(whatif, among)}, of whom the change touched {facts['touched']:,}."
    if not whatif.data.terminal or not all(map(whatif.verdict.answers, whatif.data.terminal)):
        return text
    return (
        f"{text} Time at risk was {number(facts['time_at_risk'])} {unit_of(whatif.data)} each, and would have been "
        f"{number(facts['counterfactual_time_at_risk'])}."
    )


def outcome_rows(data: EventData) -> list[str]:
    """The totals that tell of the outcomes. For an episode's stop, that is the time spent in it."""
    lengths = {stop: time_in(name) for name, stop in data.episodes.items()}
    return [lengths.get(name, name) for name in data.outcomes]


def changes(whatif: WhatIfResult, among: Among = "all") -> dict[str, str]:
    """A sentence for each outcome and terminal event, whatever the verdict."""
    data, sentences = whatif.data, {}
    for name, row in quietly(whatif.summary, among).loc[outcome_rows(data)].iterrows():
        unit = "" if name in data.outcomes else f" {unit_of(data)}"
        changed, observed = figures(row, "counterfactual", "observed")
        counts = f"{changed}{unit} per subject instead of {observed}"
        sentences[name] = f"{name}: {counts}, {change(row)}"
    for name, row in quietly(whatif.risks, among).iterrows() if data.terminal else ():
        percent = row[["counterfactual", "observed", "difference", "lower", "upper"]] * 100
        risks = "a risk of {}% instead of {}%".format(*figures(percent, "counterfactual", "observed"))
        points = change(percent, " points")
        sentences[name] = f"{name}: {risks} by {number(data.censoring.horizon)} {unit_of(data)}, {points}"
    return sentences


def answers(whatif: WhatIfResult, among: Among = "all") -> list[str]:
    """One sentence for each outcome that the records can speak to."""
    verdict = whatif.verdict
    return [text for name, text in changes(whatif, among).items() if verdict.answers(name)]


def figures(row: pd.Series, *columns: str, sign: str = "") -> list[str]:
    """With as many digits as the row's interval supports."""
    return [as_precise_as(row["upper"] - row["lower"], row[column], sign) for column in columns]


def change(row: pd.Series, unit: str = "", prob: float = 0.9) -> str:
    """The end of a sentence, from a row with a difference and its bounds."""
    difference, lower, upper = figures(row, "difference", "lower", "upper", sign="+")
    bounds = interval(lower, upper, prob)
    return f"a change of {difference}{unit} {bounds}.{_either_way(row['lower'], row['upper'], 0)}"


def interval(lower: str, upper: str, prob: float = 0.9) -> str:
    return f"({100 * prob:g}% interval {lower} to {upper})"


def _either_way(lower: float, upper: float, none: float) -> str:
    if lower == upper == none:
        return " Almost no draw shows a change: check that the model allows one."
    return " That could go either way." if lower <= none <= upper else ""


def average_effect(row: pd.Series) -> str:
    """From a row of a Hawkes fit's effects."""
    ratio, lower, upper = row[["average_ratio", "average_lower", "average_upper"]]
    bounds = interval(f"{lower:.2f}", f"{upper:.2f}")
    return f"{row['outcome']}: {ratio:.2f} times the rate without it {bounds}.{_either_way(lower, upper, 1)}"


def dose_effect(row: pd.Series, states: int) -> str:
    where = f" in state {row['state']}" if states > 1 else ""
    bounds = interval(f"{row['lower']:.2f}", f"{row['upper']:.2f}")
    text = f"{row['outcome']}{where}: {row['rate_ratio']:.2f} times the rate, just after a dose {bounds}."
    return text + _either_way(row["lower"], row["upper"], 1)


def after_dose(after: float, unit: str, *, is_box: bool) -> str:
    if after == math.inf:
        return "from the first dose on"
    return f"{'for' if is_box else 'at'} {number(after)} {unit} after a dose"


def response(row: pd.Series) -> str:
    """From a row of a GP fit's effects, with its time in words as `when`."""
    when = row["when"][0].upper() + row["when"][1:]
    where = "" if row["class"] == "all" else f", in class {row['class']},"
    if "ratio" not in row:
        return f"{when}{where} the value shows {change(row.rename({'effect': 'difference'}))}"
    bounds = interval(number(row["lower"]), number(row["upper"]))
    text = f"{when}{where} the value is {number(row['ratio'])} times what it would have been {bounds}."
    return text + _either_way(row["lower"], row["upper"], 1)


def advice(policy: TunedRules) -> list[str]:
    """One sentence for each rule and state."""
    table, sentences = policy.bare_table(), []
    # Two rules may share a trigger, so a rule's rows end where their probabilities have summed to 1.
    turn = (table["probability"].cumsum() - table["probability"] / 2 + 1e-9).astype(int)
    for _, options in table[table["probability"] >= 0.05].groupby(turn):
        first, parts = options.iloc[0], []
        for one in options.sort_values("probability", ascending=False).itertuples():
            wait = f" after {number(one.delay)} {unit_of(policy.problem.data)}" if one.delay else ""
            amount = f"{number(one.amount)} of " if pd.notna(getattr(one, "amount", None)) else ""
            parts.append(f"{amount}{one.treatment}{wait} ({one.probability:.0%} of the time)")
        where = "" if first["state"] == "any" or policy.problem.components == 1 else f", in state {first['state']}"
        where += f", given {first['given']}" if first.get("given") else ""
        lead = "At" if pd.notna(first.get("threshold")) else "After"
        sentences.append(f"{lead} {first['when']}{where}: give {', or '.join(parts)}.")
    return sentences


def describe_whatif(whatif: WhatIfResult, among: Among = "all", name: str | None = None) -> str:
    verdict = whatif.verdict
    lines = [verdict.headline, *answers(whatif, among)]
    lines += [f"{one.check}: {one.figure}." for one in verdict.findings if one.verdict != "ok"]
    lines += verdict.remedies
    lines += [whom(whatif, among), *whatif.notes] if verdict.answerable else whatif.fit.doubts()
    return "\n  ".join([f"What if: {name or whatif.plan.label}", *lines])
