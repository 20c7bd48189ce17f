"""A release's files, built with the fake ESP-IDF."""

import hashlib
import json
import os
import re
import subprocess
import sys
import zipfile

import pytest

from qapla.board.chip import read_merged
from qapla.engine.memory import PROFILES
from qapla.resources import checkout_dir
from tools.release import build_release


def test_the_workflow_fails_where_the_real_build_would_be_skipped(tmp_path):
    workflow = (checkout_dir() / ".github/workflows/release.yml").read_text(encoding="utf-8")
    step = re.search(r'run: (pytest .*test_real_build.py)\s+env:\s+(\w+): "(\w+)"', workflow)
    no_idf = {"IDF_PATH": "", "QAPLA_CACHE": str(tmp_path), "QAPLA_OFFLINE": "1"}
    result = subprocess.run(
        [sys.executable, "-m", *step[1].split(), "-x", "-p", "no:cacheprovider"],
        cwd=checkout_dir(),
        env=os.environ | no_idf | {step[2]: step[3]},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "QAPLA_OFFLINE" in result.stdout


@pytest.mark.slow
def test_the_page_offers_each_profiles_image(fake_idf, tmp_path):
    build_release(site := tmp_path / "site")
    page = (site / "index.html").read_text(encoding="utf-8")
    offered = []
    for manifest in re.findall(r'manifest="(.*?)"', page):
        [build] = json.loads((site / manifest).read_text())["builds"]
        [part] = build["parts"]
        offered.append(read_merged(site / part["path"]).profile)
    assert offered == list(PROFILES)
    assert all((site / link).is_file() for link in re.findall(r'<a href="(.*?)"', page))
    sums = [line.split() for line in (site / "SHA256SUMS").read_text().splitlines()]
    assert len(sums) == len(PROFILES) + 2
    for digest, name in sums:
        assert hashlib.sha256((site / name).read_bytes()).hexdigest() == digest
    assert "qapla-page.html" in page
    assert "qapla/library.properties" in zipfile.ZipFile(site / "qapla-library.zip").namelist()
