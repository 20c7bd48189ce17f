"""Runs the JavaScript decoder of packets with Node.js."""

import json
import os
import shutil
import subprocess

import pytest

from qapla.resources import firmware_dir

DECODER = firmware_dir() / "library/decoder.js"

# In CI the tests run regardless, so that a missing tool fails them instead of hiding them.
needs_node = pytest.mark.skipif(
    not shutil.which("node") and not os.environ.get("CI"), reason="needs Node.js"
)

# As on a network server, the script has no modules. Nor has it the typed arrays that ES5.1 lacks.
_HARNESS = """
const fs = require("fs"), vm = require("vm");
const server = vm.createContext({ArrayBuffer: null, DataView: null, Float32Array: null});
vm.runInContext(fs.readFileSync(process.argv[1], "utf8"), server);
const packets = JSON.parse(fs.readFileSync(0, "utf8"));
const results = packets.map(bytes => server.decodeUplink({bytes, fPort: 1}));
const strictly = (key, value) => typeof value == "number" && !isFinite(value) ? `${value}` : value;
console.log(JSON.stringify(results, strictly));
"""


def decode(packets):
    """What `decodeUplink` returns for each packet: `data` unless it fails, `warnings`, `errors`."""
    listed = json.dumps([list(packet) for packet in packets])
    command = ["node", "-e", _HARNESS, DECODER]
    return json.loads(subprocess.check_output(command, input=listed, text=True), parse_int=_number)


def _number(digits):
    """JavaScript prints a large float as a rounded integer."""
    return int(digits) if len(digits) < 16 else float(digits)
