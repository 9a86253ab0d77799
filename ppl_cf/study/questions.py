"""The [[whatif]] and [[contrast]] tables of a study, read and checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ppl_cf.counterfactual.intervals import tails
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.rules import Rule
from ppl_cf.counterfactual.simulate import require_no_shift
from ppl_cf.counterfactual.strategies import DRAWS, horizon_of, require_within_horizon
from ppl_cf.counterfactual.whatif import WhatIf, members_of
from ppl_cf.data.subgroups import subgroups
from ppl_cf.errors import InputError, require_count, require_known
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within
from ppl_cf.study.document import Document, checked, hints_of, within
from ppl_cf.study.spelling import CHANGE_KEYS, POLICY, changes_from

LARGEST_SEED = 2**63 - 2  # replays hold a seed in 64 bits, and scoring also uses the next one
REPLAY_KEYS = hints_of(WhatIf.__init__, without=("self", "fit", "intervention"))
WHATIF_KEYS = {"name": str, "among": str | Sequence[str | int], "changes": Sequence[Mapping]}

SHOWN_KEYS = {"time": float, "by": str, "prob": float}
CONTRAST_KEYS = {"name": str, "draws": int, "seed": int} | dict.fromkeys(
    ("first", "second"), Mapping | Sequence[Mapping]
)


class Asked(NamedTuple):
    """One [[whatif]]."""

    name: str
    changes: list[Any]
    among: Any
    keywords: Document  # of `counterfactual`


class Contrasted(NamedTuple):
    """One [[contrast]]."""

    name: str
    first: list[Any]
    second: list[Any]
    keywords: Document  # of `contrast`
    shown: Document  # the keywords of its `summary`


def check_seed(seed: int) -> None:
    require_count(seed, "seed", least=0)
    if seed > LARGEST_SEED:
        raise InputError(f"`seed` is at most {LARGEST_SEED}, not {seed}.")


def check_drawing(table: Document, least: int) -> None:
    check_seed(table.get("seed", 0))
    require_count(table.get("draws", least), "draws", least)
    require_within("draws", table.get("draws", least), "Ask for fewer `draws`.")


def check_replay(table: Document) -> None:
    require_known(table.get("coupling", "separate"), ("separate", "gumbel"), "coupling")
    require_known(table.get("others", "respond"), ("respond", "hold"), "others")
    check_drawing(table, least=2)


def whatif_from(table: Document, problem: HawkesProblem, rules: list[Rule]) -> Asked:
    table = checked(table, WHATIF_KEYS | REPLAY_KEYS | dict.fromkeys(CHANGE_KEYS, Any))
    keywords = {key: table[key] for key in REPLAY_KEYS if key in table}
    check_replay(keywords)
    own, listed = {key: table[key] for key in CHANGE_KEYS if key in table}, table.get("changes", [])
    changes = [change for part in [own] * bool(own or not listed) + listed for change in changes_from(part, rules)]
    stand_ins = _stand_ins(changes, rules)
    data, among = problem.data, table.get("among", "all")
    if "subjects" in keywords:
        data = data.take(data.positions(keywords["subjects"]))
    members_of(data, make_plan(stand_ins, problem.on(data), keywords.get("others", "respond")), among)
    return Asked(table.get("name", _label(changes)), changes, among, keywords)


def _stand_ins(changes: list[Any], rules: list[Rule]) -> list[Any]:
    """The rules as written touch the same subjects and doses as the policy will."""
    if POLICY in changes and sum(change == POLICY or isinstance(change, Rule) for change in changes) > 1:
        raise InputError("Follow either the rules as written or the policy, once.")
    return [part for change in changes for part in (rules if change == POLICY else [change])]


def _label(changes: list[Any]) -> str:
    return "; ".join("follow the optimised rules" if change == POLICY else str(change) for change in changes)


def contrast_from(table: Document, problem: HawkesProblem, rules: list[Rule]) -> Contrasted:
    table, sides = checked(table, CONTRAST_KEYS | SHOWN_KEYS, required=["first"]), []
    for side in ("first", "second"):
        parts = table.get(side, [])
        with within(f"`{side}`"):
            changes = [
                change
                for part in ([parts] if isinstance(parts, dict) else parts)
                for change in changes_from(part, rules)
            ]
            require_no_shift(changes)
            make_plan(_stand_ins(changes, rules), problem)
        sides.append(changes)
    check_drawing(table, least=2)
    tails(table.get("prob", 0.9), table.get("draws", DRAWS))
    require_within_horizon(table.get("time"), horizon_of(problem.data))
    if "by" in table:
        subgroups(problem.data, table["by"])
    name = table.get("name", " against ".join(_label(changes) or "practice" for changes in sides))
    keywords = {key: value for key, value in table.items() if key in ("draws", "seed")}
    shown = {key: value for key, value in table.items() if key in SHOWN_KEYS}
    return Contrasted(name, sides[0], sides[1], keywords, shown)
