"""The files of one build for the chip, and the name that they give the firmware."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from qapla.board.chip.display import Display
from qapla.export import Export
from qapla.resources import firmware_dir

PORT = "firmware/ports/esp32s3"
HEADERS = "build/export"  # where the port's CMakeLists.txt looks by default
_FOLDERS = ("engine", "app", "ports/littlefs", "ports/esp32s3")
_SUFFIXES = {".c", ".h", ".S", ".inc", ".txt", ".cmake", ".defaults", ".csv", ".yml", ".lf"}
_MADE_BY_IDF = {"build", "managed_components"}


def firmware_name(export: Export, display: Display) -> str:
    """16 hex digits, known without building: see `same_but_for_settings`."""
    fixed = (export.profile.name, export.recipe.sha256, export.corpus.sha256, display)
    return _digest({**_sources(), "": repr(fixed).encode()}) + _digest(_headers(export))


def same_but_for_settings(one: str, other: str) -> bool:
    """Whether two firmwares differ at most in what a host can set: steps, seed and rates."""
    return one[:8] == other[:8]


def stage_project(export: Export, root: Path) -> Path:
    """Copy everything into `root`, because ESP-IDF writes beside a project's sources.

    Files that have not changed keep their dates, so a second build is short.
    """
    files = {root / name: data for name, data in {**_sources(), **_headers(export)}.items()}
    for stale in set(_source_files(root / "firmware")) - files.keys():
        stale.unlink()
    for path, data in files.items():
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return root / PORT


def _source_files(firmware: Path) -> list[Path]:
    return [
        path
        for folder in _FOLDERS
        for path in (firmware / folder).rglob("*")
        if path.suffix in _SUFFIXES and _MADE_BY_IDF.isdisjoint(path.relative_to(firmware).parts)
    ]


def _sources() -> dict[str, bytes]:
    firmware = firmware_dir()
    return {
        f"firmware/{path.relative_to(firmware).as_posix()}": path.read_bytes()
        for path in _source_files(firmware)
    }


def _headers(export: Export) -> dict[str, bytes]:
    return {f"{HEADERS}/{path.name}": path.read_bytes() for path in export.directory.glob("*.h")}


def _digest(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + b"\0" + hashlib.sha256(files[name]).digest())
    return digest.hexdigest()[:8]
