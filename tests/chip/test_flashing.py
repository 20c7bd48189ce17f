"""The real esptool against a stand-in for the ROM loader."""

import json
from contextlib import ExitStack

import pytest

from qapla.board.chip import Display, build_image, flasher, install, installing
from qapla.board.frames import Decoder
from qapla.errors import QaplaError
from qapla.prepare import prepare
from support.boards import reply
from support.rom_loader import MIB, RomLoader

APP, FILES = 0x10000, 0x480000


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(installing, "ASK_SECONDS", 1.0)
    monkeypatch.setattr(installing, "BOOT_SECONDS", 0.0)


@pytest.fixture(scope="module")
def exports(small_recipe, small_corpus, tmp_path_factory):
    made = {}

    def export_for(profile, **changes):
        key = (profile, *changes.items())
        if key not in made:
            folder = tmp_path_factory.mktemp("export")
            made[key] = prepare(small_recipe.replace(**changes), small_corpus, folder, profile)
        return made[key]

    return export_for


@pytest.fixture
def attach(fake_idf):
    """Makes a chip that, once it has an application, answers `status` as that one would."""

    def make(**memories):
        chip = stack.enter_context(RomLoader(**memories))
        chip.protocol, chip.run = 1, {"state": "training"}
        chip.firmware = lambda connection: answer_status(chip, connection)
        return chip

    with ExitStack() as stack:
        yield make


def flashed_note(chip):
    return json.loads(chip.flash[APP : APP + 256]) if chip.flash[APP] == ord("{") else None


def answer_status(chip, connection):
    decoder = Decoder()
    while (note := flashed_note(chip)) and (received := connection.recv(512)):
        board = {"protocol": chip.protocol, "kind": "esp32s3", "layout": "0" * 8}
        board |= {"profile": note["profile"], "firmware": note["QAPLA_FIRMWARE"]}
        lines = {"board": board, "memory": {"memory_bytes": 1}, "run": chip.run}
        for request in decoder.feed(received):
            connection.sendall(reply(request, *lines.items()))


def preload(chip, export):
    """As if it had been flashed before, and had trained since."""
    image = build_image(export)
    for address, path in image.parts.items():
        chip.flash[address : address + path.stat().st_size] = path.read_bytes()
    chip.flash[image.storage.address :] = b"\x5a" * (len(chip.flash) - image.storage.address)
    return bytes(chip.flash)


def test_a_new_board_gets_each_part_at_its_address_and_nothing_else(attach, exports):
    chip = attach()
    display = Display("ssd1306", sda=4, scl=5)
    installed = install(chip.port, exports, display=display)

    expected = bytearray(b"\xff") * (16 * MIB)
    parts = build_image(installed.export, display).parts
    for address, path in parts.items():
        expected[address : address + path.stat().st_size] = path.read_bytes()
    assert sorted(parts) == [0x0, 0x8000, APP]
    assert [address for address, _ in chip.writes] == sorted(parts)
    assert chip.flash == expected
    assert installed.flashed and installed.export.profile.name == "N16R8"
    note = flashed_note(chip)
    assert (note["QAPLA_DISPLAY"], note["QAPLA_SDA"], note["QAPLA_SCL"]) == ("ssd1306", "4", "5")


def test_the_same_firmware_is_not_flashed_nor_the_chip_reset(attach, exports, monkeypatch):
    chip = attach()
    preload(chip, exports("N16R8"))
    monkeypatch.delenv("IDF_PATH")
    assert not install(chip.port, exports).flashed
    assert not install(chip.port, lambda name: exports(name, seed=7), any_settings=True).flashed
    assert chip.sessions == 0


@pytest.mark.parametrize("change", [{"seed": 7}, {"feed_forward": 32}], ids=["seed", "layout"])
def test_flashing_again_keeps_the_checkpoints(attach, exports, change):
    chip = attach()
    before = preload(chip, exports("N16R8"))
    installed = install(
        chip.port, lambda name: exports(name, **change), any_settings="seed" not in change
    )
    assert installed.flashed and flashed_note(chip)["QAPLA_FIRMWARE"] == installed.firmware
    assert chip.flash[APP:FILES] != before[APP:FILES] and chip.flash[FILES:] == before[FILES:]


