"""Carry out a study of events."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.api.results import Counterfactual, Policy
from ppl_cf.data.names import as_names
from ppl_cf.diagnostics.finding import Finding, not_possible
from ppl_cf.diagnostics.sensitivity import Sensitivity
from ppl_cf.diagnostics.sensitivity_placebo import placebo
from ppl_cf.diagnostics.sensitivity_priors import prior_sensitivity
from ppl_cf.diagnostics.sensitivity_tipping import tipping_point
from ppl_cf.errors import InputError, RunawayError
from ppl_cf.policy.value import Value
from ppl_cf.report.comparison import Comparison
from ppl_cf.report.family import Question
from ppl_cf.report.wording import describe_whatif, quietly
from ppl_cf.study.answered import Answered, cautions_of
from ppl_cf.study.questions import Asked, Contrasted
from ppl_cf.study.spec import Study
from ppl_cf.study.spelling import POLICY
from ppl_cf.study.steps import POLICY_FILE, Steps
from ppl_cf.study.tables import contrast_rows, whatif_rows
from ppl_cf.study.writers import as_png


@dataclass(eq=False)
class Answers:
    """What a study found. A step that failed is left out."""

    study: Study
    fit: HawkesFit
    whatifs: list[tuple[Asked, Answered]] = field(default_factory=list)
    contrasts: list[tuple[Contrasted, Answered]] = field(default_factory=list)
    policy: Policy | None = None
    value: Value | None = None
    effects: pd.DataFrame | None = None
    sensitivity: dict[str, Sensitivity] = field(default_factory=dict)

    @property
    def cautions(self) -> list[str]:
        return cautions_of(self.fit)


def answer_questions(study: Study, steps: Steps, *, plots: bool = False) -> Answers:
    """The fit and its checks, the optimised rules, the what-ifs, the contrasts and the rules' value."""
    fit = steps.fit(study.model.fit, study.data, study.fit)
    answers, tuning = Answers(study, fit), (study.rules, study.reward, replace(study.optimize, progress=None))
    if study.reward is not None:
        optimize = partial(fit.optimize, study.rules, study.reward, **vars(study.optimize))
        answers.policy = steps.run("Optimising the rules", tuning, optimize, POLICY_FILE)
    tuned = None if answers.policy is None else (tuning, answers.policy.bare_table().to_csv())
    for asked in study.whatifs:
        settings = (asked, tuned if POLICY in asked.changes else None)
        replay = cache(partial(_replayed, answers, asked))  # made at most once, and only for a step that is not kept
        if answered := steps.run(f"What if: {asked.name}", settings, partial(_answered, asked, replay)):
            if plots:
                plot = partial(_with_plots, answered, asked, replay)
                answered = steps.run(f"Plotting: {asked.name}", settings, plot) or answered
            answers.whatifs.append((asked, answered))
    for both in study.contrasts:
        depends_on = (both, tuned if POLICY in both.first + both.second else None)
        if answered := steps.run(f"Contrast: {both.name}", depends_on, partial(_contrasted, answers, both)):
            answers.contrasts.append((both, answered))
    if answers.policy is not None and study.evaluate is not None:
        evaluate = partial(fit.evaluate, answers.policy, **study.evaluate)
        # Rules that the verdict refuses are not advised, so nothing is lost with their score.
        score = partial(_unless_it_runs_away, "score of the rules", evaluate) if answers.policy.caveats else evaluate
        answers.value = _noted(steps.run("Scoring the rules on held-out subjects", (tuned, study.evaluate), score), fit)
    return answers


