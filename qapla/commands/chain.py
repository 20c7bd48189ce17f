"""The calls that execute the chain of notebooks, or repeat a run."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qapla.board import STANDINS
from qapla.commands.reporting import analyse
from qapla.commands.request import Request, resolve
from qapla.commands.train import train_request
from qapla.errors import QaplaError
from qapla.files import Record
from qapla.model.presets import DEFAULT
from qapla.options import Options, RecipeSource
from qapla.progress import say, say_notes
from qapla.runs import Run, names
from qapla.runs.claim import claim, folder_name, locked
from qapla.runs.curves import Curve
from qapla.runs.run import is_complete
from qapla.runs.saving import save_inputs


def run(recipe: RecipeSource = DEFAULT, **keywords: Any) -> Run:
    """Run the whole chain of notebooks, from the examples to the report."""
    return run_request(resolve(Options.of("train", recipe=recipe, **keywords)))


def run_request(request: Request) -> Run:
    from qapla.chain import sources, stages  # papermill is slow to import

    options, examples = request.options, request.examples
    before, training, after = stages.notebooks_for(request.recipe)
    wanted = request.wanted(stages.executed_names([*before, training, *after]))
    with claim(options.out, wanted, request.name) as folder:
        say(f"Writing to {folder}")
        say_notes(examples.name, examples.notes)
        save_inputs(folder, request.recipe, examples, request.init)
        offered, is_trained = request.saved_parameters(folder), is_complete(folder)
        # Nothing is flashed or trained until every derivation has passed its checks.
        stages.execute_stage(before, folder, offered, skip_done=options.resume)
    # This one calls `train`, which locks the folder itself.
    stages.execute_stage([training], folder, offered, skip_done=is_trained)
    with locked(folder):
        if not wanted.is_of(folder):
            raise QaplaError(
                f"{folder} does not hold the run that was asked for.\nEither {training.name} does "
                "not pass on every option, or another command has written to that folder."
            )
        offered = {"run": str(folder), "board": request.board.port}
        stages.execute_stage(after, folder, offered, skip_done=is_trained and _is_reported(folder))
    if not (folder / names.REPORT).exists():
        say(
            f"Nothing was compared and there is no report: that is the work of {sources.COMPARING}."
        )
    return Run(folder)


def _is_reported(folder: Path) -> bool:
    """Whether the report is there, and neither it nor a curve that it compares has changed."""
    record = Record(folder)
    files = [folder / name for name in (names.REPORT, names.CURVES["host"], names.CURVES["numpy"])]
    return files[0].exists() and all(map(record.is_unchanged, filter(record.wrote, files)))


@dataclass(frozen=True)
class Repetition:
    """The new run, and in words each way in which it differs from the original."""

    run: Run
    differences: tuple[str, ...]

    @property
    def bits_match(self) -> bool:
        return not self.differences


def repeat(
    run: Run | str | Path, *, chain: bool = True, report: bool = False, **keywords: Any
) -> Repetition:
    """Train again with a run's recipe, examples and seed: through the notebooks if `chain`.

    The board is the same stand-in by default, and `virtual` for a run that came from a chip.
    """
    original = Run.of(run)
    kind = original.board_kind
    options = Options.of("repeat", **{"board": kind if kind in STANDINS else "virtual"} | keywords)
    _refuse_unrepeatable(original, options.out)
    history = original.curve() if original.has_curve("board") else None
    if history is None:
        say(f"{original.path} has no {names.CURVES['board']}, so its losses are not compared.")
    examples = original.examples.with_taught(None)  # training does not repeat what followed it
    if examples.outdated:
        examples = original.task.reuse(examples, Options())
    request = resolve(options, (original.recipe, examples), original.init)
    request = replace(request, name=folder_name(original.name, "repeat"))
    again = run_request(request) if chain else train_request(request)
    if report and not chain:
        analyse(again)
    return Repetition(again, tuple(_differences(original, history, again)))


def _differences(original: Run, old: Curve | None, again: Run) -> list[str]:
    found = []
    if old is not None:
        new = again.curve()
        if not np.array_equal(old["step"], new["step"]):
            found.append("the loss histories have different steps")
        elif (unequal := np.float32(old["loss"]) != np.float32(new["loss"])).any():
            found.append(f"the loss first differs at step {old['step'][unequal.argmax()]}")
    for key in ("weights_sha256", "val_bpc", "test_bpc"):
        if original.manifest.get(key) != again.manifest[key]:
            found.append(f"{key} was {original.manifest.get(key)} and is {again.manifest[key]}")
    outdated = original.examples.outdated
    return [outdated] if found and outdated else found


def _refuse_unrepeatable(run: Run, out: str | Path | None) -> None:
    if run.is_numpy_only:
        raise QaplaError(
            f"The run in {run.path} was trained in numpy only, so no board can repeat its bits.\n"
            "Call qapla.train_numpy again."
        )
    if run.manifest["state"] != "finished":
        raise QaplaError(
            f"The run in {run.path} did not finish, so there is no result to repeat.\n"
            f"To train with its settings, {run.how_to_vary}."
        )
    if run.lacks_init:
        raise QaplaError(
            f"The run in {run.path} began from an earlier model, which its folder does not hold.\n"
            f"Train again from that model's run, with it as --init and {run.path} as --corpus."
        )
    if out is not None and Path(out).expanduser().resolve() == run.path:
        raise QaplaError("A run cannot be repeated into its own folder.\nChoose another --out.")
