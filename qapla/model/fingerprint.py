"""A hash of a user's code, with every value that it can reach, that is the same in any process."""

import dis
import hashlib
import importlib
import io
import pickle
import re
import sys
import sysconfig
import uuid
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)
# With these, code reads values that cannot be found from it.
_OUTSIDE = {
    *("globals", "eval", "exec", "__import__", "import_module", "environ", "getenv", "argv"),
    *("open", "read_text", "read_bytes", "read_csv", "load", "loadtxt", "genfromtxt", "fromfile"),
}
# These depend on the layout of the source, and on whether its imports were compiled with it.
_PADDING = ("NOP", "PUSH_NULL", "EXTENDED_ARG")
_PYTHONS = re.compile(r"__\w+__|_abc_impl")
_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")


class Survey:
    """What can be reached from some objects: code, closures, globals, attributes and items."""

    def __init__(self, *roots: object) -> None:
        self.state: dict[int, Any] = {}  # by id, all that could be changed
        self.variables: dict[tuple[int, str], dict[str, Any]] = {}  # globals, and their namespace
        self.assigned: set[tuple[int, str]] = set()  # those of them that the code assigns to
        self.doubt: str | None = None  # why equal digests would not show equal behaviour
        self._order: dict[int, int] = {}
        self._hash = hashlib.sha256()
        try:
            self._visit(roots)
        except Exception as error:  # a user's objects may raise anything when they are examined
            self.doubt = f"it cannot be examined ({error})"
            self._note(uuid.uuid4())  # nor can it be shown to be unchanged
        self.digest = self._hash.hexdigest()

    def can_change(self, other: "Survey") -> bool:
        return bool(self.state.keys() & other.state or self.assigned & other.variables.keys())

    def _note(self, *words: object) -> None:
        self._hash.update(ascii(words).encode())

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN or isinstance(value, np.dtype):
            self._note(value)
        elif isinstance(value, np.generic):
            self._note(value.dtype, value.tobytes())
        elif kind in (tuple, frozenset):
            self._note(kind, len(value))
            for item in value if kind is tuple else sorted(value, key=repr):
                self._visit(item)
        elif kind is CodeType:
            self._visit(_listing(value))
        elif isinstance(value, ModuleType | type) and (name := _library_name(value)):
            self._note(name)
        elif id(value) in self._order:
            self._note("again", self._order[id(value)])
        else:
            self._order[id(value)], self.state[id(value)] = len(self._order), value
            self._visit((kind, self._parts(value)))

    def _parts(self, value: Any) -> object:
        kind = type(value)
        if kind in (dict, MappingProxyType):
            return tuple(value.items())
        if kind in (list, set):
            return tuple(value) if kind is list else frozenset(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        if kind is CellType:
            return () if value == CellType() else (value.cell_contents,)
        if kind is FunctionType:
            defaults = value.__defaults__, value.__kwdefaults__
            return value.__code__, defaults, value.__closure__, vars(value), *self._globals(value)
        if kind in (MethodType, staticmethod, classmethod):
            return value.__func__, getattr(value, "__self__", None)
        if kind in (property, cached_property):
            return (value.fget, value.fset) if kind is property else value.func
        if isinstance(value, ModuleType | type):
            return getattr(value, "__bases__", ()), tuple(sorted(members(value).items()))
        if isinstance(value, io.IOBase):
            self.doubt = "it holds an open file"
            return None
        return _contents(value)

    def _globals(self, function: FunctionType) -> Iterator[object]:
        space = function.__globals__
        module = sys.modules.get(space.get("__name__", ""))
        if module and vars(module) is space and (name := _library_name(module)):
            yield name
            return
        for step in _instructions(function.__code__):
            if step.opcode in dis.hasname and step.argval in _OUTSIDE:
                self.doubt = f"it uses `{step.argval}`"
            if step.opname == "IMPORT_NAME":
                yield self._imported(step.argval)
            elif step.opname in _GLOBALS:
                self.variables[id(space), step.argval] = space
                if not step.opname.startswith("LOAD"):
                    self.assigned.add((id(space), step.argval))
                yield (space[step.argval],) if step.argval in space else ()

    def _imported(self, name: str) -> ModuleType | None:
        """A package of the user's may load more of itself later, and that would be missed."""
        module = None
        with suppress(ImportError, ValueError):  # the second is for a relative import
            module = importlib.import_module(name)
        if not (module and _library_name(module)):
            self.doubt = f"it imports `{name or '.'}` inside a function"
        return module


def members(owner: ModuleType | type) -> Mapping[str, Any]:
    """Without what Python keeps there for itself."""
    return {
        name: value
        for name, value in vars(owner).items()
        if name not in ("__dict__", "__weakref__")
        and (callable(value) or hasattr(value, "__get__") or not _PYTHONS.fullmatch(name))
    }


def _contents(value: Any) -> object:
    """Any other object, as pickle would take it apart."""
    if isinstance(value, np.ufunc):
        return pickle.dumps(value)
    parts = value.__reduce_ex__(4)
    if isinstance(parts, str):  # a name, which must lead back to it
        return value.__wrapped__ if hasattr(value, "__wrapped__") else pickle.dumps(value)
    # A class of the user's may leave attributes out of its pickles.
    own = None if _library_name(type(value)) else getattr(value, "__dict__", None)
    return own, *(tuple(part) if isinstance(part, Iterator) else part for part in parts)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions inside it."""
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)


def _listing(code: CodeType) -> tuple[object, ...]:
    """Its instructions, with no file or line numbers."""
    bytecode: Any = dis.Bytecode(code)
    steps = [step for step in bytecode if step.opname not in _PADDING]
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> object:
        if step.opcode in dis.hasconst and step.arg is not None:
            return code.co_consts[step.arg]
        return bisect_left(offsets, step.argval) if step.opcode in dis.hasjrel else step.argval

    return (
        (code.co_varnames, code.co_argcount, code.co_kwonlyargcount),
        *((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(step)) for step in steps),
        *(bisect_left(offsets, at) for entry in bytecode.exception_entries for at in entry[:3]),
    )


def _library_name(value: ModuleType | type) -> str | None:
    """What identifies an installed module or class. None for the user's, which may be edited."""
    if isinstance(value, ModuleType):
        package = _package(value.__name__.partition(".")[0])
        return package and f"{package} {value.__name__}"
    home = sys.modules.get(str(value.__module__))
    if home and vars(home).get(value.__name__) is value and (name := _library_name(home)):
        return f"{name}.{value.__name__}"
    is_compiled = value.__flags__ & 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
    return repr(value) if is_compiled else None


@cache
def _package(name: str) -> str | None:
    """numpy and Python's own go by their name, and others by their source too."""
    if name in ("numpy", *sys.builtin_module_names):
        return name
    if name == "qapla":  # wherever it is. Its mathematics is what a user's code would call
        return f"{name} {_source_hash(Path(__file__).parent.rglob('*.py'))}"
    module = sys.modules.get(name)
    if name == "__main__" or not (file := getattr(module, "__file__", None)):
        return None
    path = Path(file)
    if not {"site-packages", "dist-packages"} & set(path.parts):
        return name if path.is_relative_to(sysconfig.get_path("stdlib")) else None
    files = path.parent.rglob("*.py") if path.stem == "__init__" else [path]
    return f"{name} {getattr(module, '__version__', '')} {_source_hash(files)}"


def _source_hash(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
