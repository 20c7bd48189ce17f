"""Plants mistakes in the real backward functions, by editing their source.

A file in tests/model/plants/ has a table for each function. Each entry is a pair: some text that
occurs once in that function, and what to put in its place. The entries are `sign` (a wrong sign),
`term` (a missing term), and `transpose` (a missing transpose) or, where the function transposes
nothing, `index` (the nearest mix-up of indices). In C, spaces and line breaks do not count.
"""

import importlib
import inspect
import pkgutil
import re
import shutil
import tomllib
from pathlib import Path
from typing import NamedTuple

import qapla.model
from qapla.course.listings import c_function
from qapla.resources import firmware_dir

PLANTS = Path(__file__).parents[1] / "model" / "plants"


class Plant(NamedTuple):
    function: str
    kind: str
    old: str
    new: str

    def __str__(self):
        return f"{self.function}-{self.kind}"


class StalePlantError(Exception):
    pass


def read_plants(pattern):
    return [
        Plant(function, kind, *edit)
        for path in sorted(PLANTS.glob(pattern))
        for function, edits in tomllib.loads(path.read_text("utf-8")).items()
        for kind, edit in edits.items()
    ]


def incomplete(functions, plants):
    """The functions that lack a kind of mistake, and those planted that do not exist."""
    kinds = {name: set() for name in functions}
    for plant in plants:
        kinds.setdefault(plant.function, {"no such function"}).add(plant.kind)
    complete = ({"sign", "term", "transpose"}, {"sign", "term", "index"})
    return sorted(name for name in kinds if kinds[name] not in complete)


def edited(source, plant):
    tokens = re.findall(r"\w+|\S", plant.old)
    whole = (rf"\b{token}\b" if re.match(r"\w", token) else re.escape(token) for token in tokens)
    result, count = re.subn(r"\s*".join(whole), lambda _: plant.new, source)
    if count != 1 or result == source:
        raise StalePlantError(
            f"The plant {plant} no longer applies: {plant.old!r} occurs {count} times in the "
            "function. Bring it up to date in tests/model/plants/."
        )
    return result


def numpy_backward_functions():
    modules = pkgutil.walk_packages(qapla.model.__path__, "qapla.model.")
    return {
        name: function
        for module in modules
        for name, function in vars(importlib.import_module(module.name)).items()
        if "backward" in name and not name.startswith("_") and inspect.isfunction(function)
    }


def plant_in_numpy(monkeypatch, plant):
    """Replaces the function's code, so that every module that imported it gets the mistake."""
    function = numpy_backward_functions()[plant.function]
    defined = {}
    exec(edited(inspect.getsource(function), plant), function.__globals__, defined)
    monkeypatch.setattr(function, "__code__", defined[plant.function].__code__)


def c_backward_functions():
    """(name, file) of each, the file relative to the engine's folder."""
    engine = firmware_dir() / "engine"
    sources = {path: path.read_text("utf-8") for path in sorted(engine.rglob("*.c"))}
    return [
        (name, path.relative_to(engine))
        for path, source in sources.items()
        for name in sorted(set(re.findall(r"\w*(?:backward|finish_gradients)\w*", source)))
        if c_function(source, name)
    ]


def plant_in_c(plants, folder):
    """The sources of a copy of the engine in which `planted` = n makes mistake n, from 1.

    Each function gets a body for every one of its mistakes, so that one build serves for them all.
    """
    engine = shutil.copytree(firmware_dir() / "engine", folder / "engine")
    shutil.copytree(firmware_dir() / "data", folder / "data")
    files = dict(c_backward_functions())
    for name, file in files.items():
        source = (engine / file).read_text("utf-8")
        definition = c_function(source, name)
        start = re.search(rf"\b{name}\([^{{}};]*\)\s*(?=\{{)", definition).end()
        signature, body = definition[:start], definition[start:]
        wrong = "".join(
            f"if (planted == {number}) {edited(body, plant)} else "
            for number, plant in enumerate(plants, 1)
            if plant.function == name
        )
        source = source.replace(definition, f"{signature}{{ {wrong}{body} }}")
        (engine / file).write_text(source, "utf-8")
    prelude = (PLANTS / "planted.h").read_text("utf-8")
    for file in set(files.values()):
        (engine / file).write_text(prelude + (engine / file).read_text("utf-8"), "utf-8")
    return [*sorted(folder.rglob("*.c")), PLANTS / "planted.c"]
