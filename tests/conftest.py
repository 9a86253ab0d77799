import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest


def pytest_configure(config):
    """Workers, notebooks and commands share what they compile, for this run only."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.mkdtemp(prefix="ppl-cf-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        os.environ.update(JAX_COMPILATION_CACHE_DIR=folder, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.05")


def pytest_collection_modifyitems(items):
    """The files of this folder take longest. They go first, so that no core is left alone with one at the end."""
    items.sort(key=lambda item: len(item.path.parts))


@pytest.fixture(autouse=True, scope="module")
def room_for_compiled_code():
    """Each compiled model takes hundreds of memory maps, and a Linux process aborts at 65,530."""
    maps = Path("/proc/self/maps")
    if maps.exists() and len(maps.read_bytes().splitlines()) > 35_000:
        import jax

        jax.clear_caches()
        gc.collect()
