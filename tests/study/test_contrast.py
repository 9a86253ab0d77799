"""A [[contrast]], from the study file to the results."""

import html

import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.study.run import prepare

CONTRAST = '[[contrast]]\nfirst = { scale = "drug", rate = 1.5 }\nsecond = [{ withhold = "drug" }]\n'


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ppl_cf.errors.FitWarning")
def test_a_study_gives_the_contrast_that_python_gives(study, command, tmp_path):
    unanswerable = '[[contrast]]\nname = "no rare"\nfirst = { withhold = "rare" }\ndraws = 4\n'
    path = study(f"{CONTRAST}time = 24\nprob = 0.8\ndraws = 20\n{unanswerable}", small=True)
    status, printed, _ = command("run", path, "--out", "out")
    assert status == 0
    fit, rows = cf.load(tmp_path / "out/fit.nc"), pd.read_csv(tmp_path / "out/contrasts.csv")
    ours = fit.contrast(cf.Scale("drug", rate=1.5), cf.Withhold("drug"), draws=20).summary(24, prob=0.8).loc["crisis"]
    answered, refused = (row for _, row in rows.query("event == 'crisis'").iterrows())
    assert answered[ours.index].tolist() == pytest.approx(ours.tolist())
    assert ours["upper"] < 0
    assert "cannot answer" in refused["verdict"]
    assert refused[ours.index].isna().all()
    assert [path.name for path in (tmp_path / "out").glob("contrast-*")] == ["contrast-1.png"]
    assert "80% interval" in printed
    assert "80% interval" in html.unescape((tmp_path / "out/report.html").read_text())
    assert "Contrast: no rare (kept from before)" in command("run", path, "--out", "out")[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[contrast]]\nsecond = { withhold = "drug" }', "`first` is missing"),
        ('[[contrast]]\nfirst = { withhold = "drugg" }', "`first`: .*drugg"),
        ('[[contrast]]\nfirst = { shift = "drug", by = 1 }', "new subjects have none"),
        (CONTRAST + "time = 50", "at most the horizon, 48"),
        (CONTRAST + "prob = 95", "between 0 and 1"),
        (CONTRAST + 'by = "age"', "age"),
        (CONTRAST * 2, "Two contrasts are called"),
        (CONTRAST + "[sweep]\nseed = [0, 1]", "a study of its own"),
    ],
)
def test_a_contrast_that_cannot_be_made_is_refused_before_the_fit(study, text, message):
    with pytest.raises(cf.InputError, match=message):
        prepare(study(text))
