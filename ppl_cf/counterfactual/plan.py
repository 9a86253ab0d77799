"""The action step: a list of interventions, resolved against one data set."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ppl_cf.counterfactual.interventions import NO_AMOUNTS, Course, Edit, Shift, parts_of
from ppl_cf.counterfactual.rules import (
    Rule,
    decided_at_the_start,
    make_agent,
    revised_subjects,
    ruled_types,
    spared_states,
    stated_amounts,
    value_conditions,
    with_stated_amounts,
)
from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.data.records import EventData
from ppl_cf.data.rows import Rows
from ppl_cf.errors import InputError, require_known
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.simulator.decisions import Agent
from ppl_cf.simulator.inputs import Action
from ppl_cf.simulator.intensity import NONE


@runtime_checkable
class Acts(Protocol):
    """A policy."""

    @property
    def sees(self) -> str: ...

    @property
    def problem(self) -> HawkesProblem: ...

    def agent_in(self, problem: HawkesProblem) -> Agent: ...


class AskedAmount(NamedTuple):
    treatment: int
    factor: float
    amount: float | None = None  # that the factor multiplies; None for what clinicians chose


class Plan(NamedTuple):
    label: str
    action: Action
    agent: Agent | None
    sees: str | None
    watcher: HawkesProblem  # the model by which the rules keep their belief
    named: tuple[int, ...]  # the treatments that the intervention names
    touched: np.ndarray  # [subject] whose doses it changes or may change
    at_edge: int
    uses_hindsight: bool
    extends: bool  # whether it may treat where nobody was treated
    spared: frozenset[tuple[int, int]]  # (treatment, state) in which its rules give no dose all the same
    only_when: tuple[tuple[int, Past], ...]  # the treatments that only rules on values give, with their conditions
    asked: tuple[AskedAmount, ...]  # the amounts that it gives, where they are not as observed


def has_shift(intervention: object) -> bool:
    return any(isinstance(part, Shift) for part in parts_of(intervention))


def make_plan(intervention: Any, problem: HawkesProblem, others: str = "respond") -> Plan:
    require_known(others, ("respond", "hold"), "others")
    data = problem.data
    parts = parts_of(intervention)
    agent, sees, watcher = _agent([part for part in parts if not isinstance(part, Edit)], problem)
    edits = [part for part in parts if isinstance(part, Edit)]

    structure, typical = problem.structure, problem.amount_scales.typical
    events, dosed = data.rows._replace(kind=data.kind.astype(int)), data.is_any(data.doses)
    observed = events.where(dosed[data.kind])
    stops = {start: stop for start, stop in structure.spells if dosed[start]}
    course = Course(observed, data.types, data.treatments, data.start, data.follow_until, stops)
    course = replace(
        course, changes=dict(structure.changes), typical={kind: typical[kind] for kind in structure.with_amounts}
    )
    for edit in edits:
        course = edit.apply(course)
    for kind in set(problem.structure.once) & course.held:
        if not np.diff(course.doses.subject[course.doses.kind == kind]).all():
            raise InputError(
                f"This gives {data.types[kind]!r} more than once, and nobody in the records had it twice. "
                "To ask all the same, fit with `once=[]`."
            )

    ruled = set() if agent is None else ruled_types(agent)
    if ruled & course.held:
        raise InputError(f"{data.types[min(ruled & course.held)]!r} is both edited and given by a rule. Choose one.")
    held, drugs = set(course.held), np.array(structure.drugs)
    for kind, factor in course.frequency.items():
        if factor != 1 and (kind in held | ruled or kind not in structure.modelled):
            raise InputError(
                f"`rate` scales how often clinicians give {data.types[kind]!r}, and here they do not decide that."
            )
    if agent is not None:
        for kind in with_stated_amounts(agent):
            if drugs[kind] not in course.typical:
                raise InputError(NO_AMOUNTS.format(data.types[kind]))
    if others == "hold":
        # Part of an infusion cannot be held while another part is free.
        held |= set(np.flatnonzero(dosed & ~np.isin(drugs, drugs[[*ruled, *course.strength]])).tolist())
    doses = course.doses
    is_history = doses.time <= data.start[doses.subject]
    if agent is not None:
        is_history &= ~decided_at_the_start(agent, doses, data)
    listed = doses.where(np.isin(doses.kind, list(held)) | is_history)
    listed = listed.joined(events.where(~dosed[data.kind] & ~data.scored)).sorted()
    touched = _differing(observed, doses, data)
    if agent is not None:
        touched |= revised_subjects(agent, data)
    touched[data.subject[np.isin(data.kind, list(course.strength))]] = True
    touched |= any(factor > 1 for factor in course.frequency.values())
    named = tuple(np.unique(drugs[[*course.held, *ruled, *course.strength]]).tolist())
    stated = [*course.stated, *(() if agent is None else stated_amounts(agent, drugs))]
    asked = [AskedAmount(kind, course.strength.get(kind, 1.0), amount) for kind, amount in dict.fromkeys(stated)]
    asked += [AskedAmount(*item) for item in course.strength.items() if item[1] != 1 and item[0] not in dict(stated)]
    label = "; ".join(map(_label, parts)) or "treat as observed"
    hindsight = any(edit.uses_hindsight for edit in edits) or sees == "state"
    extends = any(edit.extends for edit in edits) or agent is not None
    spared = frozenset() if agent is None else spared_states(agent, problem.components)
    action = _action(course, listed, held, ruled)
    only_when = () if agent is None else value_conditions(agent, data)
    return Plan(
        label,
        action,
        agent,
        sees,
        watcher,
        named,
        touched,
        course.at_edge,
        hindsight,
        extends,
        spared,
        only_when,
        tuple(asked),
    )


def _action(course: Course, listed: Rows, held: set[int], ruled: set[int]) -> Action:
    types = np.arange(len(course.types))
    given_as, runs_like = types.copy(), types.copy()
    for old, new in course.given_as.items():
        given_as[old] = NONE if new is None else new
    for start in course.stops:
        if start in course.scheduled:
            runs_like[start] = NONE
        elif given_as[start] != start and start in given_as:
            runs_like[start] = np.argmax(given_as == start)
    beyond, within = (given_as != NONE) & ~np.isin(types, list(ruled)), ~np.isin(types, list(held | ruled))
    first = np.searchsorted(listed.subject, np.arange(len(course.start) + 1))
    natural = np.array([beyond, within])
    frequency, strength = np.ones((2, len(types)))
    for kind in course.strength:
        frequency[kind], strength[[kind, course.changes.get(kind, kind)]] = (
            course.frequency[kind],
            course.strength[kind],
        )
    rows = listed.time, listed.kind.astype(np.int8), listed.amounts
    return Action(*rows, first, natural, given_as, runs_like, course.start, frequency, strength, scales_history=True)


def _label(part: Any) -> str:
    return getattr(part, "label", None) or str(part)


def _agent(parts: list[Any], problem: HawkesProblem) -> tuple[Agent | None, str | None, HawkesProblem]:
    if not parts:
        return None, None, problem
    if all(isinstance(part, Rule) for part in parts):
        return make_agent(parts, problem.data), "nothing", problem
    for part in parts:
        if not isinstance(part, Rule | Acts):
            raise InputError(
                f"{part!r} is not an intervention. Use one such as cf.Withhold('drug'), a rule or a policy."
            )
    if len(parts) > 1:
        raise InputError("A policy cannot be combined with other rules. Optimise all the rules together.")
    return parts[0].agent_in(problem), parts[0].sees, parts[0].problem


def _differing(before: Rows, after: Rows, data: EventData) -> np.ndarray:
    """The subjects for whom two sorted tables of doses are not the same."""
    differs = np.bincount(before.subject, minlength=data.n_subjects) != np.bincount(
        after.subject, minlength=data.n_subjects
    )
    before, after = before.where(~differs[before.subject]), after.where(~differs[after.subject])
    differs[before.subject[(before.time != after.time) | (before.kind != after.kind)]] = True
    return differs
