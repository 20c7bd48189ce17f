"""A model as a safetensors file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

import qapla
from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.files import sha256
from qapla.model.layout import make_layout
from qapla.model.own_layers import layer_shapes
from qapla.model.recipe import Recipe


def metadata_of(recipe: Recipe, examples: Examples) -> dict[str, str]:
    return {
        "qapla": qapla.__version__,
        "recipe": json.dumps(recipe.to_dict()),
        "corpus_sha256": examples.sha256,
        **({"layers": json.dumps(layer_shapes(recipe))} if recipe.layers else {}),
        **examples.metadata(),
    }


def model_bytes(
    recipe: Recipe, examples: Examples, weights: NDArray[np.float32], source: str | None = None
) -> bytes:
    """The file, as docs/weights.md describes it."""
    metadata = metadata_of(recipe, examples) | {"weights_sha256": sha256(weights.tobytes())}
    metadata |= {"source": source} if source else {}
    return safetensors.numpy.save(make_layout(recipe).views(weights), metadata)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Raises ValueError if it is not a safetensors file, or lacks a tensor that is asked for."""
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise ValueError(error) from None


def read_init(path: Path, recipe: Recipe) -> Init:
    """From a file that has just that recipe's tensors, as a run's own has."""
    with opened(path) as file:
        tensors = [file.get_tensor(tensor.name) for tensor in make_layout(recipe).tensors]
        return Init(np.concatenate(tensors, axis=None), (file.metadata() or {}).get("source"))
