"""Using a run's best model: generating text, and scoring it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qapla.board import STANDINS, Board
from qapla.corpus import prompt_notes, read_clean_text, read_prompt
from qapla.engine import HostEngine
from qapla.errors import QaplaError
from qapla.runs import Run
from qapla.workflow.attaching import attach, revive
from qapla.workflow.inputs import say_notes

_RANGES = {
    "count": (1, 100_000),
    "temperature": (0, 1000),
    "seed": (0, 2**32 - 1),
    "length": (1, 4096),
}


@dataclass(frozen=True)
class Score:
    bits_per_char: float
    characters: int  # of the normalised text, line ends included


def generate(
    run: Run | str | Path | None = None,
    *,
    prompt: str = "",
    count: int = 8,
    temperature: float = 0.8,
    seed: int = 0,
    length: int = 120,
    board: str | None = None,
) -> list[str]:
    """Lines that start with the prompt. The host and every board write the same ones."""
    settings: dict[str, Any] = {
        "count": count,
        "temperature": temperature,
        "seed": seed,
        "length": length,
    }
    for name, (low, high) in _RANGES.items():
        if not low <= settings[name] <= high:
            raise QaplaError(f"--{name} is {settings[name]}, but must be from {low} to {high:,}.")
    if run is None:
        if board is None or board in STANDINS:
            raise QaplaError(
                "There is no model to generate from.\n"
                "Name a run's folder, or a board that holds a run with --board auto."
            )
        with attach(board) as attached:
            say_notes("prompt", prompt_notes(prompt, attached.alphabet()))
            return attached.generate(prompt, **settings)

    run = Run.of(run)
    say_notes("prompt", prompt_notes(prompt, run.corpus.alphabet))
    prompt = read_prompt(prompt, run.corpus.alphabet)
    if board is None:
        engine = HostEngine(run.recipe, run.corpus)
        return engine.sample(prompt=prompt, weights=run.weights, **settings)
    with revive(run, board) if board in STANDINS else attach(board) as attached:
        if not _holds(attached, run):
            raise QaplaError(
                f"The board holds another model than that of {run.path}.\n"
                "Leave out the folder to use the board's, or --board to use the folder's."
            )
        return attached.generate(prompt, **settings)


def score(run: Run | str | Path, file: str | Path, *, encoding: str | None = None) -> Score:
    """How well the run's best model predicts a text file, measured as validation is."""
    run = Run.of(run)
    alphabet = run.corpus.alphabet
    text, notes = read_clean_text(file, encoding=encoding, alphabet=alphabet)
    say_notes(Path(file).name, notes)
    engine = HostEngine(run.recipe, run.corpus)
    return Score(engine.bits_per_char(alphabet.encode(text), run.weights), len(text))


def _holds(board: Board, run: Run) -> bool:
    """Going by layout and exact score, since the weights can take minutes to read."""
    status = board.status()
    same_layout = run.manifest["layout_sha256"].startswith(status.layout_hash)
    return bool(same_layout and status.val_bpc == run.manifest["val_bpc"])
