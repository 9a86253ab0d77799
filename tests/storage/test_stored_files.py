"""Files that earlier releases wrote must load, and mean what they meant."""

import json

import numpy as np
import pytest

import ppl_cf as cf
from ppl_cf.storage.container import FORMAT_VERSION
from tests.storage.make_fixtures import RESULTS, folder_of, results_of

pytestmark = [
    pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning"),
    pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1)),
]


def recorded(version):
    return json.loads((folder_of(version) / "results.json").read_text())


@pytest.mark.parametrize("name", RESULTS)
def test_a_stored_file_gives_its_recorded_results(version, name):
    found = results_of(name, cf.load(folder_of(version) / f"{name}.nc"))
    for label, expected in recorded(version)[name].items():
        np.testing.assert_allclose(found[label], expected, rtol=1e-6, atol=1e-9, err_msg=label)


def test_a_stored_fit_gives_its_recorded_what_if_to_within_chance(version):
    """A later release may draw its noise in another way."""
    fit, expected = cf.load(folder_of(version) / "hawkes.nc"), recorded(version)["crises without the pill"]
    change = fit.counterfactual(cf.Withhold("pill"), draws=100).differences()["crisis"]
    assert change.mean() == pytest.approx(expected["mean"], abs=4 * expected["sd"] / np.sqrt(100))
    assert expected["mean"] > 4 * expected["sd"] / np.sqrt(100)
