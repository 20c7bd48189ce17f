"""A proxy between the host and a stand-in board that does what bad cables do."""

import contextlib
import random
import select
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass

BOOT_BANNER = (
    b"ESP-ROM:esp32s3-20210327\r\nBuild:Mar 27 2021\r\n"
    b"rst:0x15 (USB_UART_CHIP_RESET),boot:0x8 (SPI_FAST_FLASH_BOOT)\r\n"
    b"\x1b[0;32mI (27) boot: ESP-IDF v5.5 2nd stage bootloader\x1b[0m\r\n"
)
PANIC_DUMP = (
    b"Guru Meditation Error: Core  1 panic'ed (LoadProhibited). Exception was unhandled.\r\n"
    b"PC      : 0x42008d1a  PS      : 0x00060530  A0      : 0x82008f3c\r\n"
    b"Backtrace: 0x42008d17:0x3fc99a40 0x42008f39:0x3fc99a70\r\n\xff\xfe\x00\x80"
)


@dataclass
class Faults:
    """The chance of each fault, for every line in either direction."""

    drop: float = 0  # some bytes of the line, or all of it
    corrupt: float = 0
    repeat: float = 0  # some bytes of the line, or all of it
    replay: float = 0  # a line from earlier arrives again
    split: float = 0
    noise: float = 0  # a boot banner or a panic dump, anywhere in the line
    unplug: float = 0


class BadCable:
    """Open `port` instead of the board's own. `counts` tallies the faults that really happened."""

    def __init__(self, board_port, faults=None, seed=0):
        self.faults = faults or Faults()
        self.counts = Counter()
        self.transcript = []  # (direction, line) as sent, before any fault
        self.plugged = True
        self.board_port = board_port
        self._random = random.Random(seed)
        # Bound throughout, so that no other program is given this port while it is unplugged.
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self._listener.close()

    def _run(self):
        while not self._closed:
            if select.select([self._listener], [], [], 0.02)[0]:
                with (
                    contextlib.suppress(OSError),
                    self._listener.accept()[0] as host,
                    socket.create_connection(("127.0.0.1", self._board_port_number())) as board,
                ):
                    self._carry(host, board)

    def _board_port_number(self):
        return int(self.board_port.rpartition(":")[2])

    def _carry(self, host, board):
        routes = {host: (board, ">"), board: (host, "<")}
        unfinished = dict.fromkeys(routes, b"")
        for end in routes:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while self.plugged and not self._closed:
            for source in select.select(list(routes), [], [], 0.02)[0]:
                if not (data := source.recv(1 << 16)):
                    return
                *lines, unfinished[source] = (unfinished[source] + data).split(b"\n")
                for line in lines:
                    self._deliver(line + b"\n", *routes[source])

    def _deliver(self, line, target, direction):
        self.transcript.append((direction, line))
        data = self._damage(line, direction)
        cut = self._random.randrange(len(data) + 1)
        if self._happens("unplug"):
            target.sendall(data[:cut])
            raise ConnectionResetError
        if self._happens("split"):
            target.sendall(data[:cut])
            time.sleep(0.001)
            data = data[cut:]
        target.sendall(data)

    def _damage(self, line, direction):
        choose = self._random
        start = choose.randrange(len(line))
        stretch = choose.choice([(0, len(line)), (start, start + choose.randint(1, 8))])
        before, middle, after = line[: stretch[0]], line[slice(*stretch)], line[stretch[1] :]
        if self._happens("drop"):
            return before + after
        if self._happens("repeat"):
            return before + middle * 2 + after
        if self._happens("corrupt"):
            return line[:start] + bytes([line[start] ^ choose.randint(1, 255)]) + line[start + 1 :]
        if self._happens("noise"):
            return line[:start] + choose.choice([BOOT_BANNER, PANIC_DUMP]) + line[start:]
        if self._happens("replay"):
            return choose.choice([old for way, old in self.transcript if way == direction]) + line
        return line

    def _happens(self, fault):
        happens = self._random.random() < getattr(self.faults, fault)
        self.counts[fault] += happens
        return happens
