"""What `train` and `run` are asked for, checked before anything is built or replaced."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from qapla.board import STANDINS, NoAnswer, connect
from qapla.board.chip import Display, find_port
from qapla.board.chip.esp_idf import idf_command
from qapla.board.chip.installing import ASK_SECONDS
from qapla.board.xtensa_toolchain import require_tools
from qapla.corpus import Corpus
from qapla.errors import QaplaError
from qapla.export import plan_memory
from qapla.model.recipe import Recipe
from qapla.runs.claim import Identity, claim, default_name
from qapla.workflow.inputs import InputOptions, RecipeSource, check_flag, choose_inputs

CHIP = "esp32s3"


class Placement(TypedDict, total=False):
    """Where and how a run trains, none of which changes a bit of its result."""

    board: str
    out: str | Path | None
    overwrite: bool
    resume: bool
    checkpoint_every: int | None
    profile: str | None
    display: Display


class Options(InputOptions, Placement):
    """All that `train` and `run` take beside the recipe."""


class Location(NamedTuple):
    kind: str
    port: str | None  # None for a stand-in that is to be started


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    corpus: Corpus
    board: Location
    out: str | Path | None
    overwrite: bool
    resume: bool
    checkpoint_every: int | None
    profile: str | None
    display: Display
    name: str  # of the folder in results/, when there is no `out`

    def claim(self) -> AbstractContextManager[Path]:
        identity = Identity.of(self.recipe, self.corpus, self.board.kind)
        return claim(self.out, self.name, identity, overwrite=self.overwrite, resume=self.resume)


def make_request(source: RecipeSource, **options: Unpack[Options]) -> Request:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for flag in ("overwrite", "resume"):
        check_flag(flag, options.get(flag))
    recipe, corpus = choose_inputs(
        source,
        options.get("corpus"),
        options.get("encoding"),
        options.get("fold_rare", False),
        options.get("steps"),
        options.get("seed"),
    )
    checkpoint_every = options.get("checkpoint_every")
    check_checkpoint_every(checkpoint_every)
    profile = options.get("profile")
    plan_memory(recipe, corpus, profile)
    board = locate(options.get("board", "virtual"))
    return Request(
        recipe=recipe,
        corpus=corpus,
        board=board,
        out=options.get("out"),
        overwrite=options.get("overwrite", False),
        resume=options.get("resume", False),
        checkpoint_every=checkpoint_every,
        profile=profile,
        display=options.get("display", Display()),
        name=default_name(recipe, corpus, board.kind),
    )


def locate(board: str) -> Location:
    """Find the board, and make sure that it can be used."""
    if board == "xtensa":
        require_tools()
    if board in STANDINS:
        return Location(board, None)
    port = find_port(board)
    try:
        with connect(port, patience=ASK_SECONDS) as answering:
            return Location(answering.status().kind, port)
    except NoAnswer:
        idf_command()  # it will have to be flashed
        return Location(CHIP, port)


def check_checkpoint_every(steps: int | None) -> None:
    if steps is not None and not (isinstance(steps, int) and 1 <= steps < 2**31):
        raise QaplaError(
            f"--checkpoint-every is {steps!r}, but must be a number of steps from 1 up.\n"
            "Leave it out to let the board space its checkpoints by time."
        )
