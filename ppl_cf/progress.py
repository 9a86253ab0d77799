"""Progress, in words or in bars. Bars are shown in a terminal or notebook and absent from logs."""

import sys
from collections.abc import Callable

from tqdm import tqdm

Say = Callable[[str], None]  # is told each step as it begins


def silent(_: str) -> None:
    """Report no progress."""


def progress_bar(label: str, total: int | None, shown: bool | None = None) -> tqdm:
    if shown is None:
        shown = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(desc=label, total=total, disable=not shown, leave=False, delay=1)
