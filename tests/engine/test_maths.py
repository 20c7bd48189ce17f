import ctypes
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

from qapla.engine.layers import c_layers
from qapla.toolchain.host import build_host
from qapla.toolchain.wasm import build_wasm
from support.decoder import needs_node
from support.multiply_adds import EACH_KIND, hard_multiply_adds

POSITIVE = np.geomspace(1e-36, 1e36, 200_001)
ULP = 2.0**-23


def computed(probes, name, x):
    y = np.array(x, np.float32)
    getattr(probes, f"{name}_of")(y.ctypes.data_as(ctypes.c_void_p), len(y))
    return y


@pytest.mark.parametrize(
    ("name", "exact", "x"),
    [
        ("reciprocal", np.reciprocal, POSITIVE),
        ("rsqrt", lambda x: x**-0.5, POSITIVE),
        ("exp", np.exp, np.linspace(-30, 80, 200_001)),
        ("log", np.log, np.concatenate([POSITIVE, np.linspace(0.5, 2, 100_001)])),
    ],
)
def test_within_three_units_in_the_last_place(probes, name, exact, x):
    x = x.astype(np.float32)
    np.testing.assert_allclose(computed(probes, name, x), exact(x.astype(float)), rtol=3 * ULP)


def test_the_cosine(probes):
    turns = np.linspace(-50, 50, 400_001, dtype=np.float32)
    exact = np.cos(2 * np.pi * turns.astype(float))
    np.testing.assert_allclose(computed(probes, "cos_turns", turns), exact, rtol=0, atol=3 * ULP)


def test_exp_is_zero_long_before_it_would_be_denormal(probes):
    assert not computed(probes, "exp", [-30.01, -88, -104, -1e30, -np.inf]).any()


@pytest.mark.parametrize("name", ["reciprocal", "rsqrt", "exp", "log", "cos_turns"])
def test_a_nan_is_passed_on(probes, name):
    assert np.isnan(computed(probes, name, [np.nan])).all()


@pytest.mark.parametrize("steps", [1, 750, 999_999, 10_000_000])
@pytest.mark.parametrize("millionths", [0, 1, 30_000, 899_999])
def test_warm_up_steps_are_exact(steps, millionths):
    assert c_layers().warmup_steps(steps, millionths) == steps * millionths // 1_000_000


def bits_of(floats):
    return np.where(np.isnan(floats), np.float32(np.nan), floats).view(np.uint32)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flag is x86's")
def test_a_multiply_add_with_no_instruction_for_it_rounds_once():
    source = Path(__file__).with_name("probes.c")
    sources = [source, source.parents[2] / "firmware/engine/maths.c"]
    old = ctypes.CDLL(str(build_host(sources, flags=["-march=x86-64"], shared=True)))
    a, b, c = hard_multiply_adds()

    def through(function):
        result = a.copy()
        function(*(ctypes.c_void_p(x.ctypes.data) for x in (result, b, c)), len(a))
        return bits_of(result)

    expected = through(old.library_fma_of)
    assert np.array_equal(through(old.fma_of), expected)
    with np.errstate(all="ignore"):
        twice = np.float32(np.float64(a) * b + c)
    assert (twice.view(np.uint32) != expected)[~np.isnan(twice)].sum() > EACH_KIND / 4


@needs_node
@pytest.mark.parametrize("call", ["alone(a, b, c)", "in_lane(a, b, c, 0)", "in_lane(a, b, c, 1)"])
def test_a_multiply_add_in_webassembly_rounds_once(probes, call):
    module = build_wasm([Path(__file__).with_name("wasm_probes.c")])
    script = f"""
        const module = new WebAssembly.Module(fs.readFileSync(process.argv[1]));
        const {{ alone, in_lane }} = new WebAssembly.Instance(module).exports;
        const x = new Float32Array(new Uint8Array(fs.readFileSync(0)).buffer), n = x.length / 3;
        const results = x.slice(0, n).map((a, i) => ((b, c) => {call})(x[n + i], x[2 * n + i]));
        process.stdout.write(new Uint8Array(results.buffer));"""
    cases = hard_multiply_adds()
    results = subprocess.check_output(["node", "-e", script, module], input=cases.tobytes())
    probes.library_fma_of(*(ctypes.c_void_p(x.ctypes.data) for x in cases), cases.shape[1])
    assert np.array_equal(bits_of(np.frombuffer(results, np.float32)), bits_of(cases[0]))
