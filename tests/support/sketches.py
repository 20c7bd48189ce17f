"""Builds the library's sketches as Arduino does, and runs them on a mock of the board."""

import functools
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qapla.engine.package import library_files
from qapla.toolchain.cache import compile_all

MOCK = Path(__file__).parents[1] / "firmware/fake_arduino/Arduino.h"
FMA = ["-mfma"] if platform.machine() == "x86_64" else []
# Arduino's: for size, and in GNU C, which lets the compiler contract.
ARDUINO = ["-Os", "-DARDUINO=10607", "-Wall", "-Wextra", "-Werror", *FMA]
_MOCKED = """Wire driver/gpio driver/rtc_io esp_attr esp_heap_caps esp_idf_version esp_partition
    esp_rom_sys esp_sleep freertos/FreeRTOS freertos/queue freertos/task""".split()  # noqa: SIM905
COUNTS_PER_G = 2048

needs_gcc = pytest.mark.skipif(
    platform.system() != "Linux" or not shutil.which("g++"), reason="needs GCC on Linux"
)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def write_library(folder, headers):
    """With only these examples, which is quicker than all."""
    return write_files(folder, library_files(headers))


def compile_sources(source, *paths):
    """Those of the library's folder `source`, or only `paths`."""

    def compile_one(path, target):
        command = ["gcc", "-std=gnu17", *ARDUINO, f"-I{source}", "-c", path, "-o", target]
        subprocess.run(command, check=True)

    paths = paths or sorted(source.rglob("*.[cS]"))
    return compile_all(paths, [source], [_gcc_version(), ARDUINO], compile_one)


@functools.cache
def _gcc_version():
    return subprocess.check_output(["gcc", "--version"], text=True)


def build_sketch(library, name, objects, folder, *flags):
    write_files(folder / "mocked", {f"{header}.h": "" for header in _MOCKED})
    sketch, program = library / f"examples/{name}/{name}.ino", folder / name
    includes = [f"-I{library / 'src'}", f"-I{folder / 'mocked'}", "-include", MOCK]
    command = ["g++", "-std=gnu++11", *ARDUINO, *flags, *includes, "-Wl,-z,noexecstack", *objects]
    subprocess.run([*command, "-x", "c++", sketch, "-o", program], check=True)
    return program


def boot(program, folder, machine=None, **settings):
    """Runs it until it sleeps or ends. `machine` is what the sensor feels, in g, over and over.

    In the result, `stdout` is the UART bridge and `stderr` the native USB socket.
    """
    (folder / "machine").unlink(missing_ok=True)
    if machine is not None:
        np.round(machine * COUNTS_PER_G).astype(">i2").tofile(folder / "machine")
        settings["samples"] = len(machine)
    variables = os.environ | {name.upper(): str(value) for name, value in settings.items()}
    result = subprocess.run(
        [program], cwd=folder, env=variables, capture_output=True, encoding="utf-8", check=True
    )
    packets = re.findall(r"^([0-9a-f]{22}) ", result.stdout, re.MULTILINE)
    return SimpleNamespace(
        **json.loads((folder / "outcome.json").read_text()),
        stdout=result.stdout,
        stderr=result.stderr,
        packets=list(map(bytes.fromhex, packets)),
    )
