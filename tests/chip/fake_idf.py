"""Stands in for idf.py. Its application is only a note of what it was asked to build."""

import json
import os
import re
import struct
import sys
from pathlib import Path

arguments = sys.argv[1:]
project, build = (Path(arguments[arguments.index(flag) + 1]) for flag in ("-C", "-B"))
note = dict(word[2:].split("=") for word in arguments if word.startswith("-D"))
print(os.environ.get("FAKE_IDF_SAYS", ""))
if "FAKE_IDF_FAILS" in os.environ:
    sys.exit(2)

header = (project.parents[2] / "build/export/qapla_model.h").read_text(encoding="utf-8")
note["profile"] = re.search(r'#define QAPLA_PROFILE "(\w+)"', header)[1]
defaults = (project / f"profiles/{note['profile']}.defaults").read_text()
table = b""
for line in (project / re.search(r'FILENAME="(.*)"', defaults)[1]).read_text().splitlines():
    if not line.startswith("#"):
        name, kind, _, address, size = (cell.strip() for cell in line.split(","))
        types = b"\x00\x00" if kind == "app" else b"\x01\x83"
        place = struct.pack("<II16s4x", int(address, 16), int(size, 16), name.encode())
        table += b"\xaa\x50" + types + place

files = {
    "0x0": ("bootloader.bin", bytes(range(256)) * 20),
    "0x8000": ("partition-table.bin", table.ljust(0xC00, b"\xff")),
    "0x10000": ("qapla.bin", json.dumps(note).encode().ljust(256) + bytes(range(256)) * 100),
}
build.mkdir(parents=True, exist_ok=True)
for name, data in files.values():
    (build / name).write_bytes(data)
listing = {"flash_files": {address: name for address, (name, _) in files.items()}}
(build / "flasher_args.json").write_text(json.dumps(listing))
