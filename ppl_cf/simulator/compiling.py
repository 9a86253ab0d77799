"""How the simulator's functions are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ppl_cf.hawkes import pharmacokinetics
from ppl_cf.hawkes.values import formulas

NO_ALLOCATION: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compiled inline where the simulator calls it. Called from Python, it stays plain Python.

    It may allocate no array. Numba then counts no references, which would take nine tenths of the time. Some NumPy
    methods allocate, so write loops, or use `fill` and `total`.
    """
    register_jitable(forceinline=True, **NO_ALLOCATION)(function)
    return function


def compiled_apart[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """The same, but not inline. For long functions with several callers, each of whose copies would take seconds."""
    register_jitable(**NO_ALLOCATION)(function)
    return function


@compiled
def fill(array: np.ndarray, value: float) -> None:
    for index in range(len(array)):
        array[index] = value


@compiled
def total(array: np.ndarray) -> float:
    result = 0.0
    for index in range(len(array)):
        result += array[index]
    return result


def source_digest() -> str:
    """Of all that is compiled. Numba's cache on disk would notice a change to the entry point's own file only."""
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(formulas.__file__), Path(pharmacokinetics.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
