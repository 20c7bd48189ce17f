"""`init`: from a run or a safetensors file to the weights that a new run starts from."""

import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.model.layout import make_layout
from qapla.model.own_layers import own_tensors, with_layers
from qapla.model.recipe import Architecture, Recipe
from qapla.options import Options
from qapla.progress import printable, say
from qapla.runs import Run, names
from qapla.runs.tensors import metadata_of, opened
from qapla.tasks import task_of
from qapla.tasks.task import Earlier

_FLOATS = ("F16", "F32", "F64")
_MOST_BYTES = 2**31  # more than the largest recipe's weights
_NAMED = 4  # tensors, in one message
# These may change without changing what a weight means.
_FREE = ("name", "symbols", "context", "products")


def files_read(source: Any) -> list[Path]:
    """What a command must not replace while it starts from `source`."""
    if source is None:
        return []
    path = _path(source)
    return [path / names.WEIGHTS] if path.is_dir() else [path]


def start_from(
    options: Options, recipe: Recipe, examples: Examples
) -> tuple[Recipe, Examples, Init]:
    """The fitted recipe and the examples, as the earlier model changes them, and its weights."""
    path = _path(options.init)
    earlier = _of_run(Run(path)) if path.is_dir() else _of_file(path)
    task = task_of(recipe)
    if earlier.recipe and (its := task_of(earlier.recipe)) is not task:
        raise QaplaError(
            f"{earlier.name} is a model of {its.name}, and this recipe is for {task.name}.\n"
            f"Use a recipe such as {its.presets[0].name}, or start from another model."
        )
    recipe, examples, tensors = task.adapt(earlier, recipe, examples, options)
    layout = make_layout(recipe)
    # A user's own layers may join a model, in place of some of its tensors.
    tensors = own_tensors(recipe) | tensors
    wanted = {tensor.name: tensor.shape for tensor in layout.tensors}
    replaced = {tensor.name for tensor in make_layout(with_layers(recipe, {})).tensors}
    wrong = [
        f"{name} is {list(tensors[name].shape)}, not {list(shape)}"
        if name in tensors
        else f"{name} is missing"
        for name, shape in wanted.items()
        if name not in tensors or tensors[name].shape != shape
    ]
    wrong += [f"{name!r} is not one of them" for name in sorted(tensors.keys() - wanted - replaced)]
    changes = _changes(earlier.recipe, recipe)
    if wrong:
        more = f"; and {len(wrong) - _NAMED} more" if wrong[_NAMED:] else ""
        fix = "Use a recipe that has them"
        if changes:
            own = f"Pass {path / names.RECIPE} as --recipe" if path.is_dir() else "Use its recipe"
            fix = f"{own}, which has {changes}"
        if "layers" in earlier.metadata:
            fix = "It has layers of its own, so only qapla.train_numpy with those can start from it"
        raise QaplaError(
            f"The tensors of {earlier.name} are not those of the recipe {recipe.name!r}: "
            f"{'; '.join(wrong[:_NAMED])}{more}.\n{fix}."
        )
    with np.errstate(over="ignore"):
        weights = np.concatenate([tensors[name] for name in wanted], axis=None).astype(np.float32)
    for name, values in layout.views(weights).items():
        if not np.isfinite(values).all():
            raise QaplaError(
                f"{name} in {earlier.name} has a value that is not a finite float32.\n"
                "Start from another model."
            )
    if changes:
        say(
            f"{earlier.name} was trained with {changes}, so its weights now compute something else."
        )
    return recipe, examples, Init(weights, earlier.name)


def _path(source: Any) -> Path:
    if isinstance(source, Run):
        return source.path
    if not (isinstance(source, str | Path) and str(source)):
        raise QaplaError("--init must name one run's folder, or one .safetensors file.")
    path = Path(source).expanduser()
    return path.parent if path.name in (names.MANIFEST, names.WEIGHTS) else path


def _of_run(run: Run) -> Earlier:
    tensors = make_layout(run.recipe).views(run.weights)
    said = metadata_of(run.recipe, run.examples)
    return Earlier(printable(run.name), tensors, said, run.recipe, run.examples)


def _of_file(path: Path) -> Earlier:
    fix = "Give --init a run's folder, or a .safetensors file such as `qapla save` writes."
    if not path.is_file():
        raise QaplaError(f"There is no file {path}.\n{fix}")
    if path.stat().st_size > _MOST_BYTES:
        raise QaplaError(f"{path} is larger than any recipe's weights.\n{fix}")
    try:
        with opened(path) as file:
            said, stored = file.metadata() or {}, file.keys()
            for name in stored:
                if (kind := file.get_slice(name).get_dtype()) not in _FLOATS:
                    raise QaplaError(f"{name!r} in {path} is of type {kind}.\nSave it as float32.")
            tensors = {name: file.get_tensor(name) for name in stored}
    except ValueError as error:
        raise QaplaError(f"{path} is not a whole safetensors file: {error}.\n{fix}") from None
    recipe = None
    with suppress(KeyError, TypeError, ValueError, QaplaError):  # another program may have its own
        recipe = Recipe.from_dict(json.loads(said["recipe"]))
    return Earlier(printable(said.get("source", path.name)), tensors, said, recipe)


def _changes(earlier: Recipe | None, recipe: Recipe) -> str:
    """The earlier model's layers and sizes, where they differ from the recipe's."""
    keys = [field.name for field in fields(Architecture) if field.name not in _FREE]
    return ", ".join(
        f"{key}={getattr(earlier, key)}"
        for key in keys
        if earlier and getattr(earlier, key) != getattr(recipe, key)
    )