def test_a_run_that_nobody_has_collected_is_not_stopped_for_a_new_one(attach, exports):
    chip = attach()
    preload(chip, exports("N16R8"))
    chip.run |= {"replaceable": 0, "layout": exports("N16R8").layout.sha256[:8]}
    with pytest.raises(QaplaError, match=r"(?s)not been collected.*--overwrite"):
        install(chip.port, lambda name: exports(name, feed_forward=32), any_settings=True)
    assert chip.sessions == 0


def test_a_profile_that_moves_the_files_needs_overwrite(attach, exports):
    chip = attach()
    before = preload(chip, exports("N4"))
    with pytest.raises(QaplaError, match=r"(?s)would be lost.*qapla pull.*--overwrite"):
        install(chip.port, exports, "N16R8")
    assert chip.flash == before

    install(chip.port, exports, "N16R8", overwrite=True)
    assert chip.flash[FILES:] == b"\xff" * (16 * MIB - FILES)


def test_firmware_of_another_protocol_is_replaced(attach, exports):
    chip = attach()
    preload(chip, exports("N16R8"))

    def newer_until_flashed(connection):
        chip.protocol = 1 if chip.writes else 2
        answer_status(chip, connection)

    chip.firmware = newer_until_flashed
    assert install(chip.port, exports).flashed


@pytest.mark.parametrize(("flash", "psram"), [(8 * MIB, 2 * MIB), (4 * MIB, 0)], ids=["N8R2", "N4"])
def test_the_memories_are_read_from_the_chip(flash, psram):
    with RomLoader(flash, psram) as chip:
        assert flasher.inspect_chip(chip.port) == flasher.Chip(flash, psram)


@pytest.mark.parametrize(
    ("memories", "message"),
    [
        ({"chip": "ESP32-C3"}, "is an ESP32-C3"),
        ({"flash_bytes": 8 * MIB, "psram_bytes": 2 * MIB}, r"(?s)has 8 MB of flash.*profile N8R2"),
    ],
    ids=["chip", "memories"],
)
def test_the_wrong_board_is_refused_before_anything_is_written(attach, exports, memories, message):
    chip = attach(**memories)
    with pytest.raises(QaplaError, match=message):
        install(chip.port, exports, "N16R8")
    assert chip.writes == []


def test_a_missing_esp_idf_is_reported_before_the_chip_is_reset(attach, exports, monkeypatch):
    chip = attach()
    monkeypatch.delenv("IDF_PATH")
    with pytest.raises(QaplaError, match=r"needs ESP-IDF 5\.5"):
        install(chip.port, exports)
    assert chip.sessions == 0


def test_a_chip_left_in_download_mode_is_restarted_by_its_watchdog(attach, exports):
    chip = attach()
    chip.stuck = True
    assert install(chip.port, exports).flashed and not chip.stuck


def test_a_chip_that_stays_in_download_mode_is_reported(attach, exports):
    chip = attach()
    chip.firmware = None
    with pytest.raises(QaplaError, match=r"(?s)stuck in download mode.*RESET"):
        install(chip.port, exports)


def test_a_chip_that_will_not_enter_download_mode_is_reported(monkeypatch):
    monkeypatch.setenv("ESPTOOL_CONNECT_ATTEMPTS", "1")
    with RomLoader() as chip, pytest.raises(QaplaError, match=r"(?s)did not enter.*Hold BOOT"):
        chip.enters_download_mode = False
        flasher.inspect_chip(chip.port)


def test_a_write_that_does_not_take_is_reported(tmp_path):
    (tmp_path / "app.bin").write_bytes(bytes(4096))
    with RomLoader() as chip, pytest.raises(QaplaError, match=r"(?s)region is empty.*ESPTOOL_BAUD"):
        chip.drops_writes = True
        flasher.write_flash(chip.port, {APP: tmp_path / "app.bin"})


def test_esptool_is_not_waited_for_without_limit(monkeypatch):
    monkeypatch.setattr(flasher, "CONNECT_SECONDS", 0.01)
    with RomLoader() as chip, pytest.raises(QaplaError, match="ran out of time"):
        chip.enters_download_mode = False
        flasher.inspect_chip(chip.port)
