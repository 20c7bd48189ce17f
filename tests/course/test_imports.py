"""What a notebook may import, so that the rest of the package can change under a learner's copy."""

import ast
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import qapla
from qapla import course

ROOT = Path(__file__).parents[2]
SOURCES = [*sorted(ROOT.glob("notebooks/src/*.py")), ROOT / "notebooks/transformer.py"]


def dotted_names(source):
    """All that the code imports or reaches with dots, and the same for code in its strings."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            case ast.Attribute():
                yield ast.unparse(node)
            case ast.Constant(value=str(text)) if "qapla" in text:
                with suppress(SyntaxError):
                    yield from dotted_names(text)


def is_allowed(name):
    match name.split("."):
        case ["qapla", "course", offered, *_]:
            return offered in course.__all__
        case ["qapla", public, *_]:
            return public in {"course", "model", *qapla.__all__}
    return True


def forbidden_in(source):
    return [name for name in dotted_names(source) if not is_allowed(name)]


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_a_notebook_imports_only_qapla_the_model_and_the_course(path):
    assert forbidden_in(path.read_text("utf-8")) == []


@pytest.mark.parametrize(
    "source",
    [
        "import qapla.engine",
        "from qapla import engine",
        "from qapla.course import checks",
        "from qapla.course.checks import check",
        "qapla.runs.Run",
        "CODE = 'from qapla.engine import HostEngine'",
        "copy.run('qapla.engine.headers')",
    ],
)
def test_each_way_into_the_packages_insides_is_noticed(source):
    assert forbidden_in(source)


def test_the_manual_lists_exactly_the_courses_names():
    manual = (ROOT / "docs/course.md").read_text("utf-8")
    first_cells = "".join(re.findall(r"(?m)^\| (`.*?) \|", manual))
    assert sorted(re.findall(r"`(\w+)[^`]*`", first_cells)) == course.__all__


def test_every_name_loads():
    assert [name for name in course.__all__ if not hasattr(course, name)] == []


def test_the_one_file_program_does_not_load_matplotlib():
    code = "from qapla.course import load_corpus; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "matplotlib" not in loaded
