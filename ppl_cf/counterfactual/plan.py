"""The action step: a list of interventions, resolved against one data set."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ppl_cf.counterfactual.interventions import Course, Edit
from ppl_cf.counterfactual.rules import NOTHING, Agent, Rule, make_agent
from ppl_cf.data.records import EventData
from ppl_cf.data.spells import Rows
from ppl_cf.errors import InputError, require_known
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.structure import Structure


@runtime_checkable
class Acts(Protocol):
    """A policy."""

    @property
    def sees(self) -> str: ...

    @property
    def problem(self) -> HawkesProblem: ...

    def agent_in(self, problem: HawkesProblem) -> Agent: ...


class Plan(NamedTuple):
    label: str
    listed: Rows  # events that the replay is handed: the history, and doses that are not left to the model
    natural: np.ndarray  # [beyond or within the real record, type] whether the model draws it
    renamed: np.ndarray  # [type]
    agent: Agent | None
    sees: str | None
    watcher: Structure  # of the model by which the rules keep their belief
    named: tuple[int, ...]  # the treatments that the intervention names
    touched: np.ndarray  # [subject] whose doses it changes or may change
    at_edge: int
    uses_hindsight: bool
    extends: bool  # whether it may treat where nobody was treated


def make_plan(intervention: Any, problem: HawkesProblem, others: str = "respond") -> Plan:
    require_known(others, ("respond", "hold"), "others")
    data = problem.data
    parts = list(intervention) if isinstance(intervention, list | tuple) else [intervention]
    agent, sees, watcher = _agent([part for part in parts if not isinstance(part, Edit)], problem)
    edits = [part for part in parts if isinstance(part, Edit)]

    events = Rows(data.subject, data.time, data.kind.astype(int))
    dosed = data.is_any((*data.treatments, *data.infusions.values()))
    observed = events.where(dosed[data.kind])
    stops = dict(problem.structure.infusions)
    course = Course(observed, data.types, data.treatments, data.start, data.follow_until, stops)
    for edit in edits:
        course = edit.apply(course)

    ruled = set() if agent is None else set(agent.options.ravel().tolist()) - {NOTHING}
    if ruled & course.held:
        raise InputError(f"{data.types[min(ruled & course.held)]!r} is both edited and given by a rule. Choose one.")
    held = set(course.held)
    if others == "hold":
        # Half of an infusion cannot be held while a rule moves the other half.
        free = ruled.union(*(pair for pair in stops.items() if ruled.intersection(pair)))
        held |= set(np.flatnonzero(dosed).tolist()) - free
    natural = np.ones((2, len(data.types)), bool)
    natural[0, list(course.barred | ruled)] = natural[1, list(held | ruled)] = False
    renamed = np.arange(len(data.types))
    for old, new in course.swaps:
        renamed[renamed == old] = new
        natural[0, old] &= new not in course.barred

    doses = course.doses
    listed = doses.where(np.isin(doses.kind, list(held)) | (doses.time <= data.start[doses.subject]))
    listed = listed.joined(events.where(~dosed[data.kind] & ~data.scored)).sorted()
    touched = _differing(observed, doses, data)
    if agent is not None:
        touched[data.subject[np.isin(data.kind, [*agent.when, *ruled]) & data.scored]] = True
    starts = {stop: start for start, stop in stops.items()}
    named = tuple(sorted({starts.get(kind, kind) for kind in course.held | ruled}))
    label = "; ".join(map(_label, parts)) or "treat as observed"
    hindsight = any(edit.uses_hindsight for edit in edits) or sees == "state"
    extends = any(edit.extends for edit in edits) or sees == "nothing"
    return Plan(
        label, listed, natural, renamed, agent, sees, watcher, named, touched, course.at_edge, hindsight, extends
    )


def _label(part: Any) -> str:
    return getattr(part, "label", None) or str(part)


def _agent(parts: list[Any], problem: HawkesProblem) -> tuple[Agent | None, str | None, Structure]:
    if not parts:
        return None, None, problem.structure
    if all(isinstance(part, Rule) for part in parts):
        return make_agent(parts, problem.data), "nothing", problem.structure
    for part in parts:
        if not isinstance(part, Rule | Acts):
            raise InputError(
                f"{part!r} is not an intervention. Use one such as cf.Withhold('drug'), a rule or a policy."
            )
    if len(parts) > 1:
        raise InputError("A policy cannot be combined with other rules. Optimise all the rules together.")
    return parts[0].agent_in(problem), parts[0].sees, parts[0].problem.structure


def _differing(before: Rows, after: Rows, data: EventData) -> np.ndarray:
    """The subjects for whom two sorted tables of doses are not the same."""
    differs = np.bincount(before.subject, minlength=data.n_subjects) != np.bincount(
        after.subject, minlength=data.n_subjects
    )
    before, after = before.where(~differs[before.subject]), after.where(~differs[after.subject])
    differs[before.subject[(before.time != after.time) | (before.kind != after.kind)]] = True
    return differs
