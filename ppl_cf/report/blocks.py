"""The pieces that a page is made of, and their rendering. All text is escaped by the templates."""

from __future__ import annotations

import base64
import io
import numbers
import warnings
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import pandas as pd

from ppl_cf.digits import number
from ppl_cf.report.tables import with_index_as_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 500
SIGNAL_COLUMN = "verdict"


class Text(NamedTuple):
    text: str
    tone: str = ""  # "lead", "aside", "caveat", "trust", "warn" or "fail"


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    caption: str
    header: list[tuple[str, str]]  # each cell is its text and its style
    rows: list[list[tuple[str, str]]]


class Picture(NamedTuple):
    description: str
    source: str


class Fold(NamedTuple):
    """Closed until the reader opens it."""

    title: str
    blocks: Sequence[Block]


class Change(NamedTuple):
    """One answered figure of a what-if. The interval is that of `counterfactual`."""

    question: str
    measure: str
    observed: float
    counterfactual: float
    lower: float
    upper: float


class Card(NamedTuple):
    title: str
    blocks: Sequence[Block]
    tone: str = ""
    changes: Sequence[Change] = ()  # for the picture that the page's cards share


class Part(NamedTuple):
    title: str
    blocks: Sequence[Block]


Block = Text | Bullets | Table | Picture | Fold | Card


def table(frame: pd.DataFrame, caption: str = "") -> Table:
    frame = with_index_as_columns(frame)
    if len(frame) > MOST_ROWS:
        caption, frame = f"{caption} (the first {MOST_ROWS} of {len(frame):,} rows)", frame.head(MOST_ROWS)
    styles = ["number" if pd.api.types.is_numeric_dtype(dtype) else "" for dtype in frame.dtypes]
    rows = [
        [
            (_cell(value), value if column == SIGNAL_COLUMN and value in ("ok", "warn", "fail") else style)
            for value, column, style in zip(row, frame.columns, styles, strict=True)
        ]
        for row in frame.itertuples(index=False)
    ]
    return Table(caption, list(zip(map(str, frame.columns), styles, strict=True)), rows)


def own_table(frame: pd.DataFrame, caption: str = "") -> Table:
    """One of the library's tables, whose column names are ours to reword and whose warnings are shown above it."""
    frame = with_index_as_columns(frame.drop(columns="warning", errors="ignore"))
    return table(frame.rename(columns=lambda name: str(name).replace("_", " ")), caption)


def _cell(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return number(float(value))
    return str(value)


def picture(figure: Figure, description: str = "") -> Picture:
    """As an image, inside which nothing can run. Its text is left to the browser, which has fonts for any script."""
    from matplotlib import rc_context

    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ppl_cf"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return Picture(description or figure.get_suptitle().replace(r"\$", "$") or "A plot", source)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ppl_cf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def render(template: str, **content: object) -> str:
    return _templates().get_template(template).render(content)
