"""Builds C and assembly for the ESP32-S3's scalar instruction set, and runs it under QEMU.

LLVM's Xtensa back end is young, so its output takes a detour through assembly text.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from qapla.errors import QaplaError

CLANG = "clang-22"
ASSEMBLER = "llvm-mc-22"
LINKER = "xtensa-lx106-elf-ld"
QEMU = "qemu-system-xtensa"
INSTALL_COMMAND = "apt-get install clang-22 llvm-22 binutils-xtensa-lx106 qemu-system-misc"

FIRMWARE = Path(__file__).parents[2] / "firmware"
RUNTIME = FIRMWARE / "ports/xtensa/runtime"

# What the ESP32-S3 shares with QEMU's de233_fpu core, which lacks mul32high.
_FEATURES = "bool clamps density div32 fp loop minmax mul16 mul32 nsa sext timers3 windowed"
_FLAGS = (
    "--target=xtensa",
    *(f"-Xclang={word}" for name in _FEATURES.split() for word in ("-target-feature", f"+{name}")),
    *("-std=c11", "-O2", "-ffreestanding", "-ffp-contract=off", "-fno-math-errno"),
    *("-fomit-frame-pointer", "-fno-addrsig"),
    *("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", "-Wvla", "-Werror"),
    f"-DHOST_OPEN_READ={os.O_RDONLY}",
    f"-DHOST_OPEN_UPDATE={os.O_RDWR | os.O_CREAT}",
    f"-DHOST_OPEN_REPLACE={os.O_RDWR | os.O_CREAT | os.O_TRUNC}",
)
_LITERAL = re.compile(r"^\s*\.literal\s+([^,]+),(.*)$", re.MULTILINE)
_LITERAL_POSITION = re.compile(r"^\s*\.literal_position.*$", re.MULTILINE)


def missing_tools() -> list[str]:
    """The programs that the xtensa board needs and this machine lacks."""
    return [tool for tool in (CLANG, ASSEMBLER, LINKER, QEMU) if shutil.which(tool) is None]


def require_tools() -> None:
    if missing := missing_tools():
        raise QaplaError(
            f"The xtensa board needs {', '.join(missing)}, which this machine lacks.\n"
            f"On Debian or Ubuntu: sudo {INSTALL_COMMAND}\n"
            "The virtual board gives the same results without them."
        )


def build_xtensa(
    sources: Sequence[Path], *, headers: Sequence[Path] = (), flags: Sequence[str] = ()
) -> Path:
    """Link .c and .S files, one of which defines `main`, with the start-up code into an ELF."""
    require_tools()
    runtime = sorted([*RUNTIME.glob("*.c"), *RUNTIME.glob("*.S")])
    options = [*_FLAGS, *(f"-I{folder}" for folder in (*headers, FIRMWARE, RUNTIME)), *flags]
    cache = Path(tempfile.gettempdir()) / "qapla-xtensa"
    cache.mkdir(exist_ok=True)
    objects = []
    for source in (*runtime, *sources):
        text = _run([CLANG, *options, "-E", "-P", str(source)])
        target = cache / (hashlib.sha256((text + str(flags)).encode()).hexdigest() + ".o")
        if not target.exists():
            _compile(source, target, options)
        objects.append(target)
    elf = cache / (hashlib.sha256(str(objects).encode()).hexdigest() + ".elf")
    _link(objects, elf)
    return elf


def qemu_command(elf: Path, argument: str = "none") -> list[str]:
    """Runs `elf` on QEMU's standard streams and working directory; `main` gives the exit status."""
    return [
        *(QEMU, "-M", "sim", "-cpu", "de233_fpu", "-m", "128M"),
        *("-display", "none", "-monitor", "none", "-serial", "none"),
        *("-semihosting-config", f"enable=on,arg={argument}"),
        # The clock advances with instructions alone: runtime/counter.h relies on it.
        *("-icount", "shift=5,sleep=off"),
        *("-kernel", str(elf)),
    ]


def _compile(source: Path, target: Path, options: Sequence[str]) -> None:
    stage = "-E" if source.suffix == ".S" else "-S"
    assembly = _run([CLANG, *options, stage, str(source), "-o", "-"])
    _run(
        [ASSEMBLER, "-triple=xtensa", "-mcpu=esp32", "-filetype=obj", "-o", str(target)],
        _move_literals(assembly),
    )


def _move_literals(assembly: str) -> str:
    """Give literals a section of their own: within one, llvm-mc resolves l32r four bytes off."""
    moved = r'.pushsection .literal,"ax"\n.p2align 2\n\1: .long \2\n.popsection'
    return _LITERAL.sub(moved, _LITERAL_POSITION.sub("", assembly))


def _link(objects: Sequence[Path], target: Path) -> None:
    options = ["--no-relax", "-z", "noexecstack", "-T", str(RUNTIME / "link.ld")]
    _run([LINKER, *options, *map(str, objects), "-o", str(target)])


def _run(command: list[str], text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        raise QaplaError(f"Building for Xtensa failed in {command[0]}:\n{result.stderr.strip()}")
    return result.stdout
