"""The report: one self-contained page, with the answer first."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ppl_cf.diagnostics.finding import NOT_POSSIBLE, VERDICTS
from ppl_cf.errors import InputError
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.problem import Problem
from ppl_cf.policy.optimise import OptimizeOptions
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.value import Value
from ppl_cf.priors import describe_prior
from ppl_cf.report import cards
from ppl_cf.report.answer import answer_blocks, changes_picture, opens_with_a_picture
from ppl_cf.report.blocks import Block, Bullets, Card, Fold, Part, Picture, Text, own_table, picture, render, table
from ppl_cf.report.comparison import Comparison
from ppl_cf.report.family import Family, Question
from ppl_cf.report.results import ContrastResult, FitResult
from ppl_cf.report.wording import quietly

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Comparison", "Question", "Section", "build_page"]

type WhatIfs[T] = T | Question[T] | Sequence[T | Question[T]] | Mapping[str, T]
type Contrasts = ContrastResult | Comparison | Sequence[ContrastResult | Comparison] | Mapping[str, ContrastResult]

PACKAGES = ("ppl-cf", "jax", "numpyro", "numpy", "pandas", "arviz-stats", "arviz-plots")
GIVEN = "These parameters were given, not fitted. Nothing here is evidence, and intervals hold only chance."


class Section(NamedTuple):
    """A part of your own. `tables` and `figures` are lists, or dicts by caption."""

    title: str
    paragraphs: Sequence[str] | str = ()
    tables: Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame] = ()
    figures: Sequence[Figure] | Mapping[str, Figure] = ()


class Shown(NamedTuple):
    """A contrast as the page has it."""

    card: Card
    details: Card
    settings: str

    @classmethod
    def of(cls, comparison: Comparison, fit: FitResult[Problem]) -> Shown:
        card = cards.unless_from(fit, comparison.contrast.fit, comparison.card())
        return cls(card, comparison.details(), comparison.settings)


def shown_contrasts(contrasts: Contrasts | None, fit: FitResult[Problem]) -> list[Shown]:
    if isinstance(contrasts, Mapping):
        contrasts = [Comparison(name, contrast) for name, contrast in contrasts.items()]
    comparisons = [one if isinstance(one, Comparison) else Comparison(None, one) for one in _as_list(contrasts)]
    for one in comparisons:
        _require(one.contrast, ContrastResult, "Each of `contrasts` is the result of `fit.contrast`")
    return [Shown.of(one, fit) for one in comparisons]


def build_page[WhatIfT](
    fit: FitResult[Problem],
    family: Family[WhatIfT],
    title: str | None,
    whatifs: WhatIfs[WhatIfT] | None,
    policy: TunedRules | None,
    value: Value | None,
    effects: pd.DataFrame | None,
    sections: Section | Sequence[Section],
    contrasts: Sequence[Shown],
) -> str:
    questions = _questions(whatifs, family)
    own_parts = [_own_part(section) for section in _as_list(sections)]
    _require(policy, TunedRules, "`policy` is the result of `fit.optimize`")
    _require(value, Value, "`value` is the result of `policy.evaluate`")
    _require(effects, pd.DataFrame, "`effects` is the result of `fit.effects`")
    checks = fit.check()  # first, because the draws that it makes may add to the fit's doubts
    effects = quietly(fit.effects) if effects is None else effects

    asked = [one.card for one in contrasts] + [family.whatif_card(question) for question in questions]
    asked += [cards.rules_card(policy, value)] if policy or value else []
    # The fit's own doubts head the page, and need not head every card too.
    alerts = _alerts(fit, checks)
    asked = [card._replace(blocks=[block for block in card.blocks if block not in alerts]) for card in asked]
    by_treatment = family.effect_cards(effects)
    effect_blocks: list[Block] = []
    effect_pictures = [picture(family.effect_figure(effects))] if len(effects) else []
    record_pictures = family.record_pictures()
    # The first picture is of the answers. Where the records refuse them all, it is of the records.
    lead: Picture | None = None
    if not asked and effect_pictures and any(card.tone != "fail" for card in by_treatment):
        lead = effect_pictures.pop()
    elif not opens_with_a_picture(asked) and (asked or by_treatment):
        lead = changes_picture(asked) or (record_pictures.pop(0) if record_pictures else None)
    if len(effects):
        effect_blocks = [*effect_pictures, *family.effect_details(effects)]
        effect_blocks += [Fold("Each treatment in words", by_treatment)] if asked else []
    settings = {f"contrast\N{NO-BREAK SPACE}{index}": one.settings for index, one in enumerate(contrasts, start=1)}
    for index, question in enumerate(questions, start=1):
        settings[f"what-if\N{NO-BREAK SPACE}{index}"] = family.whatif_settings(question)
    main = [
        Part("The answer", answer_blocks(asked or by_treatment, lead, checks)),
        Part("Who was studied", family.data()),
        Part("What the records show", record_pictures),
        Part("The strategies side by side", [one.details for one in contrasts]),
        Part(
            "What it rests on",
            [Text("The answers are causal only if all of this holds."), Bullets(family.assumptions())],
        ),
        Part("Methods", family.methods()),
    ]
    appendix = [
        *family.model_parts(),
        Part("Effects", effect_blocks),
        Part("What-ifs", [family.whatif_details(question) for question in questions]),
        Part("Rules", _rules(policy, value)),
        *own_parts,
        Part("Checks", _checks(fit, checks)),
        Part("Seeds and versions", _provenance(fit, settings, policy)),
    ]
    return render(
        "page.html",
        title=title or "What would have happened?",
        subtitle=f"{family.size()} \N{MIDDLE DOT} written {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        alerts=alerts,
        main=[part for part in main if part.blocks],
        appendix=[part for part in appendix if part.blocks],
    )


def _require(value: object, kind: type, expected: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise InputError(f"{expected}, not a {type(value).__name__}.")


def _as_list(items: Any) -> list[Any]:
    """One item may stand for a list of it. Questions and sections are tuples, but single items."""
    return [] if items is None else list(items) if type(items) in (list, tuple) else [items]


def _questions[WhatIfT](whatifs: WhatIfs[WhatIfT] | None, family: Family[WhatIfT]) -> list[Question[WhatIfT]]:
    if isinstance(whatifs, Mapping):
        whatifs = [Question(name, whatif) for name, whatif in whatifs.items()]
    questions = [one if isinstance(one, Question) else Question(None, one) for one in _as_list(whatifs)]
    for question in questions:
        _require(question.whatif, family.whatif_type, "Each of `whatifs` is the result of `fit.counterfactual`")
    return questions


def _alerts(fit: FitResult[Problem], checks: pd.DataFrame) -> list[Block]:
    alerts: list[Block] = [Text(doubt, "fail") for doubt in fit.doubts()]
    if fit.options.method == "given":
        alerts.append(Text(GIVEN, "warn"))
    if len(failed := checks[checks["verdict"] == "fail"]):
        reasons = "; ".join(f"{name} ({figure})" for name, figure in failed["figure"].items())
        alerts.append(Text(f"Do not rely on these results until the failed checks are mended: {reasons}.", "fail"))
    return alerts


def _rules(policy: TunedRules | None, value: Value | None) -> list[Block]:
    from ppl_cf.report.policy_plot import plot_progress

    blocks: list[Block] = cards.value_tables(value) if value else []
    if policy:
        blocks = [*cards.policy_tables(policy), *blocks, picture(plot_progress(policy))]
    if any(one.caveats for one in (policy, value) if one):
        return [Text(cards.UNVOUCHED, "fail"), cards.unsupported(blocks)]
    return blocks


def _own_part(section: Section) -> Part:
    def captioned[T](items: Sequence[T] | Mapping[str, T]) -> list[tuple[str, T]]:
        if isinstance(items, Mapping):
            return list(items.items())
        return [("", item) for item in _as_list(items)]

    _require(section, Section, "Each of `sections` is a `Section`")
    blocks: list[Block] = [Text(text) for _, text in captioned(section.paragraphs)]
    blocks += [table(frame, caption) for caption, frame in captioned(section.tables)]
    for caption, figure in captioned(section.figures):
        blocks += [Text(caption, "caption")] * bool(caption) + [picture(figure, caption)]
    return Part(section.title, blocks)


def _checks(fit: FitResult[Problem], checks: pd.DataFrame) -> list[Block]:
    from ppl_cf.report.arviz_figures import arviz_pictures

    counts = checks["verdict"].value_counts().reindex(["ok", "warn", "fail", NOT_POSSIBLE], fill_value=0)
    text = (
        "Of {} checks, {} passed, {} warn, {} failed and {} were not possible. Passing them does not show that the "
        "assumptions hold."
    )
    worst_first = checks.sort_values("verdict", key=lambda column: column.map(VERDICTS.index), kind="stable")
    blocks: list[Block] = [Text(text.format(len(checks), *counts)), own_table(worst_first)]
    if fit.options.method != "given":
        blocks += arviz_pictures(fit)
    return [*blocks, Fold("Every parameter", [own_table(fit.summary(), "Estimates with 90% intervals.")])]


def _provenance(fit: FitResult[Problem], settings: Mapping[str, str], policy: TunedRules | None) -> list[Block]:
    def spelled(options: FitOptions | OptimizeOptions) -> str:
        chosen = {name: value for name, value in vars(options).items() if name != "progress" and value is not None}
        return ", ".join(f"{name}={value}" for name, value in chosen.items())

    rows = [("model", repr(fit.problem.settings).splitlines()[0]), ("fit", spelled(fit.options))]
    rows.append(("draws", f"{fit.n_draws:,} of the parameters"))
    rows += settings.items()
    rows += [("rules", spelled(policy.options))] if policy else []
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in PACKAGES)]
    rows.append(("versions", ", ".join(versions)))
    priors = pd.DataFrame(
        [(name, describe_prior(one)) for name, one in fit.priors.items()], columns=["parameter", "prior"]
    )
    return [table(pd.DataFrame(rows, columns=["step", "settings"])), Fold("Priors", [table(priors)])]
