"""Stands in for idf.py. Its application is only a note of what it was asked to build."""

import hashlib
import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

arguments = sys.argv[1:]
project, build = (Path(arguments[arguments.index(flag) + 1]) for flag in ("-C", "-B"))
note = dict(word[2:].split("=") for word in arguments if word.startswith("-D"))
print(os.environ.get("FAKE_IDF_SAYS", ""))
if "FAKE_IDF_HANGS" in os.environ:
    subprocess.run([sys.executable, "-c", "import time; time.sleep(600)"], check=False)
    sys.exit(2)
if "FAKE_IDF_FAILS" in os.environ:
    sys.exit(2)

chosen = (project.parents[2] / "build/export/qapla_profile.cmake").read_text()
note["profile"] = chosen.removeprefix("set(QAPLA_PROFILE ").removesuffix(")\n")
defaults = (project / f"profiles/{note['profile']}.defaults").read_text()
table = b""
for line in (project / re.search(r'FILENAME="(.*)"', defaults)[1]).read_text().splitlines():
    if not line.startswith("#"):
        name, kind, _, address, size = (cell.strip() for cell in line.split(","))
        types = b"\x00\x00" if kind == "app" else b"\x01\x83"
        place = struct.pack("<II16s4x", int(address, 16), int(size, 16), name.encode())
        table += b"\xaa\x50" + types + place


def signed(image):
    return image + hashlib.sha256(image).digest()


version = f"{note['profile']}+{note['QAPLA_FIRMWARE']}".encode()
wiring = "version:2," + ",".join(
    f"{name.removeprefix('QAPLA_').lower()}:{value}"
    for name, value in note.items()
    if value and name not in ("profile", "QAPLA_FIRMWARE")
)
app = struct.pack("<48x32s208x192s", version, wiring.encode()) + json.dumps(note).encode().ljust(
    512
)
files = {
    "0x0": ("bootloader.bin", signed(bytes(range(256)) * 20)),
    "0x8000": ("partition-table.bin", table.ljust(0xC00, b"\xff")),
    "0x10000": ("qapla.bin", signed(app + bytes(range(256)) * 100)),
}
build.mkdir(parents=True, exist_ok=True)
for name, data in files.values():
    (build / name).write_bytes(data)
listing = {"flash_files": {address: name for address, (name, _) in files.items()}}
(build / "flasher_args.json").write_text(json.dumps(listing))
