"""A policy in plain form: its rules, what was learned of them, and the model by which they follow the hidden state."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from ppl_cf.counterfactual.rules import NOTHING, Rule, make_agent
from ppl_cf.counterfactual.thresholds import Above, Below, Past
from ppl_cf.data.records import EventData
from ppl_cf.hawkes.structure import Parameters, ValueParameters
from ppl_cf.hawkes.terms.term import source_names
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
    "plateau": ("exposure_plateau", ("source",)),
    "covariate": ("covariate_effect", ("target", "covariate")),
    "modifier": ("modifier", ("target", "source", "modifying_covariate")),
    "initial": ("initial", ("state",)),
    "switch": ("switch_rate", ("state", "next_state")),
    "shift": ("switch_shift", ("state", "next_state", "source")),
    "timed": ("time_effect", ("target", "time_basis")),
    "onset": ("onset_rate", ("source",)),
    "gain": ("concentration_gain", ("source",)),
    "curvature": ("curvature", ("target", "source")),
    "frailty": ("frailty_loading", ("target",)),
    "amount_mean": ("amount_mean", ("state", "target")),
    "amount_sd": ("amount_sd", ("target", "turn")),
    "amount_effect": ("amount_effect", ("target", "amount_feature")),
}
# The same for its model of measured values.
BELIEF_IN_VALUES = {
    "mean": ("value_mean", ("state", "variable")),
    "noise": ("noise_variance", ("state", "variable")),
    "df": ("noise_df", ("variable",)),
    "robustness": ("robustness", ("variable",)),
    "timed": ("value_trend", ("variable", "time_basis")),
    "covariate": ("value_covariate", ("variable", "covariate")),
    "response": ("response", ("variable", "treatment", "response_half_life")),
    "subject_variance": ("subject_variance", ("variable",)),
    "drift_variance": ("drift_variance", ("variable",)),
    "process_variance": ("process_variance", ("variable",)),
    "process_decay": ("process_decay_rate", ("variable",)),
    "cross": ("coupling", ("variable", "other_variable")),
    "together": ("same_visit", ("variable", "other_variable")),
    "link": ("link", ("target", "variable", "shape")),
    "charted_link": ("charted_link", ("target", "variable", "shape")),
    "switch_link": ("switch_link", ("state", "next_state", "variable")),
    "between": ("between_visits", ("target",)),
}
LIMITS: dict[str, type[Past]] = {"below": Below, "above": Above}


def write_policy(policy: TunedRules) -> tuple[Section, Groups]:
    problem, reward, model = policy.problem, policy.reward, policy.tuned.agent.model
    if isinstance(reward, Custom):
        reward = replace(reward, function=None)
    # Whoever made the policy, no one's records are written.
    manifest, groups = write_hawkes(problem.on(problem.data.blank(1, problem.step)))
    manifest |= {
        "rules": [_write_rule(rule) for rule in policy.rules],
        "reward": _write_reward(reward),
        "optimizing": keywords_of(policy.options),
        "support": policy.tuned.support,
        "doubts": policy.doubts,
        "caveats": policy.caveats,
        "cautions": policy.cautions,
    }
    groups["policy"] = _write_tuned(policy.tuned, problem.data.types)
    if model is not None:
        variables = {name: (axes, getattr(model, field)) for field, (name, axes) in BELIEF.items()}
        if model.values is not None:
            variables |= {
                name: (axes, getattr(model.values, field)) for field, (name, axes) in BELIEF_IN_VALUES.items()
            }
        types, covariates = list(problem.data.types), np.array(problem.data.covariate_names, str)
        sources = source_names(problem.structure, problem.data)
        groups["belief"] = xr.Dataset(variables, {"target": types, "source": sources, "covariate": covariates})
    return manifest, groups


def _write_rule(rule: Rule) -> Section:
    when = rule.when if isinstance(rule.when, str) else kind_and_keywords(rule.when, LIMITS)
    return keywords_of(rule) | {"when": when}


def _read_rule(section: Section) -> Rule:
    when = section["when"] if isinstance(section["when"], str) else from_kind_and_keywords(section["when"], LIMITS)
    return from_keywords(Rule, section | {"when": when})


def _write_reward(reward: Reward) -> Section:
    """A JSON key is text, so weights on thresholds stand apart."""
    section = kind_and_keywords(reward, REWARDS)
    if limits := [(kind_and_keywords(limit, LIMITS), weight) for limit, weight in reward.limits().items()]:
        section |= {"weights": reward.values(), "time_past": limits}
    return section


def _read_reward(section: Section) -> Reward:
    keywords = dict(section)
    for limit, weight in keywords.pop("time_past", ()):
        keywords["weights"] = keywords["weights"] | {from_kind_and_keywords(limit, LIMITS): weight}
    return from_kind_and_keywords(keywords, REWARDS)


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
    if np.ptp(agent.threshold_bounds, axis=1).any():
        variables["threshold_position"] = "rule", agent.threshold
        variables["path_threshold_position"] = (*step, "rule"), path.threshold
    if not np.isnan(agent.amount_bounds).all():
        variables |= {"amount_position": (delay, agent.amount), "path_amount_position": (step + delay, path.amount)}
    if len(agent.reads):
        slope = ("rule", "reading", "decision")
        variables |= {"slopes": (slope, agent.slopes), "path_slopes": (step + slope, path.slopes)}
    treatments = np.where(agent.options == NOTHING, "", np.array(types)[agent.options])
    return xr.Dataset(variables, {"treatment": (("rule", "option"), treatments)})


def read_policy(manifest: Section, arrays: Mapping[str, Arrays]) -> TunedRules:
    problem, learned = read_hawkes(manifest, arrays), arrays["policy"]
    rules = tuple(map(_read_rule, manifest["rules"]))
    agent, steps = _read_agent(rules, problem.data, learned, arrays.get("belief")), learned["path_value"].shape
    path = whole(
        Progress,
        value=learned["path_value"],
        signal_to_noise=learned["path_signal_to_noise"],
        logits=learned["path_logits"],
        position=learned["path_delay_position"],
        threshold=learned.get("path_threshold_position", np.full(learned["path_logits"].shape[:3], 0.5)),
        amount=learned.get("path_amount_position", np.full((*steps, *agent.amount.shape), 0.5)),
        slopes=learned.get("path_slopes", np.zeros((*steps, *agent.slopes.shape))),
    )
    tuned = whole(
        Tuned,
        agent=agent,
        support=manifest["support"],
        progress=path,
        restart_values=learned["restart_value"],
    )
    return whole(
        TunedRules,
        rules=rules,
        reward=_read_reward(manifest["reward"]),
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
        values = None
        if data.variables:
            values = whole(ValueParameters, **{field: belief[name] for field, (name, _) in BELIEF_IN_VALUES.items()})
        model = whole(Parameters, values=values, **{field: belief[name] for field, (name, _) in BELIEF.items()})
    untuned = make_agent(rules, data, learned["logits"].shape[1])
    return untuned._replace(
        amount=learned.get("amount_position", untuned.amount),
        slopes=learned.get("slopes", untuned.slopes),
        allowed=learned["allowed"],
        logits=learned["logits"],
        position=learned["delay_position"],
        threshold=learned.get("threshold_position", np.full(len(rules), 0.5)),
        spread=float(learned["delay_spread"]),
        model=model,
    )
