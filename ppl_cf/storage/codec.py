"""Objects to JSON and arrays, and back. Each JSON object is {tag: content}, and decoding builds only known tags."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from ppl_cf.errors import InputError
from ppl_cf.storage.container import NewerFileError
from ppl_cf.storage.tags import PRIORS, RECORDS, SUPPORTS

MOST_INLINE = 256  # numbers; a netCDF variable costs a few kilobytes however small it is
ARRAY_KINDS = "biufUOM"

_BUILT = PRIORS | {
    tag: (kind, tuple(item.name for item in fields(kind)) if is_dataclass(kind) else kind._fields)
    for tag, kind in RECORDS.items()
}
_TAG_OF = {kind: tag for tag, (kind, _) in _BUILT.items()}


class Encoder:
    """`placed` are arrays that the file holds already, by place. Other large arrays are gathered in `arrays`."""

    def __init__(self, placed: Mapping[str, np.ndarray]) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._placed = {id(array): place for place, array in placed.items()}

    def encode(self, value: Any, where: str) -> Any:
        if isinstance(value, np.generic) and not isinstance(value, str):
            return {"scalar": self._array(np.asarray(value), where)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray | jax.Array):
            return {"array": self._array(np.asarray(value), where)}
        if type(value) in _TAG_OF:
            tag = _TAG_OF[type(value)]
            return {tag: {name: self.encode(getattr(value, name), f"{where}.{name}") for name in _BUILT[tag][1]}}
        if type(value) in (list, tuple):
            items = [self.encode(item, where) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Mapping):
            pairs = value.items()
            return {"dict": [[self.encode(key, where), self.encode(item, f"{where}[{key!r}]")] for key, item in pairs]}
        if isinstance(value, pd.DataFrame):
            return {"table": self.encode(value.to_dict("tight"), where)}
        for name, support in SUPPORTS.items():
            if type(value) is type(support):
                return {"support": name}
        hint = f" These priors can be saved: {', '.join(PRIORS)}." if isinstance(value, Distribution) else ""
        raise InputError(
            f"Cannot save {where}: a file holds no code, so it cannot describe a {type(value).__name__}. "
            f"Nothing was written.{hint}"
        )

    def _array(self, array: np.ndarray, where: str) -> dict[str, Any]:
        if array.dtype.kind not in ARRAY_KINDS:
            raise InputError(f"Cannot save {where}: arrays of {array.dtype} are not supported. Nothing was written.")
        head = {"dtype": array.dtype.str, "shape": list(array.shape)}
        if id(array) in self._placed:
            return head | {"place": self._placed[id(array)]}
        flat = array.ravel().view(np.int64) if array.dtype.kind == "M" else array.ravel()
        if flat.size <= MOST_INLINE or flat.dtype.kind in "UO":
            return head | {"items": self.encode(flat.tolist(), where)}
        name = f"{where.rpartition('.')[2].partition('[')[0]}_{len(self.arrays)}"
        self.arrays[name] = flat
        return head | {"place": f"arrays/{name}"}


def decode(node: Any, read: Callable[[str], np.ndarray]) -> Any:
    if isinstance(node, list):
        return [decode(item, read) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    match tag:
        case "float":
            return float(content)
        case "tuple":
            return tuple(decode(content, read))
        case "dict":
            return dict(decode(content, read))
        case "table":
            return pd.DataFrame.from_dict(decode(content, read), "tight")
        case "support" if content in SUPPORTS:
            return SUPPORTS[content]
        case "array" | "scalar":
            dtype = np.dtype(content["dtype"])
            if dtype.kind not in ARRAY_KINDS:
                raise NewerFileError(f"an array of {dtype}")
            items = read(content["place"]) if "place" in content else decode(content["items"], read)
            array = np.array(items, dtype).reshape(content["shape"])
            return array if tag == "array" else array[()]
    if tag not in _BUILT:
        raise NewerFileError(f"a {tag!r}")
    kind, known = _BUILT[tag]
    # Skipping a setting that we do not know could change the answers.
    if unknown := sorted(set(content) - set(known)):
        raise NewerFileError(f"{unknown[0]!r} in a {tag!r}")
    return kind(**{name: decode(item, read) for name, item in content.items()})
