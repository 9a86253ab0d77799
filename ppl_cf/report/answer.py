"""The report's first part: the answers, with one picture near the top and each caveat once."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from ppl_cf.report.blocks import Block, Bullets, Card, Picture, Text, picture
from ppl_cf.report.wording import listed

VERDICT_TONES = ("trust", "warn", "fail")


def changes_picture(cards: Sequence[Card]) -> Picture | None:
    """Of the what-ifs that the records can answer."""
    from ppl_cf.report.changes_plot import plot_changes

    changes = [change for card in cards for change in card.changes]
    return picture(plot_changes(changes)) if changes else None


def opens_with_a_picture(cards: Sequence[Card]) -> bool:
    return bool(cards) and any(isinstance(block, Picture) for block in cards[0].blocks)


def answer_blocks(cards: Sequence[Card], lead: Picture | None, checks: pd.DataFrame) -> list[Block]:
    if not cards:
        return [Text("No treatment acts on an outcome in this model, so there is no effect to report.")]
    (first, *others), shared = _with_each_caveat_once(cards)

    said = " ".join(block.text for card in cards for block in card.blocks if isinstance(block, Text))
    if warned := [name for name in checks.index[checks["verdict"] == "warn"] if name not in said]:
        shared.append(Text(f"Other checks give reason for caution: {listed(warned)}. See Checks, below.", "warn"))
    return [first, *([] if lead is None else [lead]), *others, *shared]


def _tone(block: Block) -> str:
    return block.tone if isinstance(block, Text) else ""


def _with_each_caveat_once(cards: Sequence[Card]) -> tuple[list[Card], list[Block]]:
    """The cards without the caveats that several share, and those caveats. A repeated verdict is only referred to."""
    holders: dict[Block, list[Card]] = defaultdict(list)
    for card in cards:
        for block in card.blocks:
            if _tone(block) in ("caveat", *VERDICT_TONES):
                holders[block].append(card)
    shared = [block for block, own in holders.items() if _tone(block) == "caveat" and len(own) > 1]

    def referred(item: str) -> str:
        """The rules' card lists each treatment's verdict."""
        for block, own in holders.items():
            if isinstance(block, Text) and item.endswith(f": {block.text}"):
                return item.replace(block.text, f"for the reason given under “{own[0].title}”.")
        return item

    def shortened(block: Block, card: Card) -> Block:
        if isinstance(block, Bullets):
            return Bullets([referred(item) for item in block.items])
        if not isinstance(block, Text) or block.tone not in VERDICT_TONES or holders[block][0] is card:
            return block
        is_refusal = card.tone == block.tone == "fail"
        lead = "No answer, for the reason given" if is_refusal else "The same holds here as"
        return Text(f"{lead} under “{holders[block][0].title}”.", block.tone)

    kept = [card._replace(blocks=[shortened(one, card) for one in card.blocks if one not in shared]) for card in cards]
    by_whom: dict[str, list[str]] = defaultdict(list)
    for block in shared:
        assert isinstance(block, Text)
        titles = [f"“{card.title}”" for card in holders[block]]
        by_whom["each answer above" if len(titles) == len(cards) else listed(titles)].append(block.text)
    return kept, [Text(f"For {whom}: {' '.join(texts)}", "caveat") for whom, texts in by_whom.items()]
