"""Espressif's shells put cross tools on the PATH, under the names of this computer's."""

import os
import shutil

import pytest

from qapla.toolchain.host import host_compiler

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
