import html
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import ppl_cf as cf
from ppl_cf.api.results import PolicyValue
from ppl_cf.report import wording
from ppl_cf.report.cards import whatif_card
from ppl_cf.report.cohort import baseline_table
from ppl_cf.report.page import Question, Section
from tests.report import studies
from tests.report.studies import CRISIS, DEATH, PILL, RARE

# Runs in a page that frames the report, and writes down what the browser made of it.
INSPECTOR = """<iframe src="report.html" width="1000" onload="
  const page = this.contentDocument;
  document.getElementById('seen').textContent = [
    'title:' + page.title,
    'markup from labels:' + page.querySelectorAll('script, b').length,
    'images:' + page.images.length,
    'broken images:' + [...page.images].filter(image => !image.naturalWidth).length,
    'requests:' + this.contentWindow.performance.getEntriesByType('resource').length,
    'overflow:' + (page.documentElement.scrollWidth > 1000),
    page.body.innerText].join('\\n');
"></iframe><pre id="seen"></pre>"""


def visible(markup):
    """The text outside folds and styles."""
    folded = 1
    while folded:
        markup, folded = re.subn(r"<(details|style)>((?!<details>).)*?</\1>", "", markup, flags=re.S)
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def value_of(gains, caveats=()):
    rewards = pd.DataFrame({"practice": -9.0, "rules": np.array(gains) - 9})
    return PolicyValue(rewards, pd.DataFrame({"practice": [9.0], "rules": [7.0]}, [CRISIS]), (), caveats)


def written(fit, folder, **parts):
    fit.report(folder / "report.html", **parts)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def page(folder):
    table = pd.DataFrame({RARE: [CRISIS], "x": [-0.25]})
    return written(
        studies.fitted(),
        folder,
        title=CRISIS,
        whatifs=[Question("no pill", studies.withheld(PILL), "treated"), studies.withheld(RARE)],
        contrasts={DEATH: studies.fitted().contrast((), cf.Withhold(PILL), draws=10)},
        policy=studies.policy(),
        value=value_of([1.0, 2.0], studies.policy().caveats),
        effects=studies.fitted().effects(average=False),
        sections=[Section(f"Study of {RARE}", [DEATH], {"A caption": table}, [studies.policy().plot()])],
    )


def test_the_answer_comes_first_and_agrees_with_the_table(page):
    assert [html.unescape(title) for title in re.findall("<h2>(.*)</h2>", page)] == [
        *["The answer", "Who was studied", "What the records show", "The strategies side by side"],
        *["What it rests on", "Methods", "Counts", "The states", "Time", "Effects", "What-ifs", "Rules"],
        *[f"Study of {RARE}", "Checks", "Seeds and versions"],
    ]
    row = wording.quietly(studies.withheld(PILL).summary, "treated").loc[CRISIS]
    assert row["lower"] > 0
    assert 1 < row["upper"] - row["lower"] < 10
    assert (
        f"{CRISIS}: {row['counterfactual']:.1f} per subject instead of {row['observed']:.1f}, a change of "
        f"{row['difference']:+.1f} (90% interval {row['lower']:+.1f} to {row['upper']:+.1f})."
    ) in visible(page.partition('id="part-2"')[0])


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ((0.00213, -0.148, 0.148), "0.00 (90% interval -0.15 to +0.15)"),
        ((1234.5, 1011.0, 1490.2), "+1,230 (90% interval +1,010 to +1,490)"),
        ((0.5, 0.45, 0.54999), "+0.50 (90% interval +0.45 to +0.55)"),
        ((-3.79, -3.79, -3.79), "-3.79 (90% interval -3.79 to -3.79)"),
    ],
)
def test_digits_follow_the_intervals_width(row, text):
    assert text in wording.change(pd.Series(row, ["difference", "lower", "upper"]))


def test_the_baseline_table_is_by_treatment_and_leaves_out_what_is_missing():
    events = pd.DataFrame({"subject": [0, 1, 2], "time": 1.0, "event": ["pill", "pill", "fall"]})
    subjects = pd.DataFrame({"subject": range(4), "end": 5, "age": [50, 60, None, 90], "male": [1, 0, 1, 1]})
    with pytest.warns(cf.DataWarning, match="1 subjects have no"):
        data = cf.read_events(events, subjects=subjects, covariates="all", outcomes=["fall"], treatments=["pill"])
    shown = baseline_table(data)
    assert shown.columns.tolist() == ["all", "had pill", "had none"]
    assert shown.loc[["subjects", "age", "age missing", "male"]].to_numpy().tolist() == [
        ["4", "2", "2"],
        ["67 (21)", "55.0 (7.1)", "90 (0)"],
        ["25%", "0%", "50%"],
        ["75%", "50%", "100%"],
    ]


def test_numbers_that_the_records_cannot_support_are_folded_away(page):
    unanswerable, thin = studies.withheld(RARE), studies.withheld(PILL)
    assert not unanswerable.verdict.answerable
    assert thin.verdict.answerable
    assert unanswerable.verdict.headline in visible(page)
    assert "cannot vouch for these rules" in visible(page)
    doubted = [*wording.changes(unanswerable).values(), wording.changes(thin, "treated")[DEATH]]
    for sentence in [*doubted, *wording.advice(studies.policy()), "Risks by the horizon"]:
        assert sentence in html.unescape(page)
        assert sentence not in visible(page)


