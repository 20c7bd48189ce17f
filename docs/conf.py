"""The site: the README, the manual and the notebooks with their committed outputs.

Sphinx reads the repository's root, so the relative links that work on a forge work here too.
"""

import shutil
from pathlib import Path

from qapla import __version__

project = html_title = "Qapla'"
release = __version__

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


def add_index(app, error):
    if error is None:
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index)
