"""A run's facts and its board's own samples, as tables."""

import math

from qapla.analysis.run_data import RunData, board_description
from qapla.analysis.table import MISSING, Table, number

_STAGES_SHOWN = 10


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
    return Table([f"written by the {run.board_kind} board"], rows, verbatim=[0])


def stage_samples(run: RunData) -> Table:
    """What the board wrote at its evaluations, from the last back at equal spaces."""
    every = max(1, math.ceil(len(run.stages) / _STAGES_SHOWN))
    stages = run.stages[::-every][::-1]
    rows = [
        [f"{stage['step']:,}", number(stage["val_bpc"]), sample]
        for stage in stages
        for sample in stage["samples"][:2] or [MISSING]
    ]
    header = ["step", "validation bpc", f"written by the {run.board_kind} board"]
    return Table(header, rows, verbatim=[2])
