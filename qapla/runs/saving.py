"""Writing what a board gave back into a run's folder."""

import hashlib
import json
import platform
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

import qapla
from qapla.board.results import BoardRun
from qapla.corpus import Corpus, save_corpus
from qapla.files import write_bytes, write_text
from qapla.model.layout import make_layout
from qapla.model.presets import RECIPE_FORMAT
from qapla.model.recipe import Recipe
from qapla.runs import names
from qapla.runs.claim import Identity, mark_unfinished
from qapla.runs.run import Run
from qapla.runs.tables import Curve, curve_to_csv


def save_recipe(recipe: Recipe, path: Path) -> None:
    write_text(path, tomli_w.dumps({"format": RECIPE_FORMAT, **recipe.to_dict()}))


def save_inputs(folder: Path, recipe: Recipe, corpus: Corpus) -> None:
    save_recipe(recipe, folder / names.RECIPE)
    save_corpus(corpus, folder / names.TEXT)


def save_run(folder: Path, pulled: BoardRun, screen: bytes | None) -> Run:
    """Write the results, and last of all the manifest that makes the folder a run."""
    # Firmware built to mix in headwords does without them on uploaded text.
    pulled = replace(pulled, recipe=pulled.recipe.for_corpus(pulled.corpus))
    mark_unfinished(folder, Identity.of(pulled.recipe, pulled.corpus, pulled.kind))
    for name in names.FILES:  # those of an earlier pull of this run
        (folder / name).unlink(missing_ok=True)
    save_inputs(folder, pulled.recipe, pulled.corpus)
    write_text(folder / names.CURVES["board"], curve_to_csv(_curve(pulled)))
    write_text(folder / names.SAMPLES, "".join(f"{sample.text}\n" for sample in pulled.samples))
    write_text(folder / names.STAGES, _json(_stages(pulled)))
    for name, data in ((names.WEIGHTS, _weights(pulled)), (names.SCREEN, screen)):
        if data is not None:
            write_bytes(folder / name, data)
    write_text(folder / names.MANIFEST, _json(_manifest(pulled)))
    (folder / names.UNFINISHED).unlink(missing_ok=True)
    return Run(folder)


def weights_sha256(pulled: BoardRun) -> str | None:
    weights = _weights(pulled)
    return None if weights is None else hashlib.sha256(weights).hexdigest()


def _weights(pulled: BoardRun) -> bytes | None:
    return None if pulled.weights is None else pulled.weights.astype("<f4").tobytes()


def _curve(pulled: BoardRun) -> Curve:
    steps = pulled.history.steps
    measured = {evaluation.step: evaluation.val_bpc for evaluation in pulled.evaluations}
    val_bpc = np.array([measured.get(step, np.nan) for step in steps.tolist()])
    return {"step": steps, "loss": pulled.history.losses, "val_bpc": val_bpc}


def _stages(pulled: BoardRun) -> list[dict[str, Any]]:
    """The board evaluates at even spaces, but samples mostly early on, when its text changes."""
    evaluations = {evaluation.step: evaluation for evaluation in pulled.evaluations}
    return [
        {
            "step": step,
            "val_bpc": finite(evaluations[step].val_bpc) if step in evaluations else None,
            "seconds": evaluations[step].seconds if step in evaluations else None,
            "samples": [sample.text for sample in pulled.stage_samples if sample.step == step],
        }
        for step in sorted({*evaluations, *(sample.step for sample in pulled.stage_samples)})
    ]


def _manifest(pulled: BoardRun) -> dict[str, Any]:
    recipe, layout = pulled.recipe, make_layout(pulled.recipe)
    return {
        "format": names.FORMAT,
        "state": pulled.state,
        "recipe": recipe.to_dict(),
        "board": {"kind": pulled.kind, "profile": pulled.profile or None},
        "corpus": pulled.corpus.name,
        "seed": recipe.seed,
        "steps": recipe.steps,
        "step": pulled.step,
        "diverged_step": pulled.diverged_step,
        "best_step": pulled.best_step,
        "val_bpc": finite(pulled.val_bpc),
        "test_bpc": finite(pulled.test_bpc),
        "parameters": layout.parameters,
        "memory_bytes": pulled.memory_bytes,
        "seconds": pulled.seconds,
        "instructions": asdict(pulled.instructions) if pulled.instructions else None,
        "resumed_from_step": pulled.resumed_from_step,
        "continued": pulled.continued,
        "notes": pulled.notes,
        "weights_sha256": weights_sha256(pulled),
        "corpus_sha256": pulled.corpus.sha256,
        "layout_sha256": layout.sha256,
        "firmware_hash": pulled.firmware,
        "versions": {
            "qapla": qapla.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "yajwiz": version("yajwiz"),
        },
        "tensors": {t.name: {"offset": t.offset, "shape": t.shape} for t in layout.tensors},
    }


def finite(value: float | None) -> float | None:
    """JSON has no NaN."""
    return float(value) if value is not None and np.isfinite(value) else None


def _json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"
