"""Writing the page that trains in a browser."""

import re
from os.path import lexists
from pathlib import Path
from typing import Annotated

from typer import Argument

from qapla.browser.contents import holds_text
from qapla.browser.page import render_page
from qapla.errors import QaplaError
from qapla.files import refuse_other_model, replacing, sha256
from qapla.options import flag
from qapla.progress import say
from qapla.runs import Run

# A page's last line, by which it is known as qapla's own and unchanged.
_SEAL = "\n<!-- qapla page, model {}, SHA-256 {} -->\n"
_NO_MODEL = "none"


def page(
    file: Annotated[str | Path, Path, Argument(metavar="FILE.html", help="The file to write.")],
    run: Annotated[
        Run | str | Path | None, Path, flag("RUN", "A trained model to type into.", "--from")
    ] = None,
    *,
    overwrite: Annotated[bool, flag(None, "Replace a page that holds another model.")] = False,
) -> Path:
    """Write one page that trains the firmware in a browser, offline, and lets you type into it."""
    path = Path(file).expanduser().absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        raise QaplaError(f"{file} does not end in .html, so a browser would not open it as a page.")
    run = None if run is None else Run.of(run)
    model = sha256(run.weights.tobytes()) if run else _NO_MODEL
    if lexists(path):
        held = _model_in(path)
        refuse_other_model(path, held, overwrite or held in (model, _NO_MODEL), "wrote")
    html = render_page(run).encode(errors="replace")  # a folder's name may not be Unicode
    with replacing(path) as scratch:
        scratch.write_bytes(html + _SEAL.format(model, sha256(html)).encode())
    if run and holds_text(run):
        say(
            f"The page holds the training text of {run.examples.name}, because a blend needs it.\n"
            "Whoever has the page can read that text."
        )
    return path


def _model_in(path: Path) -> str | None:
    """The hash of its weights, if `page` wrote the file and it has not changed since."""
    if path.is_symlink() or not path.is_file():
        return None
    data = path.read_bytes().replace(b"\r\n", b"\n")  # as git may check it out on Windows
    seal = re.search(_SEAL.format(r"(\w+)", r"(\w+)").encode() + rb"\Z", data)
    return seal[1].decode() if seal and seal[2].decode() == sha256(data[: seal.start()]) else None
