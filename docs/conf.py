"""The site: the README, the manual and the notebooks with their committed outputs.

Sphinx reads the repository's root, so the relative links that work on a forge work here too.
"""

import re
import shutil
from pathlib import Path

import qapla

project = html_title = "Qapla'"
release = qapla.__version__

extensions = ["myst_nb", "sphinx-mathjax-offline"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "corpus/*.md", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build", "results"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # some outputs are tables with mathematics in them
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # the apostrophe is a Klingon letter

html_theme = "furo"
html_css_files = ["site.css"]
html_static_path = ["site.css"]
html_copy_source = html_show_copyright = False

PAGE = "qapla-page.html"
CONTENTS = """
```{toctree}
:caption: Notebooks
:glob:
:hidden:

notebooks/*
```

```{toctree}
:caption: Manual
:glob:
:hidden:

docs/*
corpus/*
CHANGELOG
```
"""


def add_contents(app, name, source):
    """Kept out of the README itself, where a forge would show it as code."""
    if name == root_doc:
        source[0] += CONTENTS


def link_to_page(app, name, template, context, doctree):
    """A link that elsewhere explains how to get the browser's page leads here to the page."""
    if "body" in context:
        target = f'href="{context["pathto"](PAGE, True)}"'
        link = r'(?<=internal" )href="[^"]*#getting-the-page"'
        context["body"] = re.sub(link, target, context["body"])


def add_files(app, error):
    if error is None:
        qapla.page(Path(app.outdir, PAGE))
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("html-page-context", link_to_page)
    app.connect("build-finished", add_files)
