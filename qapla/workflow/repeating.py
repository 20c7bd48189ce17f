"""Repeating a run from its manifest, to see whether the bits match."""

import dataclasses
from pathlib import Path
from typing import Unpack

import numpy as np

from qapla.board import STANDINS
from qapla.errors import QaplaError
from qapla.runs import Run, names
from qapla.runs.places import folder_name
from qapla.workflow.request import Placement, make_request
from qapla.workflow.training import train_request


@dataclasses.dataclass(frozen=True)
class Repetition:
    """The new run, and in words each way in which it differs from the original."""

    run: Run
    differences: tuple[str, ...]

    @property
    def bits_match(self) -> bool:
        return not self.differences


def repeat(
    run: Run | str | Path, *, chain: bool = True, **placement: Unpack[Placement]
) -> Repetition:
    """Train again with a run's recipe, text and seed: through the notebooks if `chain`.

    The board is the same stand-in by default, and `virtual` for a run that came from a chip.
    """
    original = Run.of(run)
    _refuse_unrepeatable(original, placement.get("out"))
    kind = original.board_kind
    placement.setdefault("board", kind if kind in STANDINS else "virtual")
    request = make_request(original.recipe, corpus=original.corpus, **placement)
    request = dataclasses.replace(request, name=folder_name(original.name, "repeat"))
    if chain:
        from qapla.workflow.chain import run_request  # papermill is slow to import

        again = run_request(request)
    else:
        again = train_request(request)
    return Repetition(again, tuple(differences(original, again)))


def differences(original: Run, again: Run) -> list[str]:
    found = []
    if (original.path / names.CURVES["board"]).exists():
        old, new = original.curve(), again.curve()
        if not np.array_equal(old["step"], new["step"]):
            found.append("the loss histories have different steps")
        elif (unequal := np.float32(old["loss"]) != np.float32(new["loss"])).any():
            found.append(f"the loss first differs at step {old['step'][unequal.argmax()]}")
    for key in ("weights_sha256", "val_bpc", "test_bpc"):
        if original.manifest.get(key) != again.manifest[key]:
            found.append(f"{key} was {original.manifest.get(key)} and is {again.manifest[key]}")
    return found


def _refuse_unrepeatable(run: Run, out: str | Path | None) -> None:
    if run.manifest["state"] != "finished":
        raise QaplaError(
            f"The run in {run.path} did not finish, so there is no result to repeat.\n"
            f"To train with its settings, pass --recipe {run.path / names.RECIPE}."
        )
    if run.manifest.get("continued"):
        raise QaplaError(
            f"The run in {run.path} began from an earlier model, which its folder does not hold.\n"
            "Repeat the first run on a board, and then `qapla upload --continue`."
        )
    if out is not None and Path(out).expanduser().resolve() == run.path:
        raise QaplaError("A run cannot be repeated into its own folder.\nChoose another --out.")
