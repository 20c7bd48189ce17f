"""`pip install` needs no compiler. This asks the package index, so a new release can fail it."""

import subprocess
import sys
import tomllib

import pytest

from qapla.resources import checkout_dir

pytestmark = pytest.mark.slow

SYSTEMS = ("manylinux_2_28", "apple-darwin", "pc-windows-msvc")
PURE_PYTHON = {"esptool"}
# It has no wheel there, and installs as pure Python when it finds no compiler.
FALLS_BACK = {("3.11", "aarch64", "pc-windows-msvc"): {"pyyaml"}}


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14", "3.15"])
@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_required_package_has_a_wheel(system, processor, python):
    # Not --only-binary, which would go back to an older release where pip takes the newest.
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--format=pylock.toml"]
    target = [f"--python-platform={processor}-{system}", f"--python-version={python}"]
    lock = subprocess.check_output(
        [*command, *target, checkout_dir() / "pyproject.toml"], text=True
    )
    has_wheel = {each["name"]: "wheels" in each for each in tomllib.loads(lock)["packages"]}
    lacking = {name for name in has_wheel if not has_wheel[name]}
    assert lacking <= PURE_PYTHON | FALLS_BACK.get((python, processor, system), set())
    assert has_wheel["numpy"] and ("littlefs-python" in has_wheel) == (python != "3.15")
