"""What is written to a chip, and the single file that carries it from one computer to another."""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qapla.board.chip.partitions import TABLE_ADDRESS, TABLE_BYTES, Region, storage_region
from qapla.board.chip.wiring import Wiring
from qapla.errors import QaplaError
from qapla.export import PROFILES

APP_ADDRESS = 0x10000

# ESP-IDF's esp_app_desc_t, after the image's and the first segment's headers: the version, which
# the port sets to its profile and name, and the ELF file's hash. The port's wiring follows it.
_DESCRIPTION = struct.Struct("<48x32s96x32s80x192s")
LABEL_REGION = Region(APP_ADDRESS, _DESCRIPTION.size)
_MOST_BYTES = max(profile.flash_bytes for profile in PROFILES.values())


class Label(NamedTuple):
    """What firmware tells of itself, in its status and at the start of its application."""

    name: str
    profile: str
    wiring: Wiring | None  # None if it records none


def read_label(app: bytes) -> Label | None:
    """None for another's application, or for none."""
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
    """Refuses a file that is not ours, or not whole."""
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
    if not (_is_whole(bootloader) and _is_whole(app)):
        raise QaplaError(f"{path} is damaged or cut short. Nothing was written.\nFetch it again.")
    label = read_label(app)
    if label is None:
        raise QaplaError(
            f"{path} is from another release of Qapla', and names no profile that this one has.\n"
            "Nothing was written. Use the image of this release."
        )
    parts = {0: bootloader, TABLE_ADDRESS: table, APP_ADDRESS: app}
    return Firmware(label.name, label.profile, parts)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def _trim(part: bytes) -> bytes:
    """Without the erased flash after it. An image's length is a multiple of 16."""
    return part[: (len(part.rstrip(b"\xff")) + 15) // 16 * 16]


def _is_whole(image: bytes) -> bool:
    return len(image) > _DESCRIPTION.size and hashlib.sha256(image[:-32]).digest() == image[-32:]
