"""The storage partition as raw flash: formatting it, and reading it without the firmware."""

import struct
import zlib
from contextlib import suppress
from importlib.util import find_spec

from qapla.board.chip.image import TABLE_ADDRESS, TABLE_BYTES, Region, storage_region
from qapla.board.chip.loader import MIB, Loader, download_mode
from qapla.errors import QaplaError
from qapla.progress import say

BLOCK_BYTES = 4096
ROOT_BYTES = 2 * BLOCK_BYTES
_SUPERBLOCK = struct.Struct("<8x8s4xIII")  # magic, version, block size, block count


def stored_region(loader: Loader) -> Region | None:
    """Where the partition table now on the chip puts the firmware's files."""
    return storage_region(loader.read(Region(TABLE_ADDRESS, TABLE_BYTES)))


def holds_volume(loader: Loader, region: Region) -> bool:
    """Whether a LittleFS volume of just this size starts there, as the firmware makes them."""
    return _block_count(loader.read(Region(region.address, ROOT_BYTES))) == _blocks(region)


def empty_volume(region: Region) -> bytes:
    """The start of a new volume. LittleFS erases each other block when it first needs it.

    It is one commit in LittleFS's format 2.1, made here because flashing must work without
    littlefs-python.
    """
    limits = 255, 2**31 - 1, 1022  # of a name, a file and an attribute: LittleFS's usual ones
    superblock = struct.pack("<6I", 0x2_0001, BLOCK_BYTES, _blocks(region), *limits)
    commit, previous = struct.pack("<I", 1), 0xFFFF_FFFF  # the block's revision
    # Tags for the name, the contents and the checksum. Each is stored XORed with the one before.
    for tag, data in ((0x0FF0_0008, b"littlefs"), (0x2010_0018, superblock), (0x500F_FC04, b"")):
        commit += struct.pack(">I", tag ^ previous) + data
        previous = tag
    commit += struct.pack("<I", zlib.crc32(commit) ^ 0xFFFF_FFFF)
    return commit.ljust(ROOT_BYTES, b"\xff")


def read_partition(port: str) -> bytes:
    """Dump the storage partition. This resets the board, which then resumes from its checkpoint."""
    _require_littlefs()  # now, and not after minutes of reading
    with download_mode(port) as loader:
        region = stored_region(loader)
        if region is None:
            raise QaplaError(
                f"The flash on {port} has no Qapla' partition, so there is no run to recover.\n"
                "It was never flashed with `qapla flash`, or has been given other firmware since."
            )
        say(f"Reading {region.size / MIB:g} MB of flash from {port}; this can take minutes.")
        return loader.read(region, restart=True)


def files_in_dump(dump: bytes) -> dict[str, bytes]:
    """The readable files in a dump of the partition, or of the whole flash."""
    _require_littlefs()
    from littlefs import LittleFS, LittleFSError
    from littlefs.context import UserContext

    if region := storage_region(dump[TABLE_ADDRESS : TABLE_ADDRESS + TABLE_BYTES]):
        dump = dump[region.address : region.address + region.size]
    if not dump.strip(b"\xff"):
        raise QaplaError(
            "The partition is blank or missing from the dump: it holds no run.\n"
            "Check that this is the board that trained, and that the dump is complete."
        )
    blocks = _block_count(dump)
    if blocks is None:
        raise _not_littlefs()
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
    files = {}
    for name in names:
        # If one is damaged, the others may still hold the run.
        with suppress(LittleFSError, OSError), volume.open(name, "rb") as file:
            files[name] = bytes(file.read())
    return files


def _require_littlefs() -> None:
    if find_spec("littlefs") is None:
        raise QaplaError(
            "Reading a board's flash needs the package littlefs-python, which is not installed.\n"
            "Run `pip install littlefs-python`; from Python 3.15 that may need a C compiler. "
            "`qapla pull` by itself needs neither."
        )


def _blocks(region: Region) -> int:
    return region.size // BLOCK_BYTES


def _block_count(dump: bytes) -> int | None:
    """From either of the first two blocks: a power cut may have caught the other being erased."""
    for start in (0, BLOCK_BYTES):
        if len(dump) >= start + _SUPERBLOCK.size:
            magic, _version, block_bytes, blocks = _SUPERBLOCK.unpack_from(dump, start)
            if (magic, block_bytes) == (b"littlefs", BLOCK_BYTES) and 2 <= blocks <= 1 << 16:
                return int(blocks)
    return None


def _not_littlefs() -> QaplaError:
    return QaplaError(
        "The dump holds no LittleFS volume that can be mounted.\n"
        "Give a dump of the partition named qapla, or of the whole flash. If it is one, its "
        "directory is damaged, and `qapla erase` makes the board usable again."
    )
