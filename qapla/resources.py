"""Where the firmware, the notebooks and the build cache are, in a checkout or an installation."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def checkout_dir() -> Path | None:
    """The repository that this package runs from, or None when it came from a wheel."""
    return None if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def _shipped(name: str) -> Path:
    return (checkout_dir() or _PACKAGE / "bundled") / name


def firmware_dir() -> Path:
    return _shipped("firmware")


def notebooks_dir() -> Path:
    return _shipped("notebooks")


def cache_dir(*parts: str) -> Path:
    """A folder for what can be made again. QAPLA_CACHE moves it."""
    root = os.environ.get("QAPLA_CACHE") or platformdirs.user_cache_dir("qapla", appauthor=False)
    folder = Path(root).resolve().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
