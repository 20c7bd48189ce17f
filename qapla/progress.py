"""Messages and progress bars: on standard error in a terminal, and traceless in a notebook."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from tqdm.std import tqdm

from qapla.options import as_keywords

if TYPE_CHECKING:
    Bar = tqdm[NoReturn]
else:
    Bar = tqdm


NOTEBOOK_BAR = "qapla_progress"  # marks a cell's output, so that the chain can show it too

# Control characters but for newline and tab, those that reorder text, and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(message: str) -> None:
    """Tell the user what is going on, above any bar and never on a command's standard output."""
    if in_notebook():
        tqdm.write(as_keywords(printable(message)), sys.stdout)
    else:
        tqdm.write(printable(message), sys.stderr)


def printable(text: str) -> str:
    """The text with whatever would command a terminal spelt out as an escape."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


class _NotebookLine:
    """A file whose last line shows in one output of a cell, which is emptied when done."""

    encoding = "utf-8"

    def __init__(self) -> None:
        from IPython.display import display

        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        if line := text.strip():
            self._output.update({"text/plain": line}, metadata={NOTEBOOK_BAR: True}, raw=True)

    def flush(self) -> None:
        pass

    def clear(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)


@contextmanager
def progress(total: int, description: str, unit: str = "step", initial: int = 0) -> Iterator[Bar]:
    """A tqdm bar that is gone when the block ends. Where standard error is a file it is silent."""
    line = _NotebookLine() if in_notebook() else None
    try:
        with Bar(
            total=total,
            desc=description,
            unit=unit,
            unit_scale=unit == "B",
            initial=initial,
            leave=False,
            file=line,
            disable=False if line else None,
            mininterval=0.5 if line else 0.1,
        ) as bar:
            yield bar
    finally:
        if line:
            line.clear()


def say_notes(name: str, notes: Iterable[str]) -> None:
    """Report what was changed in reading a file."""
    for note in notes:
        say(f"{name}: {note}")
