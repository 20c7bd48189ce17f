"""What an attached board measures of itself, on the recipe that it was flashed with."""

import dataclasses
from typing import Any

from qapla.board import STANDINS, Board, connect
from qapla.board.chip import find_port
from qapla.errors import QaplaError


def measure_board(port: str) -> dict[str, Any]:
    if port in STANDINS:
        raise QaplaError(
            f"--board is for a real board. The {port} board is measured without it, "
            "in the parts `host` and `xtensa`."
        )
    with connect(find_port(port)) as board:
        return ask_board(board)


def ask_board(board: Board) -> dict[str, Any]:
    """The stored run is left as it was."""
    status = board.status()
    named = {"kind": status.kind, "profile": status.profile, "recipe": board.recipe().name}
    return named | dataclasses.asdict(board.bench())
