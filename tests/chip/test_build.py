"""Choosing a profile and pins, and what the host does around ESP-IDF."""

import dataclasses
import shutil

import pytest

from qapla.board.chip import Display, build_image, project
from qapla.board.chip.choose import best_profile, check_profile
from qapla.board.chip.flasher import MIB, Chip
from qapla.board.chip.partitions import Region
from qapla.errors import QaplaError
from qapla.resources import firmware_dir


@pytest.mark.parametrize(
    ("flash", "psram", "profile"),
    [
        (16, 8, "N16R8"),
        (32, 16, "N16R8"),
        (8, 8, "N8R8"),
        (8, 2, "N8R2"),
        (16, 2, "N8R2"),
        (4, 2, "N4"),
        (16, 0, "N4"),
    ],
)
def test_each_module_gets_the_largest_profile_that_it_can_run(flash, psram, profile):
    assert best_profile(Chip(flash * MIB, psram * MIB)).name == profile


def test_a_profile_for_other_memories_is_refused():
    with pytest.raises(QaplaError, match="needs 4 MB of flash"):
        best_profile(Chip(2 * MIB, 0))
    with pytest.raises(QaplaError, match=r"(?s)--profile N16R8.*--force"):
        check_profile("N8R2", Chip(16 * MIB, 8 * MIB))  # larger, but octal
    assert check_profile("n8r2", Chip(8 * MIB, 0), trust_psram=True).name == "N8R2"
    with pytest.raises(QaplaError, match="has 8 MB of flash"):
        check_profile("N16R8", Chip(8 * MIB, 8 * MIB), trust_psram=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "st7735"}, "sh1106, ssd1306, none"),
        ({"sda": 19}, "USB"),
        ({"scl": 23}, "no GPIO 23"),
        ({"scl": 49}, "no GPIO 49"),
        ({"scl": 30}, "flash"),
        ({"sda": 45}, "boots"),
        ({"sda": 9}, "both GPIO 9"),
        ({"kind": "ssd1306", "column_offset": 2}, "0 spare columns"),
    ],
)
def test_impossible_wiring_is_refused(settings, message):
    with pytest.raises(QaplaError, match=message):
        Display(**settings)


def test_octal_psram_keeps_its_pins(fake_idf, small_export):
    with pytest.raises(QaplaError, match="octal PSRAM"):
        build_image(small_export, Display(sda=35))


def test_a_build_reports_its_parts_and_warnings(fake_idf, small_export, monkeypatch):
    monkeypatch.setenv("FAKE_IDF_SAYS", "a.c:1:2: \x1b[01;35m\x1b[Kwarning: \x1b[m\x1b[Kunused")
    image = build_image(small_export)
    assert image.storage == Region(0x480000, 0xB80000)
    assert image.summary()["warnings"] == ["a.c:1:2: warning: unused"]
    assert image.firmware.encode() in image.app.read_bytes()
    assert not image.project.is_relative_to(firmware_dir())


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (
            "[1/9] error.c.obj\nb.c:3:1: error: no such thing",
            r"(?s):\n  b\.c:3:1: error.*build\.log",
        ),
        (
            "CMake Warning:\n  Error while generating gdbinit\nb.c:3:1: error: no such thing",
            r"firmware:\n  b\.c:3:1: error",
        ),
        ("CMake Error at a.cmake:3 (message):" + "\nmore" * 9, r"firmware:\n  CMake Error at"),
        ("ERROR: Cannot establish a connection to the component registry.", "needs the internet"),
    ],
)
def test_a_failed_build_names_the_cause(fake_idf, small_export, monkeypatch, said, message):
    monkeypatch.setenv("FAKE_IDF_SAYS", said)
    monkeypatch.setenv("FAKE_IDF_FAILS", "1")
    with pytest.raises(QaplaError, match=message):
        build_image(small_export)


def test_an_unusable_esp_idf_is_refused(fake_idf, small_export, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(QaplaError, match="tools are not active"):
        patch.delenv("IDF_PYTHON_ENV_PATH")
        patch.setenv("PATH", str(fake_idf))
        build_image(small_export)
    version = fake_idf / "tools/cmake/version.cmake"
    version.write_text("set(IDF_VERSION_MAJOR 6)\nset(IDF_VERSION_MINOR 0)\n")
    with pytest.raises(QaplaError, match=r"version 6\.0, and this firmware needs 5\.5"):
        build_image(small_export)
    shutil.rmtree(fake_idf)
    with pytest.raises(QaplaError, match=r"(?s)not installed.*docs/hardware\.md"):
        build_image(small_export)


@pytest.fixture
def own_firmware(tmp_path, monkeypatch):
    copy = tmp_path / "firmware"
    shutil.copytree(firmware_dir(), copy, ignore=shutil.ignore_patterns("build", "managed_*"))
    monkeypatch.setattr(project, "firmware_dir", lambda: copy)
    return copy


def test_the_name_follows_all_that_goes_into_the_image(own_firmware, small_export, klingon):
    def name(export=small_export, **display):
        return project.firmware_name(export, Display(**display))

    first = name()
    (own_firmware / "ports/esp32s3/build").mkdir()
    (own_firmware / "ports/esp32s3/build/sdkconfig.h").write_text("left by idf.py")
    assert name() == first
    others = [name(sda=4), name(dataclasses.replace(small_export, corpus=klingon))]
    (own_firmware / "engine/kernels/matmul_xtensa.S").write_text("changed")
    for other in [*others, name()]:
        assert not project.same_but_for_settings(first, other)


def test_staging_copies_every_source_and_touches_only_changes(own_firmware, small_export, tmp_path):
    root = tmp_path / "staged"
    project.stage_project(small_export, root)
    for folder in ("engine", "app", "ports/littlefs", "ports/esp32s3"):
        for source in (own_firmware / folder).rglob("*.[!mp]*"):
            assert (root / source.relative_to(tmp_path)).read_bytes() == source.read_bytes()

    kept = (root / "firmware/app/port.h").stat().st_mtime_ns
    (own_firmware / "app/selftest.c").rename(own_firmware / "app/renamed.c")
    project.stage_project(small_export, root)
    assert (root / "firmware/app/port.h").stat().st_mtime_ns == kept
    assert (root / "firmware/app/renamed.c").exists()
    assert not (root / "firmware/app/selftest.c").exists()
