"""Carry out a study of events."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.api.results import Counterfactual, Policy
from ppl_cf.data.names import as_names
from ppl_cf.diagnostics.sensitivity import Sensitivity
from ppl_cf.diagnostics.sensitivity_placebo import placebo
from ppl_cf.diagnostics.sensitivity_priors import prior_sensitivity
from ppl_cf.diagnostics.sensitivity_tipping import tipping_point
from ppl_cf.errors import InputError, RunawayError
from ppl_cf.policy.value import Value
from ppl_cf.study.job import Say, silent
from ppl_cf.study.spec import Asked, Study
from ppl_cf.study.spelling import POLICY


@dataclass(eq=False)
class Answers:
    """What a study found. A step that fails after the fit is named in `failures`, and the others go on."""

    study: Study
    fit: HawkesFit
    whatifs: list[tuple[Asked, Counterfactual]] = field(default_factory=list)
    policy: Policy | None = None
    value: Value | None = None
    effects: pd.DataFrame | None = None
    sensitivity: dict[str, Sensitivity] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def step(self, name: str, say: Say) -> Iterator[None]:
        say(name)
        try:
            yield
        except (InputError, RunawayError) as error:
            self.failures.append(f"{name} failed: {error}")

    @property
    def cautions(self) -> list[str]:
        """What stands against every number of this study."""
        failed = [one for one in self.fit.findings if one.verdict == "fail"]
        return [*self.fit.doubts(), *(f"A check failed. {one.check}: {one.figure}." for one in failed)]


def answer_questions(study: Study, say: Say = silent) -> Answers:
    """The fit and its checks, the optimised rules and the what-ifs."""
    say(f"Fitting {study.data.n_subjects:,} subjects")
    fit = study.model.fit(study.data, **vars(study.fit))
    say("Drawing parameters, and checking the fit")
    fit.check()
    answers = Answers(study, fit)
    if study.reward is not None:
        with answers.step("Optimising the rules", say):
            answers.policy = fit.optimize(study.rules, study.reward, **vars(study.optimize))
    for asked in study.whatifs:
        with answers.step(f"What if: {asked.name}", say):
            if POLICY in asked.changes and answers.policy is None:
                raise InputError("there are no optimised rules to follow.")
            changes = [answers.policy if change == POLICY else change for change in asked.changes]
            answers.whatifs.append((asked, fit.counterfactual(changes, **asked.keywords)))
    return answers


def value_the_rules(answers: Answers, say: Say = silent) -> None:
    if answers.policy is not None and answers.study.evaluate is not None:
        with answers.step("Scoring the rules on held-out subjects", say):
            answers.value = answers.policy.evaluate(**answers.study.evaluate)


def answer_in_full(study: Study, say: Say = silent) -> Answers:
    answers = answer_questions(study, say)
    fit, choice = answers.fit, study.sensitivity
    value_the_rules(answers, say)
    with answers.step("Estimating the effects", say):
        answers.effects = fit.effects(seed=study.seed)
    if choice.priors and study.data.treatments and not fit.problem.flat:
        with answers.step("Scaling the priors", say):
            answers.sensitivity["priors"] = prior_sensitivity(fit)
    if choice.tipping_point and study.data.treatments and answers.effects is not None:
        with answers.step("Finding the tipping points", say):
            answers.sensitivity["tipping"] = tipping_point(fit, answers.effects, plausible_bias=choice.plausible_bias)
    for number, like in enumerate(as_names(choice.placebo), start=1):
        with answers.step(f"Fitting a placebo like {like}", say):
            answers.sensitivity[f"placebo-{number}"] = placebo(fit, like, seed=study.seed)
    # Among the fit's checks, a failed one leads the report and every table.
    fit.findings += [one for found in answers.sensitivity.values() for one in found.findings]
    return answers
