"""Outside qapla/tasks, no code asks which task it has."""

import ast
import re
from pathlib import Path

import qapla
from qapla.engine.examples import Examples
from qapla.tasks import TASKS
from qapla.tasks.task import Task

PACKAGE = Path(qapla.__file__).parent


def descendants(base):
    return {name for each in base.__subclasses__() for name in (each.__name__, *descendants(each))}


CLASS = re.compile(rf"\b({'|'.join(descendants(Task) | descendants(Examples))})\b")
IDENTITY = re.compile(r"(.*\btask(_of\(.*\))?\.(name|folder)|.*recipe\.task|.*examples\.noun)")
NAMES = {task.name for task in TASKS} - {"text"}  # which is also a region and a board's file


def is_identity(node):
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(is_identity, node.elts))
    if isinstance(node, ast.Constant):
        return node.value in NAMES
    return bool(IDENTITY.fullmatch(ast.unparse(node)) or CLASS.fullmatch(ast.unparse(node)))


def questions(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kind]):
                asks = CLASS.search(ast.unparse(kind))
            case ast.MatchClass(cls=side) | ast.Match(subject=side):
                asks = is_identity(side)
            case ast.Compare(left=left, comparators=[right]):
                # A task's folder may be compared with a path's name, which is no constant.
                is_fixed = any(not isinstance(side, ast.Attribute) for side in (left, right))
                asks = is_fixed and (is_identity(left) or is_identity(right))
            case _:
                asks = False
        if asks:
            yield ast.unparse(node)


def test_no_module_outside_tasks_compares_a_tasks_name_or_tests_its_class():
    for asked in ('run.task.name == "text"', 'x in ("soil",)', "isinstance(x, int | Corpus)"):
        assert list(questions(asked))
    found = [
        (path.name, question)
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] != "tasks"
        for question in questions(path.read_bytes())
    ]
    assert found == []
