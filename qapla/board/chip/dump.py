"""Reads the board's files straight from its flash, for when the firmware cannot be asked."""

import struct

from littlefs import LittleFS, LittleFSError
from littlefs.context import UserContext

from qapla.board.chip.build import Say
from qapla.board.chip.flasher import MIB, read_flash
from qapla.board.chip.partitions import TABLE_ADDRESS, TABLE_BYTES, Region, storage_region
from qapla.errors import QaplaError
from qapla.progress import say as say_on_stderr

BLOCK_BYTES = 4096
_SUPERBLOCK = struct.Struct("<8x8s4xIII")  # magic, version, block size, block count


def stored_region(port: str) -> Region | None:
    """Where the partition table now on the chip puts the firmware's files."""
    return storage_region(read_flash(port, Region(TABLE_ADDRESS, TABLE_BYTES)))


def read_partition(port: str, *, say: Say = say_on_stderr) -> bytes:
    """Dump the files' partition. This resets the board, which then resumes from its checkpoint."""
    region = stored_region(port)
    if region is None:
        raise QaplaError(
            f"The flash on {port} has no Qapla' partition, so there is no run to recover.\n"
            "It was never flashed with `qapla flash`, or has been given other firmware since."
        )
    say(f"Reading {region.size / MIB:g} MB of flash from {port}; this can take several minutes.")
    return read_flash(port, region)


def files_in_dump(dump: bytes) -> dict[str, bytes]:
    """The readable files in a dump of the partition, or of the whole flash."""
    if region := storage_region(dump[TABLE_ADDRESS : TABLE_ADDRESS + TABLE_BYTES]):
        dump = dump[region.address : region.address + region.size]
    if not dump.strip(b"\xff"):
        raise QaplaError(
            "The partition is blank or missing from the dump: it holds no run.\n"
            "Check that this is the board that trained, and that the dump is whole."
        )
    blocks = _block_count(dump)
    if len(dump) < blocks * BLOCK_BYTES:
        raise QaplaError(
            f"The dump is cut short: it has {len(dump):,} of {blocks * BLOCK_BYTES:,} bytes.\n"
            "Read the whole partition again."
        )
    context = UserContext(0)
    context.buffer = bytearray(dump)
    # By default littlefs-python formats what it cannot mount.
    volume = LittleFS(context, mount=False, block_size=BLOCK_BYTES, block_count=blocks)
    try:
        volume.mount()
        names = volume.listdir("/")
    except (LittleFSError, UnicodeError):
        raise _not_littlefs() from None
    return {name: data for name in names if (data := _read(volume, name)) is not None}


def _block_count(dump: bytes) -> int:
    """From either of the first two blocks: a power cut may have caught the other being erased."""
    for start in (0, BLOCK_BYTES):
        if len(dump) >= start + _SUPERBLOCK.size:
            magic, _version, block_bytes, blocks = _SUPERBLOCK.unpack_from(dump, start)
            if (magic, block_bytes) == (b"littlefs", BLOCK_BYTES) and 2 <= blocks <= 1 << 16:
                return int(blocks)
    raise _not_littlefs()


def _read(volume: LittleFS, name: str) -> bytes | None:
    """None for a damaged file: the others may still hold the run."""
    try:
        with volume.open(name, "rb") as file:
            return bytes(file.read())
    except (LittleFSError, OSError):
        return None


def _not_littlefs() -> QaplaError:
    return QaplaError(
        "The dump holds no LittleFS volume that can be mounted.\n"
        "Give a dump of the partition named qapla, or of the whole flash. If it is one, its "
        "directory is damaged, and `qapla erase` makes the board usable again."
    )
