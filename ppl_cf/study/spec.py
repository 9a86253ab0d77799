"""A study of events, read and checked in full before anything is fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ppl_cf.api.hawkes import Hawkes
from ppl_cf.counterfactual.replay import Rollouts
from ppl_cf.counterfactual.rules import Rule, make_agent
from ppl_cf.data.events import read_events
from ppl_cf.data.names import as_names
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.sensitivity_tipping import PLAUSIBLE_BIAS
from ppl_cf.errors import InputError, require_known, require_number
from ppl_cf.fitting.options import FitOptions
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.policy.optimise import OptimizeOptions
from ppl_cf.policy.rewards import Reward, checked_reward
from ppl_cf.policy.value import RIVALS
from ppl_cf.study.document import Document, build, checked, hints_of, located, read_each, within
from ppl_cf.study.feasible import bound_model, check_grid, check_placebo, check_scoring, check_tuning
from ppl_cf.study.questions import Asked, Contrasted, check_replay, check_seed, contrast_from, whatif_from
from ppl_cf.study.spelling import POLICY, model_from, reward_from, rule_from

TABLES = ("data", "model", "fit", "reward", "optimize", "evaluate", "sensitivity", "sweep")
LISTS = ("whatif", "contrast", "rule")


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
    contrasts: list[Contrasted]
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
    whatifs = read_each(document, "whatif", lambda table: whatif_from({"seed": seed} | table, problem, rules))
    sensitivity = section("sensitivity", lambda table: _sensitivity(table, problem, seed))
    contrasts = read_each(document, "contrast", lambda table: contrast_from({"seed": seed} | table, problem, rules))
    _check_parts_agree(document, whatifs, contrasts, rules)
    if rules and reward is not None:
        check_tuning(data, rules, optimize)
        if evaluate is not None:
            section("evaluate", lambda _: check_scoring(problem, rules, optimize.seed))
    title = document.get("title", path.stem)
    return Study(
        title,
        seed,
        data,
        model,
        fit,
        whatifs,
        contrasts,
        rules,
        reward if rules else None,
        optimize,
        evaluate,
        sensitivity,
    )


def _check_outline(document: Document) -> None:
    for name in LISTS:
        if isinstance(document.get(name), dict):
            raise InputError(f"Write [[{name}]], with two brackets: there may be several.")
    for name in TABLES:
        if isinstance(document.get(name), list):
            raise InputError(f"Write [{name}], with one bracket: there is only one.")
    lists = dict.fromkeys(LISTS, Sequence[Mapping])
    checked(document, {"title": str, "seed": int} | dict.fromkeys(TABLES, Mapping) | lists, required=["data"])


def require_own_names(what: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two {what} are called {name!r}. Give each a `name` of its own.")


def _check_parts_agree(
    document: Document, whatifs: list[Asked], contrasts: list[Contrasted], rules: list[Rule]
) -> None:
    require_own_names("what-ifs", [asked.name for asked in whatifs])
    require_own_names("contrasts", [asked.name for asked in contrasts])
    changes = [change for asked in whatifs for change in asked.changes]
    changes += [change for asked in contrasts for change in asked.first + asked.second]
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


def _optimize_options(table: Document) -> OptimizeOptions:
    options: OptimizeOptions = build(OptimizeOptions, table)
    check_replay(table)
    return options


def _evaluation(table: Document) -> Document | None:
    keywords = checked(table, {"against": str | Sequence[str], "draws": int, "skip": bool})
    check_replay(keywords)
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


def _sensitivity(table: Document, problem: HawkesProblem, seed: int) -> SensitivityChoice:
    choice: SensitivityChoice = build(SensitivityChoice, table)
    require_number(choice.plausible_bias, "`plausible_bias`", above=1)
    for name in as_names(choice.placebo):
        require_known(name, problem.data.treatments, "treatment")
        check_placebo(problem, name, seed)
    return choice
