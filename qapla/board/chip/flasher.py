"""Runs esptool, as a subprocess because it is under the GPL. Every call resets the chip."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from qapla.board.chip.partitions import Region
from qapla.board.chip.ports import explain_open_error
from qapla.errors import QaplaError
from qapla.progress import progress

MIB = 1 << 20
BAUD_RATE = "460800"  # what every bridge manages; ESPTOOL_BAUD overrides it
CONNECT_SECONDS = 90
SLOWEST_BYTES_PER_SECOND = 4_000  # a third of what 115,200 baud carries


@dataclass(frozen=True)
class Chip:
    """An ESP32-S3's memories. Only PSRAM inside the chip's package can be seen from outside."""

    flash_bytes: int
    psram_bytes: int

    def __str__(self) -> str:
        psram = f"{self.psram_bytes // MIB} MB of" if self.psram_bytes else "no"
        return f"{self.flash_bytes / MIB:g} MB of flash and {psram} PSRAM"


def inspect_chip(port: str) -> Chip:
    """Refuses any chip but an ESP32-S3."""
    report = _esptool(port, ["flash-id"], chip="auto")
    name = re.search(r"Connected to (\S+) on", report)
    if name is None or name[1] != "ESP32-S3":
        raise _wrong_chip(port, name[1] if name else "unknown chip")
    flash = re.search(r"Detected flash size: (\d+)([KM])B", report)
    if flash is None:
        raise QaplaError(
            f"The ESP32-S3 on {port} cannot identify its flash chip.\n"
            "Disconnect whatever is wired to GPIO 26 to 37 or GPIO 45, and try again."
        )
    psram = re.search(r"Embedded PSRAM (\d+)MB", report)
    return Chip(
        flash_bytes=int(flash[1]) * (MIB if flash[2] == "M" else 1024),
        psram_bytes=int(psram[1]) * MIB if psram else 0,
    )


def write_flash(port: str, parts: Mapping[int, Path]) -> None:
    """Write and verify each file at its address, touching nothing between them."""
    pairs = [word for address in sorted(parts) for word in (hex(address), str(parts[address]))]
    size = sum(path.stat().st_size for path in parts.values())
    keep = ["--flash-mode", "keep", "--flash-freq", "keep", "--flash-size", "keep"]
    _esptool(port, ["write-flash", *keep, *pairs], size=size)


def read_flash(port: str, region: Region) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "flash.bin"
        _esptool(
            port, ["read-flash", hex(region.address), hex(region.size), str(file)], size=region.size
        )
        return file.read_bytes()


def erase_flash(port: str, region: Region) -> None:
    _esptool(port, ["erase-region", hex(region.address), hex(region.size)], size=region.size)


def leave_download_mode(port: str) -> bool:
    """Restart the chip if it is waiting for a download, and say whether it was.

    On native USB the ordinary reset does not read the BOOT pin again, so a chip put in download
    mode by hand returns to it. A watchdog reset does. A chip that is running is not disturbed.
    """
    options = ["--before", "no-reset", "--after", "watchdog-reset", "--connect-attempts", "2"]
    _, report = _run(port, [*options, "read-mac"], "esp32s3", 0)
    return "Connected to" in report  # not the exit status: the reset takes the port away


def _esptool(port: str, arguments: Sequence[str], *, chip: str = "esp32s3", size: int = 0) -> str:
    resets = ["--before", "default-reset", "--after", "hard-reset"]
    status, report = _run(port, [*resets, *arguments], chip, size)
    if status != 0:
        raise _explain(port, report)
    return report


def _run(port: str, arguments: Sequence[str], chip: str, size: int) -> tuple[int, str]:
    """esptool's exit status and what it printed, with its progress shown as a bar of ours."""
    plain_text = {"NO_COLOR": "1", "TERM": "dumb", "COLUMNS": "1000", "PYTHONUTF8": "1"}
    environment = {"ESPTOOL_BAUD": BAUD_RATE, **os.environ, **plain_text}
    environment.pop("FORCE_COLOR", None)  # a notebook's kernel sets it
    lines = []
    with (
        subprocess.Popen(
            [sys.executable, "-u", "-m", "esptool", "--chip", chip, "--port", port, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=environment,
        ) as process,
        progress(100, "esptool", "%") as bar,
    ):
        deadline = threading.Timer(CONNECT_SECONDS + size / SLOWEST_BYTES_PER_SECOND, process.kill)
        deadline.start()
        try:
            for line in process.stdout or ():
                if percent := re.search(r"(\d+)\.\d%", line):
                    bar.update(int(percent[1]) - bar.n)
                else:
                    lines.append(line)
            process.wait()
        finally:
            deadline.cancel()
            process.kill()
    return process.returncode, "".join(lines)


def _explain(port: str, report: str) -> QaplaError:
    _, found, tail = report.partition("error occurred:")
    if not found:
        tail = f"it stopped, or ran out of time, after: {report[-300:]}"
    reason = " ".join(tail.split("For troubleshooting")[0].split())
    if "Could not open" in reason:
        return explain_open_error(port, reason)
    if other := re.search(r"This chip is (\S+?),? not", reason):
        return _wrong_chip(port, other[1])
    if "Secure Download Mode" in reason or re.search(r"(?i)secure boot|flash encryption", reason):
        return QaplaError(
            f"The chip on {port} is locked by secure boot or flash encryption: {reason}\n"
            "That cannot be undone; use another board."
        )
    if "Failed to connect" in reason:
        return QaplaError(
            f"The chip on {port} did not enter download mode. esptool said: {reason}\n"
            "Hold BOOT, press and release RESET (EN), let go of BOOT, and try again."
        )
    return QaplaError(
        f"esptool failed on {port}: {reason}\n"
        "Try again, with a shorter cable or with ESPTOOL_BAUD=115200 set. Checkpoints are unharmed."
    )


def _wrong_chip(port: str, name: str) -> QaplaError:
    return QaplaError(
        f"The chip on {port} is an {name}, and this firmware is for the ESP32-S3 only.\n"
        "Nothing was written. Attach an ESP32-S3, or use --board virtual."
    )
