"""The options of the calls that train, export or flash, each declared once.

A field of `Options` is a keyword of the Python calls, a flag of the commands, and a parameter of
any notebook that declares its name. Where Python takes more types than a flag can, the annotation
gives the flag's type second.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Self, get_args

import numpy as np
from typer import Option

from qapla.errors import QaplaError
from qapla.model.recipe import Recipe, without_numpy

RecipeSource = Recipe | str | Path

# A quoted command is left whole. After a flag, only a word that cannot be prose is its value.
_FLAG = re.compile(
    r"`[^`\n]*`|\bqapla \w+ --.*|(?<![\w/-])--(?P<name>[a-z]+(?:-[a-z]+)*)"
    r"(?: (?P<value>(?:virtual|xtensa|auto|lines|stream)\b|'[^'\n]*'|/dev/\S*\w"
    r"|[\w=/-]*\d(?:[\w=/.,-]*\w)?))?"
)


def flag(metavar: str | None, text: str, *names: str) -> Any:
    """For `Annotated`: how a keyword appears on the command line."""
    return Option(*names, metavar=metavar, help=text)


Encoding = Annotated[str | None, flag("NAME", "The text's encoding, if it is not Unicode.")]
Out = Annotated[
    str | Path | None, Path, flag("DIR", "The run's folder; a new one in results/ by default.")
]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a call was asked for, as the user gave it."""

    recipe: Annotated[
        RecipeSource, str, flag("NAME|FILE", "A preset, such as quick or soil, or a TOML file.")
    ] = "quick"
    set: Annotated[
        Mapping[str, Any] | Sequence[str] | str | None,
        list[str],
        flag("KEY=VALUE", "Change a field of the recipe. May be repeated."),
    ] = None
    steps: Annotated[int | None, flag("N", "Training steps, instead of the recipe's.")] = None
    seed: Annotated[int | None, flag("N", "The seed, instead of the recipe's.")] = None
    corpus: Annotated[
        Any, list[Path], flag("FILE", "Text to learn from, instead of Klingon. May be repeated.")
    ] = None
    encoding: Encoding = None
    fold_rare: Annotated[bool, flag(None, "Fold rare characters into one symbol.")] = False
    unwrap: Annotated[
        bool, flag(None, "Join wrapped lines, and cut Project Gutenberg's header and licence.")
    ] = False
    split: Annotated[
        str | None, flag("lines|stream", "Shuffle distinct lines (the default), or keep the order.")
    ] = None
    shares: Annotated[
        str | Sequence[float] | None,
        str,
        flag("80/10/10", "Percent for training, validation and test. 90/10 has no test."),
    ] = None
    validation: Annotated[
        str | Path | None, Path, flag("FILE", "Your own validation text, instead of a share.")
    ] = None
    test: Annotated[Any, Path, flag("FILE", "Your own test text, or readings to evaluate on.")] = (
        None
    )
    readings: Annotated[
        Any,
        list[Path],
        flag("FILE", "Readings to learn from, instead of simulated ones. May be repeated."),
    ] = None
    column: Annotated[
        str | Sequence[str] | None,
        list[str],
        flag("NAME", "A column of the readings, by name or number. May be repeated."),
    ] = None
    rate: Annotated[float | None, flag("HZ", "Readings a second, if the file has no clock.")] = None
    time: Annotated[
        str | Sequence[str] | None,
        str,
        flag("COLUMN", "The readings' clock: a column, several between commas, or none."),
    ] = None
    time_format: Annotated[
        str | None, flag("FORMAT", "That clock's format for strptime, or its unit, such as ms.")
    ] = None
    where: Annotated[
        str | Sequence[str] | None,
        list[str],
        flag("COLUMN=VALUE", "Read only the lines that have this value. May be repeated."),
    ] = None
    dry_at: Annotated[
        float | None, flag("LEVEL", "The reading at which a field must be watered.")
    ] = None
    init: Annotated[
        Any, Path, flag("RUN|FILE", "Start from that run's weights, or a .safetensors file's.")
    ] = None
    collect: Annotated[
        str | None, flag("TIME", "How long a board collects from its sensor: 4m or 42d by default.")
    ] = None
    board: Annotated[
        str, flag("virtual|xtensa|auto|PORT", "Where to train; virtual by default.")
    ] = "virtual"
    out: Out = None
    overwrite: Annotated[
        bool, flag(None, "Replace the run that the folder or the board holds.")
    ] = False
    resume: Annotated[bool, flag(None, "Resume from the last checkpoint, if there is one.")] = False
    checkpoint_every: Annotated[
        int | None, flag("STEPS", "Save this often, instead of spacing saves by their cost.")
    ] = None
    profile: Annotated[
        str | None, flag("NAME", "N16R8, N8R8, N8R2, N4R2 or N4. Detected, else N16R8.")
    ] = None
    display: Annotated[
        Any, str, flag("NAME", "sh1106, ssd1306 or none; or a board: devkitc, xiao, heltec-v3.")
    ] = None
    sda: Annotated[int | None, flag("GPIO", "The display's data pin.")] = None
    scl: Annotated[int | None, flag("GPIO", "The display's clock pin.")] = None
    display_offset: Annotated[
        int | None, flag("COLUMNS", "Shift the picture, if it is off to one side.")
    ] = None

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            value = getattr(self, name)
            if name in TABLES and any(map(is_table, sources(value))):
                continue
            value = without_numpy(value)
            if kind is bool:
                check_flag(name, value)
            elif kind not in (int, float) and type(value) is int:
                value = str(value)  # papermill passes `-p corpus 1984` on as a number
            object.__setattr__(self, name, value)
        level = self.dry_at
        if level is not None and not (type(level) in (int, float) and abs(level) <= 1e12):
            raise QaplaError(
                f"--dry-at is {level!r}, but must be a reading, in the units of the probe."
            )
        steps = self.checkpoint_every
        if steps is not None and not (isinstance(steps, int) and 1 <= steps < 2**31):
            raise QaplaError(
                f"--checkpoint-every is {steps!r}, but must be a number of steps from 1 up.\n"
                "Leave it out to let the board space its checkpoints by time."
            )

    @classmethod
    def of(cls, call: str, /, **keywords: Any) -> Self:
        """The keywords of a public call, which may give only what that call takes."""
        if unknown := keywords.keys() - TAKEN_BY[call]:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        return cls(**keywords)

    def stated(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that were given: their value is not None or False. Zero counts."""
        return [n for n in names if all(getattr(self, n) is not unset for unset in (None, False))]

    @property
    def has_table(self) -> bool:
        return any(is_table(each) for name in TABLES for each in sources(getattr(self, name)))

    def files(self, *names: str) -> list[Path]:
        """The paths that those options name; by default, that any input does."""
        named = (getattr(self, name) for name in names or INPUTS if name in PATHS)
        given = (each for value in named for each in sources(value))
        return [Path(each).expanduser() for each in given if isinstance(each, str | Path)]

    def as_parameters(self) -> dict[str, object]:
        """Every option, in values that papermill can write into a cell."""
        return {name: _plain(getattr(self, name)) for name in _KINDS}


def flag_type(annotation: Any) -> Any:
    """The type that an annotated keyword has on the command line."""
    python, *own, _ = get_args(annotation)
    return own[0] if own else next(iter(get_args(python)), python)


_KINDS = {option.name: flag_type(option.type) for option in fields(Options)}
PATHS = ("recipe", *(name for name, kind in _KINDS.items() if kind in (Path, list[Path])))

_SETTINGS = ("recipe", "set", "steps", "seed")
_TEXT = ("encoding", "fold_rare", "unwrap", "split", "shares", "validation", "test")
WIRING = ("display", "sda", "scl", "display_offset")
_BOARD = ("board", "out", "overwrite", "profile", *WIRING)
CHOICES = ("column", "rate", "time", "time_format", "where")  # how a table of readings is read
TABLES = ("readings", "test")  # these take a table in place of a file
DATA = ("corpus", *_TEXT, "readings", *CHOICES, "dry_at")  # each task reads some of these
INPUTS = (*_SETTINGS, *DATA)  # they decide a run's result
TAKEN_BY = {
    "train": (*INPUTS, "init", *_BOARD, "resume", "checkpoint_every"),
    "train_numpy": (*INPUTS, "init", "out", "overwrite"),
    "repeat": (*_BOARD, "resume", "checkpoint_every"),
    "sweep": (*_TEXT, *CHOICES, "dry_at", *_BOARD, "checkpoint_every"),
    "export": (*INPUTS, "out", "profile"),
    "flash": (*INPUTS, "collect", *_BOARD),
    "sense": (*_SETTINGS, "readings", *CHOICES, "dry_at", "collect", *_BOARD),
    "detect": CHOICES,
    "forecast": (*CHOICES, "dry_at"),
    "upload": ("steps", "seed", *_TEXT, "out", "overwrite", "checkpoint_every"),
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_keywords(advice: str) -> str:
    """Advice for a reader who has no command line: each flag becomes its keyword."""

    def keyword(match: re.Match[str]) -> str:
        name, value = (match["name"] or "").replace("-", "_"), match["value"]
        if name not in _KINDS:
            return match[0]
        if _KINDS[name] is bool:
            return f"`{name} = True`" + (f" {value}" if value else "")
        if value:
            is_literal = re.fullmatch(r"\d+(\.\d+)?|'.*'", value)
            return f"`{name} = {value}`" if is_literal else f'`{name} = "{value}"`'
        return f"`{name}`"

    return _FLAG.sub(keyword, advice)


def listed(value: Any) -> list[Any]:
    """The items of a list, or else the one value."""
    value = without_numpy(value)
    return list(map(without_numpy, value)) if isinstance(value, list | tuple | range) else [value]


def sources(value: Any) -> list[Any]:
    """As `listed`, but a table stays whole, and so does a list of numbers or of rows."""
    if is_table(value):
        return [value]
    items = list(value) if isinstance(value, list | tuple) else listed(value)
    return items if any(isinstance(i, str | Path) or is_table(i) for i in items) else [value]


def is_table(value: object) -> bool:
    """Whether it is a DataFrame, a Series or an array of numbers, in place of a file."""
    is_array = isinstance(value, np.ndarray) and value.dtype.kind not in "US"
    return is_array or hasattr(value, "iloc")


def check_flag(name: str, value: object) -> None:
    """papermill passes `-p overwrite false` on as a word, which Python would take for true."""
    if not isinstance(value, bool | None):
        raise QaplaError(f"`{name}` is {value!r}, but must be True or False.")


def parse_assignments(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """The values that flags such as `width=32,64` give to each key."""
    values: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, text = str(assignment).partition("=")
        if not equals:
            raise QaplaError(
                f"--set gives no value for {assignment!r}.\n"
                "Write it like --set width=64 or, in a sweep, --set width=32,64."
            )
        words = filter(None, (word.strip(" \"'") for word in text.strip("[] ").split(",")))
        values.setdefault(key.strip(), []).extend(map(_typed, words))
    return values


def _typed(word: str) -> Any:
    """A number or a truth value, and anything else as the word that it is."""
    for number in (int, float):
        with suppress(ValueError):
            return number(word)
    return {"true": True, "false": False}.get(word.lower(), word)


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value.expanduser().absolute()) if isinstance(value, Path) else value
