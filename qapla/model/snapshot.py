"""Putting a user's objects back as they were, so that the next run does not inherit their state.

They are not copied instead: a copy of a function or a class would still share its variables.
"""

import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CellType, MemberDescriptorType
from typing import Any

import numpy as np

from qapla.model.fingerprint import Survey, members

_UNSET: Any = object()


@contextmanager
def restoring(survey: Survey) -> Iterator[None]:
    """Undoes what the block changes, as far as it can. Another survey shows whether that is all."""
    with ExitStack() as stack:
        for (_, name), space in survey.variables.items():
            stack.callback(_assign, space, name, space.get(name, _UNSET))
        for value in survey.state.values():
            for undo in _undoings(value):
                stack.callback(undo)
        yield


def _undoings(value: Any) -> Iterator[Callable[[], object]]:
    if isinstance(value, type):
        yield partial(_reset_class, value, members(value))
        return
    if isinstance(value, dict | list | set | deque):
        yield partial(_refill, value, dict(value) if isinstance(value, dict) else list(value))
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        yield partial(np.copyto, value, value.copy())
    elif isinstance(value, np.random.BitGenerator):
        yield partial(setattr, value, "state", value.state)
    elif isinstance(value, np.random.RandomState):
        yield partial(value.set_state, value.get_state(legacy=False))
    elif isinstance(value, random.Random):
        yield partial(value.setstate, value.getstate())
    if isinstance(attributes := getattr(value, "__dict__", None), dict):
        yield partial(_refill, attributes, dict(attributes))
    slots = ["cell_contents"] if isinstance(value, CellType) else _slots(type(value))
    for name in slots:
        yield partial(_set_slot, value, name, _slot(value, name))


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(items)


def _assign(space: dict[str, Any], name: str, value: object) -> None:
    space[name] = value
    if value is _UNSET:
        del space[name]


def _reset_class(kind: type, earlier: Any) -> None:
    for name in members(kind).keys() - earlier.keys():
        delattr(kind, name)
    for name, value in earlier.items():
        if vars(kind).get(name, _UNSET) is not value:
            setattr(kind, name, value)


def _slots(kind: type) -> list[str]:
    owners = (owner for owner in kind.__mro__ if "__slots__" in vars(owner))
    return [n for o in owners for n, it in vars(o).items() if isinstance(it, MemberDescriptorType)]


def _slot(owner: object, name: str) -> object:
    with suppress(AttributeError, ValueError):  # an empty cell raises the second
        return getattr(owner, name)
    return _UNSET


def _set_slot(owner: object, name: str, value: object) -> None:
    if _slot(owner, name) is not value:
        object.__setattr__(owner, name, value)
        if value is _UNSET:
            object.__delattr__(owner, name)
