"""The boot test notices a faulty kernel or an unfused multiply-add, and falls back."""

import subprocess
from pathlib import Path

import pytest

from qapla.resources import firmware_dir
from qapla.toolchain.host import SANITIZER_FLAGS, build_host, engine_sources
from qapla.toolchain.xtensa import build_xtensa, qemu_command
from support.xtensa import assembly_with, needs_xtensa

KERNELS = firmware_dir() / "engine/kernels"
ASSEMBLY = sorted(KERNELS.glob("*.S"))
WIDE = ["-DQP_EMULATE_WIDE_LOADS=1"]
SOURCES = [Path(__file__).with_name("selftest_probe.c"), *engine_sources()]
UNFUSED = "#define __builtin_fmaf(a, b, c) ((a) * (b) + (c))\n"


def verdict(command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert result.stderr == b""
    status = result.returncode
    kernels = ("portable", "assembly", "fallback", "wide")[status & 3]
    return kernels, bool(status & 4), bool(status & 8)


def test_the_host_passes():
    program = build_host(SOURCES, flags=SANITIZER_FLAGS)
    assert verdict([program]) == ("portable", True, True)


def test_a_multiply_add_that_rounds_twice_is_reported(tmp_path):
    unfused = tmp_path / "selftest.c"
    unfused.write_text(f'{UNFUSED}#include "engine/selftest.c"\n')
    program = build_host([unfused, *(path for path in SOURCES if path.name != unfused.name)])
    assert verdict([program]) == ("portable", False, True)


def on_xtensa(assembly, flags=()):
    return verdict(qemu_command(build_xtensa([*SOURCES, *assembly], flags=flags)))


@needs_xtensa
def test_the_assembly_kernels_pass():
    assert on_xtensa(ASSEMBLY) == ("assembly", True, True)
    assert on_xtensa(ASSEMBLY, WIDE) == ("wide", True, True)


@needs_xtensa
@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("matmul_xtensa.S", r"madd\.s", "msub.s"),
        ("matmul_xtensa.S", r"mul\.s", "madd.s"),
        ("matmul_xtensa.S", "f15, b, 8", "f15, b, 0"),
        ("matmul_xtensa.S", "f15, b, b_across2", "f15, b, b_across1"),
        ("matmul_xtensa.S", r"\.if \\add", ".if 0"),
        ("matmul_sparse.S", "beqz    bits", "bltz    bits"),
        ("matmul_masked.S", "store   f3, 3", "store   f3, 2"),
    ],
    ids=["sign", "start of a sum", "forward", "input gradient", "accumulation", "sparse", "masked"],
)
def test_a_planted_fault_makes_the_engine_fall_back(tmp_path, file, right, wrong):
    assert on_xtensa(assembly_with(tmp_path, file, right, wrong)) == ("fallback", True, True)


@needs_xtensa
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("b_stride, f12, f13, f14, f15", "b_stride, f15, f14, f13, f12"),
        ("b_stride, f12, f13\n", "b_stride, f13, f12\n"),
        ("a_stride, f8, f9", "a_stride, f9, f8"),
        ("16, f4, f5, f6, f7", "16, f7, f6, f5, f4"),
    ],
    ids=["four of B", "two of B", "two of A", "store"],
)
def test_wide_loads_in_another_order_are_not_used(tmp_path, right, wrong):
    faulty = assembly_with(tmp_path, "matmul_wide.S", right, wrong)
    assert on_xtensa(faulty, WIDE) == ("assembly", True, True)


def test_a_kernel_that_only_rounds_differently_is_not_used(tmp_path):
    unfused = tmp_path / "kernel.c"
    unfused.write_text(
        f"{UNFUSED}#define qp_product_naive qp_product_fast\n"
        '#include "engine/kernels/matmul_naive.c"\n'
    )
    sources = [source for source in SOURCES if source.name != "matmul_vector.c"]
    assert verdict([build_host([*sources, unfused])]) == ("fallback", True, True)
