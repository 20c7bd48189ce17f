"""Failures of a board that callers tell apart."""

from collections.abc import Sequence

from qapla.errors import QaplaError


class NoAnswer(QaplaError):
    """The port opened, but no reply came. `log` holds what did."""

    def __init__(self, message: str, log: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.log = tuple(log)


class Refused(QaplaError):
    """The board understood a command and declined it, for the reason that `code` names."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Diverged(QaplaError):
    """The loss stopped being finite. The board keeps its last good model, which can be pulled."""
