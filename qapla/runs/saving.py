"""Writing a run's inputs, and what a board gave back, into its folder."""

import json
import math
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

import qapla
from qapla.board import BoardRun
from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.files import Record, sha256, write_bytes, write_text
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe
from qapla.progress import say
from qapla.resources import source_revision
from qapla.runs import Run, names
from qapla.runs.curves import Curve, curve_to_csv
from qapla.runs.manifest import Identity, manifest_sha256, mark_unfinished, warnings
from qapla.runs.tensors import model_bytes, read_init
from qapla.tasks import RECIPE_FORMAT, load_recipe, task_of


def save_recipe(recipe: Recipe, path: Path) -> None:
    oldest = RECIPE_FORMAT if recipe.bits else 1
    write_text(path, tomli_w.dumps({"format": oldest, **recipe.to_dict()}))


def save_inputs(folder: Path, recipe: Recipe, examples: Examples, init: Init | None = None) -> None:
    task, in_place = task_of(recipe), inputs_in_place(folder, recipe, examples)
    if init and not saved_init(folder, recipe, init):
        write_bytes(folder / names.INIT, model_bytes(recipe, examples, init.weights, init.source))
    if folder / names.RECIPE not in in_place:
        save_recipe(recipe, folder / names.RECIPE)
    if not in_place - {folder / names.RECIPE}:
        task.save(examples, folder / task.folder)
    elif (saved := saved_examples(folder, recipe)) and saved.taught != examples.taught:
        task.save(saved.with_taught(examples.taught), folder / task.folder)


def inputs_in_place(folder: Path, recipe: Recipe, examples: Examples) -> set[Path]:
    """The folder's files that already hold these. They may be the command's own inputs."""
    task, found = task_of(recipe), set()
    with suppress(QaplaError):
        if examples.fit(load_recipe(folder / names.RECIPE)) == examples.fit(recipe):
            found.add(folder / names.RECIPE)
    saved = saved_examples(folder, recipe)
    # A board gives back only what it learned from, and the folder may have the rest as well.
    if (
        saved
        and saved.sha256 == examples.sha256
        and (
            examples.held_back_sha256 is None
            or (saved.name, saved.held_back_sha256) == (examples.name, examples.held_back_sha256)
        )
    ):
        found |= {folder / task.folder / name for name in task.files}
    return found


def saved_init(folder: Path, recipe: Recipe, init: Init | None) -> Init | None:
    """The folder's starting weights, if they are these."""
    with suppress(OSError, ValueError):
        if init and (saved := read_init(folder / names.INIT, recipe)).sha256 == init.sha256:
            return saved
    return None


def saved_examples(folder: Path, recipe: Recipe) -> Examples | None:
    """None if they are missing or damaged."""
    task = task_of(recipe)
    try:
        return task.load(folder / task.folder) if (folder / task.folder).exists() else None
    except QaplaError:
        return None


