"""The engine as other people's programs use it: through qapla.h, in memory of their own."""

import subprocess

import numpy as np
import pytest

from qapla.engine.descriptor import Descriptor
from qapla.engine.export import prepare
from qapla.engine.library import load_library
from qapla.model.presets import BEST, QUICK
from qapla.resources import firmware_dir
from qapla.tasks.text.engine import HostEngine
from qapla.toolchain.host import build_host, engine_sources, host_compiler

EXAMPLE = firmware_dir() / "examples/train.c"
INCLUDE = firmware_dir() / "engine/include"


@pytest.fixture(scope="module")
def exported(klingon, tmp_path_factory):
    return prepare(QUICK, klingon).write(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def printed(exported):
    program = build_host([EXAMPLE, *engine_sources()], headers=exported)
    return subprocess.check_output([program], text=True)


def test_the_example_learns_its_lines(printed):
    losses = [float(line.split()[2]) for line in printed.splitlines()[:4]]
    assert losses[-1] < 0.5
    written = printed.splitlines()[4:-1]
    assert len(written) >= 4
    assert all(f"{line}\\n" in EXAMPLE.read_text("utf-8") for line in written)


def test_the_example_does_the_same_as_cpp(printed, exported, tmp_path):
    flags = ["-x", "c++", "-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    compile_it = [*flags, f"-I{INCLUDE}", f"-I{exported}", EXAMPLE, "-x", "none"]
    program = tmp_path / "train"
    command = [*host_compiler().command, *compile_it, load_library().path, "-o", program]
    subprocess.run(command, check=True)
    assert subprocess.check_output([program], text=True) == printed


@pytest.mark.parametrize("source", engine_sources(), ids=lambda path: path.name)
def test_the_library_has_no_globals(source, tmp_path):
    built = tmp_path / "object.o"
    subprocess.run([*host_compiler().command, "-fno-pie", "-c", source, "-o", built], check=True)
    symbols = (
        line.split()
        for line in subprocess.check_output(["nm", "-P", built], text=True).splitlines()
    )
    assert [name for name, kind, *_ in symbols if kind in "bBdDC"] == []


def test_too_little_or_misaligned_memory_is_refused(small_recipe):
    ffi, c, _ = library = load_library()
    model = library.model(Descriptor(small_recipe.replace(symbols=32), 1))
    size, engine = c.qp_memory_bytes(model, c.QP_FOR_TRAINING), ffi.new("qp_engine *")
    memory = ffi.new("char[]", size + 16)
    assert c.qp_open(engine, model, c.QP_FOR_TRAINING, memory, size - 1) == c.QP_ERR_MEMORY
    assert c.qp_open(engine, model, c.QP_FOR_TRAINING, memory + 4, size) == c.QP_ERR_MEMORY
    assert c.qp_open(engine, model, c.QP_FOR_TRAINING, memory, size) == c.QP_OK


def test_inference_gives_the_same_bits_in_far_less_memory(small_corpus):
    engine = HostEngine(BEST.replace(steps=3, batch=4), small_corpus)
    engine.train()
    weights, text = engine.model_weights.copy(), small_corpus.alphabet.encode(small_corpus.test)
    expected = engine.sample(3, length=50, weights=weights), engine.bits_per_char(text, weights)

    c, model = engine.c, engine.model
    size = c.qp_memory_bytes(model, c.QP_FOR_INFERENCE)
    assert size < c.qp_memory_bytes(model, c.QP_FOR_TRAINING) / 10
    memory = np.full(size // 4, np.nan, np.float32)
    assert not c.qp_open(
        engine.state, model, c.QP_FOR_INFERENCE, engine.ffi.from_buffer(memory), size
    )
    assert engine.sample(3, length=50, weights=weights) == expected[0]
    assert engine.bits_per_char(text, weights) == expected[1]
