"""Messages and progress bars: on standard error in a terminal, and traceless in a notebook."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from tqdm.std import tqdm

from qapla.options import as_keywords

if TYPE_CHECKING:
    Bar = tqdm[NoReturn]
else:
    Bar = tqdm

T = TypeVar("T")

NOTEBOOK_BAR = "qapla_progress"  # marks a cell's output, so that the chain can show it too
UNWATCHED = "QAPLA_UNWATCHED"  # set in a kernel whose pictures nobody sees until it has ended
_NOTICED_SECONDS = 1.0
_doing: ContextVar[list[str] | None] = ContextVar("doing", default=None)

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


class InPlace:
    """One output of a cell, which appears when it is first shown and is replaced after that."""

    def __init__(self) -> None:
        self._handle: Any = None

    def show(
        self, data: Mapping[str, object], metadata: Mapping[str, object] | None = None
    ) -> None:
        from IPython.display import DisplayHandle

        if self._handle:
            self._handle.update(data, metadata=metadata, raw=True)
        else:
            self._handle = DisplayHandle()  # first, so that it can be cleared if interrupted here
            self._handle.display(data, metadata=metadata, raw=True)

    def clear(self) -> None:
        if self._handle:
            self.show({"text/plain": ""})


class _NotebookLine(InPlace):
    """A file whose last line shows in one output of a cell, which is emptied when done."""

    encoding = "utf-8"

    def write(self, text: str) -> None:
        if line := text.strip():
            self.show({"text/plain": line}, {NOTEBOOK_BAR: True})

    def flush(self) -> None:
        pass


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


def tracked(items: Iterable[T], total: int, description: str, unit: str = "step") -> Iterator[T]:
    """The items, with a bar that counts them."""
    with progress(total, description, unit) as bar:
        for item in items:
            yield item
            bar.update()


@contextmanager
def working(description: str) -> Iterator[None]:
    """For work that cannot be counted: in a notebook, a line with a clock once it proves slow.

    It is a decorator too. Blocks within a block share its line.
    """
    doing = _doing.get()
    with ExitStack() as stack:
        if doing is None:
            stack.callback(_doing.reset, _doing.set(doing := []))
            if in_notebook():
                stack.enter_context(_clock(doing))
        doing.append(description)
        stack.callback(doing.pop)
        yield


@contextmanager
def _clock(doing: list[str]) -> Iterator[None]:
    line, done, began = _NotebookLine(), threading.Event(), time.monotonic()

    def tick() -> None:
        while not done.wait(_NOTICED_SECONDS):
            for description in doing[-1:]:
                line.write(f"{description} [{tqdm.format_interval(time.monotonic() - began)}]")

    # The context tells the kernel whose output this is.
    thread = threading.Thread(target=copy_context().run, args=(tick,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        line.clear()


def say_notes(name: str, notes: Iterable[str]) -> None:
    """Report what was changed in reading a file."""
    for note in notes:
        say(f"{name}: {note}")
