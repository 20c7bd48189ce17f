"""The firmware's files depend on each other one way."""

import graphlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qapla.resources import firmware_dir
from qapla.toolchain.cache import compile_all
from qapla.toolchain.host import host_compiler, include_folders


def includes():
    """Each source file, with the firmware's own files that it includes."""
    root = firmware_dir().resolve()
    found = {}
    for path in root.rglob("*.[ch]"):
        names = re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
        folders = (path.parent, root, root / "engine", root / "engine/include")
        choices = ([folder / name for folder in folders] for name in names)
        first = (next(filter(Path.exists, places), None) for places in choices)
        found[path.relative_to(root)] = {p.resolve().relative_to(root) for p in first if p}
    return found


def calls():
    """Each portable C file, with the files that define the symbols it uses."""
    root, compiler = firmware_dir(), host_compiler()
    sources = [path for part in ("engine", "data", "app") for path in (root / part).rglob("*.c")]

    def compile_one(source, target):
        folders = (f"-I{folder}" for folder in include_folders())
        subprocess.run([*compiler.command, "-O0", *folders, "-c", source, "-o", target], check=True)

    objects = compile_all(sources, include_folders(), [compiler.identity, "-O0"], compile_one)
    paths = {str(o): source.relative_to(root) for o, source in zip(objects, sources, strict=True)}
    table = subprocess.check_output(["nm", "-AgP", *objects], text=True)
    symbols = re.findall(r"^(.+): (\S+) (\w)", table, re.MULTILINE)
    homes = {name: paths[file] for file, name, kind in symbols if kind != "U"}
    found = {path: set() for path in paths.values()}
    for file, name, kind in symbols:
        if kind == "U" and name in homes:
            found[paths[file]].add(homes[name])
    return found


def test_the_application_sees_only_the_engines_public_headers():
    used = {name for path, names in includes().items() if path.parts[0] == "app" for name in names}
    assert {str(name.as_posix()) for name in used if name.parts[0] != "app"} == {
        "engine/include/qapla.h",
        "engine/include/qapla_readings.h",
    }


def test_the_run_and_its_storage_know_nothing_of_text():
    for path, names in includes().items():
        if path.parts[:2] in (("app", "run"), ("app", "storage")):
            assert not [name for name in names if name.parts[:2] == ("app", "text")], path
            assert not re.search(
                r"qp_(text|symbol|sample)", (firmware_dir() / path).read_text("utf-8")
            )


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("nm"), reason="needs POSIX nm")
def test_no_modules_include_or_call_each_other_in_a_cycle():
    """A module is a C file with its header."""
    graph = {}
    for found in (includes(), calls()):
        assert sum(map(len, found.values())) > 100
        for path, used in found.items():
            module = path.with_suffix("")
            graph.setdefault(module, set()).update({p.with_suffix("") for p in used} - {module})
    graphlib.TopologicalSorter(graph).prepare()  # its CycleError lists the cycle
