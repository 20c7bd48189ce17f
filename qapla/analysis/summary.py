"""A run's facts and its board's own samples, as tables."""

import numpy as np

from qapla.analysis.run_data import RunData, board_description, board_name, training_bits
from qapla.analysis.table import MISSING, Table, number


def facts(run: RunData) -> Table:
    manifest, corpus = run.manifest, run.corpus
    done = manifest.get("step", manifest["steps"])
    rows = [
        ["board", board_description(run)],
        ["recipe", f"{run.recipe.name}, seed {manifest['seed']}"],
        ["text", f"{corpus.name}: {len(corpus.train):,} training characters"],
        ["steps", f"{done:,} of {manifest['steps']:,} ({manifest['state']})"],
        ["parameters", number(manifest.get("parameters"), ",")],
        ["memory, bytes", number(manifest.get("memory_bytes"), ",")],
        ["seconds on this board", number(manifest.get("seconds"), ",.1f")],
        ["validation, bits per character", number(manifest.get("val_bpc"))],
        ["test, bits per character", number(manifest.get("test_bpc"))],
    ]
    if resumed := manifest.get("resumed_from_step"):
        rows.append(["resumed from step", f"{resumed:,}"])
    if instructions := manifest.get("instructions"):
        rows.append(["Xtensa instructions in training", f"{instructions['training']:,}"])
    return Table(["run", run.name], rows)


def board_samples(run: RunData, at_most: int = 12) -> Table:
    rows = [[line] for line in run.samples[:at_most]]
    return Table([f"written by the {board_name(run)}"], rows, verbatim=[0])


def stage_samples(run: RunData) -> Table:
    """What the board wrote as it trained, and at the end with its best model."""
    curve = run.curve("board")
    losses = training_bits(curve)
    rows = []
    for stage in run.stages:
        step = stage["step"]
        loss = float(np.interp(step, curve["step"], losses)) if losses.size else None
        rows += [[f"{step:,}", number(loss, ".2f"), sample] for sample in stage["samples"]]
    rows += [["best", MISSING, sample] for sample in run.samples[:1]]
    header = ["step", "training bpc", f"written by the {board_name(run)}"]
    return Table(header, rows, verbatim=[2])
