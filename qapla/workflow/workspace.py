"""A folder of one's own, with notebooks to edit."""

from pathlib import Path

from qapla.errors import QaplaError
from qapla.files import write_bytes
from qapla.resources import notebooks_dir
from qapla.runs.claim import is_run_folder

_PATTERNS = ("jupytext.toml", "[0-9][0-9]*.ipynb", "src/[0-9][0-9]*.py")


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
    copies = {
        workspace / "notebooks" / path.relative_to(source): path.read_bytes()
        for pattern in _PATTERNS
        for path in sorted(source.glob(pattern))
    }
    edited = [path for path, data in copies.items() if path.exists() and path.read_bytes() != data]
    if edited and not overwrite:
        raise QaplaError(
            f"{edited[0]} is there already and differs from the original"
            f"{f', as do {len(edited) - 1} more files' if edited[1:] else ''}.\n"
            "Choose another folder, or pass --overwrite to lose those edits."
        )
    for path, data in copies.items():
        write_bytes(path, data)
    return workspace
