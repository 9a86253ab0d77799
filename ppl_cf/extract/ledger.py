"""The running count of what an extraction left out, and why."""

import pandas as pd


class Ledger:
    def __init__(self) -> None:
        self._steps: list[tuple[str, str, int, int, int]] = []

    def keep(self, rows: pd.DataFrame, kept: pd.Series, unit: str, reason: str) -> pd.DataFrame:
        """The kept rows. The others are counted under `reason`."""
        self._steps.append((unit, reason, int((~kept).sum()), 0, int(kept.sum())))
        return rows[kept]

    def adjust(self, changed: pd.Series, unit: str, reason: str) -> None:
        """Count rows that stay, but not as they were charted."""
        self._steps.append((unit, reason, 0, int(changed.sum()), len(changed)))

    def table(self) -> pd.DataFrame:
        steps = pd.DataFrame(self._steps, columns=["unit", "reason", "excluded", "adjusted", "left"])
        steps.insert(0, "step", range(1, len(steps) + 1))
        return steps
