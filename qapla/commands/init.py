"""A folder of your own, with notebooks to edit."""

from pathlib import Path

from qapla.chain.workspace import init_workspace


def init(directory: str | Path, *, overwrite: bool = False) -> Path:
    """Copy the notebooks to DIRECTORY/notebooks, or update them there and keep your answers."""
    return init_workspace(directory, overwrite)
