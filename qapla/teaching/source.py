"""C functions shown from the firmware's own files, so that a notebook cannot drift from them."""

import re

from IPython.display import Markdown

from qapla.errors import QaplaError
from qapla.resources import firmware_dir

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL
)


def c_function(source: str, name: str) -> str | None:
    """The definition of `name`, with the comment above it, in clang-formatted `source`."""
    # Blanking keeps offsets, and hides the names and braces that are not code.
    code = _COMMENT_OR_LITERAL.sub(lambda found: re.sub(r"\S", " ", found[0]), source)
    head = re.search(rf"^(?:\w[^;{{}}()=#\n]*?)?\b{re.escape(name)}\([^;{{}}]*\{{", code, re.M)
    if head is None:
        return None
    depth = 0
    for brace in re.compile("[{}]").finditer(code, head.end() - 1):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return source[_paragraph_start(source, code, head.start()) : brace.end()]
    return None


def _paragraph_start(source: str, code: str, start: int) -> int:
    """Move `start` up over the lines that hold a comment and nothing else."""
    while start > 0:
        above = source.rfind("\n", 0, start - 1) + 1
        if code[above:start].strip() or not source[above:start].strip():
            break
        start = above
    return start


def show_c(path: str, *names: str) -> Markdown:
    """The named functions of firmware/engine/`path`, to end a cell with.

    Fenced Markdown is the one form that JupyterLab, forges and the site all highlight.
    """
    source = (firmware_dir() / "engine" / path).read_text(encoding="utf-8")
    functions = []
    for name in names:
        function = c_function(source, name)
        if function is None:
            raise QaplaError(
                f"firmware/engine/{path} defines no function {name}.\n"
                "If it was renamed or moved, change the notebook to match."
            )
        functions.append(function)
    listing = "\n\n".join(functions)
    return Markdown(f"From `firmware/engine/{path}`:\n\n```c\n{listing}\n```")
