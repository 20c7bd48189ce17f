"""A release's files: each profile's image, the library, and pages that train and that flash.

python -m tools.release FOLDER
"""

import hashlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import jinja2

import qapla
from qapla.board.chip.loader import Chip
from qapla.engine.memory import PROFILES
from qapla.files import write_text


def build_release(site: Path) -> None:
    site.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in PROFILES:
            image = Path(qapla.flash(profile=name, out=scratch, build_only=True)["image"])
            shutil.copy(image, site)
            write_text(site / f"{name}.json", json.dumps(_manifest(name, image.name), indent=2))
        qapla.library(Path(scratch, "qapla"))
        shutil.make_archive(str(site / "qapla-library"), "zip", scratch, "qapla")
    qapla.page(site / "qapla-page.html")
    files = sorted(site.glob("qapla-*"))
    sums = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    write_text(site / "SHA256SUMS", "".join(sums))
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    boards = {name: Chip(each.flash_bytes, each.psram_bytes) for name, each in PROFILES.items()}
    page = jinja2.Template(template, autoescape=True).render(
        boards=boards, version=qapla.__version__
    )
    write_text(site / "index.html", page)


def _manifest(profile: str, image: str) -> dict[str, object]:
    """As ESP Web Tools reads it."""
    return {
        "name": f"Qapla' for {profile}",
        "version": qapla.__version__,
        "new_install_prompt_erase": True,  # or it would erase a stored run without asking
        "new_install_improv_wait_time": 0,
        "builds": [{"chipFamily": "ESP32-S3", "parts": [{"path": image, "offset": 0}]}],
    }


if __name__ == "__main__":
    build_release(Path(sys.argv[1]))
