"""Installing needs no compiler. This asks the package index, so a new release can fail it."""

import subprocess
import sys
import tomllib

import pytest

from qapla.resources import checkout_dir
from support.pins import PINS_FILE, PLATFORMS, PYTHONS, environment, pins

pytestmark = pytest.mark.slow

PURE_PYTHON = {"esptool"}
# It has no wheel there, and installs as pure Python when it finds no compiler.
FALLS_BACK = {("3.11", "aarch64-pc-windows-msvc"): {"pyyaml"}}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("pinned", [True, False], ids=["pinned", "newest"])
def test_every_required_package_has_a_wheel(pinned, platform, python):
    # Not --only-binary, which would go back to an older release where pip takes the newest.
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--format=pylock.toml"]
    command += [f"--python-platform={platform}", f"--python-version={python}"]
    command += [f"--constraints={PINS_FILE}"] * pinned
    lock = subprocess.check_output([*command, checkout_dir() / "pyproject.toml"], text=True)
    packages = tomllib.loads(lock)["packages"]
    has_wheel = {each["name"]: "wheels" in each for each in packages}
    lacking = {name for name in has_wheel if not has_wheel[name]}
    assert lacking <= PURE_PYTHON | FALLS_BACK.get((python, platform), set())
    assert has_wheel["numpy"] and ("littlefs-python" in has_wheel) == (python != "3.15")
    if pinned:
        chosen = {each["name"]: each["version"] for each in packages}
        assert chosen.items() <= pins(environment(platform, python)).items()
