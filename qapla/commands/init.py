"""A folder of one's own, with notebooks to edit."""

import platform
import re
import shutil
from os.path import lexists
from pathlib import Path

from qapla.chain.sources import COURSE, Notebook, read_notebook
from qapla.errors import QaplaError
from qapla.files import write_bytes
from qapla.progress import say
from qapla.resources import notebooks_dir
from qapla.runs.earlier import is_released_notebook
from qapla.runs.identity import is_run_folder
from qapla.written import free_name, sha256

_RELEASED_PAIRING = "473b9853a339"  # the hash of the first release's jupytext.toml


def init(directory: str | Path, *, overwrite: bool = False) -> Path:
    """Copy the notebooks to DIRECTORY/notebooks, where `qapla run` in that directory finds them."""
    workspace = Path(directory).expanduser().resolve()
    if workspace.is_file():
        raise QaplaError(f"{workspace} is a file.\nName a folder, new or existing.")
    if is_run_folder(workspace):
        raise QaplaError(
            f"{workspace} is a run's folder, whose notebooks/ a later run would replace.\n"
            "Name another folder."
        )
    source = notebooks_dir()
    files = [source / "jupytext.toml", source / "transformer.py"]
    # Each source after its .ipynb, or jupytext would take it for out of date.
    notebooks = (Notebook(source, name) for name in COURSE)
    files += [path for each in notebooks for path in (each.ipynb, each.source)]
    copies = {
        workspace / "notebooks" / path.relative_to(source): _for_this_python(path) for path in files
    }
    for folder in {path.parent for path in copies}:
        if folder.exists() and not folder.is_dir():
            raise QaplaError(f"{folder} is a file.\nMove it, or name another folder.")
    others = [path for path, data in copies.items() if lexists(path) and not _holds(path, data)]
    edited = [path for path in others if not _is_released(path)]
    if edited and not overwrite:
        raise QaplaError(
            f"{edited[0]} is there already and differs from the original"
            f"{f', as do {len(edited) - 1} more files' if edited[1:] else ''}.\n"
            "Choose another folder, or pass --overwrite to move them to notebooks/replaced."
        )
    aside = free_name(workspace / "notebooks" / "replaced")
    for path in others:
        kept = aside / path.relative_to(aside.parent)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)
    if others:
        say(f"What was there before is now in {aside}.")
    for path, data in copies.items():
        if not path.exists():
            write_bytes(path, data)
    return workspace


def _for_this_python(path: Path) -> bytes:
    """JupyterLab would change a notebook that names another version, merely by opening it."""
    version = f'\n   "version": "{platform.python_version()}"\n'.encode()
    return re.sub(rb'\n   "version": "[^"]*"\r?\n', version, path.read_bytes())


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _is_released(path: Path) -> bool:
    """Whether it is the first release's copy, unedited."""
    if not path.is_file():
        return False
    if path.suffix == ".toml":
        return sha256(path.read_bytes()).startswith(_RELEASED_PAIRING)
    try:
        return is_released_notebook(read_notebook(path))
    except QaplaError:
        return False
