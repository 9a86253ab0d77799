"""Study files for traces, and a fit that is saved and loaded."""

import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.api.gp_fit import GPFit
from ppl_cf.study.run import prepare, run_study

pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")


@pytest.fixture
def ready_made(request):
    return request.config.rootpath / "models" / "gp_policies.toml"


@pytest.mark.slow
def test_the_ready_made_study_gives_what_its_saved_fit_gives(ready_made, tmp_path, monkeypatch):
    outcome = run_study(ready_made, tmp_path)
    assert {"report.html", "fit.nc", "forecasts.csv", "whatifs.csv", "checks.csv"} <= set(outcome.files)
    assert "ignore death and drop-out" in outcome.text
    loaded = cf.load(tmp_path / "fit.nc")
    past = cf.read_traces(*cf.simulate_traces(200, treat_until=12, seed=1)[:2])
    spared, dosed = (rows for _, rows in pd.read_csv(tmp_path / "forecasts.csv").groupby("forecast", sort=False))
    assert spared["mean"].to_numpy() == pytest.approx(loaded.forecast(past, [24], at=12)["mean"], rel=1e-4)
    assert dosed["mean"].to_numpy() - spared["mean"].to_numpy() == pytest.approx(1, abs=0.02)

    # Going on from the kept steps, with one what-if that fails and a forecast for the fitted traces.
    first = {name: (tmp_path / name).read_text() for name in outcome.files if name.endswith(".csv")}
    assert set(first) == {f"{name}.csv" for name in prepare(ready_made).tables}
    more = '[[whatif]]\nwithhold = "drug"\n[[forecast]]\nname = "fitted"\nat = 12\ntimes = [24]\ndraws = 2\n'
    (tmp_path / "more.toml").write_text(ready_made.read_text() + more)
    forecast, said = GPFit.forecast, []

    def of_the_fitted_traces(fit, traces, **keywords):
        assert traces is fit.data  # or their doses would not count as evidence of their class
        return forecast(fit, traces, **keywords)

    monkeypatch.setattr(GPFit, "forecast", of_the_fitted_traces)
    monkeypatch.setattr(GPFit, "counterfactual", lambda *_, **__: 1 / 0)
    monkeypatch.setattr("ppl_cf.study.answered.build_page", lambda *_: 1 / 0)
    outcome = run_study(tmp_path / "more.toml", tmp_path, said.append)
    assert [step for step in said if "(kept" not in step][1:] == ["Forecasting: fitted", "Writing the results"]
    assert not outcome.complete
    assert (tmp_path / "failures.txt").read_text().count("ZeroDivisionError") == 2
    assert (tmp_path / "forecasts.csv").read_text().count('"fitted"') > 250
    for name in set(first) - {"forecasts.csv"}:
        assert (tmp_path / name).read_text() == first[name]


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
        ("min_gap = 2", "seed = -1", r"whatif\]\] 2: `seed`"),
        ("min_gap = 2", "draws = 200000", r"whatif\]\] 2: .*`draws`"),
        ("times = [23] }]", "times = [23] }]\ndraws = 200000", r"forecast\]\] 2: .*`draws`"),
        ("\nseed = 0", "\nseed = -1", r"study.toml: `seed`"),
        ("[model]", '[fit]\nmethod = "nuts"\n[model]\npriors = "flat"', r"\[fit\]: NUTS needs proper priors"),
        ("[model]", "[fit]\ntarget_accept = 1.5\n[model]", r"\[fit\]: `target_accept`"),
    ],
)
def test_a_mistake_is_placed_before_anything_is_fitted(ready_made, tmp_path, right, wrong, message):
    (tmp_path / "study.toml").write_text(ready_made.read_text().replace(right, wrong))
    with pytest.raises(cf.InputError, match=message):
        prepare(tmp_path / "study.toml")
