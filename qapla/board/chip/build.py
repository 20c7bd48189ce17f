"""Builds the firmware for the chip with ESP-IDF."""

import json
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from qapla.board.chip.choose import is_octal
from qapla.board.chip.display import Display
from qapla.board.chip.esp_idf import idf_command
from qapla.board.chip.partitions import TABLE_ADDRESS, Region, storage_region
from qapla.board.chip.project import firmware_name, stage_project
from qapla.errors import QaplaError
from qapla.export import Export
from qapla.files import write_bytes
from qapla.progress import say as say_on_stderr
from qapla.resources import cache_dir

Say = Callable[[str], None]

BUILD_SECONDS = 3600
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class Image:
    """A finished build."""

    firmware: str  # the name that the board will report
    profile: str
    parts: Mapping[int, Path]  # bootloader, partition table and application, by flash address
    project: Path  # an ESP-IDF project, in which idf.py works as usual
    elf: Path  # for decoding a panic's backtrace, until this profile is built again
    warnings: tuple[str, ...]

    @property
    def app(self) -> Path:
        return self.parts[max(self.parts)]

    @property
    def app_bytes(self) -> int:
        return self.app.stat().st_size

    @property
    def storage(self) -> Region | None:
        return storage_region(self.parts[TABLE_ADDRESS].read_bytes())

    def summary(self) -> dict[str, object]:
        return {
            "firmware": self.firmware,
            "profile": self.profile,
            "app": str(self.app),
            "app_bytes": self.app_bytes,
            "parts": {hex(address): str(path) for address, path in sorted(self.parts.items())},
            "project": str(self.project),
            "elf": str(self.elf),
            "warnings": list(self.warnings),
        }


def build_image(
    export: Export, display: Display | None = None, *, say: Say = say_on_stderr
) -> Image:
    """Build in the cache folder, where each profile keeps its objects for the next time."""
    display = display or Display()
    if is_octal(export.profile.psram_bytes):
        display.refuse_octal_psram_pins()
    command = idf_command()
    firmware = firmware_name(export, display)
    root = cache_dir("esp32s3", export.profile.name)
    build, log = root / "build" / "idf", root / "build.log"
    variables = {**display.cmake_variables(), "QAPLA_FIRMWARE": firmware}

    say(f"Building for the {export.profile.name} with ESP-IDF; the first time takes minutes.")
    with FileLock(root / "lock"):
        project = stage_project(export, root)
        options = [f"-D{name}={value}" for name, value in variables.items()]
        output = _run([*command, "-C", str(project), "-B", str(build), *options, "build"], log)
        parts = _keep_parts(build, cache_dir("esp32s3", "images", firmware))
    warnings = tuple(dict.fromkeys(re.findall(r"^.*\bwarning: .*$", output, re.MULTILINE)))
    return Image(firmware, export.profile.name, parts, project, build / "qapla.elf", warnings)


def _run(command: Sequence[str], log: Path) -> str:
    with log.open("wb") as file:
        try:
            status = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                timeout=BUILD_SECONDS,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            raise QaplaError(
                f"ESP-IDF had not finished after an hour; see {log}\nTry again: it will carry on."
            ) from None
    output = _COLOURS.sub("", log.read_text(encoding="utf-8", errors="replace"))
    if status != 0:
        raise _explain(output, log)
    return output


def _explain(output: str, log: Path) -> QaplaError:
    if re.search(r"Cannot establish a connection|component registry", output, re.IGNORECASE):
        return QaplaError(
            "ESP-IDF could not download its joltwallet/littlefs component.\n"
            f"The first build needs the internet: connect and try again. The log is {log}"
        )
    lines = output.splitlines()
    error = re.compile(r"\berror:|CMake Error|undefined reference", re.IGNORECASE)
    first = next((i for i, line in enumerate(lines) if error.search(line)), max(len(lines) - 6, 0))
    excerpt = "".join(f"  {line[:200]}\n" for line in lines[first : first + 6])
    return QaplaError(
        f"ESP-IDF could not build the firmware:\n{excerpt}The whole log is {log}\n"
        f"If you have moved or updated ESP-IDF, delete {log.parent} and try again."
    )


def _keep_parts(build: Path, folder: Path) -> dict[int, Path]:
    """Copy the images out, so that another build cannot change them before they are flashed."""
    files = json.loads((build / "flasher_args.json").read_text(encoding="utf-8"))["flash_files"]
    parts = {}
    for address, name in files.items():
        parts[int(address, 16)] = kept = folder / Path(name).name
        write_bytes(kept, (build / name).read_bytes())
    return parts
