import pytest


@pytest.fixture(autouse=True)
def _in_workspace(workspace):
    """Commands write to the working folder, so every test here has its own."""
