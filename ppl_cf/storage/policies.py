"""A policy in plain form: its rules, what was learned of them, and the model by which they follow the hidden state."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from ppl_cf.counterfactual.rules import NOTHING, Rule, make_agent
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Parameters
from ppl_cf.policy.optimise import OptimizeOptions, Progress, Tuned
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.rewards import Custom, EventCount, GoodShare, Reward, SquaredLoss, SurvivalTime
from ppl_cf.simulator.decisions import Agent
from ppl_cf.storage.hawkes import read_hawkes, write_hawkes
from ppl_cf.storage.plain import (
    Arrays,
    Groups,
    Section,
    from_keywords,
    from_kind_and_keywords,
    keywords_of,
    kind_and_keywords,
    whole,
)

REWARDS: dict[str, type[Reward]] = {
    "event_count": EventCount,
    "good_share": GoodShare,
    "squared_loss": SquaredLoss,
    "survival_time": SurvivalTime,
    "custom": Custom,
}
# Each of the model's coefficients: its variable in the group "belief", and that variable's axes.
BELIEF = {
    "baseline": ("baseline", ("state", "target")),
    "excitation": ("excitation", ("state", "target", "source")),
    "decay": ("excitation_decay_rate", ("source",)),
    "effect": ("log_rate_ratio", ("state", "target", "source")),
    "fade": ("exposure_decay_rate", ("source",)),
    "covariate": ("covariate_effect", ("target", "covariate")),
    "initial": ("initial", ("state",)),
    "switch": ("switch_rate", ("state", "next_state")),
    "shift": ("switch_shift", ("state", "next_state", "source")),
    "timed": ("time_effect", ("target", "time_basis")),
}


def write_policy(policy: TunedRules) -> tuple[Section, Groups]:
    problem, reward, model = policy.problem, policy.reward, policy.tuned.agent.model
    if isinstance(reward, Custom):
        reward = replace(reward, function=None)
    # Whoever made the policy, no one's records are written.
    manifest, groups = write_hawkes(problem.on(problem.data.blank(1, problem.step)))
    manifest |= {
        "rules": [keywords_of(rule) for rule in policy.rules],
        "reward": kind_and_keywords(reward, REWARDS),
        "optimizing": keywords_of(policy.options),
        "support": policy.tuned.support,
        "doubts": policy.doubts,
        "caveats": policy.caveats,
        "cautions": policy.cautions,
    }
    groups["policy"] = _write_tuned(policy.tuned, problem.data.types)
    if model is not None:
        variables = {name: (axes, getattr(model, field)) for field, (name, axes) in BELIEF.items()}
        types, covariates = list(problem.data.types), np.array(problem.data.covariate_names, str)
        groups["belief"] = xr.Dataset(variables, {"target": types, "source": types, "covariate": covariates})
    return manifest, groups


def _write_tuned(tuned: Tuned, types: tuple[str, ...]) -> xr.Dataset:
    """A rule's options are nothing, and then its treatments in the order of `give`. Blind rules have one state."""
    agent, path = tuned.agent, tuned.progress
    step, choice, delay = ("restart", "step"), ("rule", "state", "option"), ("rule", "state")
    variables = {
        "allowed": (choice, agent.allowed),
        "logits": (choice, agent.logits),
        "delay_position": (delay, agent.position),
        "delay_spread": ((), agent.spread),
        "restart_value": ("restart", tuned.restart_values),
        "path_value": (step, path.value),
        "path_signal_to_noise": (step, path.signal_to_noise),
        "path_logits": (step + choice, path.logits),
        "path_delay_position": (step + delay, path.position),
    }
    treatments = np.where(agent.options == NOTHING, "", np.array(types)[agent.options])
    return xr.Dataset(variables, {"treatment": (("rule", "option"), treatments)})


def read_policy(manifest: Section, arrays: Mapping[str, Arrays]) -> TunedRules:
    problem, learned = read_hawkes(manifest, arrays), arrays["policy"]
    rules = tuple(from_keywords(Rule, rule) for rule in manifest["rules"])
    path = whole(
        Progress,
        value=learned["path_value"],
        signal_to_noise=learned["path_signal_to_noise"],
        logits=learned["path_logits"],
        position=learned["path_delay_position"],
    )
    tuned = whole(
        Tuned,
        agent=_read_agent(rules, problem.data, learned, arrays.get("belief")),
        support=manifest["support"],
        progress=path,
        restart_values=learned["restart_value"],
    )
    return whole(
        TunedRules,
        rules=rules,
        reward=from_kind_and_keywords(manifest["reward"], REWARDS),
        options=from_keywords(OptimizeOptions, manifest["optimizing"]),
        tuned=tuned,
        problem=problem,
        doubts=tuple(manifest["doubts"]),
        caveats=tuple(manifest["caveats"]),
        cautions=tuple(manifest["cautions"]),
    )


def _read_agent(rules: tuple[Rule, ...], data: EventData, learned: Arrays, belief: Arrays | None) -> Agent:
    model = None
    if belief is not None:
        model = whole(Parameters, **{field: belief[name] for field, (name, _) in BELIEF.items()})
    return make_agent(rules, data)._replace(
        allowed=learned["allowed"],
        logits=learned["logits"],
        position=learned["delay_position"],
        spread=float(learned["delay_spread"]),
        model=model,
    )
