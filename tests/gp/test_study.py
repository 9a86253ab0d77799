"""Study files for traces, and a fit that is saved and loaded."""

import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.study.run import prepare, run_study

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")


@pytest.fixture
def ready_made(request):
    return request.config.rootpath / "models" / "gp_policies.toml"


def test_the_ready_made_study_gives_what_its_saved_fit_gives(ready_made, tmp_path):
    outcome = run_study(ready_made, tmp_path)
    assert {"report.html", "fit.nc", "forecasts.csv", "whatifs.csv", "checks.csv"} <= set(outcome.files)
    assert "ignore death and drop-out" in outcome.text
    loaded = cf.load(tmp_path / "fit.nc")
    past = cf.read_traces(*cf.simulate_traces(200, treat_until=12, seed=1)[:2])
    spared, dosed = (rows for _, rows in pd.read_csv(tmp_path / "forecasts.csv").groupby("forecast", sort=False))
    assert spared["mean"].to_numpy() == pytest.approx(loaded.forecast(past, [24], at=12)["mean"], rel=1e-4)
    assert dosed["mean"].to_numpy() - spared["mean"].to_numpy() == pytest.approx(1, abs=0.02)


def test_tables_are_found_beside_the_study_file(tmp_path):
    simulated = cf.simulate_traces(20)
    simulated.measurements.to_csv(tmp_path / "values.csv", index=False)
    simulated.treatments.to_csv(tmp_path / "doses.csv", index=False)
    (tmp_path / "study.toml").write_text(
        '[data]\nmeasurements = "values.csv"\ndoses = "doses.csv"\n[model]\nactions = { window = 2 }\n'
        'priors = { noise_sd = { distribution = "HalfNormal", scale = 0.25 } }'
    )
    description = prepare(tmp_path / "study.toml").description
    assert f"drug: {len(simulated.treatments)} doses" in description
    assert "Actions(window=2" in description and "noise_sd ~ HalfNormal(scale=0.25)" in description


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('shape = "box"', 'shape = "bx"', r"\[model\].*Did you mean 'box'"),
        ("classes = 3", "states = 3", r"\[model\].*Unknown key 'states'"),
        ('withhold = "drug"', 'withhold = "drugs"', r"whatif\]\] 1.*Did you mean 'drug'"),
        ("min_gap = 2", "above = 2", r"whatif\]\] 2.*one threshold"),
        ("times = [23]", "times = [3]", r"forecast\]\] 2.*present is 12"),
    ],
)
def test_a_mistake_is_placed_before_anything_is_fitted(ready_made, tmp_path, right, wrong, message):
    (tmp_path / "study.toml").write_text(ready_made.read_text().replace(right, wrong))
    with pytest.raises(cf.InputError, match=message):
        prepare(tmp_path / "study.toml")
