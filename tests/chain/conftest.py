import pytest


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test works in a folder of its own, whose path has a space, an accent and braces."""
    folder = tmp_path / "mon {café}"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
