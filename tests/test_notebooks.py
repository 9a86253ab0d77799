"""The notebooks run from top to bottom, and are stored with their plots."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
each_notebook = pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def plots(notebook):
    return sum("image/png" in output.get("data", ()) for output in outputs(notebook))


@each_notebook
def test_a_notebook_is_stored_with_its_plots_and_no_errors_or_paths(path):
    notebook = nbformat.read(path, as_version=4)
    assert plots(notebook)
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert not re.search(r"(?<![\w<.])/\w+/\w+", output.get("text") or output.data["text/plain"])


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_and_draws_its_plots(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    stored = plots(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert plots(notebook) == stored
