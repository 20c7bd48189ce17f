"""Talks to the chip's ROM loader through esptool, in a subprocess because of its GPL licence."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qapla.board.chip.image import Region
from qapla.board.chip.wiring import is_octal
from qapla.board.ports import explain_open_error, follow
from qapla.engine.memory import PROFILES, Profile, find_profile
from qapla.errors import QaplaError
from qapla.progress import progress
from qapla.toolchain.cache import cached
from qapla.toolchain.process import run

MIB = 1 << 20
BAUD_RATE = "460800"  # what every bridge manages; ESPTOOL_BAUD overrides it
FIRST_BAUD_RATE = "115200"  # at which each run of esptool expects to find the chip
CONNECT_SECONDS = 90
RENAMING_SECONDS = 2.0
# The chip resets on RTS without DTR. esptool's own hard reset moves only RTS, and counts on its
# reset into download mode to have released DTR, which a run that finds the chip waiting skips.
# Both lines are released first: native USB remembers DTR without RTS, which opening a port can
# pass through, as a request for download mode until then.
SETTINGS = "[esptool]\ncustom_hard_reset_sequence = R0|D0|W0.1|R1|W0.2|R0|W0.2\n"
SLOWEST_BYTES_PER_SECOND = 4_000  # a third of what 115,200 baud carries
_PERCENT_LINE = re.compile(r"^.*?(\d+)\.\d%.*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Chip:
    """An ESP32-S3's memories. Only PSRAM inside the chip's package can be seen from outside."""

    flash_bytes: int
    psram_bytes: int

    def __str__(self) -> str:
        psram = f"{self.psram_bytes // MIB} MB of" if self.psram_bytes else "no"
        return f"{self.flash_bytes / MIB:g} MB of flash and {psram} PSRAM"


def best_profile(chip: Chip) -> Profile:
    """The profile that uses most of the chip's PSRAM, and then most of its flash."""
    suitable = [profile for profile in PROFILES.values() if suits(profile, chip)]
    if not suitable:
        least = min(profile.flash_bytes for profile in PROFILES.values())
        raise QaplaError(
            f"This board has {chip}, and the firmware needs {least // MIB} MB of flash.\n"
            "Nothing was written. Use another board, or --board virtual."
        )
    return max(suitable, key=lambda profile: (profile.psram_bytes, profile.flash_bytes))


def suits(profile: Profile, chip: Chip) -> bool:
    return chip.flash_bytes >= profile.flash_bytes and _has_psram(chip, profile)


def check_profile(name: str, chip: Chip, *, trust_psram: bool = False) -> Profile:
    """Refuse a profile that asks for more than the chip has. Too much flash would not even boot."""
    profile = find_profile(name)
    enough_flash = chip.flash_bytes >= profile.flash_bytes
    if enough_flash and (trust_psram or _has_psram(chip, profile)):
        return profile
    hint = "\nIf its PSRAM is a separate chip, use `qapla flash --force`." if enough_flash else ""
    raise QaplaError(
        f"The profile {profile.name} is for {Chip(profile.flash_bytes, profile.psram_bytes)}, but "
        f"this board has {chip}.\n"
        f"Nothing was written. Use --profile {best_profile(chip).name}, or that profile's image."
        f"{hint}"
    )


def _has_psram(chip: Chip, profile: Profile) -> bool:
    """Quad or octal is chosen when building, so larger PSRAM of the other kind is no use."""
    return not profile.psram_bytes or (
        chip.psram_bytes >= profile.psram_bytes
        and is_octal(chip.psram_bytes) == is_octal(profile.psram_bytes)
    )


