"""Recovering a run from the flash itself."""

import struct
import subprocess
import sys

import pytest

from qapla.board import read_stored_run
from qapla.board.chip import files_in_dump, read_partition
from qapla.board.chip.dump import empty_volume
from qapla.board.chip.image import Region
from qapla.errors import QaplaError
from qapla.tasks.text.engine import HostEngine
from support.firmware_build import build_rig
from support.firmware_rig import BLOCK, Flash, Rig
from support.rom_loader import MIB, RomLoader

FILES = 0x100000


@pytest.fixture(scope="module")
def partition(small_export, tmp_path_factory):
    """As the firmware's own storage code and LittleFS leave it after a whole run."""
    flash = Flash(tmp_path_factory.mktemp("chip") / "flash", blocks=40)
    with Rig(build_rig(small_export), flash) as board:
        board.run()
    return flash.image


def lay_out(flash, partition):
    entries = [(0, 0, 0x10000, 0xF0000, b"factory"), (1, 0x83, FILES, len(partition), b"qapla")]
    table = b"".join(b"\xaa\x50" + struct.pack("<BBII16s4x", *entry) for entry in entries)
    flash[0x8000 : 0x8000 + len(table)] = table
    flash[FILES : FILES + len(partition)] = partition
    return flash


def test_history_and_weights_are_recovered_through_esptool(partition, small_export):
    with RomLoader(4 * MIB, 0) as chip:
        before = bytes(lay_out(chip.flash, partition))
        run = read_stored_run(files_in_dump(read_partition(chip.port)))
    host = HostEngine(small_export.recipe, small_export.examples).train()
    assert run.state == "finished" and chip.flash == before
    assert run.history.losses.tobytes() == host.losses.tobytes()
    assert run.weights.tobytes() == host.best_weights.tobytes()


def test_a_board_with_other_firmware_has_nothing_to_recover():
    with RomLoader() as chip, pytest.raises(QaplaError, match="no Qapla' partition"):
        read_partition(chip.port)


def test_the_firmware_trains_on_a_volume_that_flashing_made(partition, small_export, tmp_path):
    others = empty_volume(Region(FILES, len(partition))).ljust(len(partition), b"\x5a")
    flash = Flash(tmp_path / "flash", blocks=40)
    flash.image = others
    with Rig(build_rig(small_export), flash) as board:
        board.run()
    made, own = (read_stored_run(files_in_dump(image)) for image in (flash.image, partition))
    assert made.state == "finished" and made.weights.tobytes() == own.weights.tobytes()


def test_only_reading_the_flash_needs_littlefs_python():
    program = """
import sys
sys.modules["littlefs"] = None
from qapla.board.chip import dump, image
assert b"littlefs" in dump.empty_volume(image.Region(0, 1 << 20))
from qapla.cli import main
main()
"""
    with RomLoader() as chip:
        command = [sys.executable, "-c", program, "pull", "--from-flash", "--board", chip.port]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "`pip install littlefs-python`" in result.stderr
    assert "Traceback" not in result.stderr and chip.sessions == 0


def test_a_dump_of_the_whole_flash_will_do(partition):
    whole = bytes(lay_out(bytearray(b"\xff") * (2 * MIB), partition))
    assert files_in_dump(whole) == files_in_dump(partition) != {}


def test_a_power_cut_while_the_older_directory_block_was_erased_loses_nothing(partition):
    older, newer = sorted((partition[:BLOCK], partition[BLOCK : 2 * BLOCK]), key=revision)
    dump = b"\xff" * len(older) + newer + partition[2 * BLOCK :]
    assert files_in_dump(dump) == files_in_dump(partition)


def revision(block):
    return int.from_bytes(block[:4], "little")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda dump: b"", "blank"),
        (lambda dump: b"\xff" * len(dump), "blank"),
        (lambda dump: b"not a dump", "no LittleFS"),
        (lambda dump: dump[: len(dump) // 2], "cut short"),
        (lambda dump: dump[:40] + bytes(len(dump) - 40), "no LittleFS"),
    ],
    ids=["empty", "blank", "other file", "short", "damaged"],
)
def test_a_useless_dump_is_refused(partition, spoil, message):
    with pytest.raises(QaplaError, match=message):
        files_in_dump(spoil(partition))
