"""Open data that is kept outside the repository."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared(name):
    if not (DATA / name).exists():
        pytest.skip(f"the open data {name} is not beside the checkout")
    return DATA / name
