"""Boards: the serial link, the protocol, and the stand-ins for a chip."""

from qapla.board.client import Board, connect
from qapla.board.link import NoAnswer, Refused
from qapla.board.ports import find_port
from qapla.board.results import BoardRun, Diverged, OldFirmware, Progress, Status
from qapla.board.standin import STANDINS, start_standin
from qapla.board.stored import read_stored_run

__all__ = [
    "STANDINS",
    "Board",
    "BoardRun",
    "Diverged",
    "NoAnswer",
    "OldFirmware",
    "Progress",
    "Refused",
    "Status",
    "connect",
    "find_port",
    "read_stored_run",
    "start_standin",
]