def test_a_picture_follows_the_first_answer_and_a_shared_caveat_stands_once(tmp_path):
    whatif, fit = studies.withheld(PILL), studies.fitted()
    page = written(fit, tmp_path, whatifs={"one": whatif, "two": whatif}, effects=fit.effects(average=False))
    assert page.index("What if: one") < page.index('<img alt="What would have happened"') < page.index("What if: two")
    for caveat in (whatif.verdict.headline, whatif.notes[-1], *whatif.verdict.remedies):
        assert visible(page).count(caveat) == 1
    row, (change,) = wording.quietly(whatif.summary).loc[CRISIS], whatif_card(whatif).changes  # death is refused
    assert change[2:] == pytest.approx(
        [*row[["observed", "counterfactual"]], *(row["observed"] + row[["lower", "upper"]])]
    )


def test_where_nothing_is_answered_the_first_picture_is_of_the_records(tmp_path):
    fit = studies.fitted()
    page = written(fit, tmp_path, whatifs=studies.withheld(RARE), effects=fit.effects(average=False))
    pictures = re.findall('<img alt="([^"]*)"', page)
    assert pictures[:2] == ["The records beside the model", "Were like subjects treated both ways?"]
    assert pictures.count(pictures[0]) == 1


def test_the_page_stands_alone_and_names_no_subject(page):
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "bed-0" not in page
    assert not pyplot.get_fignums()


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_a_browser_shows_labels_as_text_and_every_plot(page, folder):
    (folder / "inspector.html").write_text(INSPECTOR)
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "allow-file-access-from-files", "dump-dom"]
    flags += [f"user-data-dir={folder / 'profile'}"] + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), (folder / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = html.unescape(dom.partition('<pre id="seen">')[2])
    assert seen.splitlines()[:6] == [
        *[f"title:{CRISIS}", "markup from labels:0", f"images:{page.count('<img')}"],
        *["broken images:0", "requests:0", "overflow:false"],
    ]
    assert all(label in seen for label in (CRISIS, PILL, RARE, DEATH))
    assert wording.answers(studies.withheld(PILL), "treated")[0] in seen
    assert wording.changes(studies.withheld(RARE))[CRISIS] not in seen


def test_a_report_without_questions_folds_each_effect_away_where_the_fit_failed(tmp_path):
    top, _, rest = written(studies.unconverged(), tmp_path, effects=studies.fitted().effects(draws=4)).partition(
        "<main>"
    )
    assert "The fit did not converge: it ran out of steps." in visible(top)
    part = rest.partition('id="part-2"')[0]
    assert f"What does {PILL} do?" in visible(part)
    assert "the fit failed its check of optimiser" in visible(part)
    assert "times the rate" not in visible(part)
    assert re.findall(r"(\d\.\d)\d times the rate without it", part)[0] in ("0.5", "0.6")


def test_a_report_on_given_parameters_says_so_and_marks_results_of_other_fits(tmp_path):
    fit = studies.MODEL.given({"baseline": 0.1}, studies.records())
    text = visible(written(fit, tmp_path, whatifs=studies.withheld(PILL), effects=fit.effects(average=False)))
    assert "given, not fitted" in text
    assert "comes from another fit" in text


def test_a_gp_report_gives_its_what_if_and_its_effect(tmp_path):
    fit = studies.gp_fit()
    whatif = fit.counterfactual(cf.Withhold(PILL), draws=10)
    page = written(fit, tmp_path, whatifs={"no drug": whatif})
    assert wording.change(whatif.summary().loc["value"]) in visible(page)
    shown = re.search(r"For 2 time units after a dose the value shows a change of (\S+)", page)[1]
    assert float(shown) == pytest.approx(fit.effects().effect[0], abs=0.005)


@pytest.mark.parametrize("keyword", ["whatifs", "contrasts", "policy", "value", "effects", "sections"])
def test_a_wrong_part_is_named_and_nothing_is_written(tmp_path, keyword):
    with pytest.raises(cf.InputError, match=f"`{keyword}`.*not a Withhold"):
        studies.fitted().report(tmp_path / "report.html", **{keyword: cf.Withhold(PILL)})
    assert not list(tmp_path.iterdir())


def test_notebook_displays_keep_labels_as_text():
    model = cf.Hawkes(half_life={CRISIS: 2.0})
    for shown in (model, studies.fitted(), studies.withheld(PILL), studies.policy(), value_of([1.0, 2.0])):
        assert CRISIS in html.unescape(shown._repr_html_())
        assert "<script" not in shown._repr_html_()
    assert "Normal(0, 1)" in visible(model._repr_html_())
    assert PILL in visible(studies.gp_fit()._repr_html_())
    assert "did not converge" in visible(studies.unconverged()._repr_html_())


def test_a_gain_is_shown_only_where_the_records_vouch_for_it():
    assert "The rules beat observed practice" in visible(value_of([1.0, 2.0])._repr_html_())
    assert "not shown to beat" in visible(value_of([-1.0, 2.0])._repr_html_())
    shaky = replace(value_of([1.0, 2.0], ("too few doses",)), notes=tuple(studies.unconverged().doubts()))
    assert "did not converge" in visible(shaky._repr_html_())
    assert "gain" not in visible(shaky._repr_html_())


def test_rules_that_share_a_trigger_are_worded_apart():
    policy = studies.policy()
    agent = policy.tuned.agent._replace(logits=np.array([[[-9.0, 9.0]]]), position=np.zeros((1, 1)), model=None)
    twice = {name: np.repeat(part, 2, 0) for name, part in agent._asdict().items() if np.ndim(part)}
    twice["logits"][1] *= -1
    doubled = replace(policy, rules=policy.rules * 2, tuned=policy.tuned._replace(agent=agent._replace(**twice)))
    assert wording.advice(doubled) == [
        f"After {CRISIS}: give {PILL} after 0.1 time units (100% of the time).",
        f"After {CRISIS}: give nothing (100% of the time).",
    ]
