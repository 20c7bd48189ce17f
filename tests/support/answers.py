"""A reader's answers, made from text."""

import ast
import itertools
import linecache
import re
import textwrap
import tomllib
from pathlib import Path

_cells = itertools.count()
_BODIES = tomllib.loads((Path(__file__).parents[1] / "course/answers.toml").read_text("utf-8"))


def define(source, scope):
    """The last function of `source`, whose text can be found again, as IPython arranges."""
    name = f"<cell {next(_cells)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope)
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    return scope[functions[-1].name]


def answers_to(cell):
    """The right answers to an exercise's cell, each as the text of its backward function."""
    name = re.search(r"check_answer\(\s*(\w+)", cell)[1]
    head = re.search(rf"def {name}\(.*\n", cell)[0]
    return [head + textwrap.indent(body, "    ") for body in _BODIES[name]]
