"""A step's result as JSON with a checksum. Reading one builds only the kinds listed here, and runs no code."""

import base64
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from ppl_cf.api.results import PolicyValue
from ppl_cf.diagnostics.finding import Finding
from ppl_cf.diagnostics.sensitivity import Sensitivity
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.errors import InputError
from ppl_cf.report.blocks import Block, Change
from ppl_cf.storage.atomic import write_atomically
from ppl_cf.storage.container import checked_body, sealed
from ppl_cf.study.answered import Answered

# Dataclasses and named tuples, field by field. Unlike a saved fit, a step is read only by the code that wrote it, so
# their fields are free to change.
KINDS = Answered, Change, Finding, PolicyValue, Sensitivity, Verdict, *get_args(Block)
RECORDS = {kind.__name__: kind for kind in KINDS}


def save_plain(value: object, path: Path) -> None:
    write_atomically(path, sealed(json.dumps(_encoded(value)).encode()))


def load_plain(path: Path) -> Any:
    body = checked_body(path)
    try:
        return _decoded(json.loads(body))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} holds no step that ppl_cf wrote.") from error


def _encoded(value: Any) -> Any:
    """Every JSON object is {tag: content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_encoded(item) for item in value]
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, pd.DataFrame):
        columns = [(name, str(column.dtype), column.tolist()) for name, column in value.items()]
        return {"frame": _encoded((value.index.tolist(), list(value.index.names), columns))}
    if isinstance(value, dict):
        return {"dict": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
    if type(value) is tuple:
        return {"tuple": _encoded(list(value))}
    if type(value) not in RECORDS.values():
        raise InputError(f"A step's file cannot hold a {type(value).__name__}.")
    names = [item.name for item in fields(value)] if is_dataclass(value) else value._fields
    return {type(value).__name__: _encoded({name: getattr(value, name) for name in names})}


def _decoded(node: Any) -> Any:
    if isinstance(node, list):
        return [_decoded(item) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    content = _decoded(content)
    match tag:
        case "bytes":
            return base64.b64decode(content)
        case "dict":
            return dict(content)
        case "tuple":
            return tuple(content)
        case "frame":
            labels, levels, columns = content
            frame = pd.DataFrame({name: pd.Series(cells, dtype=dtype) for name, dtype, cells in columns})
            return frame.set_axis(pd.Index(labels, dtype=None if labels else int).set_names(levels))
    return RECORDS[tag](**content)
