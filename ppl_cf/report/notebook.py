"""How models and results show in a notebook."""

from collections.abc import Sequence

import pandas as pd

from ppl_cf.fitting.problem import Problem
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.value import Value
from ppl_cf.report import cards
from ppl_cf.report.blocks import Block, Card, Fold, Text, render, table
from ppl_cf.report.results import FitResult, WhatIfResult

SHOWN_OPEN = ("baseline", "effect")


def as_html(card: Card, details: Sequence[Block] = ()) -> str:
    """Where the card says that the records cannot answer, its tables are folded away too."""
    if details and card.tone == "fail":
        details = [Fold("The tables behind it", details)]
    return render("notebook.html", blocks=[card._replace(blocks=[*card.blocks, *details])])


def model_html(model: object) -> str:
    """The printed form, with its priors as a table."""
    head, *lines = repr(model).splitlines()
    priors = pd.DataFrame(
        [line.strip().split(" ~ ", 1) for line in lines if " ~ " in line], columns=["parameter", "prior"]
    )
    legend = " ".join(line for line in lines if " ~ " not in line)
    return as_html(Card(type(model).__name__, [Text(head), table(priors, legend)], "plain"))


def fit_html(fit: FitResult[Problem], size: str) -> str:
    """Only what is known already: showing a fit must not start its draws."""
    how = "given parameters" if fit.options.method == "given" else f"{fit.options.method.upper()}, {fit.estimate.stop}"
    blocks: list[Block] = [Text(doubt, "fail") for doubt in fit.doubts()]
    blocks.append(Text(repr(fit.problem.settings).splitlines()[0], "aside"))
    for name, value in fit.centre.items():
        *outer, inner = fit.problem.sites[name].dims
        columns = [f"{outer[0]} {label}" for label in fit.problem.coords[outer[0]]] if outer else ["estimate"]
        frame = pd.DataFrame(value.T, pd.Index(fit.problem.coords[inner], name=inner), columns)
        blocks.append(table(frame, name) if name in SHOWN_OPEN else Fold(name, [table(frame)]))
    blocks.append(Text("These are point estimates. See effects(), summary(), check() and report(path).", "aside"))
    title = f"{type(fit.problem.settings).__name__} fit ({how}) to {size}"
    return as_html(Card(title, blocks, "fail" if fit.doubts() else "plain"))


def whatif_html(whatif: WhatIfResult) -> str:
    evidence = [Fold("The evidence", [cards.verdict_table(whatif.verdict)])] if whatif.verdict.findings else []
    card = cards.whatif_card(whatif)
    sound, _ = cards.whatif_tables(whatif)
    return as_html(card._replace(blocks=[*card.blocks, *sound, *evidence]))


def policy_html(policy: TunedRules) -> str:
    return as_html(cards.rules_card(policy, None), cards.policy_tables(policy))


def value_html(value: Value) -> str:
    return as_html(cards.rules_card(None, value), cards.value_tables(value))
