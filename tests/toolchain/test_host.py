"""Building for this computer, and the cache of builds."""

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
