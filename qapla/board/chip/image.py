"""A firmware image: its name, building it, and reading its label and partition table."""

import hashlib
import itertools
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qapla.board.chip.wiring import KINDS, Display, SoilProbe, Wiring, is_octal
from qapla.engine.export import Export
from qapla.engine.memory import PROFILES
from qapla.errors import QaplaError
from qapla.files import write_bytes
from qapla.progress import say as say_on_stderr
from qapla.toolchain.esp_idf import Say, chip_cache_dir
from qapla.toolchain.idf_build import build_firmware, header_files, source_files

APP_ADDRESS = 0x10000
TABLE_ADDRESS = 0x8000
TABLE_BYTES = 0xC00
STORAGE_LABEL = b"qapla"

_ENTRY = struct.Struct("<2sBBII16sI")  # of the partition table
_ENTRY_MAGIC = b"\xaa\x50"
_DATA, _LITTLEFS = 0x01, 0x83


@dataclass(frozen=True)
class Region:
    address: int
    size: int


def storage_region(table: bytes) -> Region | None:
    """Where the firmware keeps its files, or None if this is not its table."""
    whole_entries = table[: min(len(table), TABLE_BYTES) // _ENTRY.size * _ENTRY.size]
    for magic, kind, subtype, address, size, label, _flags in _ENTRY.iter_unpack(whole_entries):
        if magic != _ENTRY_MAGIC:
            break
        if (kind, subtype, label.rstrip(b"\0")) == (_DATA, _LITTLEFS, STORAGE_LABEL):
            return Region(address, size)
    return None


# ESP-IDF's esp_app_desc_t, after the image's and the first segment's headers: the version, which
# the port sets to its profile and name, and the ELF file's hash. The port's wiring follows it.
_DESCRIPTION = struct.Struct("<48x32s96x32s80x192s")
LABEL_REGION = Region(APP_ADDRESS, _DESCRIPTION.size)
_MOST_BYTES = max(profile.flash_bytes for profile in PROFILES.values())


class Label(NamedTuple):
    """How firmware identifies itself, in its status and at the start of its application."""

    name: str
    profile: str
    wiring: Wiring | None  # None if it records none


def read_label(app: bytes) -> Label | None:
    """None if this is not the start of a labelled Qapla' application."""
    version, elf_hash, wiring = _DESCRIPTION.unpack_from(app)
    profile, plus, name = _text(version).partition("+")
    if not plus or profile not in PROFILES:
        return None
    return Label(name or elf_hash.hex()[:16], profile, Wiring.of_record(_text(wiring)))


@dataclass(frozen=True)
class Firmware:
    name: str  # that the board will report
    profile: str
    parts: Mapping[int, bytes]  # bootloader, partition table and application, by flash address

    @property
    def wiring(self) -> Wiring | None:
        label = read_label(self.parts[APP_ADDRESS])
        return label.wiring if label else None

    @property
    def storage(self) -> Region:
        region = storage_region(self.parts[TABLE_ADDRESS])
        assert region is not None
        return region

    def merged(self) -> bytes:
        """The flash from address 0 to the application's end, as `esptool merge-bin` lays it out."""
        flash = b""
        for address, data in sorted(self.parts.items()):
            flash = flash.ljust(address, b"\xff") + data
        return flash


def read_merged(path: Path) -> Firmware:
    """Read a merged image, and refuse it if it is damaged or is not Qapla' firmware."""
    with path.open("rb") as file:
        flash = file.read(_MOST_BYTES)
    table = flash[TABLE_ADDRESS : TABLE_ADDRESS + TABLE_BYTES]
    storage = storage_region(table)
    if storage is None:
        raise QaplaError(
            f"{path} is not an image of Qapla' firmware. Nothing was written.\n"
            "Give a release's qapla-PROFILE.bin, or the `image` of `qapla flash --build-only`."
        )
    bootloader, app = _trim(flash[:TABLE_ADDRESS]), _trim(flash[APP_ADDRESS : storage.address])
    if not (_is_valid(bootloader) and _is_valid(app)):
        raise QaplaError(
            f"{path} is damaged or cut short. Nothing was written.\nDownload it again."
        )
    label = read_label(app)
    if label is None:
        raise QaplaError(
            f"{path} is from another release of Qapla', and names no profile that this one has.\n"
            "Nothing was written. Use the image of this release."
        )
    parts = {0: bootloader, TABLE_ADDRESS: table, APP_ADDRESS: app}
    return Firmware(label.name, label.profile, parts)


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
    """Build the firmware for this model and wiring, and keep its binaries in the cache."""
    display, profile = display or Display(), export.profile.name
    if is_octal(export.profile.psram_bytes):
        display.refuse_octal_psram_pins()
    for caution in display.cautions():
        say(caution)
    name = firmware_name(export, display, probe)
    variables = Wiring(display, probe or SoilProbe()).cmake_variables() | {"QAPLA_FIRMWARE": name}
    build = build_firmware(profile, export.headers(), variables, say)

    folder = chip_cache_dir("esp32s3", "images", name)
    parts, contents = {}, {}
    for address, (file_name, data) in build.files.items():
        parts[address], contents[address] = folder / file_name, data
        write_bytes(parts[address], data)
    merged = folder / f"qapla-{profile}.bin"
    write_bytes(merged, Firmware(name, profile, contents).merged())
    return Image(name, profile, parts, merged, build.project, build.elf, build.warnings)


def firmware_name(export: Export, display: Display, probe: SoilProbe | None = None) -> str:
    """Known without building: 8 hex digits each for the code, the wiring and the first model."""
    code = _digest({**source_files(), "": export.profile.name.encode()})
    wiring = Wiring(display, probe or SoilProbe()).cmake_variables()
    return code + _digest({"": repr(wiring).encode()}) + _digest(header_files(export.headers()))


def serves_for(running: str, wanted: str) -> bool:
    """Whether two firmwares differ at most in their first model and text, which a host replaces."""
    return running[:16] == wanted[:16]


def display_in(name: str) -> Display | None:
    """The display of older firmware, which records no wiring but hashes it into its name."""
    for kind, offset, sda, scl in itertools.product(KINDS, (None, *range(5)), range(49), range(49)):
        with suppress(QaplaError):
            display = Display(kind, sda, scl, offset)
            if _digest({"": repr(display).encode()}) == name[8:16]:
                return display
    return None


def has_usual_probe(name: str, export: Export) -> bool:
    """Whether older firmware has the default probe.

    Its name hashes the probe together with its first model, so False may only mean another model.
    """
    files = {**header_files(export.headers()), "": repr(SoilProbe()).encode()}
    return _digest(files) == name[16:]


def _digest(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + b"\0" + hashlib.sha256(files[name]).digest())
    return digest.hexdigest()[:8]


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def _trim(part: bytes) -> bytes:
    """Without the erased flash after it. An image's length is a multiple of 16."""
    return part[: (len(part.rstrip(b"\xff")) + 15) // 16 * 16]


def _is_valid(image: bytes) -> bool:
    return len(image) > _DESCRIPTION.size and hashlib.sha256(image[:-32]).digest() == image[-32:]
