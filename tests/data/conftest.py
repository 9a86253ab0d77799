import warnings
from pathlib import Path

import pytest

from ppl_cf.errors import DataWarning


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.fixture
def public_data():
    def find(name):
        path = Path(__file__).parents[3] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"needs ../shared/data/{name}, which is not part of the repository")
        return path

    return find


@pytest.fixture
def untidy():
    """For random tables, of which some rows are bound to be left out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        yield
