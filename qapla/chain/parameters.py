"""The names that a notebook takes as parameters."""

import ast
from collections.abc import Sequence

from qapla.errors import QaplaError


def assigned_names(source: str) -> list[str]:
    """The names that a cell of parameters sets, in order."""
    return [
        node.id
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def refuse_unknown(given: Sequence[str], declared: Sequence[str]) -> None:
    """Raise if any of the `given` parameters is not among the `declared`."""
    if unknown := [name for name in given if name not in declared]:
        raise QaplaError(
            f"Unknown parameter: {', '.join(unknown)}.\n"
            f"This notebook takes {', '.join(declared) or 'no parameters'}."
        )
