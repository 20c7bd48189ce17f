import ctypes
from pathlib import Path

import pytest

from qapla.engine.compiler import build_host
from qapla.resources import firmware_dir


@pytest.fixture(scope="session")
def probes():
    sources = [Path(__file__).with_name("probes.c"), firmware_dir() / "engine/maths.c"]
    return ctypes.CDLL(str(build_host(sources, shared=True)))
