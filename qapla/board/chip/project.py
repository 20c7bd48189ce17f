"""The files of one build for the chip, and the name that they give the firmware."""

import hashlib
import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from qapla.board.chip.display import KINDS, Display
from qapla.board.chip.soil_probe import SoilProbe
from qapla.board.chip.wiring import Wiring
from qapla.errors import QaplaError
from qapla.export import Export
from qapla.resources import firmware_dir

PORT = "firmware/ports/esp32s3"
HEADERS = "build/export"  # where the port's CMakeLists.txt looks by default
_FOLDERS = ("engine", "data", "app", "ports/littlefs", "ports/sensors", "ports/esp32s3")
_SUFFIXES = {".c", ".h", ".S", ".inc", ".txt", ".cmake", ".defaults", ".csv", ".yml", ".lf"}
_MADE_BY_IDF = {"build", "managed_components"}


def firmware_name(export: Export, display: Display, probe: SoilProbe | None = None) -> str:
    """Known without building: 8 hex digits each for the code, the wiring and the first model."""
    code = _digest({**_sources(), "": export.profile.name.encode()})
    wiring = Wiring(display, probe or SoilProbe()).cmake_variables()
    return code + _digest({"": repr(wiring).encode()}) + _digest(_headers(export))


def display_in(name: str) -> Display | None:
    """Of firmware that records no wiring: its name hashes the display, of which there are few."""
    for kind, offset, sda, scl in itertools.product(KINDS, (None, *range(5)), range(49), range(49)):
        with suppress(QaplaError):
            display = Display(kind, sda, scl, offset)
            if _digest({"": repr(display).encode()}) == name[8:16]:
                return display
    return None


def has_usual_probe(name: str, export: Export) -> bool:
    """Of such firmware too. It hashed the probe with its first model, so False proves nothing."""
    return _digest({**_headers(export), "": repr(SoilProbe()).encode()}) == name[16:]


def serves_for(running: str, wanted: str) -> bool:
    """Whether two firmwares differ at most in their first model and text, which a host replaces."""
    return running[:16] == wanted[:16]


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
    return {f"{HEADERS}/{name}": text.encode() for name, text in export.headers().items()}


def _digest(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + b"\0" + hashlib.sha256(files[name]).digest())
    return digest.hexdigest()[:8]