def answer_in_full(study: Study, steps: Steps) -> Answers:
    answers = answer_questions(study, steps, plots=True)
    fit, choice = answers.fit, study.sensitivity
    averaged = partial(_unless_it_runs_away, "average effects", partial(quietly, partial(fit.effects, seed=study.seed)))
    effects = steps.run("Estimating the effects", study.seed, averaged)
    answers.effects = _noted(effects, fit)
    found = {}
    if choice.priors and study.data.treatments and not fit.problem.flat:
        found["priors"] = steps.run("Scaling the priors", (), partial(prior_sensitivity, fit))
    if choice.tipping_point and study.data.treatments and answers.effects is not None:
        tip = partial(tipping_point, fit, answers.effects, plausible_bias=choice.plausible_bias)
        found["tipping"] = steps.run("Finding the tipping points", (study.seed, choice.plausible_bias), tip)
    for number, like in enumerate(as_names(choice.placebo), start=1):
        refit = partial(placebo, fit, like, seed=study.seed)
        found[f"placebo-{number}"] = steps.run(f"Fitting a placebo like {like}", study.seed, refit)
    if isinstance(effects, Finding):  # the effects just after a dose need no simulation
        answers.effects = quietly(partial(fit.effects, average=False))
    answers.sensitivity = {name: one for name, one in found.items() if one is not None}
    # Among the fit's checks, a failed one leads the report and every table.
    fit.findings += [one for own in answers.sensitivity.values() for one in own.findings]
    return answers


def _unless_it_runs_away[T](check: str, simulate: Callable[[], T]) -> T | Finding:
    try:
        return simulate()
    except RunawayError:
        return not_possible(check, "too many simulations ran away", "See the stability row.")


def _noted[T](result: T | Finding | None, fit: HawkesFit) -> T | None:
    """The result; or, where a finding stands in its place, None, and that finding joins the fit's checks."""
    if isinstance(result, Finding):
        fit.findings.append(result)
        return None
    return result


def _with_policy(changes: list[Any], policy: Policy | None) -> list[Any]:
    if POLICY in changes and policy is None:
        raise InputError("there are no optimised rules to follow.")
    return [policy if change == POLICY else change for change in changes]


def _replayed(answers: Answers, asked: Asked) -> Counterfactual:
    return answers.fit.counterfactual(_with_policy(asked.changes, answers.policy), **asked.keywords)


def _contrasted(answers: Answers, asked: Contrasted) -> Answered:
    first, second = (_with_policy(side, answers.policy) for side in (asked.first, asked.second))
    contrast = answers.fit.contrast(first, second, **asked.keywords)
    both, verdict = Comparison(asked.name, contrast, **asked.shown), contrast.verdict
    plots = {"": as_png(both.figure())} if verdict.answerable else {}
    tables = {"contrasts": contrast_rows(both)}
    return Answered(
        asked.name, tables, both.text(), both.card(), both.settings, (), verdict.answerable, both.details(), plots
    )


def _answered(asked: Asked, replay: Callable[[], Counterfactual]) -> Answered:
    whatif = replay()
    family, question = whatif.fit.family, Question(asked.name, whatif, asked.among)
    text, answerable = describe_whatif(whatif, asked.among, asked.name), whatif.verdict.answerable
    if whatif.note and not answerable:
        text += f"\n  {whatif.note}"
    tables = {"whatifs": whatif_rows(asked, whatif)}
    card, settings = family.whatif_card(question), family.whatif_settings(question)
    return Answered(asked.name, tables, text, card, settings, whatif.notes, answerable)


def _with_plots(answered: Answered, asked: Asked, replay: Callable[[], Counterfactual]) -> Answered:
    whatif, plots = replay(), {}
    stem = "".join(f"-{word}" for word in re.findall(r"\w+", asked.name.lower()[:40]))
    if whatif.verdict.answerable:
        plots[stem] = as_png(whatif.plot())
        if any(map(whatif.verdict.answers, whatif.data.terminal)):
            plots[f"{stem}-incidence"] = as_png(whatif.plot_incidence(among=asked.among))
    details = whatif.fit.family.whatif_details(Question(asked.name, whatif, asked.among))
    return replace(answered, details=details, plots=plots)
