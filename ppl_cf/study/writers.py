"""How each kind of result is written. Each is made only as it is written, so that a failure costs that file alone."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from ppl_cf.report.tables import write_csv
from ppl_cf.storage.atomic import write_atomically
from ppl_cf.study.job import Writer

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def csv_of(table: Callable[[], pd.DataFrame]) -> Writer:
    return lambda path: write_csv(table(), path)


def png_of(figure: Callable[[], Figure]) -> Writer:
    return lambda path: write_atomically(path, as_png(figure()))
