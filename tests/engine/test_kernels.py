import platform
import re
import subprocess
from pathlib import Path

import pytest

from qapla.board.xtensa_toolchain import ASSEMBLER, CLANG, build_xtensa, qemu_command
from qapla.engine.compiler import SANITIZER_FLAGS, build_host
from qapla.resources import firmware_dir
from support.xtensa import needs_xtensa

KERNELS = firmware_dir() / "engine/kernels"
ASSEMBLY = KERNELS / "matmul_xtensa.S"
SOURCES = [Path(__file__).with_name("kernel_check.c"), *sorted(KERNELS.glob("*.c"))]
BUILDS = {"native": (), "sanitized": SANITIZER_FLAGS}
if platform.machine() == "x86_64":
    BUILDS |= {"eight lanes": ("-mno-avx512f",), "four lanes, no FMA": ("-march=x86-64",)}


@pytest.mark.parametrize("flags", BUILDS.values(), ids=BUILDS)
def test_the_vector_kernel_has_the_naive_ones_bits(flags):
    assert subprocess.run([build_host(SOURCES, flags=flags)], check=False).returncode == 0


def run_on_xtensa(assembly):
    command = qemu_command(build_xtensa([*SOURCES, assembly]))
    return subprocess.run(command, stdin=subprocess.DEVNULL, timeout=300, check=False).returncode


@needs_xtensa
def test_the_assembly_kernel_has_the_naive_ones_bits():
    assert run_on_xtensa(ASSEMBLY) == 0


@needs_xtensa
def test_a_wrong_load_in_the_assembly_is_caught(tmp_path):
    wrong = tmp_path / ASSEMBLY.name
    wrong.write_text(ASSEMBLY.read_text().replace("f14, a9, 20", "f14, a9, 16"))
    assert run_on_xtensa(wrong) == 1


@pytest.fixture(scope="module")
def listing():
    """The assembly with its macros expanded, as (mnemonic, operands...)."""
    source = subprocess.check_output([CLANG, "--target=xtensa", "-E", "-P", ASSEMBLY])
    text = subprocess.check_output([ASSEMBLER, "-triple=xtensa", "-mcpu=esp32"], input=source)
    return [
        re.split(r"[\s,]+", line.strip()) for line in text.decode().splitlines() if line.strip()
    ]


@needs_xtensa
def test_no_load_is_used_by_the_next_instruction(listing):
    instructions = [line for line in listing if not line[0].startswith(".")]
    loads = [i for i, line in enumerate(instructions) if re.match(r"ls[ix]|l32i", line[0])]
    assert len(loads) > 100
    assert [instructions[i] for i in loads if instructions[i][1] in instructions[i + 1][1:]] == []


@needs_xtensa
def test_every_inner_loop_has_at_least_eight_independent_sums(listing):
    loops = [(i, line[2]) for i, line in enumerate(listing) if line[0] == "loop"]
    assert len(loops) == 8
    for start, end_label in loops:
        body = listing[start + 1 : listing.index([f"{end_label}:"])]
        sums = [line[1] for line in body if line[0] == "madd.s"]
        assert len(set(sums)) == len(sums) >= 8
        assert len(body) / len(sums) <= 1.75
