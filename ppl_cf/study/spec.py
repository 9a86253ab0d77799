"""A study of events, read and checked in full before anything is fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ppl_cf.api.hawkes import Hawkes
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.replay import Rollouts
from ppl_cf.counterfactual.rules import Rule, make_agent
from ppl_cf.counterfactual.whatif import WhatIf, members_of
from ppl_cf.data.events import read_events
from ppl_cf.data.names import as_names
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.sensitivity_tipping import PLAUSIBLE_BIAS
from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.fitting.options import FitOptions
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within
from ppl_cf.policy.optimise import OptimizeOptions
from ppl_cf.policy.rewards import Reward, checked_reward
from ppl_cf.policy.value import RIVALS
from ppl_cf.study.document import Document, build, checked, hints_of, located, read_each, within
from ppl_cf.study.feasible import bound_model, check_grid, check_placebo, check_scoring, check_tuning
from ppl_cf.study.spelling import CHANGE_KEYS, POLICY, changes_from, model_from, reward_from, rule_from

TABLES = ("data", "model", "fit", "reward", "optimize", "evaluate", "sensitivity", "sweep")
LARGEST_SEED = 2**63 - 2  # replays hold a seed in 64 bits, and scoring also uses the next one
REPLAY_KEYS = hints_of(WhatIf.__init__, without=("self", "fit", "intervention"))
WHATIF_KEYS = {"name": str, "among": str | Sequence[str | int], "changes": Sequence[Mapping]}


class Asked(NamedTuple):
    """One [[whatif]]."""

    name: str
    changes: list[Any]
    among: Any
    keywords: Document  # of `counterfactual`


@dataclass(frozen=True)
class SensitivityChoice:
    """The [sensitivity] table. Only a placebo costs a further fit."""

    priors: bool = True
    tipping_point: bool = True
    plausible_bias: float = PLAUSIBLE_BIAS
    placebo: str | Sequence[str] = ()


@dataclass(frozen=True)
class Study:
    title: str
    seed: int
    data: EventData
    model: Hawkes
    fit: FitOptions
    whatifs: list[Asked]
    rules: list[Rule]
    reward: Reward | None  # None where the rules are only followed as written
    optimize: OptimizeOptions
    evaluate: Document | None  # keywords; None to skip it
    sensitivity: SensitivityChoice


def study_from(document: Document, path: Path) -> Study:
    """`path` names the study, and its folder is where the tables are looked for."""
    _check_outline(document)
    seed = document.get("seed", 0)
    check_seed(seed)

    def section[T](name: str, read: Callable[[Document], T]) -> T:
        with within(f"[{name}]"):
            return read(document.get(name, {}))

    model = section("model", model_from)
    fit = section("fit", lambda table: fit_options({"seed": seed} | table, model.priors))
    optimize = section("optimize", lambda table: _optimize_options({"seed": seed} | table))
    evaluate = section("evaluate", _evaluation)
    data = section("data", lambda table: _data(table, path.parent))
    problem = section("model", lambda _: bound_model(model, data))
    check_grid(problem)
    rules = read_each(document, "rule", lambda table: _rule(table, data))
    reward = section("reward", lambda table: _reward(table, data)) if "reward" in document else None
    whatifs = read_each(document, "whatif", lambda table: _asked({"seed": seed} | table, problem, rules))
    sensitivity = section("sensitivity", lambda table: _sensitivity(table, problem, seed))
    _check_parts_agree(document, whatifs, rules)
    if rules and reward is not None:
        check_tuning(data, rules, optimize)
        if evaluate is not None:
            section("evaluate", lambda _: check_scoring(problem, rules, optimize.seed))
    title = document.get("title", path.stem)
    return Study(
        title, seed, data, model, fit, whatifs, rules, reward if rules else None, optimize, evaluate, sensitivity
    )


def _check_outline(document: Document) -> None:
    for name in ("whatif", "rule"):
        if isinstance(document.get(name), dict):
            raise InputError(f"Write [[{name}]], with two brackets: there may be several.")
    for name in TABLES:
        if isinstance(document.get(name), list):
            raise InputError(f"Write [{name}], with one bracket: there is only one.")
    lists = dict.fromkeys(("whatif", "rule"), Sequence[Mapping])
    checked(document, {"title": str, "seed": int} | dict.fromkeys(TABLES, Mapping) | lists, required=["data"])


def require_own_names(what: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two {what} are called {name!r}. Give each a `name` of its own.")


def _check_parts_agree(document: Document, whatifs: list[Asked], rules: list[Rule]) -> None:
    require_own_names("what-ifs", [asked.name for asked in whatifs])
    changes = [change for asked in whatifs for change in asked.changes]
    tunes = "optimize" in document or "evaluate" in document or POLICY in changes
    if tunes and not rules:
        raise InputError("[optimize] and [evaluate] need a [[rule]].")
    if rules and "reward" not in document and (tunes or rules[0] not in changes):
        raise InputError("Optimising a [[rule]] needs a [reward], such as weights = { crisis = -1 }.")


def _data(table: Document, home: Path) -> EventData:
    hints = {"events": str} | hints_of(read_events, without=("table_or_path", "nodes"))
    keywords = located(checked(table, hints, required=["events"]), home)
    data = read_events(keywords.pop("events"), **keywords)
    if not data.scored.any() and not data.variables:
        raise InputError("No event lies after a subject's `start` and by its `end`, so there is nothing to fit.")
    return data


def fit_options(table: Document, priors: object) -> FitOptions:
    require_known(table.get("method", "map"), ("map", "nuts"), "method")
    options: FitOptions = build(FitOptions, table)
    if priors == "flat" and options.method == "nuts":
        raise InputError("NUTS needs proper priors, and [model] has flat ones.")
    return options


def check_seed(seed: int) -> None:
    require_count(seed, "seed", least=0)
    if seed > LARGEST_SEED:
        raise InputError(f"`seed` is at most {LARGEST_SEED}, not {seed}.")


def check_drawing(table: Document, least: int) -> None:
    check_seed(table.get("seed", 0))
    require_count(table.get("draws", least), "draws", least)
    require_within("draws", table.get("draws", least), "Ask for fewer `draws`.")


def _check_replay(table: Document) -> None:
    require_known(table.get("coupling", "separate"), ("separate", "gumbel"), "coupling")
    require_known(table.get("others", "respond"), ("respond", "hold"), "others")
    check_drawing(table, least=2)


def _optimize_options(table: Document) -> OptimizeOptions:
    options: OptimizeOptions = build(OptimizeOptions, table)
    _check_replay(table)
    return options


def _evaluation(table: Document) -> Document | None:
    keywords = checked(table, {"against": str | Sequence[str], "draws": int, "skip": bool})
    _check_replay(keywords)
    against = list(dict.fromkeys(["practice", *as_names(keywords.get("against"))]))
    for name in against:
        require_known(name, RIVALS, "rival")
    return None if keywords.pop("skip", False) else keywords | {"against": against}


def _rule(table: Document, data: EventData) -> Rule:
    rule = rule_from(table)
    make_agent([rule], data)
    return rule


def _reward(table: Document, data: EventData) -> Reward:
    reward = checked_reward(reward_from(table), data)
    if not any([*reward.values().values(), *reward.limits().values()]):
        raise InputError("The reward gives no event a weight, so every rule would score the same.")
    reward.score(Rollouts.observed(data), data)
    return reward


def _asked(table: Document, problem: HawkesProblem, rules: list[Rule]) -> Asked:
    table = checked(table, WHATIF_KEYS | REPLAY_KEYS | dict.fromkeys(CHANGE_KEYS, Any))
    keywords = {key: table[key] for key in REPLAY_KEYS if key in table}
    _check_replay(keywords)
    own, listed = {key: table[key] for key in CHANGE_KEYS if key in table}, table.get("changes", [])
    changes = [change for part in [own] * bool(own or not listed) + listed for change in changes_from(part, rules)]
    if POLICY in changes and sum(change == POLICY or isinstance(change, Rule) for change in changes) > 1:
        raise InputError("Follow either the rules as written or the policy, once.")
    data, among = problem.data, table.get("among", "all")
    if "subjects" in keywords:
        data = data.take(data.positions(keywords["subjects"]))
    # The rules as written touch the same subjects and doses as the policy will.
    stand_ins = [part for change in changes for part in (rules if change == POLICY else [change])]
    members_of(data, make_plan(stand_ins, problem.on(data), keywords.get("others", "respond")), among)
    label = "; ".join("follow the optimised rules" if change == POLICY else str(change) for change in changes)
    return Asked(table.get("name", label), changes, among, keywords)


def _sensitivity(table: Document, problem: HawkesProblem, seed: int) -> SensitivityChoice:
    choice: SensitivityChoice = build(SensitivityChoice, table)
    require_number(choice.plausible_bias, "`plausible_bias`", above=1)
    for name in as_names(choice.placebo):
        require_known(name, problem.data.treatments, "treatment")
        check_placebo(problem, name, seed)
    return choice