def save_run(
    folder: Path, pulled: BoardRun, screen: bytes | None, own: Mapping[str, Any] | None = None
) -> Run:
    """Write the results, and last of all the manifest that makes the folder a run.

    `own` describes a user's own code, for a run in numpy alone: the manifest's `numpy_only`.
    """
    # Firmware built to mix in headwords does without them on uploaded text.
    pulled = replace(pulled, recipe=pulled.examples.fit(pulled.recipe))
    init = pulled.init
    digest = init.sha256 if init else None
    mark_unfinished(folder, Identity(pulled.recipe, pulled.examples.sha256, pulled.kind, digest))
    earlier_pull = (folder / name for name in names.FILES if name != names.RECIPE)
    Record(folder).remove(earlier_pull)
    save_inputs(folder, pulled.recipe, pulled.examples, init)
    is_numpy = pulled.kind == names.NUMPY_ONLY
    manifest = _manifest(pulled)
    # A board does not give back how its examples were read.
    manifest |= (saved_examples(folder, pulled.recipe) or pulled.examples).manifest_notes()
    if is_numpy:
        oldest = names.NUMPY_FORMATS[pulled.examples.format]
        manifest |= {"format": oldest, "memory_bytes": None, "firmware_hash": None}
        manifest["numpy_only"] = own
    if pulled.recipe.bits:
        manifest |= {"format": names.INT8_FORMAT, "int8_kernels": pulled.int8_kernels}
    if saved := saved_init(folder, pulled.recipe, init):  # a board does not give back their name
        kept = {"source": (init and init.source) or saved.source, "weights_sha256": saved.sha256}
        manifest |= {"format": names.INIT_FORMAT, "continued": True, "init": kept}
    end = names.SAMPLE_ENDS[manifest["format"]]
    contents = {
        names.CURVES["numpy" if is_numpy else "board"]: curve_to_csv(_curve(pulled)).encode(),
        names.SAMPLES: "".join(sample.text + end for sample in pulled.samples).encode(),
        names.STAGES: _json(_stages(pulled)).encode(),
        names.WEIGHTS: _weights(pulled),
        names.SCREEN: screen,
    }
    for name, data in contents.items():
        if data is not None:
            write_bytes(folder / name, data)
            manifest["file_hashes"][name] = sha256(data)
    manifest["manifest_sha256"] = manifest_sha256(manifest)
    write_text(folder / names.MANIFEST, _json(manifest))
    (folder / names.UNFINISHED).unlink()
    for warning in manifest["warnings"]:
        say(f"Warning: {warning}")
    return Run(folder)


def weights_sha256(pulled: BoardRun) -> str | None:
    weights = _weights(pulled)
    return None if weights is None else sha256(weights)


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
            "val_bpc": _finite_or_none(evaluations[step].val_bpc) if step in evaluations else None,
            "seconds": evaluations[step].seconds if step in evaluations else None,
            "samples": [sample.text for sample in pulled.stage_samples if sample.step == step],
        }
        for step in sorted({*evaluations, *(sample.step for sample in pulled.stage_samples)})
    ]


def _manifest(pulled: BoardRun) -> dict[str, Any]:
    recipe, layout = pulled.recipe, make_layout(pulled.recipe)
    is_scored = pulled.val_bpc is not None
    guessing = task_of(recipe).guessing_bits(recipe, pulled.examples) if is_scored else math.inf
    return {
        **pulled.examples.manifest_keys(),
        "state": pulled.state,
        "recipe": recipe.to_dict(),
        "board": {"kind": pulled.kind, "profile": pulled.profile or None},
        "seed": recipe.seed,
        "steps": recipe.steps,
        "step": pulled.step,
        "diverged_step": pulled.diverged_step,
        "best_step": pulled.best_step,
        "val_bpc": _finite_or_none(pulled.val_bpc),
        "test_bpc": _finite_or_none(pulled.test_bpc),
        "parameters": layout.parameters,
        "memory_bytes": pulled.memory_bytes,
        "seconds": pulled.seconds,
        "instructions": asdict(pulled.instructions) if pulled.instructions else None,
        "resumed_from_step": pulled.resumed_from_step,
        "continued": pulled.continued,
        "notes": pulled.notes,
        "warnings": warnings(recipe, _finite_or_none(pulled.val_bpc), guessing),
        "weights_sha256": weights_sha256(pulled),
        "file_hashes": {},
        "corpus_sha256": pulled.examples.sha256,
        "layout_sha256": layout.sha256,
        "firmware_hash": pulled.firmware,
        "versions": {
            "qapla": qapla.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "yajwiz": version("yajwiz"),
        },
        "source": source_revision(),
        "tensors": {t.name: {"offset": t.offset, "shape": t.shape} for t in layout.tensors},
    }


def _finite_or_none(value: float | None) -> float | None:
    """JSON has no NaN."""
    return float(value) if value is not None and np.isfinite(value) else None


def _json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"
