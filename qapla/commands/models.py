"""The calls that use a run's best model."""

import json
import math
from dataclasses import dataclass
from os.path import lexists
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from qapla.board import STANDINS, Board
from qapla.board.client import check_sampling
from qapla.commands.attach import attach, boot_from_run
from qapla.errors import QaplaError
from qapla.files import refuse_other_model, replacing, sha256
from qapla.model.layout import make_layout
from qapla.model.own_layers import Absent, with_layers
from qapla.model.recipe import Recipe
from qapla.options import Encoding, Options, flag
from qapla.progress import say_notes
from qapla.runs import Run
from qapla.runs.tensors import model_bytes, opened
from qapla.tasks.machine import machine_task
from qapla.tasks.machine.detection import Detection, detect_in
from qapla.tasks.soil import SoilTask
from qapla.tasks.soil.forecaster import Forecast, forecast_from
from qapla.tasks.text.cleaning import read_prompt, read_scored_text
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.engine import text_model_for
from qapla.tasks.text.overlap import TrainingText

RunFolder = Annotated[Run | str | Path, Path, Argument(metavar="RUN", help="A run's folder.")]
ReadingsFile = Annotated[Any, Path, Argument(metavar="FILE", help="The readings, as CSV.")]


def generate(
    run: Annotated[
        Run | str | Path | None,
        Path,
        Argument(metavar="RUN", help="A run's folder. A real --board needs none."),
    ] = None,
    *,
    prompt: Annotated[str, flag("TEXT", "How each sample begins.")] = "",
    count: Annotated[int, flag("N", "How many samples.")] = 8,
    temperature: Annotated[float, flag("T", "0 always takes the likeliest.")] = 0.8,
    seed: Annotated[int, flag("N", "The same seed gives the same text.")] = 0,
    length: Annotated[int, flag("N", "Most characters to add to a prompt.")] = 120,
    board: Annotated[
        str | None, flag("virtual|xtensa|auto|PORT", "Generate on this board.")
    ] = None,
) -> list[str]:
    """Sample text from a run's best model. The host and every board write the same."""
    settings: dict[str, Any] = {
        "count": count,
        "temperature": temperature,
        "seed": seed,
        "length": length,
    }
    check_sampling(**settings)
    if run is None:
        if board is None or board in STANDINS:
            raise QaplaError(
                "There is no model to generate from.\n"
                "Name a run's folder, or a board that holds a run with --board auto."
            )
        with attach(board) as attached:
            say_notes("prompt", attached.read_prompt(prompt).notes)
            return attached.generate(prompt, **settings)

    run = Run.of(run)
    corpus = Corpus.of(run.examples)
    prompt, notes = read_prompt(prompt, corpus.alphabet, is_stream=corpus.is_stream)
    say_notes("prompt", notes)
    if board is None:
        engine = text_model_for(run.recipe, corpus)
        return engine.sample(prompt=prompt, weights=run.weights, **settings)
    with boot_from_run(run, board) if board in STANDINS else attach(board) as attached:
        if not _holds(attached, run):
            raise QaplaError(
                f"The board holds another model than that of {run.path}.\n"
                "Leave out the folder to use the board's, or --board to use the folder's."
            )
        return attached.generate(prompt, **settings)


def _holds(board: Board, run: Run) -> bool:
    """Going by layout and exact score, since the weights can take minutes to read."""
    status = board.status()
    same_layout = run.manifest["layout_sha256"].startswith(status.layout_hash)
    return bool(same_layout and status.val_bpc == run.manifest["val_bpc"])


@dataclass(frozen=True)
class Score:
    bits_per_char: float
    characters: int  # of the normalised text, line ends included
    nats_per_char: float
    skipped: int  # characters left out, because the model's alphabet lacks them
    in_training: int  # characters that lie in a passage or a line of the run's training text


def score(
    run: RunFolder,
    file: Annotated[str | Path, Path, Argument(metavar="FILE", help="The text to score.")],
    *,
    encoding: Encoding = None,
) -> Score:
    """Measure a text's bits and nats per character under a run's best model."""
    run = Run.of(run)
    corpus = Corpus.of(run.examples)
    text, notes, skipped = read_scored_text(
        file, corpus.alphabet, encoding=encoding, is_stream=corpus.is_stream
    )
    say_notes(Path(file).name, notes)
    bits = text_model_for(run.recipe, corpus).bits_per_char(
        corpus.alphabet.encode(text), run.weights
    )
    seen = TrainingText(corpus.learned(run.recipe), corpus.is_stream).seen(text)
    return Score(bits, len(text), bits * math.log(2), skipped, int(seen.sum()))


def detect(run: RunFolder, file: ReadingsFile, **keywords: Any) -> Detection:
    """Say where a machine is unlike the healthy running that a run learned."""
    run = Run.of(run)
    return detect_in(
        run, *machine_task(run.recipe).open(run, file, Options.of("detect", **keywords))
    )


def forecast(run: RunFolder, file: ReadingsFile, **keywords: Any) -> Forecast:
    """Forecast a field's water content, and when to water it, from each hour of a file."""
    run, options = Run.of(run), Options.of("forecast", **keywords)
    return forecast_from(run, SoilTask().open(run, file, options)[1], options.dry_at)


def save(
    run: RunFolder,
    file: Annotated[
        str | Path, Path, Argument(metavar="FILE.safetensors", help="The file to write.")
    ],
    *,
    overwrite: Annotated[bool, flag(None, "Replace another model that was saved there.")] = False,
) -> Path:
    """Write a run's best model as safetensors, for PyTorch and others."""
    run, path = Run.of(run), Path(file).expanduser().absolute()
    if path.suffix != ".safetensors":
        raise QaplaError(f"{file} does not end in .safetensors, the one format that is written.")
    data = model_bytes(run.recipe, run.examples, run.weights)
    if lexists(path):
        held = _model_in(path)
        refuse_other_model(path, held, overwrite or held == run.manifest["weights_sha256"], "saved")
    # Not through a folder's record: a copy that the user asked for outlasts the run beside it.
    with replacing(path) as scratch:
        scratch.write_bytes(data)
    return path


def _model_in(path: Path) -> str | None:
    """The hash of its weights, if `save` wrote the file and they have not changed since."""
    try:
        with opened(path) as file:
            said, stored = file.metadata(), file.keys()
            own = {at: Absent(**it) for at, it in json.loads(said.get("layers", "{}")).items()}
            layout = make_layout(with_layers(Recipe.from_dict(json.loads(said["recipe"])), own))
            weights = b"".join(file.get_tensor(tensor.name).tobytes() for tensor in layout.tensors)
        is_as_saved = (
            len(stored) == len(layout.tensors) and sha256(weights) == said["weights_sha256"]
        )
    except (OSError, LookupError, TypeError, ValueError, QaplaError):
        return None
    return sha256(weights) if is_as_saved and not path.is_symlink() else None
