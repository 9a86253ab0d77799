"""Answers as a reader should meet them: the verdict first, and unsupported numbers folded away."""

from collections.abc import Sequence

import numpy as np

from ppl_cf.data.ids import Among
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.digits import number
from ppl_cf.fitting.problem import Problem
from ppl_cf.policy import rewards
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.value import Value
from ppl_cf.report import wording
from ppl_cf.report.blocks import Block, Bullets, Card, Change, Fold, Table, Text, own_table
from ppl_cf.report.results import FitResult, WhatIfResult

UNVOUCHED = "The records cannot vouch for these rules. Do not act on them."
UNSCORED = "This does not say whether the rules beat observed practice. Evaluate them before acting on them."
CEILING = "No one can follow these rules."
BY_BELIEF = "The state is hidden. For a real subject, the rules blend this advice by how likely the record makes each."
RIVALS = {
    "practice": "observed practice",
    "blind": "best rules blind to the state",
    "ceiling": "rules that see the state",
}


def unsupported(blocks: Sequence[Block]) -> Fold:
    return Fold("What the model would say", [Text("The records do not support these figures.", "aside"), *blocks])


def judged(title: str, verdict: Verdict, sentences: Sequence[tuple[str, str]], context: Sequence[Block] = ()) -> Card:
    """`sentences` pairs each outcome with what the model says of it."""
    remedies = [Text(remedy, "caveat") for remedy in verdict.remedies]
    if not verdict.answerable:
        everything = Bullets([text for _, text in sentences])
        return Card(title, [Text(verdict.headline, "fail"), *remedies, unsupported([everything, *context])], "fail")
    answered = Bullets([text for name, text in sentences if verdict.answers(name)])
    if not verdict.refused:
        trust = [Text(verdict.headline, "warn" if verdict.cautions else "trust")] if verdict.findings else []
        return Card(title, [answered, *trust, *context])
    refused = Bullets([text for name, text in sentences if not verdict.answers(name)])
    return Card(title, [answered, Text(verdict.headline, "warn"), *context, *remedies, unsupported([refused])], "warn")


def whatif_title(label: str, name: str | None) -> str:
    return f"What if: {name or label}"


def with_doubts(card: Card, doubts: Sequence[str]) -> Card:
    blocks = [*(Text(doubt, "fail") for doubt in doubts), *card.blocks]
    return card._replace(blocks=blocks, tone=card.tone or ("warn" if doubts else ""))


def unless_from(fit: FitResult[Problem], source: FitResult[Problem], card: Card) -> Card:
    """The card, with a doubt if its `source` is not the page's fit."""
    own, theirs = fit.centre, source.centre
    if theirs.keys() == own.keys() and all(np.array_equal(theirs[site], own[site]) for site in own):
        return card
    return with_doubts(card, ["This comes from another fit than the one that this page describes."])


def whatif_card(whatif: WhatIfResult, among: Among = "all", name: str | None = None) -> Card:
    doubts = whatif.fit.doubts()
    context = [Text(wording.whom(whatif, among), "aside")]
    context += [Text(note, "caveat") for note in whatif.notes if note not in doubts]
    sentences = list(wording.changes(whatif, among).items())
    card = judged(whatif_title(whatif.plan.label, name), whatif.verdict, sentences, context)
    return with_doubts(card._replace(changes=_changes(whatif, among, name or whatif.plan.label)), doubts)


def _changes(whatif: WhatIfResult, among: Among, question: str) -> list[Change]:
    data, changes = whatif.data, []
    tables = [(wording.quietly(whatif.summary, among).loc[wording.outcome_rows(data)], 1, "{} per subject")]
    if data.terminal:
        tables.append((wording.quietly(whatif.risks, among), 100, "risk of {} (%)"))
    for table, scale, measure in tables:
        for row in table.itertuples():
            if whatif.verdict.answers(row.Index):
                figures = row.observed, row.counterfactual, row.observed + row.lower, row.observed + row.upper
                changes.append(Change(question, measure.format(row.Index), *(scale * float(one) for one in figures)))
    return changes


def whatif_tables(whatif: WhatIfResult, among: Among = "all") -> tuple[list[Block], list[Block]]:
    """The rows that the records support, and those that they do not."""
    tables = {"Events per subject.": wording.quietly(whatif.summary, among)}
    if whatif.data.terminal:
        tables["Risks by the horizon, from 0 to 1."] = wording.quietly(whatif.risks, among)
    sound: list[Block] = []
    doubted: list[Block] = []
    for subject, frame in tables.items():
        caption = f"{subject} Lower and upper bound the difference, with 90% probability."
        answered = frame.index.map(whatif.verdict.answers).to_numpy(bool)
        for blocks, rows in ((sound, frame[answered]), (doubted, frame[~answered])):
            blocks += [own_table(rows, caption)] if len(rows) else []
    return sound, doubted


def verdict_table(verdict: Verdict) -> Table:
    return own_table(verdict.table(), "Can these records answer the question?")


def rules_card(policy: TunedRules | None, value: Value | None) -> Card:
    given = [one for one in (policy, value) if one]
    is_ceiling = policy is not None and policy.sees == "state"
    sound = value is not None and value.beats_practice and not is_ceiling
    blocks: list[Block] = [Text(CEILING, "fail")] if is_ceiling else []
    blocks.append(Text(value.headline if value else UNSCORED, "lead" if sound else "warn"))
    # A value's notes hold the doubts of each fit behind it.
    failures = [note for note in value.notes if "did not converge" in note] if value else []
    doubts = list(dict.fromkeys([*(policy.doubts if policy else ()), *failures]))
    if policy:
        blocks.append(Bullets(wording.advice(policy)))
        blocks += [Text(note) for note in policy.notes if note not in doubts]
        if policy.sees == "history" and policy.problem.components > 1:
            blocks.append(Text(BY_BELIEF, "aside"))
        blocks.append(Text(describe_reward(policy.reward), "aside"))
    blocks += [Text(note, "aside") for note in (value.notes if value else ()) if note not in doubts]
    if caveats := list(dict.fromkeys(caveat for one in given for caveat in one.caveats)):
        blocks = [Text(UNVOUCHED, "fail"), Bullets(caveats), unsupported(blocks)]
    tone = "fail" if caveats else "" if sound else "warn"
    return with_doubts(Card("Which rule should we follow?", blocks, tone), doubts)


def describe_reward(reward: rewards.Reward) -> str:
    weights = ", ".join(f"{name} {number(weight, '+')}" for name, weight in reward.values().items())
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
    gains = value.bare_table().rename(index=RIVALS).rename(columns={"probability": "chance of a gain"})
    return [
        own_table(gains, "Reward per subject. Lower and upper bound the gain, with 90% probability."),
        own_table(value.counts.rename(columns=RIVALS), "Events and doses per subject."),
    ]
