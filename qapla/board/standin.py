"""Builds and starts the boards that stand in for a chip: `virtual` and `xtensa`."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from qapla.board.client import Board
from qapla.board.link import Link
from qapla.board.process import BoardProcess
from qapla.board.serial_port import open_port
from qapla.board.xtensa_toolchain import build_xtensa, qemu_command
from qapla.engine.compiler import build_host, engine_sources
from qapla.errors import QaplaError
from qapla.export import Export
from qapla.resources import firmware_dir

STANDINS = ("virtual", "xtensa")

# A dead stand-in is noticed at once, so this only has to outlast a loaded machine.
_PATIENCE_SECONDS = 120.0


@contextmanager
def start_standin(kind: str, export: Export, storage: Path) -> Iterator[Board]:
    """A board that waits for `start`. `storage` is its flash, and outlasts it."""
    with launch_standin(kind, export, storage) as process:
        opener = partial(open_port, process.port)
        link = Link(kind, opener, patience=_PATIENCE_SECONDS, obituary=process.obituary)
        with Board(link, export.corpus) as board:
            yield board


def launch_standin(
    kind: str, export: Export, storage: Path, options: Sequence[str] = ("--wait",)
) -> BoardProcess:
    """The board alone, with its port not yet open. `options` are the virtual board's."""
    return BoardProcess(standin_command(kind, export, options), storage)


def standin_command(kind: str, export: Export, options: Sequence[str] = ("--wait",)) -> list[str]:
    """Builds the board, and gives the command that runs it on the working directory."""
    program = build_standin(kind, export)
    firmware = hashlib.sha256(program.read_bytes()).hexdigest()[:16]
    if kind == "xtensa":
        return qemu_command(program, firmware)
    return [str(program), ".", "--firmware", firmware, *options]


def build_standin(kind: str, export: Export) -> Path:
    if kind not in STANDINS:
        raise QaplaError(f"There is no stand-in board {kind!r}. Use {' or '.join(STANDINS)}.")
    build = build_xtensa if kind == "xtensa" else build_host
    return build(standin_sources(kind), headers=[export.directory])


def standin_sources(kind: str) -> list[Path]:
    firmware = firmware_dir()
    if kind == "xtensa":
        port = [*firmware.glob("ports/xtensa/*.c"), *firmware.glob("engine/kernels/*.S")]
    else:
        port = [path for path in firmware.glob("ports/host/*.c") if path.name != "library.c"]
    return [*engine_sources(), *sorted(firmware.glob("app/**/*.c")), *sorted(port)]
