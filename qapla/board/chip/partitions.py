"""ESP-IDF's binary partition table."""

import struct
from dataclasses import dataclass

TABLE_ADDRESS = 0x8000
TABLE_BYTES = 0xC00
STORAGE_LABEL = b"qapla"

_ENTRY = struct.Struct("<2sBBII16sI")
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
