"""The engine's layers, optimisers and matrix products, callable one by one on numpy arrays."""

import ctypes
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qapla.engine.compiler import build_host, engine_sources
from qapla.resources import firmware_dir

_FOLDERS = ("layers", "optimisers", "kernels")
_HEADERS = ("layers/*.h", "optimisers/*.h", "kernels/matmul.h", "maths.h")
_PROTOTYPE = re.compile(r"^(void|float|uint32_t) qp_(\w+)\(([^)]*)\);", re.MULTILINE)
_VALUES: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "qp_mode": ctypes.c_int,
    "uint32_t": ctypes.c_uint32,
    "float": ctypes.c_float,
}
_ARRAYS = {"float": np.float32, "qp_symbol": np.uint16}
# A zeroed qp_core has no staging memory and no profile.
_PLAIN_CORE = ctypes.create_string_buffer(1024)


class CLayers:
    """`qp_relu_forward` is `relu_forward`, with C's arguments in C's order, but for `core`.

    Arrays are float32, symbols uint16, and None is NULL. As in C, nothing checks their sizes.
    """

    SET, ADD = 0, 1  # qp_mode

    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))
        engine = firmware_dir() / "engine"
        headers = (path for pattern in _HEADERS for path in engine.glob(pattern))
        declared = _PROTOTYPE.findall("".join(path.read_text("utf-8") for path in headers))
        self._prototypes = {name: (result, parameters) for result, name, parameters in declared}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        name = name.removeprefix("qp_")
        if name not in self._prototypes:
            raise AttributeError(f"The engine's headers declare no qp_{name}.")
        result, declarations = self._prototypes[name]
        parameters = [" ".join(text.split()) for text in declarations.split(",")]
        core = [_PLAIN_CORE] if "qp_core" in parameters[0] else []
        parameters = parameters[len(core) :]
        function = self._library[f"qp_{name}"]
        function.restype = _VALUES[result]

        def call(*arguments: Any) -> Any:
            if len(arguments) != len(parameters):
                raise TypeError(f"{name} takes ({', '.join(parameters)})")
            return function(*core, *map(_to_c, parameters, arguments))

        return call


@functools.cache
def c_layers(sources: tuple[Path, ...] = (), flags: Sequence[str] = ()) -> CLayers:
    """`sources` replace `layer_sources()`, and `flags` go to the compiler: both are for checks."""
    return CLayers(build_host(sources or layer_sources(), flags=flags, shared=True))


def layer_sources() -> list[Path]:
    return [p for p in engine_sources() if p.parent.name in _FOLDERS or p.name == "maths.c"]


def _to_c(parameter: str, argument: Any) -> Any:
    kind = parameter.removeprefix("const ").split()[0]
    if "*" not in parameter:
        return _VALUES[kind](argument)
    if argument is None:
        return None
    dtype = np.dtype(_ARRAYS[kind])
    # A slice of columns is welcome where the function is told the distance between rows.
    if getattr(argument, "dtype", None) != dtype or argument.strides[-1] != dtype.itemsize:
        raise TypeError(f"`{parameter}` needs an array of {dtype} with contiguous rows")
    return argument.ctypes.data_as(ctypes.c_void_p)
