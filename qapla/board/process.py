"""A stand-in board's process, behind a port that pyserial can open.

The board's serial line is its standard input and output. When its input ends, which the operating
system sees to however this process dies, it saves a checkpoint and exits.
"""

import contextlib
import select
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Self, cast

import psutil

from qapla.errors import QaplaError

OWNER_FILE = "board.pid"
_HANDOVER_SECONDS = 30.0
_POLL_SECONDS = 0.02


class BoardProcess:
    """Runs `command` in `storage`. Like a chip, it runs on whether or not `port` is open."""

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
            if kind is KeyboardInterrupt:  # a second one does not wait for the checkpoint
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
    """Process numbers are reused, but not together with the time of starting."""
    try:
        process = psutil.Process(pid)
        return "" if process.status() == psutil.STATUS_ZOMBIE else f"{pid} {process.create_time()}"
    except psutil.Error:
        return ""


def wait_for_board(storage: Path) -> None:
    """Waits until no board uses this flash. That of a killed run may still be saving."""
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
