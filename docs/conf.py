"""Sphinx builds the manual as a site: python -m sphinx -W docs site"""

import re
from typing import Any

import hepeff

project = "hepeff"
author = "The hepeff developers"
version = release = hepeff.__version__
html_title = f"hepeff {version}"
html_show_copyright = False

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
# The pages hold options such as --vars, which must not turn into dashes.
smartquotes = False
myst_heading_anchors = 4
copybutton_exclude = ".linenos, .gp, .go"

# In docstrings, `name` is code, as it is in Markdown.
default_role = "literal"
autodoc_default_options = {
    "members": True,
    "special-members": "__call__",
    "exclude-members": "model_config, model_post_init",
}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_attr_annotations = False
add_module_names = False
toc_object_entries_show_parents = "hide"


def _protect_formulas(
    _app: Any, _kind: str, _name: str, _object: Any, _options: Any, lines: list[str]
) -> None:
    """Docstrings write |M|² and K*, which reStructuredText would take for markup."""
    is_code = False
    for number, line in enumerate(lines):
        is_code = line.lstrip().startswith(">>>") or (is_code and bool(line.strip()))
        if not is_code:
            pieces = re.split(r"(``.*?``|`.*?`)", line)
            pieces[::2] = [re.sub(r"([|*]|_\b)", r"\\\1", piece) for piece in pieces[::2]]
            lines[number] = "".join(pieces)


def setup(app: Any) -> None:
    # Before napoleon, whose own markup must stay.
    app.connect("autodoc-process-docstring", _protect_formulas, priority=400)
