"""Puts the page's template, style, scripts and contents together as one file."""

import re
from pathlib import Path

import jinja2

from qapla import __version__
from qapla.browser.contents import CHECKED_SEEDS, OFFERED, holds_text, page_contents
from qapla.resources import firmware_dir
from qapla.runs import Run

_HERE = Path(__file__).parent
_IMPORT = re.compile(r'^import \{[^}]*\} from "(.+)";\n', re.MULTILINE)


def render_page(run: Run | None) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string((_HERE / "page.html").read_text("utf-8")).render(
        contents=page_contents(run),
        style=(_HERE / "page.css").read_text("utf-8"),
        worker=_script(_HERE / "worker/main.js", set()),
        view=_script(_HERE / "view/main.js", set()),
        presets=OFFERED,
        seeds=CHECKED_SEEDS,
        saved=run,
        holds_text=run is not None and holds_text(run),
        version=__version__,
    )


def _script(module: Path, included: set[Path]) -> str:
    """A module after those that it imports, all in one scope."""
    if module in included:
        return ""
    included.add(module)
    source, before = module.read_text("utf-8"), []
    for name in _IMPORT.findall(source):
        _, is_port, within = name.partition("/firmware/")  # an installation has it elsewhere
        before.append(
            _script(firmware_dir() / within if is_port else module.parent / name, included)
        )
    return "".join([*before, re.sub(r"(?m)^export ", "", _IMPORT.sub("", source))])
