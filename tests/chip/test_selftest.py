"""The boot test notices a faulty kernel or an unfused multiply-add, and falls back."""

import re
import subprocess
from pathlib import Path

import pytest

from qapla.board.xtensa_toolchain import build_xtensa, qemu_command
from qapla.engine.compiler import SANITIZER_FLAGS, build_host
from qapla.resources import firmware_dir
from support.xtensa import needs_xtensa

KERNELS = firmware_dir() / "engine/kernels"
ASSEMBLY = KERNELS / "matmul_xtensa.S"
SOURCES = [
    Path(__file__).with_name("selftest_probe.c"),
    firmware_dir() / "app/selftest.c",
    *sorted(KERNELS.glob("*.c")),
]
UNFUSED = "#define __builtin_fmaf(a, b, c) ((a) * (b) + (c))\n"


def verdict(command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert result.stderr == b""
    status = result.returncode
    return ("portable", "assembly", "fallback")[status & 3], bool(status & 4), bool(status & 8)


def test_the_host_passes():
    program = build_host(SOURCES, flags=SANITIZER_FLAGS)
    assert verdict([program]) == ("portable", True, True)


def test_a_multiply_add_that_rounds_twice_is_reported(tmp_path):
    unfused = tmp_path / "selftest.c"
    unfused.write_text(f'{UNFUSED}#include "app/selftest.c"\n')
    program = build_host([SOURCES[0], unfused, *SOURCES[2:]])
    assert verdict([program]) == ("portable", False, True)


@needs_xtensa
def test_the_assembly_kernels_pass():
    assert verdict(qemu_command(build_xtensa([*SOURCES, ASSEMBLY]))) == ("assembly", True, True)


@needs_xtensa
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"madd\.s", "msub.s"),
        (r"(const\.s \S+), 0", r"\1, 1"),
        (r"(lsi +f\d+, a\d+), \d+", r"\1, 0"),
        (r"(lsip +f\d+, a\d+), 4", r"\1, 0"),
        (r"\.if \\add", ".if 0"),
    ],
    ids=["sign", "start of a sum", "forward", "input gradient", "accumulation"],
)
def test_a_planted_fault_makes_the_engine_fall_back(tmp_path, right, wrong):
    text, planted = re.subn(right, wrong, ASSEMBLY.read_text(encoding="utf-8"), count=1)
    assert planted
    faulty = tmp_path / ASSEMBLY.name
    faulty.write_text(text, encoding="utf-8")
    assert verdict(qemu_command(build_xtensa([*SOURCES, faulty]))) == ("fallback", True, True)


def test_a_kernel_that_only_rounds_differently_is_not_used(tmp_path):
    unfused = tmp_path / "kernel.c"
    unfused.write_text(
        f"{UNFUSED}#define qp_product_naive qp_product_fast\n"
        '#include "engine/kernels/matmul_naive.c"\n'
    )
    sources = [source for source in SOURCES if source.name != "matmul_vector.c"]
    assert verdict([build_host([*sources, unfused])]) == ("fallback", True, True)
