"""Builds the firmware for the chip with ESP-IDF."""

import hashlib
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from qapla.errors import QaplaError
from qapla.progress import progress, say
from qapla.resources import firmware_dir
from qapla.toolchain.esp_idf import EspIdf, chip_cache_dir, esp_idf
from qapla.toolchain.process import run

BUILD_SECONDS = 3600
PORT = "firmware/ports/esp32s3"
HEADERS = "build/export"  # where the port's CMakeLists.txt looks by default
_FOLDERS = ("engine", "data", "app", "ports/littlefs", "ports/sensors", "ports/esp32s3")
_SUFFIXES = {".c", ".h", ".S", ".inc", ".txt", ".cmake", ".defaults", ".csv", ".yml", ".lf"}
_MADE_BY_IDF = {"build", "managed_components"}
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class Build:
    files: Mapping[int, tuple[str, bytes]]  # each binary's name and contents, by flash address
    project: Path
    elf: Path
    warnings: tuple[str, ...]


def build_firmware(profile: str, headers: Mapping[str, str], variables: Mapping[str, str]) -> Build:
    """Build with these generated headers and CMake variables.

    Each profile has a folder in the cache, which keeps its objects for the next build.
    """
    idf = esp_idf()
    # CMake remembers its tools, so each ESP-IDF has build folders of its own.
    maker = hashlib.sha256(repr((idf.command, idf.version)).encode()).hexdigest()[:4]
    root = chip_cache_dir("esp32s3", f"{profile}-{maker}")
    build, log = root / "build" / "idf", root / "build.log"
    options = [f"-D{name}={value}" for name, value in variables.items()]

    say(f"Building for the {profile} with ESP-IDF. The first build takes minutes.")
    with FileLock(root / "lock"):
        project = stage_project(headers, root)
        output = _run(idf, ["-C", str(project), "-B", str(build), *options, "build"], log)
        # Read under the lock, before another build can change them.
        listing = json.loads((build / "flasher_args.json").read_text(encoding="utf-8"))
        files = {
            int(address, 16): (Path(name).name, (build / name).read_bytes())
            for address, name in listing["flash_files"].items()
        }
    warnings = tuple(dict.fromkeys(re.findall(r"^.*\bwarning: .*$", output, re.MULTILINE)))
    return Build(files, project, build / "qapla.elf", warnings)


def stage_project(headers: Mapping[str, str], root: Path) -> Path:
    """Copy everything into `root`, because ESP-IDF writes beside a project's sources.

    Files that have not changed keep their dates, so a second build is short.
    """
    files = {
        root / name: data for name, data in {**source_files(), **header_files(headers)}.items()
    }
    for stale in set(_source_paths(root / "firmware")) - files.keys():
        stale.unlink()
    for path, data in files.items():
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return root / PORT


def _source_paths(firmware: Path) -> list[Path]:
    return [
        path
        for folder in _FOLDERS
        for path in (firmware / folder).rglob("*")
        if path.suffix in _SUFFIXES and _MADE_BY_IDF.isdisjoint(path.relative_to(firmware).parts)
    ]


def source_files() -> dict[str, bytes]:
    """The firmware's sources, by their path in the staged project."""
    firmware = firmware_dir()
    return {
        f"firmware/{path.relative_to(firmware).as_posix()}": path.read_bytes()
        for path in _source_paths(firmware)
    }


def header_files(headers: Mapping[str, str]) -> dict[str, bytes]:
    """The generated headers, by their path in the staged project."""
    return {f"{HEADERS}/{name}": text.encode() for name, text in headers.items()}


def _run(idf: EspIdf, arguments: Sequence[str], log: Path) -> str:
    began = time.monotonic()
    with log.open("w", encoding="utf-8") as file, progress(1, "ESP-IDF", "file") as bar:

        def on_line(line: str) -> None:
            file.write(line)
            # The bootloader's build, which is smaller, counts in the middle of the firmware's.
            if (count := re.match(r"\[(\d+)/(\d+)\]", line)) and int(count[1]) > bar.n:
                bar.total = int(count[2])
                bar.update(int(count[1]) - bar.n)

        status, output = run([*idf.command, *arguments], idf.environment, BUILD_SECONDS, on_line)
    output = _COLOURS.sub("", output)
    if status and time.monotonic() - began >= BUILD_SECONDS:
        raise QaplaError(
            f"ESP-IDF had not finished after an hour; see {log}\nTry again to resume the build."
        )
    if status:
        raise _explain(output, log)
    return output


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
