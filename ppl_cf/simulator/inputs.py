"""What the simulator is handed, and the arrays in which it works."""

from typing import NamedTuple

import numpy as np

from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.structure import Parameters
from ppl_cf.simulator.decisions import Agent, Dosing, Watch
from ppl_cf.simulator.filtering import Filter
from ppl_cf.simulator.intensity import History, Model, Roles, Wiring

SEES = ("nothing", "state", "history")
SEES_NOTHING, SEES_STATE, SEES_HISTORY = range(3)
# Rules that keep no belief are handed this all the same, so that the simulator compiles only once.
NO_MODEL = Model(
    Parameters._make(
        [*(np.ones((1,) * axes) for axes in (2, 3, 1, 3, 1, 1, 2, 3, 1, 2, 3, 2, 1, 1, 2, 1, 2, 2, 2)), None]
    ),
    Wiring._make([*(np.zeros(0, np.uint64) for _ in range(5)), np.zeros(0, bool)]),
    AmountScales(*np.zeros((4, 0))),
    np.zeros((0, 0)),
    np.zeros((0, 0, 0)),
    np.zeros(0),
    1.0,
)


class Records(NamedTuple):
    """A timeline's rows, flat, with each subject's from `first[subject]` on."""

    time: np.ndarray  # [row] at which it ends
    kind: np.ndarray
    amount: np.ndarray  # empty if no treatment has any
    switch: np.ndarray
    factual: np.ndarray  # within the real record
    recorded: np.ndarray  # [row, type]
    steps: np.ndarray  # [row, time term]
    visit: np.ndarray  # [row] which it is, or NONE
    renews: np.ndarray  # whether levels are worked out afresh as it begins
    by_choice: np.ndarray  # whether its event was chosen at a visit
    first: np.ndarray
    start: np.ndarray  # [subject]
    end: np.ndarray  # of the real record
    covariates: np.ndarray  # [subject, covariate]
    recorded_share: np.ndarray  # [subject, type] beyond the real record


class Action(NamedTuple):
    """The intervention, but for its rules."""

    time: np.ndarray  # [listed event]: the history, and the doses that are not left to the model
    kind: np.ndarray
    amount: np.ndarray
    first: np.ndarray  # [subject + 1]
    natural: np.ndarray  # [beyond or within the real record, type] whether the model draws it
    given_as: np.ndarray  # [type] what an event that the model draws becomes
    runs_like: np.ndarray  # [type] the infusion whose stop ends a listed or ruled start of this one
    begins: np.ndarray  # [subject] when rules take over
    frequency: np.ndarray  # [type] a factor on its rate
    strength: np.ndarray  # [type] a factor on its amount
    scales_history: bool  # whether that holds before `begins` too


class Setting(NamedTuple):
    """All that is the same in every rollout."""

    records: Records
    action: Action
    roles: Roles
    wiring: Wiring
    amounts: AmountScales
    choices: np.ndarray  # the types that are decided at visits
    visit_gap: float
    step: float
    tick: float  # to which times are rounded up, or 0
    is_factual: bool  # whether there is a real record after the start
    redraws_state: bool  # after every event
    pooled: int  # so many of the first types are thinned together, under the Gumbel coupling
    sees: int
    watcher: Model  # by which rules keep their belief
    watcher_nodes: np.ndarray  # as in `Filter`
    watcher_has_chain: bool
    watcher_steps: np.ndarray  # [row, time term] of its own model


class Jobs(NamedTuple):
    """One entry for each rollout."""

    subject: np.ndarray
    draw: np.ndarray  # which of the parameters and state paths at hand
    noise_key: np.ndarray  # of the world's noise
    choice_key: np.ndarray  # of the rules' choices


class Workspace(NamedTuple):
    real: History
    replayed: History
    watch: Watch
    chosen: np.ndarray  # [type] doses that the present visit has decided on
    may_choose: np.ndarray  # as `at_risk`, for a choice at a visit
    could_choose: np.ndarray  # whether the real world had that choice
    values: np.ndarray  # [variable] of the present visit
    watcher: Filter
    dosing: Dosing
    runs_like: np.ndarray  # [type] as in `Action`, for the run that is under way
    deferred: np.ndarray  # events drawn in this tick, which are recorded at its end
    covariate_ratio: np.ndarray
    scale: np.ndarray
    recorded: np.ndarray  # the chance that an event would be recorded
    at_risk: np.ndarray  # the same, where the model may draw it in the replay; else 0
    bounds: np.ndarray
    real_rates: np.ndarray
    rates: np.ndarray
    real_chances: np.ndarray  # [state]
    chances: np.ndarray
    triggered: np.ndarray  # [rule]
    features: np.ndarray  # [feature]
    readings: np.ndarray  # [reading] as in `Agent.reads`
    option_chances: np.ndarray  # [option]


def new_history(types: int, sources: int, variables: int) -> History:
    return History(
        decayed=np.zeros(sources),
        exposure=np.zeros(sources),
        held=np.zeros(sources, np.bool_),
        compartments=np.zeros((sources, 4)),
        flow=np.zeros(types),
        running=np.zeros(types, np.bool_),
        spent=np.zeros(types, np.bool_),
        tied=np.zeros(types),
        jump=np.zeros(types),
        largest=np.zeros(types),
        previous=np.zeros(types),
        frailty_ratio=np.ones(types),
        level_ratio=np.ones(types),
        level=np.zeros(variables),
        own_effect=np.zeros((types, sources)),
    )


def new_workspace(setting: Setting, agent: Agent, states: int, variables: int) -> Workspace:
    types, watched = len(setting.roles.terminal), len(setting.watcher.parameters.initial)
    rules, features, options = agent.logits.shape
    sources, watched_sources = len(setting.wiring.type_of), len(setting.watcher.wiring.type_of)
    nodes = setting.watcher_nodes.shape[1]
    return Workspace(
        real=new_history(types, sources, variables),
        replayed=new_history(types, sources, variables),
        watch=Watch(
            agent.variable,
            agent.sign,
            agent.lasting,
            np.zeros(rules),
            np.zeros(rules),
            np.zeros(rules, np.bool_),
            np.zeros(variables),
        ),
        chosen=np.zeros(types),
        may_choose=np.zeros(types),
        could_choose=np.zeros(types, np.bool_),
        values=np.zeros(variables),
        watcher=Filter(
            model=setting.watcher,
            nodes=setting.watcher_nodes,
            history=new_history(types, watched_sources, variables),
            covariate_ratio=np.zeros(types),
            scale=np.zeros(types),
            joint=np.zeros((nodes, watched)),
            belief=np.zeros(watched),
            average=new_history(types, watched_sources, variables),
            likelihood=np.zeros((nodes, watched)),
            by_state=np.zeros(watched),
        ),
        dosing=Dosing(np.zeros(types), np.zeros(types), np.zeros(types), np.zeros(types)),
        runs_like=np.zeros(types, np.int64),
        deferred=np.zeros(types),
        covariate_ratio=np.zeros(types),
        scale=np.zeros(types),
        recorded=np.zeros(types),
        at_risk=np.zeros(types),
        bounds=np.zeros(types),
        real_rates=np.zeros(types),
        rates=np.zeros(types),
        real_chances=np.zeros(states),
        chances=np.zeros(states),
        triggered=np.zeros(rules, np.bool_),
        features=np.ones(features),
        readings=np.zeros(len(agent.reads)),
        option_chances=np.zeros(options),
    )
