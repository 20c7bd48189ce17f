import sys
from pathlib import Path

import pytest


@pytest.fixture
def fake_idf(tmp_path, monkeypatch):
    """An ESP-IDF that compiles nothing, for testing what the host does around a build."""
    root = tmp_path / "esp idf"
    (root / "tools/cmake").mkdir(parents=True)
    (root / "tools/cmake/version.cmake").write_text(
        "set(IDF_VERSION_MAJOR 5)\nset(IDF_VERSION_MINOR 5)\nset(IDF_VERSION_PATCH 5)\n"
    )
    (root / "tools/idf.py").write_bytes(Path(__file__).with_name("fake_idf.py").read_bytes())
    monkeypatch.setenv("IDF_PATH", str(root))
    monkeypatch.setenv("IDF_PYTHON_ENV_PATH", sys.prefix)
    monkeypatch.setattr("qapla.board.chip.build.cache_dir", lambda *parts: _made(tmp_path, *parts))
    return root


def _made(root, *parts):
    folder = root.joinpath("caché", *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
