"""Builds the firmware for the chip with ESP-IDF."""

import hashlib
import json
import re
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock

from qapla.board.chip.choose import is_octal
from qapla.board.chip.display import Display
from qapla.board.chip.firmware import Firmware
from qapla.board.chip.project import firmware_name, stage_project
from qapla.board.chip.soil_probe import SoilProbe
from qapla.board.chip.wiring import Wiring
from qapla.errors import QaplaError
from qapla.export import Export
from qapla.files import write_bytes
from qapla.progress import progress
from qapla.progress import say as say_on_stderr
from qapla.toolchain.esp_idf import EspIdf, chip_cache_dir, esp_idf

Say = Callable[[str], None]

BUILD_SECONDS = 3600
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class Image:
    """A finished build."""

    firmware: str  # the name that the board will report
    profile: str
    parts: Mapping[int, Path]  # bootloader, partition table and application, by flash address
    merged: Path  # the parts in one file, for `qapla flash --image`
    project: Path  # an ESP-IDF project, in which idf.py works as usual
    elf: Path  # for decoding a panic's backtrace, until this profile is built again
    warnings: tuple[str, ...]

    @property
    def app(self) -> Path:
        return self.parts[max(self.parts)]

    @property
    def app_bytes(self) -> int:
        return self.app.stat().st_size

    def summary(self) -> dict[str, object]:
        return {
            "firmware": self.firmware,
            "profile": self.profile,
            "app": str(self.app),
            "app_bytes": self.app_bytes,
            "parts": {hex(address): str(path) for address, path in sorted(self.parts.items())},
            "image": str(self.merged),
            "project": str(self.project),
            "elf": str(self.elf),
            "warnings": list(self.warnings),
        }


def build_image(
    export: Export,
    display: Display | None = None,
    *,
    probe: SoilProbe | None = None,
    say: Say = say_on_stderr,
) -> Image:
    """Build in the cache folder, where each profile keeps its objects for the next time."""
    display = display or Display()
    if is_octal(export.profile.psram_bytes):
        display.refuse_octal_psram_pins()
    wiring = Wiring(display, probe or SoilProbe()).cmake_variables()
    for caution in display.cautions():
        say(caution)
    idf = esp_idf(say)
    firmware = firmware_name(export, display, probe)
    # CMake remembers its tools, so each ESP-IDF has build folders of its own.
    maker = hashlib.sha256(repr((idf.command, idf.version)).encode()).hexdigest()[:4]
    root = chip_cache_dir("esp32s3", f"{export.profile.name}-{maker}")
    build, log = root / "build" / "idf", root / "build.log"
    variables = {**wiring, "QAPLA_FIRMWARE": firmware}

    say(f"Building for the {export.profile.name} with ESP-IDF; the first time takes minutes.")
    with FileLock(root / "lock"):
        project = stage_project(export, root)
        options = [f"-D{name}={value}" for name, value in variables.items()]
        output = _run(idf, ["-C", str(project), "-B", str(build), *options, "build"], log)
        kept = chip_cache_dir("esp32s3", "images", firmware)
        parts = _keep_parts(build, kept)
    contents = {address: path.read_bytes() for address, path in parts.items()}
    merged = kept / f"qapla-{export.profile.name}.bin"
    write_bytes(merged, Firmware(firmware, export.profile.name, contents).merged())
    warnings = tuple(dict.fromkeys(re.findall(r"^.*\bwarning: .*$", output, re.MULTILINE)))
    return Image(
        firmware, export.profile.name, parts, merged, project, build / "qapla.elf", warnings
    )


def _run(idf: EspIdf, arguments: Sequence[str], log: Path) -> str:
    began = time.monotonic()
    with (
        log.open("wb") as file,
        subprocess.Popen(
            [*idf.command, *arguments],
            env=idf.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
        progress(1, "ESP-IDF", "file") as bar,
    ):
        deadline = threading.Timer(BUILD_SECONDS, _stop, [process.pid])
        deadline.start()
        try:
            for line in process.stdout or ():
                file.write(line)
                # The bootloader's build, which is smaller, counts in the middle of the firmware's.
                if (count := re.match(rb"\[(\d+)/(\d+)\]", line)) and int(count[1]) > bar.n:
                    bar.total = int(count[2])
                    bar.update(int(count[1]) - bar.n)
            process.wait()
        finally:
            deadline.cancel()
            if process.poll() is None:
                _stop(process.pid)
    output = _COLOURS.sub("", log.read_text(encoding="utf-8", errors="replace"))
    if process.returncode and time.monotonic() - began >= BUILD_SECONDS:
        raise QaplaError(
            f"ESP-IDF had not finished after an hour; see {log}\nTry again: it will carry on."
        )
    if process.returncode:
        raise _explain(output, log)
    return output


def _stop(pid: int) -> None:
    """idf.py and its ninja, which would otherwise go on building once the lock is released."""
    with suppress(psutil.Error):
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.Error):
                process.kill()


def _explain(output: str, log: Path) -> QaplaError:
    # A later build only checks the registry for changes, and says "Skipping" if it cannot.
    if re.search(
        r"Cannot establish a connection to the component registry\.(?! Skip)",
        " ".join(output.split()),
    ):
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
