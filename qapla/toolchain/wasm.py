"""Builds C as a WebAssembly module, with the compiler that ziglang brings."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from qapla.progress import working
from qapla.toolchain.cache import cached, compile_all
from qapla.toolchain.host import EXACT_FLAGS, ZIG, include_folders, strict_flags
from qapla.toolchain.process import output_of

# The features are named, so that a newer compiler asks no more of a browser.
_TARGET = ("--target=wasm32-freestanding", "-mcpu=mvp+simd128+bulk_memory+sign_ext", "-O3")
# What the C leaves undefined, the module imports.
_LINKING = ("-s", "-Wl,--no-entry", "-Wl,--import-symbols", "-Wl,-z,stack-size=65536")


def build_wasm(sources: Sequence[Path]) -> Path:
    folders = include_folders()
    options = [*_TARGET, "-ffreestanding", "-g0", *EXACT_FLAGS, *strict_flags()]

    def compile_one(source: Path, target: Path) -> None:
        includes = (f"-I{folder}" for folder in folders)
        output_of([*ZIG, *options, *includes, "-c", source, "-o", target])

    @working("linking the firmware")
    def link(target: Path) -> None:
        output_of([*ZIG, *_TARGET, *_LINKING, *objects, "-o", target])

    objects = compile_all(sources, folders, [version("ziglang"), options], compile_one)
    return cached([_LINKING, *(path.name for path in objects)], "module.wasm", link)
