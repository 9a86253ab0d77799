"""The manual's code runs, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.shared import shared

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


QUICK = {"data.md", "reports.md", "tasks.md"}


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[] if page.name in QUICK else pytest.mark.slow) for page in PAGES if code_of(page)],
    ids=lambda page: page.name,
)
@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning", "ignore::ppl_cf.errors.FitWarning")
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "first_analysis.md":
        shutil.copy(shared("cgd") / "cgd.csv", tmp_path)
    names = {"__name__": "__main__"}
    for block in code_of(page):
        exec(compile(block, page.name, "exec"), names)
    assert "cf" in names


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_public_name_is_in_the_api_page():
    import ppl_cf as cf

    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in cf.__all__ if not re.search(rf"`(cf\.)?{name}\b", page) or not getattr(cf, name)] == []
