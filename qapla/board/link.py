"""Requests and replies over a line that can lose, corrupt or repeat bytes, or be unplugged."""

import contextlib
import random
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import serial

from qapla.board.frames import (
    EVENT,
    LONGEST_LINE,
    REPLY,
    REQUEST,
    Decoder,
    Frame,
    Value,
    encode,
    escaped,
)
from qapla.board.ports import close_port, read_waiting
from qapla.errors import QaplaError

PATIENCE_SECONDS = 20.0
_RETRY_SECONDS = 0.5
_BUSY_PATIENCES = 30  # the limit, in multiples of `patience`, for a board that stays busy
_DAMAGED_REPLIES = 60
_REOPEN_SECONDS = 0.05


class NoAnswer(QaplaError):
    """The port opened, but no reply came. `log` holds any other output."""

    def __init__(self, message: str, log: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.log = tuple(log)


class Refused(QaplaError):
    """The board understood a command and declined it, for the reason that `code` names."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Reply:
    lines: tuple[Frame, ...]
    ok: Frame


class Link:
    """An open port. Gives up if the board shows no sign of answering for `patience` seconds."""

    def __init__(
        self,
        name: str,
        opener: Callable[[], serial.Serial],
        *,
        patience: float = PATIENCE_SECONDS,
        retry_seconds: float = _RETRY_SECONDS,
        exit_report: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.name = name
        self.patience = patience
        self.log: deque[str] = deque(maxlen=500)
        self.events: deque[Frame] = deque(maxlen=500)
        self._opener = opener
        self._retry_seconds = retry_seconds
        self._exit_report = exit_report
        self._decoder = Decoder()
        self._unplugged = False  # the port has failed, and nothing has come since
        self._port: serial.Serial | None = opener()
        # Random, so that a late reply to an earlier program is not taken for ours.
        self._number = random.SystemRandom().randrange(1 << 29)

    def close(self) -> None:
        if self._port is not None:
            close_port(self._port)
            self._port = None

    def send(self, word: str, fields: Mapping[str, Value]) -> int:
        """Send a request once, without waiting for its answer, and return its number."""
        self._number += 1
        line = encode(REQUEST, self._number, word, fields)
        if len(line) > LONGEST_LINE:
            raise QaplaError(f"The text is too long to send in one `{word}` command. Shorten it.")
        if port := self._open_port():
            try:
                port.write(line)
            except OSError:
                self._unplugged = True
                self.close()
        return self._number

    def listen(self) -> list[Frame]:
        """Wait briefly for input. Stores noise and events, and returns the other frames."""
        data = b""
        if port := self._open_port():
            try:
                data = read_waiting(port)
            except OSError:
                self._unplugged = True
                self.close()
        self._unplugged = self._unplugged and not data
        frames = []
        for item in self._decoder.feed(data):
            if isinstance(item, str):
                self.log.append(item)
            elif item.direction == EVENT and item.word != "busy":
                self.events.append(item)
            elif item.direction != REQUEST:  # some adapters echo
                frames.append(item)
        return frames

    def request(
        self,
        word: str,
        fields: Mapping[str, Value],
        *,
        whole: bool = True,
        slow: bool = False,
        in_flight: Collection[int] = (),
    ) -> Reply:
        """Repeat a request until it is answered. Raises `Refused` or `NoAnswer`.

        Without `whole`, the reply may lack lines. A `slow` request is work for the board, so it is
        not repeated while the board says that it is busy. A refusal of the requests `in_flight`,
        which `send` has just sent, is raised too.
        """
        attempts: dict[int, list[Frame]] = {}
        began = heard = due = time.monotonic()
        interval = first_interval = self._retry_seconds * (4 if slow else 1)
        asked_on = self._port
        damaged = 0
        while True:
            if time.monotonic() >= due or self._port not in (None, asked_on):
                attempts[self.send(word, fields)] = []
                asked_on, due = self._port, time.monotonic() + interval
                interval = min(2 * interval, self.patience / 5)
            frames = self.listen()
            now = time.monotonic()
            for frame in frames:
                heard = now
                if frame.direction == REPLY or (slow and now - began < self.patience):
                    interval = first_interval
                    due = now + interval
                lines = attempts.get(frame.number)
                if frame.word == "error" and (lines is not None or frame.number in in_flight):
                    message = escaped(frame.fields.get("message", ""))
                    raise Refused(message, frame.fields.get("code", ""))
                if lines is None or frame in lines:
                    continue
                if frame.word != "ok":
                    lines.append(frame)
                elif not whole or frame.fields.get("lines", "0") == str(len(lines)):
                    return Reply(tuple(lines), frame)
                else:
                    del attempts[frame.number]
                    damaged, due = damaged + 1, now
            if damaged > _DAMAGED_REPLIES:
                raise self.failure("keeps losing parts of its answers. Try another cable.")
            if now - heard > self.patience or now - began > _BUSY_PATIENCES * self.patience:
                raise self._silence(word, now - began)

    def failure(self, what: str) -> NoAnswer:
        """An error that begins with the board's name and ends with its last unframed lines."""
        log = [line for line in (*self.log, self._decoder.unfinished) if line]
        last_words = ["It last printed:", *(f"  {line[:100]}" for line in log[-4:])] if log else []
        return NoAnswer("\n".join([f"The board on {self.name} {what}", *last_words]), log)

    def _silence(self, word: str, seconds: float) -> NoAnswer:
        if self._unplugged:
            return self.failure(
                "was unplugged and has not come back.\n"
                "Plug it in and repeat the command: the board keeps its run."
            )
        return self.failure(
            f"did not answer `{word}` in {seconds:.0f} s.\n"
            "Check the cable, press the board's reset button, and repeat the command."
        )

    def _open_port(self) -> serial.Serial | None:
        if self._port is None:
            if exit_report := self._exit_report():
                raise NoAnswer(f"The {self.name} board has stopped. {exit_report}", self.log)
            time.sleep(_REOPEN_SECONDS)
            with contextlib.suppress(OSError):
                self._port = self._opener()
        return self._port
