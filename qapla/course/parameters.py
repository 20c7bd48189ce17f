"""Checking a notebook's parameters, and showing a user's mistake without a traceback."""

import re
from pathlib import Path
from typing import Any

from qapla.chain.sources import assigned_names, refuse_unknown
from qapla.errors import QaplaError
from qapla.options import PATHS, as_keywords, check_flag
from qapla.progress import printable

_INJECTED_CELL_START = "# Parameters\n"
_INJECTED_PATHS = ("PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH")


def check_parameters() -> None:
    """Refuse a parameter that the notebook does not declare, or a word given for a flag.

    Call it in the first cell after the one tagged `parameters`, or in the very first if there is
    none. Papermill runs its own cell of assignments in between, which is found in the history.
    From then on a user's mistake, or an interruption, is shown without a traceback.
    """
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    if shell:
        shell.set_custom_exc((QaplaError, KeyboardInterrupt), _show_briefly)
    earlier_cells = shell.user_ns["In"][:-1] if shell else []
    if shell and earlier_cells and earlier_cells[-1].startswith(_INJECTED_CELL_START):
        given = assigned_names(earlier_cells[-1])
        given = [name for name in given if name not in _INJECTED_PATHS]
        refuse_unknown(given, assigned_names(earlier_cells[-2]))
        for name in re.findall(r"(?m)^(\w+) = (?:True|False)\b", earlier_cells[-2]):
            check_flag(name, shell.user_ns[name])


def _show_briefly(shell: Any, kind: type, error: BaseException, *_: object, **__: object) -> None:
    said = [str(error), *getattr(error, "__notes__", ())]
    for name in PATHS:  # a reader of files knows the path, and not the parameter that gave it
        given = shell.user_ns.get(name)
        for path in given if isinstance(given, list | tuple) else [given]:
            if isinstance(path, str | Path) and f"no file {Path(path)}." in said[0]:
                said.append(f"It is given as `{name}`.")
    lines = as_keywords(printable("\n".join(filter(None, said)) or "Interrupted.")).split("\n")
    vars(error)["_render_traceback_"] = lambda: lines  # IPython shows these in its place
    shell.showtraceback((kind, error, None))
