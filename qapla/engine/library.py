"""Builds and loads firmware/ports/host/library.c for one recipe."""

import ctypes
import tempfile
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_float, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from qapla.engine.compiler import build_host, engine_sources
from qapla.export.headers import MODEL_HEADER, model_header
from qapla.export.memory import plan_for_host
from qapla.model.recipe import Recipe
from qapla.resources import firmware_dir

_FLOATS = np.ctypeslib.ndpointer(np.float32, flags="C_CONTIGUOUS")
_SYMBOLS = np.ctypeslib.ndpointer(np.uint16, flags="C_CONTIGUOUS")
# The result, then the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p, c_int, _SYMBOLS, c_uint32, _SYMBOLS, c_uint32, c_int),
    "close": (None, c_void_p),
    "reset": (None, c_void_p, c_uint32, c_uint32, c_float, c_float),
    "restart": (None, c_void_p),
    "region": (c_void_p, c_void_p, c_int),
    "find_gradients": (c_float, c_void_p),
    "update": (c_bool, c_void_p),
    "score": (c_float, c_void_p, _FLOATS, _SYMBOLS, c_uint32),
    "sample_begin": (None, c_void_p, _FLOATS, c_uint32, c_float, c_int, _SYMBOLS, c_uint32),
    "sample_next": (c_int, c_void_p),
    "known_answer": (c_uint32, c_void_p),
    "sections": (c_uint32, c_void_p),
    "start_profile": (None, c_void_p),
    "cost_name": (c_char_p, c_int),
    "cost_nanoseconds": (c_uint64, c_void_p, c_int),
}


def load_library(
    recipe: Recipe,
    *,
    pass_windows: int | None = None,
    sources: Sequence[Path] | None = None,
    flags: Sequence[str] = (),
) -> ctypes.CDLL:
    """`sources` replace the engine's own, and `flags` go to the compiler: both are for checks."""
    # Settings are passed at run time, so recipes that differ only in them share a library.
    fixed = recipe.replace(name="host", steps=1, seed=0, learning_rate=0, muon_rate=0)
    port = firmware_dir() / "ports" / "host"
    with tempfile.TemporaryDirectory() as folder:
        header = model_header(fixed, plan_for_host(recipe, pass_windows), "host")
        (Path(folder) / MODEL_HEADER).write_bytes(header.encode())
        path = build_host(
            [*(sources or engine_sources()), port / "library.c", port / "cores.c"],
            headers=[Path(folder)],
            flags=flags,
            shared=True,
        )
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, f"qapla_{name}")
        function.restype, function.argtypes = result, arguments
    return library
