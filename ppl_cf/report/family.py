"""What a report needs to know of a model family."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

import pandas as pd

from ppl_cf.data.ids import Among
from ppl_cf.report.blocks import Block, Card, Part

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Question[WhatIfT](NamedTuple):
    """A what-if, under a name of your own, averaged over the subjects `among`."""

    name: str | None
    whatif: WhatIfT
    among: Among = "all"


class Family[WhatIfT](Protocol):
    whatif_type: type

    def size(self) -> str: ...
    def assumptions(self) -> list[str]: ...
    def data(self) -> list[Block]: ...
    def methods(self) -> list[Block]: ...
    def model_parts(self) -> list[Part]: ...
    def effect_cards(self, effects: pd.DataFrame) -> list[Card]: ...
    def effect_figure(self, effects: pd.DataFrame) -> Figure: ...
    def effect_details(self, effects: pd.DataFrame) -> list[Block]: ...
    def whatif_card(self, question: Question[WhatIfT]) -> Card: ...
    def whatif_details(self, question: Question[WhatIfT]) -> Card: ...
    def whatif_settings(self, question: Question[WhatIfT]) -> str: ...
