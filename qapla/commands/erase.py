"""Clearing the run that a board holds."""

from typing import Any

from qapla.commands.shared.attach import attach, is_folder
from qapla.commands.status import status_fields
from qapla.errors import QaplaError


def erase(board: str = "auto", *, overwrite: bool = False) -> dict[str, Any]:
    """Clear the board's stored run, keep its firmware, and return its status.

    A run that has not been pulled is cleared only with `overwrite`.
    """
    if is_folder(board):
        raise QaplaError(f"{board} is a folder, not a board.\nTo be rid of its run, delete it.")
    with attach(board) as attached:
        attached.erase(overwrite=overwrite)
        return status_fields(attached)
