"""Answers as a reader should meet them: the verdict first, and unsupported numbers folded away."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ppl_cf.policy import rewards
from ppl_cf.report import wording
from ppl_cf.report.blocks import Block, Bullets, Card, Fold, Table, Text, own_table

if TYPE_CHECKING:
    from ppl_cf.api.results import Counterfactual
    from ppl_cf.diagnostics.verdict import Verdict
    from ppl_cf.policy.policy import TunedRules
    from ppl_cf.policy.value import Value

UNVOUCHED = "The records cannot vouch for these rules. Do not act on them."
RIVALS = {
    "practice": "observed practice",
    "blind": "best rules blind to the state",
    "ceiling": "rules that see the state",
}


def unsupported(blocks: Sequence[Block]) -> Fold:
    return Fold("What the model would say", [Text("The records do not support these figures.", "aside"), *blocks])


def judged(title: str, verdict: Verdict, sentences: Sequence[tuple[str, str]], context: Sequence[Block] = ()) -> Card:
    """`sentences` pairs each outcome with what the model says of it."""
    if not verdict.answerable:
        everything = Bullets([text for _, text in sentences])
        return Card(title, [Text(verdict.headline, "fail"), unsupported([everything, *context])], "fail")
    blocks: list[Block] = [Bullets([text for name, text in sentences if name not in verdict.thin]), *context]
    if not verdict.thin:
        return Card(title, blocks)
    thin = Bullets([text for name, text in sentences if name in verdict.thin])
    return Card(title, [Text(verdict.headline, "warn"), *blocks, unsupported([thin])], "warn")


def whatif_title(label: str, name: str | None) -> str:
    return f"What if: {name or label}"


def whatif_card(whatif: Counterfactual, among: Any = "all", name: str | None = None) -> Card:
    context = [Text(wording.whom(whatif, among), "aside"), Text(" ".join(whatif.notes), "aside")]
    sentences = list(wording.changes(whatif, among).items())
    card = judged(whatif_title(whatif.plan.label, name), whatif.verdict, sentences, context)
    return card._replace(blocks=[*(Text(doubt, "fail") for doubt in whatif.fit.doubts()), *card.blocks])


def whatif_tables(whatif: Counterfactual, among: Any = "all") -> list[Block]:
    bounds = "Lower and upper bound the difference, with 90% probability."
    tables: list[Block] = [own_table(wording.quietly(whatif.summary, among), f"Events per subject. {bounds}")]
    if whatif.data.terminal:
        risks = wording.quietly(whatif.risks, among)
        tables.append(own_table(risks, f"Risks by the horizon, from 0 to 1. {bounds}"))
    return tables


def verdict_table(verdict: Verdict) -> Table:
    return own_table(verdict.table(), "Can these records answer the question?")


def rules_card(policy: TunedRules | None, value: Value | None) -> Card:
    blocks: list[Block] = [Text("These rules have not been scored against observed practice.", "warn")]
    shown_better = value is not None and value.beats_practice
    if value is not None:
        blocks = [Text(value.headline, "lead" if shown_better else "warn")]
    if policy is not None:
        blocks += [Bullets(wording.advice(policy)), Text(describe_reward(policy.reward), "aside")]
    doubts = policy.doubts if policy else ()
    notes = dict.fromkeys(note for one in (policy, value) if one for note in one.notes if note not in doubts)
    blocks += [Text(note, "aside") for note in notes]
    caveats = list(dict.fromkeys(caveat for one in (policy, value) if one for caveat in one.caveats))
    if caveats:
        blocks = [Text(UNVOUCHED, "fail"), Bullets(caveats), unsupported(blocks)]
    tone = "fail" if caveats else "" if shown_better else "warn"
    return Card("Which rule should we follow?", [*(Text(doubt, "fail") for doubt in doubts), *blocks], tone)


def describe_reward(reward: rewards.Reward) -> str:
    weights = ", ".join(f"{name} {wording.number(weight, '+')}" for name, weight in reward.values().items())
    if isinstance(reward, rewards.EventCount):
        return f"The reward counts each event with a weight: {weights}. The weights are judgements, not findings."
    if isinstance(reward, rewards.Custom):
        return f"The reward is the analyst's own function{f', plus {weights}' if weights else ''}."
    return f"The reward is {reward!r}."


def policy_tables(policy: TunedRules) -> list[Block]:
    unit = wording.unit_of(policy.problem.data)
    return [
        own_table(policy.bare_table(), f"The advice when the state is known for sure. Delays are in {unit}."),
        own_table(policy.support(), "How often each option was really given, soon after its trigger."),
    ]


def value_tables(value: Value) -> list[Block]:
    gains = value.table().rename(index=RIVALS).rename(columns={"probability": "chance of a gain"})
    return [
        own_table(gains, "Reward per subject. Lower and upper bound the gain, with 90% probability."),
        own_table(value.counts.rename(columns=RIVALS), "Events and doses per subject."),
    ]