class Loader:
    """One session in download mode, which lasts over several runs of esptool.

    Entering that mode is the step that most often fails, and on some boards takes two buttons.
    """

    def __init__(self, port: str) -> None:
        self._present_name = follow(port)
        self._waiting = False  # in download mode

    @property
    def port(self) -> str:
        return self._present_name()

    def inspect(self) -> Chip:
        """Read the chip's memory sizes, and refuse any chip but an ESP32-S3."""
        report = self._esptool(["flash-id"])
        name = re.search(r"Connected to (\S+) on", report)
        if name is None or name[1] != "ESP32-S3":
            raise QaplaError(
                f"The chip on {self.port} is an {name[1] if name else 'unknown chip'}, and this "
                "firmware is for the ESP32-S3 only.\n"
                "Nothing was written. Attach an ESP32-S3, or use --board virtual."
            )
        flash = re.search(r"Detected flash size: (\d+)([KM])B", report)
        if flash is None:
            raise QaplaError(
                f"The ESP32-S3 on {self.port} cannot identify its flash chip.\n"
                "Disconnect whatever is wired to GPIO 26 to 37 or GPIO 45, and try again."
            )
        psram = re.search(r"Embedded PSRAM (\d+)MB", report)
        return Chip(
            flash_bytes=int(flash[1]) * (MIB if flash[2] == "M" else 1024),
            psram_bytes=int(psram[1]) * MIB if psram else 0,
        )

    def read(self, region: Region, *, restart: bool = False) -> bytes:
        """Only a read that ends the session can use the fast baud rate."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "flash.bin"
            place = [hex(region.address), hex(region.size)]
            self._esptool(["read-flash", *place, str(file)], region.size, restart=restart)
            return file.read_bytes()

    def write_and_restart(self, parts: Mapping[int, bytes]) -> None:
        """Write and verify each part at its address, touching nothing between them."""
        arguments = ["--flash-mode", "keep", "--flash-freq", "keep", "--flash-size", "keep"]
        with tempfile.TemporaryDirectory() as folder:
            for address, data in sorted(parts.items()):
                (file := Path(folder, f"{address:x}.bin")).write_bytes(data)
                arguments += [hex(address), str(file)]
            self._esptool(["write-flash", *arguments], sum(map(len, parts.values())), restart=True)

    def restart(self) -> None:
        if self._waiting:
            self._waiting = False
            _run(self.port, ["--before", "no-reset", "--after", "hard-reset", "flash-id"], 0)

    def _esptool(self, arguments: Sequence[str], size: int = 0, *, restart: bool = False) -> str:
        stay = ["--baud", FIRST_BAUD_RATE, "--after", "no-reset-stub"]
        arguments = [*(["--after", "hard-reset"] if restart else stay), *arguments]
        port, before = self.port, "no-reset" if self._waiting else "default-reset"
        status, report = _run(port, ["--before", before, *arguments], size)
        # Closing the port may have restarted the chip, or the reset have renamed its port.
        if status != 0 and "Connected to" not in report and (self._waiting or self._moved(port)):
            status, report = _run(self.port, ["--before", "default-reset", *arguments], size)
        self._waiting = "Connected to" in report and not (restart and status == 0)
        if status != 0:
            raise _explain(port, report)
        return report

    def _moved(self, port: str) -> bool:
        time.sleep(RENAMING_SECONDS)
        return self.port != port


@contextmanager
def download_mode(port: str) -> Iterator[Loader]:
    """However the block ends, the chip is started again."""
    loader = Loader(port)
    try:
        yield loader
    finally:
        loader.restart()


def leave_download_mode(port: str) -> bool:
    """Restart the chip if it is waiting for a download, and say whether it was.

    On native USB the ordinary reset does not read the BOOT pin again, so a chip put in download
    mode by hand returns to it. A watchdog reset does. A chip that is running is not disturbed.
    """
    options = ["--before", "no-reset", "--after", "watchdog-reset", "--connect-attempts", "2"]
    _, report = _run(port, [*options, "read-mac"], 0)
    return "Connected to" in report  # not the exit status: the reset takes the port away


def _run(port: str, arguments: Sequence[str], size: int) -> tuple[int, str]:
    """esptool's exit status and what it printed, with its progress shown as a bar of ours."""
    plain_text = {"NO_COLOR": "1", "TERM": "dumb", "COLUMNS": "1000", "PYTHONUTF8": "1"}
    settings = cached([SETTINGS], "esptool.cfg", lambda path: path.write_text(SETTINGS))
    environment = {"ESPTOOL_BAUD": BAUD_RATE, **os.environ, **plain_text}
    environment["ESPTOOL_CFGFILE"] = str(settings)
    environment.pop("FORCE_COLOR", None)  # a notebook's kernel sets it
    command = [sys.executable, "-u", "-m", "esptool", "--port", port, *arguments]
    with progress(100, "esptool", "%") as bar:

        def on_line(line: str) -> None:
            if percent := _PERCENT_LINE.match(line):
                bar.update(int(percent[1]) - bar.n)

        seconds = CONNECT_SECONDS + size / SLOWEST_BYTES_PER_SECOND
        status, report = run(command, environment, seconds, on_line)
    return status, _PERCENT_LINE.sub("", report)


def _explain(port: str, report: str) -> QaplaError:
    _, found, tail = report.partition("error occurred:")
    if not found:
        tail = f"it stopped, or ran out of time, after: {report[-300:]}"
    reason = " ".join(tail.split("For troubleshooting")[0].split())
    if "Could not open" in reason:
        return explain_open_error(port, reason)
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
