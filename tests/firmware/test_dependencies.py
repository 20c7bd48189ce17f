"""The firmware's files depend on each other one way."""

import graphlib
import re
import shutil
import subprocess
import sys

import pytest

from qapla.resources import firmware_dir
from qapla.toolchain.host import host_compiler, include_folders


def includes():
    """Each source file, with the firmware's own files that it includes."""
    root = firmware_dir().resolve()
    found = {}
    for path in root.rglob("*.[ch]"):
        names = re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
        folders = (path.parent, root, root / "engine", root / "engine/include")
        places = [(folder / name).resolve() for name in names for folder in folders]
        found[path.relative_to(root)] = {p.relative_to(root) for p in places if p.exists()}
    return found


def calls(scratch):
    """Each portable C file, with the files that define the symbols it uses."""
    root = firmware_dir().resolve()
    command = [*host_compiler().command, "-O0", "-c", *(f"-I{f}" for f in include_folders())]
    homes, uses = {}, {}
    for path in (p for part in ("engine", "data", "app") for p in (root / part).rglob("*.c")):
        subprocess.run([*command, path, "-o", scratch], check=True)
        table = subprocess.check_output(["nm", "-gP", scratch], text=True)
        kinds = dict(line.split()[:2] for line in table.splitlines())
        homes |= {name: path.relative_to(root) for name in kinds if kinds[name] != "U"}
        uses[path.relative_to(root)] = [name for name in kinds if kinds[name] == "U"]
    return {path: {homes[name] for name in names if name in homes} for path, names in uses.items()}


def test_the_application_sees_only_the_engines_public_header():
    used = {name for path, names in includes().items() if path.parts[0] == "app" for name in names}
    assert {str(name.as_posix()) for name in used if name.parts[0] != "app"} == {
        "engine/include/qapla.h"
    }


def test_the_run_and_its_storage_know_nothing_of_text():
    for path, names in includes().items():
        if path.parts[:2] in (("app", "run"), ("app", "storage")):
            assert not [name for name in names if name.parts[:2] == ("app", "text")], path
            assert not re.search(
                r"qp_(text|symbol|sample)", (firmware_dir() / path).read_text("utf-8")
            )


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("nm"), reason="needs POSIX nm")
def test_no_modules_include_or_call_each_other_in_a_cycle(tmp_path):
    """A module is a C file with its header."""
    graph = {}
    for found in (includes(), calls(tmp_path / "module.o")):
        assert sum(map(len, found.values())) > 100
        for path, used in found.items():
            module = path.with_suffix("")
            graph.setdefault(module, set()).update({p.with_suffix("") for p in used} - {module})
    graphlib.TopologicalSorter(graph).prepare()  # its CycleError lists the cycle
