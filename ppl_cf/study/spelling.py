"""How a study file spells priors, models, interventions, rules and rewards."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import numpyro.distributions as dist

from ppl_cf.api.hawkes import Hawkes
from ppl_cf.compute import precision
from ppl_cf.counterfactual.interventions import AsObserved, Scale, Schedule, Shift, Swap, Withhold
from ppl_cf.counterfactual.rules import Rule
from ppl_cf.counterfactual.thresholds import Above, Below, Past
from ppl_cf.errors import InputError, require_known
from ppl_cf.policy.rewards import EventCount, GoodShare, Reward, SquaredLoss, SurvivalTime
from ppl_cf.study.document import Document, build, checked, hints_of, within

DISTRIBUTIONS = (
    *("Normal", "StudentT", "Cauchy", "Laplace", "Uniform", "Dirichlet"),
    *("LogNormal", "LogUniform", "HalfNormal", "HalfCauchy", "Exponential", "Gamma", "InverseGamma", "Weibull", "Beta"),
)
EDITS: dict[str, Any] = {"withhold": Withhold, "shift": Shift, "swap": Swap, "schedule": Schedule, "scale": Scale}
VERBS = (*EDITS, "as_observed", "follow", "rule")
CHANGE_KEYS = (*VERBS, *(item.name for kind in EDITS.values() for item in fields(kind)[1:]))
REWARDS = {"count": EventCount, "good_share": GoodShare, "squared_loss": SquaredLoss, "survival": SurvivalTime}
SIDES = {"below": Below, "above": Above}
POLICY = "policy"  # stands for the optimised rules, until there are some


def priors_from(table: Any) -> Any:
    """NumPyro distributions by name. Anything but a table is left for the model to judge."""
    if not isinstance(table, dict):
        return table
    priors = {}
    for name, written in table.items():
        with within(f"the prior for {name!r}"):
            priors[name] = _distribution(written)
    return priors


def _distribution(table: Any) -> dist.Distribution:
    if not isinstance(table, dict) or "distribution" not in table:
        raise InputError('Write a table such as { distribution = "Normal", loc = 0, scale = 1 }.')
    require_known(table["distribution"], DISTRIBUTIONS, "distribution")
    kind = getattr(dist, table["distribution"])
    parameters = {name: inspect.signature(kind.__init__).parameters[name] for name in kind.arg_constraints}
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    numbers = dict.fromkeys(parameters, float | Sequence[float | Sequence[float]])
    written = checked({key: value for key, value in table.items() if key != "distribution"}, numbers, required)
    try:
        with precision():
            values = {key: np.asarray(value, float) for key, value in written.items()}
            prior = kind(**values, validate_args=True)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
    if not all(np.isfinite(value).all() for value in values.values()):
        raise InputError("Its numbers must be finite.")
    if "high" in parameters and np.any(prior.low >= prior.high):
        raise InputError("`low` must be below `high`.")
    with precision():
        return kind(**values)


def model_from(table: Document) -> Hawkes:
    table = checked(table, hints_of(Hawkes) | {"priors": str | Mapping})
    pairs = {}
    for pair, link in table.get("pairs", {}).items():
        if pair.count("->") != 1:
            raise InputError(f'Each key of `pairs` is "source -> target", not {pair!r}.')
        pairs[tuple(name.strip() for name in pair.split("->"))] = link
    table.update(pairs=pairs, priors=priors_from(table.get("priors")))
    return Hawkes(**table)


def rule_from(table: Document) -> Rule:
    hints = hints_of(Rule) | {"when": str | Mapping, "give": str | Sequence[str], "delay": float | Sequence[float]}
    table = checked(table, hints, required=("when", "give"))
    table["give"] = [None if name == "nothing" else name for name in _listed(table["give"])]
    if not isinstance(table["when"], str):
        table["when"] = _condition(table["when"])
    return Rule(**table)


def _condition(table: Document) -> Past:
    thresholds = dict.fromkeys(SIDES, float | Sequence[float])
    table = checked(table, {"name": str, "lasting": float} | thresholds, required=["name"])
    sides = [side for side in SIDES if side in table]
    if len(sides) != 1:
        raise InputError('Give one of `below` and `above`, as in { name = "map", below = 65 }.')
    return SIDES[sides[0]](table["name"], table[sides[0]], table.get("lasting", 0.0))


def reward_from(table: Document) -> Reward:
    kind = table.get("kind", "count")
    require_known(str(kind), REWARDS, "kind")
    keywords = {key: value for key, value in table.items() if key != "kind"}
    if kind != "count" or "time_past" not in keywords:
        return build(REWARDS[kind], keywords)
    keywords = checked(keywords, {"weights": Mapping[str, float], "time_past": Sequence[Mapping]})
    weights = dict(keywords.get("weights", {}))
    for entry in keywords["time_past"]:
        condition = dict(entry)
        weight = condition.pop("weight", None)
        weights[_condition(condition)] = weight
    return EventCount(weights)


def changes_from(table: Document, rules: Sequence[Rule]) -> list[Any]:
    """The interventions that one table spells."""
    checked(table, dict.fromkeys(CHANGE_KEYS, Any))
    verbs = [key for key in table if key in VERBS]
    if len(verbs) != 1:
        raise InputError(f"Give exactly one of {', '.join(VERBS)}. For several, write changes = [{{...}}, {{...}}].")
    verb = verbs[0]
    if verb == "as_observed":
        if table != {verb: True}:
            raise InputError("Write as_observed = true, and no other change.")
        return [AsObserved()]
    if verb == "rule":
        return [rule_from(checked(table, {verb: Mapping})[verb])]
    if verb == "follow":
        require_known(checked(table, {verb: str})[verb], ("rules", POLICY), "thing to follow")
        if not rules:
            raise InputError("There is no [[rule]] to follow.")
        return [POLICY] if table[verb] == POLICY else list(rules)
    first = fields(EDITS[verb])[0].name
    checked(table, {verb: str | Sequence[str]} | hints_of(EDITS[verb], without=[first]))
    if not table[verb]:
        raise InputError(f"`{verb}` names no treatment.")
    rest = {key: value for key, value in table.items() if key != verb}
    return [build(EDITS[verb], {first: name, **rest}) for name in _listed(table[verb])]


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names
