"""The documentation site. It is built with no network, and uses none."""

import inspect

project = html_title = "ppl_cf"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_member_order = "bysource"
default_role = "literal"  # docstrings put code between single backticks


def is_internal(app, what, name, member, skip, options):
    """A method is for users if its docstring has an example."""
    return skip or (what == "class" and inspect.isfunction(member) and "Examples" not in (inspect.getdoc(member) or ""))


def setup(app):
    app.connect("autodoc-skip-member", is_internal)
