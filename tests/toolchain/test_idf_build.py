"""Staging the project, and reporting how ESP-IDF's build failed."""

import pytest

from qapla.errors import QaplaError
from qapla.toolchain.idf_build import build_firmware, stage_project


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
        (
            "NOTICE: Cannot establish a connection to the component registry. Skipping.\n"
            "b.c:3:1: error: no such thing",
            r"firmware:\n  b\.c:3:1: error",
        ),
        ("ERROR: Cannot establish a connection to the component registry.", "needs the internet"),
    ],
)
def test_a_failed_build_names_the_cause(fake_idf, monkeypatch, said, message):
    monkeypatch.setenv("FAKE_IDF_SAYS", said)
    monkeypatch.setenv("FAKE_IDF_FAILS", "1")
    with pytest.raises(QaplaError, match=message):
        build_firmware("N4", {}, {})


def test_a_build_that_hangs_is_stopped_whole(fake_idf, monkeypatch):
    monkeypatch.setenv("FAKE_IDF_HANGS", "1")
    monkeypatch.setattr("qapla.toolchain.idf_build.BUILD_SECONDS", 1)
    with pytest.raises(QaplaError, match="had not finished"):
        build_firmware("N4", {}, {})


def test_staging_copies_every_source_and_touches_only_changes(own_firmware, tmp_path):
    root = tmp_path / "staged"
    stage_project({}, root)
    for folder in ("engine", "data", "app", "ports/littlefs", "ports/sensors", "ports/esp32s3"):
        for source in (own_firmware / folder).rglob("*.[!mp]*"):
            assert (root / source.relative_to(tmp_path)).read_bytes() == source.read_bytes()

    kept = (root / "firmware/app/port.h").stat().st_mtime_ns
    (own_firmware / "app/notices.c").rename(own_firmware / "app/renamed.c")
    stage_project({}, root)
    assert (root / "firmware/app/port.h").stat().st_mtime_ns == kept
    assert (root / "firmware/app/renamed.c").exists()
    assert not (root / "firmware/app/notices.c").exists()
