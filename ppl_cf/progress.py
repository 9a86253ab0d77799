"""Progress bars, shown in a terminal or notebook and absent from logs."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: int | None, shown: bool | None = None) -> Any:
    if shown is None:
        shown = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(desc=label, total=total, disable=not shown, leave=False, delay=1)
