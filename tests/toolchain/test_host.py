"""Building for this computer, and the cache of builds."""

import os
import shutil

import pytest

from qapla.errors import QaplaError
from qapla.toolchain.cache import cached, source_hashes
from qapla.toolchain.host import build_host, host_compiler


def test_a_header_reached_through_another_changes_the_hash(tmp_path):
    (tmp_path / "a.c").write_text('#include "b.h"\n')
    (tmp_path / "b.h").write_text('#include "c.h"\n')
    (tmp_path / "far").mkdir()
    hashes = set()
    for text in ("1", "2"):
        (tmp_path / "far/c.h").write_text(text)
        hashes.update(source_hashes([tmp_path / "a.c"], [tmp_path / "far"]))
    assert len(hashes) == 2


def test_a_failed_build_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    host_compiler()  # found now, so that its probe stays out of the empty cache
    monkeypatch.setenv("QAPLA_CACHE", str(tmp_path / "cache"))
    (tmp_path / "broken.c").write_text("int main(void) { return missing; }\n")
    with pytest.raises(QaplaError, match="missing"):
        build_host([tmp_path / "broken.c"])
    assert not list((tmp_path / "cache/build").iterdir())
    assert cached([1], "x", lambda path: path.write_text("first")).read_text() == "first"
    assert cached([1], "x", lambda path: path.write_text("second")).read_text() == "first"


def test_a_compiler_that_does_not_work_is_named(monkeypatch):
    monkeypatch.setenv("QAPLA_CC", "no-such-cc")
    with pytest.raises(QaplaError, match="no-such-cc"):
        host_compiler()


# Espressif's shells put cross tools on the PATH, under the names of this computer's.
CROSS_COMPILER = """#!/bin/sh
case "$*" in *-E*) echo "#define __XTENSA__ 1"; exit;; esac
for last; do :; done
printf '\\177ELF for another processor' > "$last"; chmod +x "$last"
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a compiler to fall back on")
def test_a_cross_compiler_that_comes_first_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "cc").write_text(CROSS_COMPILER)
    (tmp_path / "cc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("QAPLA_CC", raising=False)
    assert host_compiler().command == (shutil.which("gcc"),)
