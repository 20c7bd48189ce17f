"""Finds the user's ESP-IDF."""

import os
import re
import shutil
from pathlib import Path

from qapla.errors import QaplaError

VERSION = "5.5"
_ACTIVATE = (
    "open the ESP-IDF terminal from the Start menu"
    if os.name == "nt"
    else "run `. ~/esp/esp-idf/export.sh` (or wherever you put it)"
)


def idf_command() -> list[str]:
    """The command that runs idf.py. Refuses a missing ESP-IDF, or another version."""
    root = os.environ.get("IDF_PATH")
    script = Path(root or "") / "tools" / "idf.py"
    if not root or not script.is_file():
        raise QaplaError(
            f"Building for the chip needs ESP-IDF {VERSION}, which is not installed, or not active "
            f"in this shell ({f'there is none in {root}' if root else 'IDF_PATH is not set'}).\n"
            f"Install it as docs/hardware.md shows, then {_ACTIVATE} and try again.\n"
            "The virtual board needs none of this."
        )
    found = _version(Path(root))
    if found != VERSION:
        raise QaplaError(
            f"The ESP-IDF in {root} is version {found}, and this firmware needs {VERSION}.\n"
            "Install that beside it as docs/hardware.md shows, and activate it in a new shell."
        )
    # idf.py would run under the first `python` on the path, which may be Qapla's and not its own.
    if environment := os.environ.get("IDF_PYTHON_ENV_PATH"):
        for python in ("bin/python", "Scripts/python.exe"):
            if (Path(environment) / python).is_file():
                return [str(Path(environment) / python), str(script)]
    if launcher := shutil.which("idf.py"):
        return [launcher]
    raise QaplaError(
        f"ESP-IDF is in {root}, but its tools are not active in this shell.\n"
        f"Run its install script if you have not, then {_ACTIVATE} and try again."
    )


def _version(root: Path) -> str:
    file = root / "tools" / "cmake" / "version.cmake"
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    return ".".join(re.findall(r"IDF_VERSION_M(?:AJ|IN)OR (\d+)", text)) or "unknown"
