"""A copy of the package and its firmware, for a notebook to change and run."""

import difflib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import qapla
from qapla.engine import descriptor_header
from qapla.errors import QaplaError
from qapla.progress import working
from qapla.resources import firmware_dir

_BUILD = """
from qapla.engine.library import load_library
from qapla.errors import QaplaError

try:
    load_library()
except (QaplaError, OSError) as error:  # a function that is missing shows only on loading
    raise SystemExit(error)
"""


class CopyError(Exception):
    """The copy does not build, or it crashed."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the compiler's lines as they are, and none of our frames."""
        return str(self).splitlines()


class ScratchCopy:
    """Laid out as a checkout is, even when the original came from a wheel."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        skipped = shutil.ignore_patterns("__pycache__", "bundled", "build", "managed_components")
        shutil.copytree(Path(qapla.__file__).parent, folder / "qapla", ignore=skipped)
        shutil.copytree(firmware_dir(), folder / "firmware", ignore=skipped)

    def write(self, path: str, text: str) -> None:
        (self.folder / path).write_text(text, encoding="utf-8")

    def edit(self, path: str, old: str, new: str) -> None:
        """Replace text that occurs once, and print the change. Repeating it changes nothing."""
        before = (self.folder / path).read_text(encoding="utf-8")
        if new in before:
            return
        if (count := before.count(old)) != 1:
            raise QaplaError(f"{old!r} must occur once in {path}, and occurs {count} times.")
        self.write(path, after := before.replace(old, new))
        changes = difflib.ndiff(before.splitlines(), after.splitlines())
        print(path, *(line for line in changes if line[0] in "+-"), sep="\n")

    def write_descriptor_header(self) -> None:
        """Rewrite the C's list of recipe fields and choices from the copy's Python."""
        self.run(descriptor_header.__name__)

    @working("compiling the copy's C")
    def build_engine(self) -> None:
        """Compile and load the copy's C, so that a typo is not taken for a wrong gradient."""
        done = self._python("-c", _BUILD)
        if done.returncode:
            # Another compiler would not help.
            message = done.stderr.partition("\nSet QAPLA_CC")[0].rstrip()
            raise CopyError(f"The C does not build, so no gradient was checked.\n{message}")

    @working("running the copy")
    def run(self, module: str, *arguments: str) -> str:
        """`python -m` in the copy. Returns what it prints; a refusal is raised as a QaplaError."""
        done = self._python("-m", module, *arguments)
        if refusal := re.search(r"(?ms)^Error: (.*)", done.stderr):
            raise QaplaError(refusal[1].rstrip())
        if done.returncode:
            raise CopyError(f"{module} crashed, with status {done.returncode}.\n{done.stderr}")
        return done.stdout

    def _python(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        # A .pyc is trusted if its source has the same size and second, as a quick edit may.
        settings = {"PYTHONPATH": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=os.environ | settings | {"PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )
