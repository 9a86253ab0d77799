"""How ppl_cf runs JAX: in float64, on all cores, and with shapes that repeat."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from ppl_cf.errors import InputError


def precision() -> AbstractContextManager[Any]:
    """Float64 for the code inside the `with` block. Wrap your own NumPyro calls on our models in it.

    Examples
    --------
    >>> with cf.precision():
    ...     model = cf.Hawkes(states=2).numpyro_model(data)
    """
    return jax.enable_x64(True)


def require_float64() -> None:
    if not jax.config.read("jax_enable_x64"):
        raise InputError("This model needs float64. Run it inside `with cf.precision():`.")


def in_float64[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """And on the CPU, which suits sequential loops, but for work on arrays that were put on the `accelerator`."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with precision(), jax.default_device("cpu"):
            return function(*args, **kwargs)

    return wrapped


def accelerator() -> Any:
    """The first GPU that JAX finds, or None."""
    return jax.devices()[0] if jax.default_backend() == "gpu" else None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


# One flag for each `in_parallel` that this thread works under, outermost first.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


def stop_if_abandoned() -> None:
    """Call this in each turn of a long loop under `in_parallel`: Ctrl-C itself reaches only the main thread."""
    if any(flag.is_set() for flag in _abandoned.get()):
        raise CancelledError


def in_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map on threads, in order. Compiled code releases the GIL, so no global device flag is needed.

    After Ctrl-C or an error, the work that is left ends at its next `stop_if_abandoned`, in nested calls too.
    """
    flag = threading.Event()
    pool = ThreadPoolExecutor(cores(), initializer=_abandoned.set, initargs=((*_abandoned.get(), flag),))

    @in_float64
    def run(item: T) -> R:
        stop_if_abandoned()
        return function(item)

    try:
        return list(pool.map(run, items))
    finally:
        flag.set()
        pool.shutdown(cancel_futures=True)


# After each of L-BFGS's tiny solves, idle BLAS threads would spin on the cores that the gradient needs.
one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")

# XLA would recompute a value inside every loop that reads it. This makes it store the value instead.
once = jax.lax.optimization_barrier

TUNED = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cse_barrier_expander",  # or `once` is dropped before loops are fused
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",  # small sums are quicker inline
}
REPEATABLE = {"xla_gpu_deterministic_ops": True}  # or the order of a sum, and so a seeded chain, varies by run


def jit_by_device[R](function: Callable[..., R], static_argnums: tuple[int, ...]) -> dict[bool, Callable[..., R]]:
    """By whether its data are on a GPU, whose compiler should not get the CPU's options."""
    return {
        gpu: jax.jit(function, static_argnums=static_argnums, compiler_options=REPEATABLE if gpu else TUNED)
        for gpu in (False, True)
    }


def on_gpu(arrays: Any) -> bool:
    return bool(jax.tree.leaves(arrays)[0].device.platform == "gpu")


def bucket(size: int, least: int = 1) -> int:
    """A capacity for `size` from a short list, so that data of about one size compile once."""
    return max(least, 1 << max(int(size) - 1, 0).bit_length())


def padded(values: np.ndarray, capacity: int, fill: Any = 0) -> np.ndarray:
    """`values`, lengthened along its first axis."""
    out = np.full((capacity, *values.shape[1:]), fill, values.dtype)
    out[: len(values)] = values
    return out
