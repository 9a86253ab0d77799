"""Where a sweep's tasks run: in this process, in local ones, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, as_completed, wait
from typing import Any

Tasks = dict[str, Callable[[], Any]]
Outcomes = Iterator[tuple[str, Any]]
IDLE_SECONDS = 20  # so that the workers of a killed sweep go too


def is_cluster(workers: Any) -> bool:
    return hasattr(workers, "get_executor")


def as_they_finish(tasks: Tasks, workers: Any) -> Outcomes:
    """Each task's key and result; or the exception, where a worker was lost."""
    if is_cluster(workers):
        return _on_dask(tasks, workers)
    if workers == 1:
        return ((key, task()) for key, task in tasks.items())
    return _on_processes(tasks, workers)


def _on_dask(tasks: Tasks, client: Any) -> Outcomes:
    executor = client.get_executor(pure=False)
    futures = {executor.submit(task): key for key, task in tasks.items()}
    try:
        yield from ((futures[future], future.exception() or future.result()) for future in as_completed(futures))
    finally:
        executor.shutdown(wait=False)


def _on_processes(tasks: Tasks, count: int) -> Outcomes:
    """A pool for each worker, so that a setting which kills its process takes no other setting with it."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    waiting = list(tasks)[::-1]
    idle: list[Any] = []
    running: dict[Future[Any], tuple[str, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < count:
                key, pool = waiting.pop(), idle.pop() if idle else ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
                running[pool.submit(tasks[key])] = key, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key, pool = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(pool)
                yield key, future.exception() or future.result()
    finally:
        for pool in idle:
            pool.shutdown()
        for _, pool in running.values():
            pool.shutdown(kill_workers=True)
