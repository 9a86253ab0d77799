"""What the steps of a study of events would refuse, found from the records alone and so before the fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppl_cf.api.hawkes import Hawkes
from ppl_cf.counterfactual.rules import Rule, make_agent, revised_subjects
from ppl_cf.counterfactual.tally import censoring_is_informative
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.sensitivity_placebo import with_placebo
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import Estimate, Fit
from ppl_cf.fitting.folds import assign_folds
from ppl_cf.fitting.options import FitOptions
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within
from ppl_cf.policy.optimise import OptimizeOptions
from ppl_cf.policy.value import LEAST_SUBJECTS
from ppl_cf.study.document import within

SKIP = "Set `skip = true` to go without a score."


def bound_model(model: Hawkes, data: EventData) -> HawkesProblem:
    """Under states="auto" the settings must suit any number of states, and two stand for the number to be chosen."""
    if model.states != "auto":
        return HawkesProblem.bind(model, data)
    if len(np.unique(data.group)) < 2:
        raise InputError('`states = "auto"` leaves subjects out in turn, so it needs two subjects or groups.')
    problems = {}
    for states in (1, 2, 3):
        with within(f'`states = "auto"` tries {states}'):
            problems[states] = HawkesProblem.bind(replace(model, states=states), data)
    return problems[2]


def check_grid(problem: HawkesProblem) -> None:
    """Replays lay the grid over the whole of follow-up, even where the fit needs none."""
    data, step = problem.data, problem.step
    with within("[model]"):
        mend = f"`step` is {step:.3g}: choose a longer one."
        require_within("grid cells", (data.end - data.start).sum() / step, mend)
    if data.horizon is not None:
        with within("[data]"):
            mend = (
                f"`horizon` is {data.horizon:g}, and the longest record lasts {(data.end - data.start).max():g}. Give "
                "it in the unit of the times, or choose a longer `step` in [model]."
            )
            # Risks are by the horizon, so one record at least must fit; and every record, if each is carried on to it.
            carried_on = data.n_subjects if censoring_is_informative(data) else 1
            followed = max((data.follow_until - data.start).sum(), carried_on * data.horizon)
            require_within("grid cells", followed / step, mend)


def check_tuning(data: EventData, rules: Sequence[Rule], options: OptimizeOptions) -> None:
    with within("[[rule]]"):
        if not revised_subjects(make_agent(rules, data), data).any():
            raise InputError("No subject has any event in `when` or `give`, so there is nothing to tune.")
    with within("[optimize]"):
        events = options.batch * options.rollouts * max(len(data.time) / data.n_subjects, 1)
        require_within("events", events, "Each step would replay that many. Lower `batch` or `rollouts`.")


def check_scoring(problem: HawkesProblem, rules: Sequence[Rule], seed: int) -> None:
    """Rules are tuned on each half of the subjects, and scored on subjects simulated like the other half."""
    data = problem.data
    if len(np.unique(data.group)) < 2:
        raise InputError(f"Rules are scored on held-out subjects, which needs two subjects or groups. {SKIP}")
    if len(np.unique(assign_folds(data.group, 2, seed)[revised_subjects(make_agent(rules, data), data)])) < 2:
        raise InputError(f"In one half of the subjects nobody has any of the rules' events to tune on. {SKIP}")
    cells = LEAST_SUBJECTS * (data.follow_until - data.start).mean() / problem.step
    require_within("grid cells", cells, f"Scoring simulates {LEAST_SUBJECTS} subjects. Choose a longer `step`. {SKIP}")


def check_placebo(problem: HawkesProblem, like: str, seed: int) -> None:
    """The placebo's model is built as it will be after the fit, from any parameters."""
    estimate = Estimate(problem.start(np.random.default_rng(0), 0), "given", np.zeros(0), np.zeros(0))
    with within(f"The `placebo` like {like!r}, which is one more treatment"):
        with_placebo(Fit(problem, FitOptions("given"), estimate), like, seed)
