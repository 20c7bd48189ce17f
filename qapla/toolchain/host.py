"""Finds a C compiler and builds firmware sources for this computer."""

import functools
import importlib.util
import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qapla.errors import QaplaError
from qapla.progress import working
from qapla.resources import firmware_dir
from qapla.toolchain.cache import cached, compile_all
from qapla.toolchain.process import output_of

# Only explicit fmaf may fuse. The other two let loops vectorise, and change no result.
EXACT_FLAGS = ("-std=c11", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math")
WARNING_FLAGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", "-Wvla")
SANITIZER_FLAGS = ("-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")

_WINDOWS = sys.platform == "win32"
_LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
ZIG = (sys.executable, "-m", "ziglang", "cc")
_ADVICE = "Set QAPLA_CC to try another C compiler; QAPLA_CC=zig names the one that qapla installed."
_run = functools.partial(output_of, advice=_ADVICE)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    native: tuple[str, ...]  # the flag that selects this processor's vector unit
    identity: str  # its predefined macros: version, target and processor features


def host_compiler() -> Compiler:
    """QAPLA_CC if set (`zig` names ziglang's), else the system's or ziglang's."""
    return _find_compiler(os.environ.get("QAPLA_CC", ""), os.environ.get("PATH", ""))


def engine_sources() -> list[Path]:
    """The library: the engine, and its sources of windows."""
    return sorted(
        path for part in ("engine", "data") for path in firmware_dir().glob(f"{part}/**/*.c")
    )


def include_folders(headers: Sequence[Path] | Path = ()) -> list[Path]:
    """`headers`, and then the firmware's own."""
    given = [headers] if isinstance(headers, Path) else headers
    return [*given, firmware_dir(), firmware_dir() / "engine" / "include"]


def strict_flags() -> list[str]:
    """A user's newer compiler may find new things to warn of, so only tests make them errors."""
    return [*WARNING_FLAGS, "-Werror"] if os.environ.get("QAPLA_STRICT") else []


def preprocess(headers: Sequence[Path], standard: Path) -> str:
    """The headers with their macros expanded. `standard` stands in for the C library's folder."""
    folders = (f"-I{folder}" for folder in include_folders(standard))
    source = standard / "all.c"
    source.write_text("".join(f'#include "{path.as_posix()}"\n' for path in headers), "utf-8")
    return _run([*host_compiler().command, "-E", "-nostdinc", *folders, source])


def build_host(
    sources: Sequence[Path],
    *,
    headers: Sequence[Path] | Path = (),
    flags: Sequence[str] = (),
    shared: bool = False,
) -> Path:
    """A program, or a shared library. `headers` are folders to search, an export's among them."""
    compiler = host_compiler()
    folders = include_folders(headers)
    portable = [] if _WINDOWS else ["-fPIC", "-pthread"]
    options = ["-O3", *EXACT_FLAGS, *compiler.native, *portable, *strict_flags(), *flags]
    command = [*compiler.command, *options]

    def compile_one(source: Path, target: Path) -> None:
        _run([*command, *(f"-I{folder}" for folder in folders), "-c", source, "-o", target])

    @working("linking the firmware")
    def link(target: Path) -> None:
        _run([*command, *(["-shared"] if shared else []), *objects, "-lm", "-o", target])

    objects = compile_all(sources, folders, [compiler.identity, options], compile_one)
    name = f"library{_LIBRARY_SUFFIX}" if shared else "program.exe" if _WINDOWS else "program"
    return cached([path.name for path in objects], name, link)


@functools.cache
@working("trying the C compiler")
def _find_compiler(asked: str, search_path: str) -> Compiler:
    if asked:
        candidates = [ZIG if asked == "zig" else tuple(shlex.split(asked, posix=not _WINDOWS))]
    else:
        found = (shutil.which(name, path=search_path) for name in ("cc", "gcc", "clang"))
        candidates = [(path,) for path in found if path]
        if importlib.util.find_spec("ziglang"):
            # On Windows a `clang` on the PATH is more often Espressif's than this computer's.
            candidates.insert(0 if _WINDOWS else len(candidates), ZIG)
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    for command in candidates:
        for native in (("-march=native" if x86 else "-mcpu=native",), ()):
            # A compiler without the C library's headers, or macOS's bare stub, fails this too.
            macros = _macros([*command, *native])
            if macros and _builds_for_this_computer([*command, *native], macros):
                return Compiler(command, native, macros)
    cause = (
        f"QAPLA_CC={asked!r} is not a working C compiler."
        if asked
        else "No working C compiler was found."
    )
    raise QaplaError(f"{cause}\nInstall gcc or clang, or run `pip install ziglang`.")


def _macros(command: list[str]) -> str | None:
    try:
        macros = _run([*command, "-dM", "-E", "-x", "c", "-"], "#include <stdlib.h>\n")
    except (QaplaError, OSError):
        return None
    return "\n".join(sorted(macros.splitlines()))


def _builds_for_this_computer(command: list[str], identity: str) -> bool:
    """Build and run a program, since a cross compiler or linker may be first on the PATH."""

    def build_and_run(target: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "probe.c")).write_text("int main(void) { return 0; }\n")
            _run([*command, source, "-o", target])
        _run([target])

    # Once for each compiler and each set of tools that it would call.
    key = [command, identity, shutil.which("as"), shutil.which("ld")]
    try:
        cached(key, "probe.exe", build_and_run)
    except (QaplaError, OSError):
        return False
    return True
