"""What `train` and `run` are asked for, checked before anything is built or replaced."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from qapla.board import STANDINS, NoAnswer, OldFirmware, connect, find_port
from qapla.board.chip import ASK_SECONDS, Display, Rewiring, Wiring
from qapla.commands.shared.inputs import choose_inputs, input_files
from qapla.data import Examples
from qapla.export import Export
from qapla.model.recipe import Recipe
from qapla.options import Options
from qapla.prepare import prepare
from qapla.progress import say
from qapla.runs import names
from qapla.runs.claim import Claim, claim
from qapla.toolchain.esp_idf import esp_idf
from qapla.toolchain.xtensa import require_tools

CHIP = "esp32s3"


class Location(NamedTuple):
    kind: str
    port: str | None  # None for a stand-in that is to be started


@dataclass(frozen=True)
class Request:
    options: Options
    export: Export  # so the recipe fits, and its gradients are right
    rewiring: Rewiring
    board: Location
    name: str | None = None  # of the folder in results/, if not the usual one

    @property
    def recipe(self) -> Recipe:
        return self.export.recipe

    @property
    def corpus(self) -> Examples:
        return self.export.corpus

    def wanted(self, writes: Sequence[str] = ()) -> Claim:
        options, flash = self.options, () if self.board.port else names.FLASH
        return Claim(
            self.recipe,
            self.corpus,
            self.board.kind,
            overwrite=options.overwrite,
            resume=options.resume,
            reads=input_files(options),
            writes=(*flash, *writes),
        )

    def claim(self, writes: Sequence[str] = ()) -> AbstractContextManager[Path]:
        return claim(self.options.out, self.wanted(writes), self.name)

    def parameters(self, **changes: Any) -> dict[str, object]:
        """The options for a notebook. `changes` must say where the recipe and the text are."""
        in_force = {
            # Naming the steps would switch the recipe's epochs off.
            "steps": None if self.recipe.epochs else self.recipe.steps,
            "seed": self.recipe.seed,
            "board": self.board.port or self.board.kind,
            "display": self.rewiring.display,
            "sda": self.rewiring.sda,
            "scl": self.rewiring.scl,
            "display_offset": self.rewiring.display_offset,
        }
        return self.options.as_parameters() | changes | in_force


def make_request(options: Options) -> Request:
    export = prepare(*choose_inputs(options), options.profile)
    request = Request(options, export, rewiring_of(options), find_board(options.board))
    return _with_stored_split(request) if options.resume else request


def _with_stored_split(request: Request) -> Request:
    """A stored run may have held-out text that a new one would leave out. It resumes with that."""
    options, corpus = request.options, request.corpus
    if corpus.job is not None or corpus.with_overlap is None:
        return request
    stored = replace(request.wanted(), corpus=corpus.with_overlap)
    if not stored.would_resume(options.out):
        return request
    say("The stored run keeps its split, although training has seen some of its held-out text.")
    return replace(request, export=prepare(request.recipe, stored.corpus, options.profile))


def rewiring_of(options: Options) -> Rewiring:
    if isinstance(display := options.display, Display):
        return Rewiring(display.kind, display.sda, display.scl, display.column_offset)
    rewiring = Rewiring(display or None, options.sda, options.scl, options.display_offset)
    if options.board in STANDINS:  # checked as for a new board
        rewiring.over(Wiring())
    return rewiring


def find_board(board: str) -> Location:
    """Also makes sure that the tools it will need are there."""
    if board == "xtensa":
        require_tools()
    if board in STANDINS:
        return Location(board, None)
    port = find_port(board)
    try:
        with connect(port, patience=ASK_SECONDS) as answering:
            return Location(answering.status().kind, port)
    except (NoAnswer, OldFirmware):
        esp_idf()  # it will have to be flashed, and a download should show in the terminal
        return Location(CHIP, port)
