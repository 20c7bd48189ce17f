"""The options of the commands that train, export or flash, each declared once.

A field of `Options` is a keyword of the Python calls that it lists, a flag of those commands, and
what the chain and sweeps hand to any notebook that has a parameter of its name.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from qapla.errors import QaplaError

if TYPE_CHECKING:  # `qapla --help` reads this file, and should not wait for numpy
    from qapla.board.chip import Display
    from qapla.data.readings import Readings
    from qapla.data.text import Corpus
    from qapla.model.recipe import Recipe

RecipeSource: TypeAlias = "Recipe | str | Path"
CorpusSource: TypeAlias = "Corpus | str | Path | Sequence[str | Path] | None"

_TRAINING = ("run", "train")
_BUILDING = (*_TRAINING, "export", "flash")
_READING_TEXT = (*_BUILDING, "sweep", "upload")
_ON_A_BOARD = (*_TRAINING, "repeat", "sweep", "flash", "sense")
_SENSING = (*_BUILDING, "sense")


def _option(
    default: object,
    kind: object,
    metavar: str | None,
    text: str,
    commands: Sequence[str],
    is_input: bool = False,
) -> Any:
    """`kind` is its type on the command line: str, int, float, bool, Path, or a list of one.

    An input decides a run's result, so it is kept in the run's recipe or text.
    """
    about = {"kind": kind, "metavar": metavar, "help": text, "commands": commands}
    return field(default=default, metadata={**about, "is_input": is_input})


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a command was asked for, as the user gave it."""

    # fmt: off
    recipe: RecipeSource = _option(
        "quick", str, "NAME|FILE", "A preset, such as quick (the default) or soil, or a TOML file.",
        _SENSING, is_input=True,
    )
    set: Mapping[str, Any] | Sequence[str] | str | None = _option(
        None, list[str], "KEY=VALUE", "Change a field of the recipe. May be repeated.",
        _SENSING, is_input=True,
    )
    steps: int | None = _option(
        None, int, "N", "Training steps, instead of the recipe's.",
        (*_BUILDING, "upload", "sense"), is_input=True,
    )
    seed: int | None = _option(
        None, int, "N", "The seed, instead of the recipe's.",
        (*_BUILDING, "upload", "sense"), is_input=True,
    )
    corpus: CorpusSource = _option(
        None, list[Path], "FILE", "Text to learn from, instead of Klingon. May be repeated.",
        _BUILDING, is_input=True,
    )
    encoding: str | None = _option(
        None, str, "NAME", "The text's encoding, where that is not plain.",
        _READING_TEXT, is_input=True,
    )
    fold_rare: bool = _option(
        False, bool, None, "Fold rare characters into one symbol.",
        _READING_TEXT, is_input=True,
    )
    unwrap: bool = _option(
        False, bool, None, "Join wrapped lines, and cut Project Gutenberg's header and licence.",
        _READING_TEXT, is_input=True,
    )
    split: str | None = _option(
        None, str, "lines|stream", "Shuffle distinct lines (the default), or keep the order.",
        _READING_TEXT, is_input=True,
    )
    shares: str | Sequence[float] | None = _option(
        None, str, "80/10/10", "Percent for training, validation and test. 90/10 has no test.",
        _READING_TEXT, is_input=True,
    )
    validation: str | Path | None = _option(
        None, Path, "FILE", "Your own validation text, instead of a share of the corpus.",
        _READING_TEXT, is_input=True,
    )
    test: str | Path | None = _option(
        None, Path, "FILE", "Your own test text, or more readings to judge on.",
        _READING_TEXT, is_input=True,
    )
    readings: "Readings | str | Path | None" = _option(
        None, Path, "FILE", "Readings for vibration or soil, instead of simulated ones.",
        _SENSING, is_input=True,
    )
    column: str | Sequence[str] | None = _option(
        None, list[str], "NAME", "A column of the readings, by name or number. May be repeated.",
        (*_SENSING, "sweep"), is_input=True,
    )
    rate: float | None = _option(
        None, float, "HZ", "Readings a second, if the file has no times.",
        (*_SENSING, "sweep"), is_input=True,
    )
    collect: str | None = _option(
        None, str, "TIME", "How long a board collects from its sensor: 4m or 42d by default.",
        ("flash", "sense"),
    )

    board: str = _option(
        "virtual", str, "virtual|xtensa|auto|PORT", "Where to train; virtual by default.",
        _ON_A_BOARD,
    )
    out: str | Path | None = _option(
        None, Path, "DIR", "The run's folder; a new one in results/ by default.",
        (*_ON_A_BOARD, "export", "upload"),
    )
    overwrite: bool = _option(
        False, bool, None, "Replace the run that the folder or the board holds.",
        (*_ON_A_BOARD, "upload"),
    )
    resume: bool = _option(
        False, bool, None, "Go on from the last checkpoint, or afresh if there is none.",
        (*_TRAINING, "repeat"),
    )
    checkpoint_every: int | None = _option(
        None, int, "STEPS", "Save this often, instead of spacing saves by their cost.",
        (*_TRAINING, "repeat", "sweep", "upload"),
    )
    profile: str | None = _option(
        None, str, "NAME", "N16R8, N8R8, N8R2, N4R2 or N4. Detected, else N16R8.",
        (*_ON_A_BOARD, "export"),
    )
    display: "Display | str | None" = _option(
        None, str, "NAME", "sh1106, ssd1306 or none; or a board: devkitc, xiao, heltec-v3.",
        _ON_A_BOARD,
    )
    sda: int | None = _option(None, int, "GPIO", "The display's data pin.", _ON_A_BOARD)
    scl: int | None = _option(None, int, "GPIO", "The display's clock pin.", _ON_A_BOARD)
    display_offset: int | None = _option(
        None, int, "COLUMNS", "Shift the picture, if it is off to one side.", _ON_A_BOARD
    )
    # fmt: on

    def __post_init__(self) -> None:
        for option in fields(self):
            kind, value = option.metadata["kind"], without_numpy(getattr(self, option.name))
            if kind is bool:
                check_flag(option.name, value)
            elif kind not in (int, float) and type(value) is int:
                value = str(value)  # papermill passes `-p corpus 1984` on as a number
            object.__setattr__(self, option.name, value)
        steps = self.checkpoint_every
        if steps is not None and not (isinstance(steps, int) and 1 <= steps < 2**31):
            raise QaplaError(
                f"--checkpoint-every is {steps!r}, but must be a number of steps from 1 up.\n"
                "Leave it out to let the board space its checkpoints by time."
            )

    @classmethod
    def of(cls, command: str, /, **keywords: Any) -> Self:
        """The keywords of a public call, which may give only what that command takes."""
        if unknown := keywords.keys() - {option.name for option in options_of(command)}:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        return cls(**keywords)

    def states(self, name: str) -> bool:
        """Whether the user gave an option that is None or False when left out. Zero counts."""
        return all(getattr(self, name) is not unset for unset in (None, False))

    def files(self) -> list[Path]:
        """Whatever the inputs name that may be a file, or a run's folder."""
        given = (getattr(self, name) for name in INPUTS if name in PATHS)
        values = (
            v for value in given for v in (value if isinstance(value, list | tuple) else [value])
        )
        return [Path(value).expanduser() for value in values if isinstance(value, str | Path)]

    def as_parameters(self) -> dict[str, object]:
        """Every option, in values that papermill can write into a cell."""
        return {option.name: _plain(getattr(self, option.name)) for option in fields(self)}


INPUTS = {option.name: option.default for option in fields(Options) if option.metadata["is_input"]}
PATHS = ["recipe", *(o.name for o in fields(Options) if o.metadata["kind"] in (Path, list[Path]))]


def options_of(command: str) -> list[Field[Any]]:
    return [option for option in fields(Options) if command in option.metadata["commands"]]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def without_numpy(value: Any) -> Any:
    """numpy's scalars and arrays as Python's own: seeds often come from `np.arange`."""
    return value.tolist() if hasattr(value, "tolist") else value


def check_flag(name: str, value: object) -> None:
    """papermill passes `-p overwrite false` on as a word, which Python would take for true."""
    if not isinstance(value, bool | None):
        raise QaplaError(f"`{name}` is {value!r}, but must be True or False.")


def parse_assignments(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """The values that flags such as `width=32,64` give to each key."""
    values: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, listed = str(assignment).partition("=")
        if not equals:
            raise QaplaError(
                f"--set {assignment} gives no values.\n"
                "Write it like --set width=64 or, in a sweep, --set width=32,64."
            )
        words = filter(None, (word.strip(" \"'") for word in listed.strip("[] ").split(",")))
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
