"""A run's facts and its board's own samples, as tables."""

import numpy as np

from qapla.runs import Run, names
from qapla.runs.curves import training_bits
from qapla.tables import MISSING, Table, number

_BOARDS = {
    "esp32s3": "an ESP32-S3",
    "virtual": "the firmware built for the host computer, not a chip",
    "xtensa": "the firmware under QEMU's emulation of the processor, not a chip",
    names.NUMPY_ONLY: "trained in numpy only, with no firmware or board",
}


def facts(run: Run) -> Table:
    manifest, unit = run.manifest, run.task.loss_unit
    done = manifest.get("step", manifest["steps"])
    rows = [
        ["board", f"{run.board_kind}: {_BOARDS.get(run.board_kind, 'unknown to this version')}"],
        ["recipe", f"{run.recipe.name}, seed {manifest['seed']}"],
        [run.task.folder, run.examples.describe()],
        ["steps", f"{done:,} of {manifest['steps']:,} ({manifest['state']})"],
        ["parameters", number(manifest.get("parameters"), ",")],
        ["memory, bytes", number(manifest.get("memory_bytes"), ",")],
        ["seconds on this board", number(manifest.get("seconds"), ",.1f")],
        [f"validation, {unit}", number(manifest.get("val_bpc"))],
    ]
    if manifest.get("test_bpc") is not None:
        rows.append([f"test, {unit}", number(manifest.get("test_bpc"))])
    if resumed := manifest.get("resumed_from_step"):
        rows.append(["resumed from step", f"{resumed:,}"])
    if instructions := manifest.get("instructions"):
        rows.append(["Xtensa instructions in training", f"{instructions['training']:,}"])
    rows += [["WARNING", warning] for warning in manifest.get("warnings", ())]
    return Table(["run", run.name], rows)


def board_samples(run: Run, at_most: int = 12) -> Table:
    rows = [[line] for line in run.samples[:at_most]]
    return Table([f"written by the {run.board_name}"], rows, verbatim=[0])


def stage_samples(run: Run) -> Table:
    """What the board wrote as it trained, and at the end with its best model."""
    curve = run.curve("board")
    losses = training_bits(curve)
    rows = []
    for stage in run.stages:
        step = stage["step"]
        loss = float(np.interp(step, curve["step"], losses)) if losses.size else None
        rows += [[f"{step:,}", number(loss, ".2f"), sample] for sample in stage["samples"]]
    rows += [["best", MISSING, sample] for sample in run.samples[:1]]
    header = ["step", "training loss, bits", f"written by the {run.board_name}"]
    return Table(header, rows, verbatim=[2])
