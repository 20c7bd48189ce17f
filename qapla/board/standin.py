"""Builds and runs the boards that stand in for a chip: `virtual` and `xtensa`."""

import contextlib
import hashlib
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Self, cast

import psutil

from qapla.board.client import Board
from qapla.board.link import Link
from qapla.board.ports import open_port
from qapla.engine.export import Export
from qapla.errors import QaplaError
from qapla.resources import firmware_dir
from qapla.toolchain.host import build_host, engine_sources
from qapla.toolchain.xtensa import build_xtensa, qemu_command

STANDINS = ("virtual", "xtensa")
SENSOR_FILE = "sensor"  # in a stand-in's flash: the readings that it replays

# A dead stand-in is noticed at once, so this only has to outlast a loaded machine.
_PATIENCE_SECONDS = 120.0
OWNER_FILE = "board.pid"
_HANDOVER_SECONDS = 30.0
_POLL_SECONDS = 0.02


class BoardProcess:
    """Runs `command` in `storage`, and relays its standard input and output to a socket, `port`.

    Like a chip, it runs whether or not the port is open. Its input closes however this process
    ends, and it then saves a checkpoint and exits.
    """

    def __init__(self, command: Sequence[str], storage: Path) -> None:
        storage.mkdir(parents=True, exist_ok=True)
        self._owner_file = storage / OWNER_FILE
        wait_for_board(storage)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self._reader: socket.socket | None = None
        self._last_output = b""
        self._process = subprocess.Popen(
            command,
            cwd=storage,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Out of reach of Ctrl-C, which would end it before it has saved.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        self._owner_file.write_text(_identity(self.pid), encoding="ascii")
        self._ended = threading.Event()
        self._threads = [
            threading.Thread(target=relay, daemon=True)
            for relay in (self._relay_output, self._relay_input)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def exit_report(self) -> str | None:
        """How the board ended and what it said last, or None while it runs."""
        if not self._ended.is_set():
            return None
        last_lines = self._last_output.decode("ascii", "replace").splitlines()[-5:]
        return "\n".join([f"Its process ended with status {self._process.wait()}.", *last_lines])

    def close(self) -> None:
        """Cut the power."""
        self._process.kill()
        self._process.wait()
        for thread in self._threads:
            thread.join()
        self._input.close()
        self._output.close()
        self._owner_file.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is KeyboardInterrupt:  # wait for the checkpoint, unless interrupted again
                self._input.close()
                self._process.wait()
        finally:
            self.close()

    def _relay_output(self) -> None:
        while data := self._output.read(1 << 16):
            self._last_output = (self._last_output + data)[-2000:]
            if reader := self._reader:
                with contextlib.suppress(OSError):  # what nobody reads is lost, as on a cable
                    reader.send(data)
        self._ended.set()

    def _relay_input(self) -> None:
        with self._listener:
            while self._readable(self._listener):
                with contextlib.suppress(OSError, ValueError):  # the input may be closed
                    self._serve(self._listener.accept()[0])

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
            self._reader = connection
            try:
                while self._readable(connection) and (data := connection.recv(4096)):
                    self._input.write(data)
            finally:
                self._reader = None

    def _readable(self, source: socket.socket) -> bool:
        while not self._ended.is_set():
            if select.select([source], [], [], _POLL_SECONDS)[0]:
                return True
        return False


def _identity(pid: int) -> str:
    """Process ids are reused, so the start time is part of the identity."""
    try:
        process = psutil.Process(pid)
        return "" if process.status() == psutil.STATUS_ZOMBIE else f"{pid} {process.create_time()}"
    except psutil.Error:
        return ""


def wait_for_board(storage: Path) -> None:
    """Waits until no board uses this flash. The board of a killed run may still be saving."""
    try:
        owner = (storage / OWNER_FILE).read_text(encoding="ascii")
        pid = int(owner.partition(" ")[0])
    except (OSError, ValueError):
        return
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while _identity(pid) == owner:
        if time.monotonic() > deadline:
            raise QaplaError(
                f"Another board (process {pid}) is still using {storage}.\n"
                "Wait for that run to end, or choose another folder."
            )
        time.sleep(_POLL_SECONDS)


@contextmanager
def start_standin(kind: str, export: Export, storage: Path) -> Iterator[Board]:
    """A board that waits for `start`, and keeps to the limits of the export's profile.

    `storage` is its flash, and outlasts it. The program is the same for every recipe.
    """
    with BoardProcess(standin_command(kind), storage) as process:
        opener = partial(open_port, process.port)
        link = Link(kind, opener, patience=_PATIENCE_SECONDS, exit_report=process.exit_report)
        with Board(link, export) as board:
            board.supply_model()
            yield board


def standin_command(
    kind: str, headers: Sequence[Path] = (), options: Sequence[str] = ("--wait",)
) -> list[str]:
    """Build the board, and return the command that runs it on the working directory.

    An export's `headers` build a first model in, as on a chip. `options` are the virtual board's.
    """
    if kind not in STANDINS:
        raise QaplaError(f"There is no stand-in board {kind!r}. Use {' or '.join(STANDINS)}.")
    build = build_xtensa if kind == "xtensa" else build_host
    program = build(standin_sources(kind), headers=headers)
    firmware = hashlib.sha256(program.read_bytes()).hexdigest()[:16]
    if kind == "xtensa":
        return qemu_command(program, firmware)
    return [str(program), ".", "--firmware", firmware, *options]


def standin_sources(kind: str) -> list[Path]:
    firmware = firmware_dir()
    port = [*firmware.glob(f"ports/{'host' if kind == 'virtual' else kind}/*.c")]
    if kind == "xtensa":
        port += firmware.glob("engine/kernels/*.S")
    port.append(firmware / "ports/replay/sensor.c")
    return [*engine_sources(), *sorted(firmware.glob("app/**/*.c")), *sorted(port)]
