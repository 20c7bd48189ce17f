"""The options that commands share, each described once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

import qapla
from qapla.progress import say


def path(text: str) -> Path:
    """A script's unset variable must not pass for the working directory."""
    if not text:
        raise BadParameter("it is empty. Give a path, or leave the option out.")
    return Path(text)


RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]

Recipe = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="quick (the default), classic, best, or a TOML file."),
]
Corpus = Annotated[
    Path | None, Option(metavar="FILE", parser=path, help="Text to learn from, instead of Klingon.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text's encoding, where that is not plain.")
]
FoldRare = Annotated[bool, Option("--fold-rare", help="Fold rare characters into one symbol.")]
Steps = Annotated[int | None, Option(metavar="N", help="Training steps, instead of the recipe's.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed, instead of the recipe's.")]

AnyBoard = Annotated[
    str | None,
    Option(metavar="virtual|xtensa|auto|PORT", help="Where to train; virtual by default."),
]
Chip = Annotated[str, Option(metavar="auto|PORT", help="The board; auto finds it on USB.")]
RunningBoard = Annotated[
    str,
    Option(
        metavar="auto|PORT|RUN",
        help="The board; auto finds it on USB. A run's folder means the stand-in that made it.",
    ),
]

Out = Annotated[
    Path | None,
    Option(metavar="DIR", parser=path, help="The run's folder; a new one in results/ by default."),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the run that the folder or the board holds.")
]
CheckpointEvery = Annotated[
    int | None,
    Option(metavar="STEPS", help="Save this often, instead of spacing saves by their cost."),
]

Profile = Annotated[
    str | None,
    Option(metavar="NAME", help="N16R8, N8R8, N8R2 or N4. Detected, else N16R8."),
]
DisplayKind = Annotated[
    str | None, Option("--display", metavar="sh1106|ssd1306|none", help="The OLED's controller.")
]
Sda = Annotated[int | None, Option(metavar="GPIO", help="The display's data pin.")]
Scl = Annotated[int | None, Option(metavar="GPIO", help="The display's clock pin.")]
DisplayOffset = Annotated[
    int | None, Option(metavar="COLUMNS", help="Shift the picture, if it is off to one side.")
]


def given(**values: Any) -> dict[str, Any]:
    """Those that the user set, so that each default stands in one place: the Python API."""
    return {name: value for name, value in values.items() if value is not None}


def make_display(
    kind: str | None, sda: int | None, scl: int | None, offset: int | None
) -> "qapla.Display":
    return qapla.Display(**given(kind=kind, sda=sda, scl=scl, column_offset=offset))


@contextmanager
def on_interrupt(advice: str) -> Iterator[None]:
    """After Ctrl-C, say how to go on, and exit as a shell expects."""
    try:
        yield
    except KeyboardInterrupt:
        say(f"Interrupted. {advice}")
        raise Exit(130) from None
